"""The quick ways give what the plain ways do."""

from itertools import groupby

import pytest
from helpers import extractor, mail
from hypothesis import given
from hypothesis import strategies as st

from nbspam.features.envelope import shape, shapes
from nbspam.features.extractor import Extractor, NamingExtractor
from nbspam.mail.message import Message


@given(st.lists(st.sampled_from([b"\0", b"a", b"b", b"Z", b"7", b"$", b"\xc3", b" ", b"x" * 58])).map(b"".join))
def test_shapes_are_the_same_together_as_one_by_one(text):
    chunks = [chunk for chunk in text.split() if len(chunk) <= 64]
    classes = [chunk[:60].decode("ascii", "ignore").translate(str.maketrans("bxZ7", "aaA9")) for chunk in chunks]
    expected = ["".join(character for character, _ in groupby(each)) for each in classes]
    assert list(map(shape, chunks)) == expected
    assert shapes(text.split(), 64) == {each.encode() for each in expected if each}


@pytest.mark.parametrize(
    "raw", [b"", b"hello", mail("", ""), b"Raw: offer\nMime: text\nLink: example\n" + mail("offer")]
)
def test_the_parts_of_a_vector_are_the_same_in_bulk(raw):
    def parts(in_bulk):
        vector = Extractor(extractor().spec, in_bulk).vector(Message(raw))
        edges = 0, vector.envelope_start, vector.delivery_start, None
        return [sorted(vector.keys[edges[part] : edges[part + 1]]) for part in range(3)]

    assert parts(True) == parts(False)


@pytest.mark.parametrize("in_bulk", [False, True])
def test_each_name_is_given_once_until_a_reset(in_bulk):
    naming = NamingExtractor(extractor().spec, in_bulk)

    def new_names(*bodies):
        for body in bodies:
            naming.vector(Message(mail(body)))
        return sorted(naming.take_names().split())

    first = new_names("cheap cheap", "cheap offer")
    assert first == sorted(
        {name.encode() for name in extractor().names(Message(mail("cheap offer"))) if " " not in name}
    )
    assert new_names("cheap cat") == [b"cat", b"raw:cat"]
    naming.reset()
    assert new_names("cheap offer") == first
