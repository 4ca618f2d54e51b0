"""nbspam beside scikit-learn on the same folds, and the cost of more rows: python tests/benchmarks/tables.py TABLE

TABLE is spam.csv of the SMS Spam Collection, or any other with spam and ham. Times are CPU seconds in one process.
"""

import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import accuracy_score, precision_recall_fscore_support
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from nbspam import Vectorizer, bayes
from nbspam.bulk import Workers
from nbspam.evaluation.metrics import likeliest
from nbspam.evaluation.protocols import fold_numbers, kfold, labelled_samples
from nbspam.kinds.kind import KINDS
from nbspam.settings import Settings
from nbspam.stores.sources import Source, Sources

FOLDS = 5
PIPELINES = {
    "Vectorizer(), AdaptiveNB()": (Vectorizer(), bayes.AdaptiveNB()),
    'Vectorizer(features="text"), MultinomialNB()': (Vectorizer(features="text"), bayes.MultinomialNB()),
    "scikit-learn's CountVectorizer(), MultinomialNB()": (CountVectorizer(), MultinomialNB()),
    "scikit-learn's CountVectorizer(), LinearSVC()": (CountVectorizer(), LinearSVC(random_state=0)),
}


def samples_of(path, settings):
    return [sample for sample, _, _ in labelled_samples(Sources([Source(path)]), settings, Workers(1))]


def print_row(title, labels, predicted, started):
    seconds = time.process_time() - started
    figures = precision_recall_fscore_support(labels, predicted, pos_label="spam", average="binary")[:3]
    cells = [f"{figure:.1%}" for figure in (accuracy_score(labels, predicted), *figures)]
    print(f"| {title} | {' | '.join(cells)} | {seconds:.1f} |", flush=True)


def compare(path, labels, texts):
    split = PredefinedSplit(fold_numbers(samples_of(path, Settings()), FOLDS))
    print("| Classifier | Accuracy | Precision | Recall | F1 | Seconds |")
    for kind in KINDS:
        for features in ("mail",) if kind in ("gda", "gaussian") else ("mail", "text"):
            started, settings = time.process_time(), Settings(kind=kind, features=features)
            trials = kfold(settings, samples_of(path, settings), FOLDS)
            print_row(f"--kind {kind} --features {features}", labels, list(map(likeliest, trials)), started)
    for title, steps in PIPELINES.items():
        started = time.process_time()
        print_row(title, labels, cross_val_predict(make_pipeline(*steps), texts, labels, cv=split), started)


def scale(labels, texts):
    """The added rows have their words shuffled, so that they are no repeats."""
    chance = random.Random(0)
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            with open(table := f"{folder}/table.csv", "w", encoding="utf-8", newline="") as file:
                for label, words in [*zip(labels, map(str.split, texts), strict=True)] * times:
                    csv.writer(file).writerow([label, " ".join(chance.sample(words, len(words)))])
            for command in ("train", "score"):
                arguments = [Path(sys.executable).with_name("nbspam"), command, table, "-j1", f"--model={folder}/model"]
                process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                _, status, usage = os.wait4(process.pid, 0)
                if status:
                    sys.exit(f"{command} failed")
                print(f"{command}, {times * len(texts):,} rows: {usage.ru_utime + usage.ru_stime:.1f} s", flush=True)


if __name__ == "__main__":
    rows = [(folder.label, entry.row_text()) for _, entry, folder in Sources([Source(sys.argv[1])]).read()]
    columns = list(map(list, zip(*rows, strict=True)))
    scale(*columns)
    compare(sys.argv[1], *columns)
