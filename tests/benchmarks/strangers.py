"""Good mail from senders that the filter has never seen: python tests/benchmarks/strangers.py INDEX GOOD_INDEX...

The owner has filed the first 1,500 messages of INDEX, with all their spam, five of it, or none. The filter then judges
the next 1,500, and the good mail of each GOOD_INDEX.

With --left-out FOLDER, the built-in counts are made again without each set of that folder in turn, and then without
each of some languages of the made-up mail. What was left out is the strangers' mail.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "models"))
import build_starter
from helpers import indexed
from owner import Home, as_written

import nbspam
from nbspam.features.origin import Origin
from nbspam.mail.message import Message

FILED = 1_500
LANGUAGES = ["de", "es", "ja"]


def by_one_route(mail):
    """Only what each author wrote, and whether the sender passed, so that its route does not give a message away."""
    result = []
    for raw, label in mail:
        outcome = b"pass" if Origin(Message(raw)).authentication() == "pass" else b"none"
        result.append((b"Authentication-Results: mx.example.org; dmarc=%s\n" % outcome + as_written(raw), label))
    return result


def filter_of(filed):
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder), filed)
        home.train()
        return nbspam.Filter.load(home.model)


def junked(spam_filter, mail, label):
    verdicts = [spam_filter.classify(raw).label for raw, truth in mail if truth == label]
    return f"{verdicts.count('spam')} of {len(verdicts)}"


def by_size_of_junk(stream, strangers):
    filed, later = stream[:FILED], stream[FILED : 2 * FILED]
    ham, spam = ([each for each in filed if each[1] == label] for label in ("ham", "spam"))
    for name, mail in {"all its spam": filed, "five spams": ham + spam[-5:], "no spam": ham}.items():
        spam_filter = filter_of(mail)
        others = ", ".join(f"{source} {junked(spam_filter, good, 'ham')}" for source, good in strangers.items())
        own = f"spam {junked(spam_filter, later, 'spam')}, own good mail {junked(spam_filter, later, 'ham')}"
        print(f"With {name}, junked: {own}, {others}", flush=True)


def each_left_out(stream, folder):
    everything = build_starter.labelled_mail(folder, [])
    for name in [*sorted(index.parent.name for index in folder.glob("*/index")), *LANGUAGES]:
        kept = build_starter.labelled_mail(folder, [name])
        left_out = by_one_route((raw, label) for label, raw in sorted(set(everything) - set(kept)))
        statistics = build_starter.starter(kept, folds=0).statistics
        with patch("nbspam.kinds.everyday.built_in", return_value=(statistics.counts, statistics.totals)):
            spam_filter = filter_of(stream[:FILED])
            good, spam = junked(spam_filter, left_out, "ham"), junked(spam_filter, left_out, "spam")
        print(f"Without {name}, junked: its good mail {good}, its spam {spam}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("index", type=Path)
    parser.add_argument("good", type=Path, nargs="*")
    parser.add_argument("--left-out", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    owners_mail = by_one_route(indexed(arguments.index)[: 2 * FILED])
    if arguments.left_out:
        each_left_out(owners_mail, arguments.left_out)
    else:
        by_size_of_junk(owners_mail, {index.parent.name: by_one_route(indexed(index)) for index in arguments.good})
