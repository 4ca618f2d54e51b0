import csv
import gzip
import io
import os

import pytest
from helpers import identity_of, sample, write_table
from hypothesis import given, settings
from hypothesis import strategies as st

from nbspam.errors import StoreError
from nbspam.mail.identity import identity
from nbspam.stores.sources import Source, Sources
from nbspam.stores.store import TableOptions
from nbspam.stores.tables import rows as table_rows

ROWS = [
    ("ham", "See you at six, or a bit later"),
    ("spam", 'URGENT: claim your "free" £500 prize; call now'),
    ("ham", "It's on the shelf\nby the door"),
    ("ham", "Ok"),
    ("spam", "Text WIN to 80080 | no purchase needed"),
    ("ham", '"Fine" is all that she said'),
    ("ham", "Ok"),
    ("spam", "Café vouchers for you, today only!"),
    ("ham", "Did you feed the cat? :-)"),
    ("spam", "=1+1 ringtones free"),
]


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", label=None, roles=None, every_folder=False, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        source, options = Source(str(tmp_path / name), label), TableOptions(**options)
        read.sources = Sources([source], roles or {}, every_folder=every_folder, table_options=options)
        return [(folder.label, entry.row_text()) for _, entry, folder in read.sources.read()]

    return read


def as_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


@settings(max_examples=100)
@given(
    rows=st.permutations(ROWS),
    labels=st.sampled_from([("spam", "ham"), ("SPAM", " Ham"), ("1", "0"), ("1.0", "0.0"), ("TRUE", "FALSE")]),
    header=st.sampled_from([None, ["label", "text"], ["v1", "v2"], ["spam", "Message"], ["Art", "Wortlaut"]]),
    title=st.sampled_from([[], [["SMS spam"]], [["Exported on 3 March, 2024", ""], []]]),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    name=st.sampled_from(["table.csv", "TABLE.TSV", "table.txt", "table", "table.csv.gz"]),
    changes=st.sets(st.sampled_from(["swapped", "index", "empty rows", "empty columns", "dates"])),
)
def test_a_table_reads_the_same_however_it_was_saved(
    tmp_path_factory, rows, labels, header, title, delimiter, quoting, line_end, encoding, name, changes
):
    table = [header] * bool(header) + [[labels[label == "ham"], text] for label, text in rows]
    for number, row in enumerate(table, -bool(header)):
        row = row[::-1] if "swapped" in changes else row
        row = ["" if number < 0 else number] * ("index" in changes) + row
        row += ["sent" if number < 0 else f"2024-03-{number + 1:02} 10:00"] * ("dates" in changes)
        table[number + bool(header)] = row + ["", ""] * ("empty columns" in changes)
    if "empty rows" in changes:
        table = [*table[:3], [], *table[3:], [""] * len(table[0])]
    data = as_csv(title + table, delimiter=delimiter, quoting=quoting).replace("\r\n", line_end).encode(encoding)
    path = tmp_path_factory.mktemp("variant") / name
    path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    assert [(folder.label, entry.row_text()) for _, entry, folder in Sources([Source(str(path))]).read()] == rows


@pytest.mark.parametrize(
    "content",
    [
        "label,text\nham,Hello, there\nspam,Win now\n",
        "text,label\nHello, there,ham\nWin now,spam\n",
        ',0,1\n0,0,"Hello, there"\n1,1,Win now\n',
        '"label","text"\n"1","ham","Hello, there"\n"2","spam","Win now"\n',
        "sep=;\nlabel;text\nham;Hello, there\nlabel;text\nspam;Win now\n",
        '\ufeffv1,v2\nham,"Hello, there"\n\ufeffv1,v2\nspam,Win now\n',
        'is_ham,text\nyes,"Hello, there"\nno,Win now\n',
        'y,text\n0.000e+00,"Hello, there"\n1.000e+00,Win now\n',
        'Message ID,email,Spam/Ham,body,label_num\n1,a@b.example,ham,"Hello, there",0\n2,c@d.test,spam,Win now,1\n',
        'class,predicted,text,notes\nlegit,spam,"Hello, there",checked by me twice\njunk,spam,Win now,\n',
    ],
)
def test_tables_from_other_tools(read, content):
    assert read(content) == [("ham", "Hello, there"), ("spam", "Win now")]


def test_texts_that_could_be_the_names_of_columns(read):
    rows = [("spam", "text 1"), ("ham", "Message"), ("ham", "text 2"), ("spam", "SMS")]
    assert read(as_csv(rows)) == read(as_csv([("spam", "text"), *rows])) == rows


def test_tab_separated_values_may_have_stray_quotes_and_are_no_index(read):
    rows = [("ham", '"Fine, she said'), ("spam", "Win now"), ("ham", 'A 5" nail'), ("spam", "www.example.com")]
    assert read("".join(f"{label}\t{text}\n" for label, text in rows), "collection") == rows


@pytest.mark.parametrize("delimiter", ",;\t")
def test_cells_of_whole_mail_are_read_as_that_mail(tmp_path, delimiter):
    mail = [(raw, label) for raw, label in sample() if raw.isascii()]
    path = write_table(tmp_path / "mail.csv", [(raw.decode(), label) for raw, label in mail], delimiter=delimiter)
    found = [(identity(message.root), folder.label) for message, _, folder in Sources([Source(str(path))]).read()]
    assert found == [(identity_of(raw), label) for raw, label in mail]


def test_what_first_shows_late_in_a_long_table(read):
    late = ("spam", "Prämie, für\ndich \0 " + "x" * 200_000)
    assert read(as_csv([("ham", "plain words " * 10)] * 3_000 + [late]))[-1] == late


@pytest.mark.parametrize("header", [[], [["text"]], [["My texts"], [], ["Message"]]])
def test_one_column_without_labels(read, header):
    texts = [text for _, text in ROWS]
    assert [text for _, text in read(as_csv(header + [[text] for text in texts]), every_folder=True)] == texts
    assert {label for label, _ in read(as_csv(header + [[text] for text in texts]), label="spam")} == {"spam"}


def test_a_class_for_the_whole_table_does_not_overrule_its_labels(read):
    assert read(as_csv(ROWS), label="spam") == [row for row in ROWS if row[0] == "spam"]
    assert "disagrees" in read.sources.table_descriptions()[0]


def test_rows_that_cannot_be_used_are_named(read):
    assert (
        read(as_csv([*ROWS, [], ("spma", "Win"), ("spma", "Now"), ("", "Who knows"), ("ham", ""), ("Total", 14)]))
        == ROWS
    )
    causes = {os.path.basename(location): cause.split(";")[0] for location, cause in read.sources.problems}
    assert causes == {
        **dict.fromkeys(["table.csv:12", "table.csv:13"], "its label, 'spma', is no class"),
        "table.csv:14": "it has no label",
        "table.csv:15": "it has no text",
        "table.csv:16": "its label, 'total', is no class",
    }


def test_other_classes_and_roles(read):
    def labels(values, **options):
        rows = [(value, f"text number {number}") for number, value in enumerate(values * 2)]
        return [label for label, _ in read(as_csv([("label", "text"), *rows]), **options)][: len(values)]

    assert labels(["ham", "spam", "spam", "Smishing"]) == ["ham", "spam", "spam", "smishing"]
    assert labels(["ham", "spam", "spam", "Smishing"], roles={"smishing": "spam"}) == ["ham", "spam", "spam", "spam"]
    assert labels(["-1", "1"]) == ["ham", "spam"]
    assert labels(["1", "0"], roles={"0": "spam", "1": "ham"}) == ["ham", "spam"]
    assert read.sources.unused_roles() == []
    assert labels(["0", "1", "2"]) == ["0", "1", "2"]
    assert "--role LABEL=spam" in read.sources.table_descriptions()[0]


AMBIGUOUS = "first,second,subject,body\nham,spam,About lunch,See you at one\nspam,ham,A prize,Call us now\n"


def test_options_choose_by_name_or_number(read):
    assert read(AMBIGUOUS, label_column="SECOND", text_columns=["3"]) == [("spam", "About lunch"), ("ham", "A prize")]
    assert read(AMBIGUOUS, label_column="1", text_columns=["subject", "body"])[1] == ("spam", "A prize\nCall us now")
    assert read("ham:Grüße\nspam:a,b\n".encode("cp850"), encoding="cp850", delimiter=":")[0] == ("ham", "Grüße")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (AMBIGUOUS, {}, r"columns 1 \(first\) and 2 \(second\); choose one with --label-column"),
        ("label,text,body\nham,At one,See you\nspam,A prize,Call us\n", {}, r"2 \(text\) and 3 \(body\); choose with"),
        ('{"text": "a, b", "label": 0}\n' * 9, {}, "it is JSON; convert it to CSV"),
        (AMBIGUOUS, {"label_column": "kind"}, r"no column 'kind'.*1 \(first\), 2"),
        (AMBIGUOUS, {"label_column": "1", "text_columns": ["first"]}, "both the labels and the texts"),
        ("id,text\n7,See you\n8,Win now\n", {}, "looks like labels; name one with --label-column"),
        ("label,length\nham,7\nspam,80\n", {}, "looks like text"),
        (as_csv((number, "some text") for number in range(300)), {"label_column": "1"}, "over 250 different labels"),
        ("label,text\n", {}, "no rows"),
        ("a," * 20_000, {}, "row 1 has over 16,384 cells"),
        ("\n \n", {}, "it is empty"),
        ('label,text\nham,"a, b"\nham,"never closed\nspam,Win now\n', {}, "row 3 opens a quotation mark"),
        (b"ham,a\nspam,\xa3\n", {"encoding": "utf-8"}, "line 2 is not in utf-8"),
        ("ham,a\n", {"encoding": "klingon"}, "no encoding 'klingon'"),
        (b"\x89PNG\r\n\x1a\n" + bytes(200), {}, "it is not text"),
        (b"PK\3\4", {"name": "table.xlsx"}, "save it as CSV"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause(read, content, options, message):
    with pytest.raises(StoreError, match=message):
        read(content, **options)


@pytest.mark.parametrize(("limit", "value", "message"), [("MAX_ROWS", 9, "over 9 rows"), ("MAX_BYTES", 1_000, "MiB")])
def test_the_limits_hold_for_what_is_decompressed(read, monkeypatch, limit, value, message):
    monkeypatch.setattr(table_rows, limit, value)
    with pytest.raises(StoreError, match=message):
        read(gzip.compress(as_csv(ROWS * 50).encode()), "table.csv.gz")


SPLIT = [
    ("ham", "We meet at six"),
    ("spam", "Claim your prize, a jackpot"),
    ("ham", "Sorry, I am late, start without me"),
    ("spam", "Win £1,000"),
    ("ham", "The rain has stopped"),
    ("spam", "Cheap loans,no checks,call now"),
    ("ham", "Ok"),
    ("spam", "Reply, yes, to claim"),
    ("ham", "Well,, that is that"),
    ("spam", "Offer ends tonight"),
]


def padded(rows, filler=""):
    """As a spreadsheet saves a file whose texts were not quoted."""
    cells = [",".join(map(str, row)).split(",") for row in rows]
    width = max(map(len, cells))
    cells[0] += [filler.format(place) for place in range(len(cells[0]), width)]
    return [row + [""] * (width - len(row)) for row in cells]


@pytest.mark.parametrize("header", [None, "", "Unnamed: {}", "X.{}"])
@pytest.mark.parametrize("layout", ["label text", "text label", "id label text", "label text date", "id text label id"])
@pytest.mark.parametrize("labels", [{"ham": "ham", "spam": "spam"}, {"ham": 0, "spam": 1}], ids=["words", "numbers"])
def test_text_that_ran_into_the_padding_is_joined(read, header, layout, labels):
    fields = [
        {"label": labels[label], "text": text, "id": 100 + number, "date": "2024-03-01"}
        for number, (label, text) in enumerate(SPLIT)
    ]
    rows = [layout.split()] * (header is not None) + [[each[name] for name in layout.split()] for each in fields]
    assert read(as_csv(padded(rows, header or ""))) == SPLIT


@pytest.mark.parametrize("header", [[], [("label", "text")]])
def test_padding_when_every_text_has_a_comma(read, header):
    rows = [(label, f"Hello there, {text}") for label, text in SPLIT]
    assert read(as_csv(padded(header + rows))) == rows


@pytest.mark.parametrize("header", [[], [("text",)]])
def test_padding_in_a_single_column(read, header):
    texts = [text for _, text in SPLIT]
    content = as_csv(padded(header + [(text,) for text in texts]))
    assert [text for _, text in read(content, label="spam")] == texts


@pytest.mark.parametrize("header", [[], [["label", "text", ""]]])
@pytest.mark.parametrize("extra", [["2024-03-01", ""], ["17", "", "4"], ["ann@example.org", "bob@example.org"]])
def test_a_nameless_column_of_something_else_is_left_out(read, header, extra):
    rows = [[*row, extra[number % len(extra)]] for number, row in enumerate(SPLIT)]
    assert read(as_csv(header + rows)) == SPLIT


def test_a_named_column_is_never_padding(read):
    rows = [[*row, "seen by me" * (number % 2)] for number, row in enumerate(SPLIT)]
    assert read(as_csv([["label", "text", "notes"], *rows])) == SPLIT


def test_padding_can_be_chosen_by_its_number(read):
    assert read(as_csv(padded([("label", "text"), *SPLIT])), text_columns=["2", "3"])[1][1].endswith("\na jackpot")


def with_stray_marks(first, last):
    rows = [[label, f"plain words number {number}"] for number, label in enumerate(["ham", "spam"] * 20)]
    rows[first][1], rows[last][1] = '"Fine she said', 'a nail of 5"'
    return [["label", "text"], *rows]


@pytest.mark.parametrize("delimiter", ",;|")
@pytest.mark.parametrize("step", [1, -1], ids=["label first", "label last"])
@pytest.mark.parametrize("last", [5, 23, 39])
def test_rows_between_stray_quotation_marks_are_not_lost_in_silence(read, delimiter, step, last):
    content = "".join(delimiter.join(row[::step]) + "\n" for row in with_stray_marks(3, last))
    with pytest.raises(StoreError, match=f"row 5 has a stray quotation mark, which puts {last - 2} rows in one cell"):
        read(content)


@pytest.mark.parametrize(("last", "columns"), [(4, slice(2)), (23, slice(1, 2))], ids=["two rows", "no labels"])
def test_a_cell_that_may_be_several_rows_is_named(read, last, columns):
    read("".join(",".join(row[columns]) + "\n" for row in with_stray_marks(3, last)), every_folder=True)
    assert f"row 5 is read as one, but may be {last - 2}" in read.sources.table_descriptions()[0]


def test_a_properly_quoted_table_may_quote_rows(read):
    rows = [(label, f"{text}\nRegards") for label, text in SPLIT] + [("ham", "Results:\nham,7\nspam,3\nham,1")]
    assert read(as_csv(rows)) == rows


def measures(name, label=("ham", "spam"), columns=3):
    rows = [[name.format(row), *(row * 7 % (3 + each) / 4 for each in range(columns))] for row in range(30)]
    return [[*row, label[number % 2]] for number, row in enumerate(rows)]


@pytest.mark.parametrize(
    "rows",
    [
        [["Email No.", "the", "spam", "message", "Prediction"], *measures("Email {}", (0, 1))],
        [["name", "a", "b", "c", "class"], *measures("spam mail {}", ("Safe Email", "Phishing Email"))],
        [["", "length", "label"], *measures("post{}.eml", columns=1)],
        measures("000{0}.{0}ab7c{0}"),
        [row[1:] for row in measures("", (0, 1))],
    ],
    ids=["counts of words", "names of two words", "one measure", "no header", "no names"],
)
def test_a_table_of_numbers_is_refused(read, rows):
    with pytest.raises(StoreError, match=r"it holds numbers.*nbspam\.bayes"):
        read(as_csv(rows))


@pytest.mark.parametrize(
    ("heading", "texts"),
    [
        ("v2", [text for _, text in ROWS]),
        ("v2", ["今天开会", "免费领取", "明天见", "中奖了", "好的"]),
        ("text", ["ok", "win"]),
    ],
)
def test_texts_among_numbers_are_read(read, heading, texts):
    rows = [[texts[number % len(texts)], *row[1:]] for number, row in enumerate(measures(""))]
    assert [text for _, text in read(as_csv([[heading, "a", "b", "c", "label"], *rows]))] == [row[0] for row in rows]


@pytest.mark.parametrize(
    "header", ["subject,message", "Email Subject,Email Body", "TITLE,description", "Asunto,Mensaje", "Betreff,Inhalt"]
)
@pytest.mark.parametrize("step", [1, -1])
def test_a_subject_is_joined_to_its_body(read, header, step):
    texts = [header.split(","), ["About lunch", "See you at one"], ["", "Call us now"], ["A prize", ""]]
    rows = [[*pair[::step], label] for pair, label in zip(texts, ["label", "ham", "spam", "spam"], strict=True)]
    assert [text for _, text in read(as_csv(rows))] == ["About lunch\nSee you at one", "Call us now", "A prize"]
    assert "joined" in read.sources.table_descriptions()[0]


@pytest.mark.parametrize("header", [[], [("Email Type", "Email Text")], [("verdict", "words")]])
@pytest.mark.parametrize(
    ("bad", "good"),
    [
        *(("Phishing Email", "Safe Email"), ("phishing", "legitimate"), ("SCAM", "not_scam"), ("smishing", "ham")),
        *(("Fraud", "Non-Fraud"), ("malicious", "benign"), ("Spam SMS", "Normal SMS"), ("spam", "safe")),
    ],
)
def test_one_bad_label_and_one_good_are_spam_and_ham(read, header, bad, good):
    assert read(as_csv(header + [(bad if label == "spam" else good, text) for label, text in ROWS])) == ROWS


@pytest.mark.parametrize("names", [("work", "home"), ("phishing", "spam"), ("phishing", "scam", "work")])
def test_other_labels_keep_their_classes(read, names):
    rows = [(name, f"text number {number}") for number, name in enumerate(names * 2)]
    assert read(as_csv([("label", "text"), *rows])) == rows


def test_a_value_in_every_row_is_no_name_of_a_column(read):
    assert read(as_csv(padded([("SMS", *row) for row in SPLIT]))) == SPLIT
