import csv
import io
import shutil

import pytest
from helpers import ROOT, learnt, records, refusal, run, topical_texts, write_table

ROWS = topical_texts(30)
RELEASED = ROOT / "tests" / "models"


def test_every_row_is_learnt_once_and_a_corrected_label_moves_it(tmp_path):
    def train(rows, **dialect):
        folders = records("train", write_table(tmp_path / "table.csv", rows, **dialect), "--model", tmp_path / "model")
        return [sum(folder[name] for folder in folders) for name in ("messages", "new", "moved", "set_aside")]

    # Repeats, and a spam that is also there as ham.
    rows = [*ROWS, ROWS[0], ROWS[0], ("ham", ROWS[1][1])]
    assert train(rows) == [63, 63, 0, 0]
    assert train([(text, int(label == "spam")) for label, text in reversed(rows)], delimiter=";") == [63, 0, 0, 0]
    assert train([*rows[:-1], ROWS[1], ("ham", ROWS[3][1] + " again")]) == [64, 1, 1, 0]
    assert learnt(tmp_path / "model") == {"ham": 33, "spam": 31}


def test_score_writes_csv_in_which_no_cell_is_a_formula(model, tmp_path):
    texts = ["=1+1", "+44 20", "-x y", "@SUM(A1)", "a;=b", 'Two, "plain"\nlines', "red \x1b[31m"]
    write_table(tmp_path / "=t.csv", enumerate(["text", *texts], 10))
    done = run("score", "=t.csv", "--csv", "--text-column", "2", "--model", model, cwd=tmp_path)
    rows = list(csv.DictReader(io.StringIO(done.stdout.decode())))[1:]
    assert [row["text"] for row in rows] == [*(f"'{text}" for text in texts[:4]), "a;'=b", texts[5], r"red \x1b[31m"]
    assert rows[0]["path"] == "'=t.csv:2"
    assert all(0 <= float(row["probability"]) <= 1 and abs(float(row["score"])) < 100 for row in rows)


def test_the_other_commands_take_a_table_and_name_its_columns(tmp_path):
    table = write_table(tmp_path / "table.csv", [("kind", "words"), *ROWS, ("ham", ROWS[1][1] + " too")])
    [suspect] = records("audit", table, "-n", 1)
    assert suspect["path"] == f"{table}:62"
    assert suspect["subject"][:50] == ROWS[1][1][:50]
    done = run("vectorize", table, "--output", tmp_path / "out")
    assert b"labels from column 1 (kind) and texts from column 2 (words)" in done.stderr
    assert (tmp_path / "out" / "labels.txt").read_text().split() == [label for label, _ in ROWS] + ["ham"]
    results = records("evaluate", table, "--method", "kfold", "--kind", "multinomial", "--alpha", "0.1,1000")
    assert [(each["alpha"], each["messages"], each["recall_percent"]) for each in results] == [
        (0.1, 61, 100),
        (1000, 61, 100),
    ]
    assert results[0]["log_loss"] != results[1]["log_loss"]


@pytest.mark.parametrize(("name", "rows"), [("spam.csv", 5_572), ("SMSSpamCollection", 5_574)])
def test_the_sms_collection_needs_no_flags(corpora, name, rows):
    folders = records("train", corpora / "sms" / name, "--dry-run")
    assert {each["label"]: each["messages"] for each in folders} == {"ham": rows - 747, "spam": 747}


@pytest.mark.slow
def test_accuracy_on_the_sms_collection(corpora):
    options = "--method kfold --kind multinomial --features text".split()
    [result] = records("evaluate", corpora / "sms" / "spam.csv", *options)
    assert result["messages"] == 5_572
    assert result["accuracy_percent"] >= 98


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_a_table_of_one_class_is_told_about_its_labels(tmp_path, command):
    table = write_table(tmp_path / "table.csv", [("label", "text"), *ROWS[::2]])
    assert "only one class, ham, and no spam; add rows of another class" in refusal(command, table)


def test_a_row_that_the_last_release_cut_short_is_not_learnt_again(tmp_path):
    model = shutil.copy(RELEASED / "padded-table.joblib", tmp_path)
    header, *lines = (RELEASED / "padded-table.csv").read_text().splitlines(keepends=True)
    for content in (lines, lines[::-1]):
        (tmp_path / "table.csv").write_text("".join([header, *content]))
        assert b"Nothing new" in run("train", tmp_path / "table.csv", "--model", model).stdout
    (tmp_path / "table.csv").write_text("".join([header, lines[0].replace("ham", "spam"), *lines[1:]]))
    run("train", tmp_path / "table.csv", "--model", model)
    assert learnt(model) == {"ham": 4, "spam": 4}


def test_a_split_text_is_the_same_row_as_a_quoted_one_and_not_as_its_first_piece(tmp_path):
    def new_rows(*rows):
        folders = records("train", write_table(tmp_path / "table.csv", rows), "--model", tmp_path / "model")
        return sum(folder["new"] for folder in folders)

    assert new_rows(*ROWS, ("ham", "Sorry"), ("ham", "Thanks, see you")) == 62
    assert new_rows(*((*row, "") for row in ROWS), ("ham", "Sorry", " I am late"), ("ham", "Thanks", " see you")) == 1


def test_no_text_of_the_sms_collection_is_cut_at_a_comma(corpora, model):
    done = run("score", corpora / "sms" / "spam.csv", "--csv", "--model", model)
    assert b"the text of 50 rows ran on" in done.stderr
    assert b"Get Usher and Britney. FML, PO Box 5249, MK17 92H" in done.stdout
