import io

import pytest

from nbspam.mail.stamping import stamp


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (b"", b"V\n"),
        (b"From a\nTo: b\r\n\r\nx", b"From a\nV\r\nTo: b\r\n\r\nx"),
        (b"x-nbspam : ham\n\tmore\nTo: b\nX-NBSPAM:\n\nX-Nbspam: kept", b"V\nTo: b\n\nX-Nbspam: kept"),
        (b"X-Nbspam-Other: kept\nX-Nbspam: no line end", b"V\nX-Nbspam-Other: kept\n"),
        (b"\nX-Nbspam: in the body\n", b"V\n\nX-Nbspam: in the body\n"),
        (b" indented\nTo: b\n", b" indented\nV\nTo: b\n"),
        (b"To: " + b"x" * 65532 + b"X-Nbspam: mid-line\n", b"V\nTo: " + b"x" * 65532 + b"X-Nbspam: mid-line\n"),
    ],
    ids=range(7),
)
def test_where_the_header_goes_and_what_it_replaces(raw, expected):
    pieces = []
    stamp(raw[:20], io.BytesIO(raw[20:]), ["V"], pieces.append)
    assert b"".join(pieces) == expected


@pytest.mark.parametrize("start", [b"To: ", b"To: b\n\n"], ids=["header", "body"])
def test_a_very_long_line_is_copied_before_the_rest_of_the_stream(start):
    head, rest, pieces = start + b"x" * 300_000 + b"\n", b"one\ntwo\n", []
    stamp(head, io.BytesIO(rest), ["V"], pieces.append)
    assert b"".join(pieces) == b"V\n" + head + rest
