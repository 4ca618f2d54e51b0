"""Mail as programs mangle it."""

import re

from hypothesis import strategies as st

FRAGMENTS = [
    *(b"\n", b"\n", b"\n\n", b" ", b"\t", b"Subject: ", b"From: a@b.example", b"From x", b">From y", b"word", b"\xff"),
    *(b"Content-Type: multipart/mixed; boundary=b", b"Content-Type: text/html", b"Content-Type: message/rfc822"),
    *(
        b"Content-Transfer-Encoding: base64",
        b"--b",
        b"--b--",
        b"=?utf-8?b?",
        b"?=",
        b"<p",
        b">",
        b"<style>",
        b"{",
        b"}",
    ),
    *(b"X-Nbspam: ham", b"\0", b"<a href=", b"; filename*=", b"'", b'"', b"=", b"Received: ", b"Date: 1 Jan 99999 1:1"),
]
mail_like = st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=4), max_size=40).map(b"".join)


def recased(raw):
    head, gap, body = raw.partition(b"\n\n")
    return re.sub(rb"(?m)^[\w-]+:", lambda name: name[0].upper(), head) + gap + body


SAVED_ANOTHER_WAY = {
    "crlf": lambda raw: raw.replace(b"\n", b"\r\n"),
    "cr": lambda raw: raw.replace(b"\n", b"\r"),
    "byte-order mark": lambda raw: b"\xef\xbb\xbf" + raw,
    "blank lines": lambda raw: b"\n\n" + raw + b"\n\n\n",
    "no final newline": bytes.rstrip,
    "header case": recased,
    "envelope": lambda raw: b"From a@example.com Thu Jan  1 00:00:00 2026\n" + raw,
    "verdict before a mark": lambda raw: b"X-Nbspam: spam;\n p=1\n\xef\xbb\xbf" + raw,
    "store's fields": lambda raw: raw.replace(b"\n\n", b"\nX-TUID: abc\nStatus: RO\n\n", 1),
}


PAGE = 4096


def damages(content, at, chance):
    """By name, the content with a flipped bit, a page of zeros or of noise, or a cut, at this place."""
    start = at - at % PAGE
    size = len(content[start : start + PAGE])
    return {
        "bit": content[:at] + bytes([content[at] ^ 1 << chance.randrange(8)]) + content[at + 1 :],
        "zeros": content[:start] + bytes(size) + content[start + size :],
        "noise": content[:start] + chance.randbytes(size) + content[start + size :],
        "cut": content[:at],
    }
