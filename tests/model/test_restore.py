import re

import pytest
from helpers import stored, trained
from owner import FILED

from nbspam import ModelError
from nbspam.model.dump import MAX_LINE, dump, restore


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    return "\n".join(dump(stored(trained(FILED[:8]), tmp_path_factory.mktemp("dump"))))


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        (r"setting alpha .*", "setting alpha " + "[" * 100_000, "a number, a string or null"),
        (r"setting alpha .*", "setting alpha " + "1" * MAX_LINE, "longer than"),
        (r"(feature \w+) \d+ \d+ \d+ \d+", r"\1 1 0 0 0", "1 messages cannot have a weight of 0"),
        (r"(envelope \w+) \d+ \d+ \d+ \d+", r"\1 0 0 5 0", "0 messages cannot have a weight of 5"),
        (r"(message \w+ \w+) \d+", r"\1 0", "a weight from 1 up"),
        (r"class ham \d+", "class ham 1", "more `message` lines"),
        (r"calibration slope .*", "calibration slope nan", "not a finite number"),
        (r"\nend$", "\nend\n\nfeature", "text after `end`"),
    ],
    ids=range(8),
)
def test_a_dump_that_would_break_learning_is_refused(text, pattern, replacement, cause):
    with pytest.raises(ModelError, match=cause):
        restore(re.sub(pattern, replacement, text, count=1).split("\n"), "a dump")
