import re

import pytest

from nbspam.setup.rules import Condition


@pytest.mark.parametrize(
    ("family", "value", "line", "near_misses"),
    [
        ("list", "a.example", "List-Id: A <{}>", ["a.example.org", "x.a.example"]),
        ("sender", "pat@a.example", "From: Pat <{}>", ["pat@a.example.org", "spat@a.example"]),
        ("domain", "a.example", "From: pat@mail.{}", ["a.example.org", "ba.example"]),
        ("recipient", "pat@a.example", "Cc: x@b.example, {}", ["pat@a.examples", "x.pat@a.example"]),
        ("subject word", "bill", "Subject: your {} is due", ["billion", "handbill"]),
    ],
)
def test_a_pattern_matches_the_whole_value_only(family, value, line, near_misses):
    pattern = Condition(family, value).line_pattern(re.escape)
    assert [text for text in (value, *near_misses) if re.search(pattern, line.format(text))] == [value]
