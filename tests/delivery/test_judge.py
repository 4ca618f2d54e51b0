import sys

import pytest
from helpers import HAM_MESSAGE, SPAM_MESSAGE, sample, trained

import nbspam
from nbspam.delivery.judge import Judge
from nbspam.setup.doctor import examine


@pytest.mark.parametrize(("raw", "label"), [(HAM_MESSAGE, "ham"), (SPAM_MESSAGE, "spam")], ids=["ham", "spam"])
def test_the_header_gives_the_probability_of_spam_whatever_the_verdict(sample_model, raw, label):
    verdict = nbspam.Filter.load(sample_model).classify(raw)
    expected = f"X-Nbspam: {label}; p={verdict.probabilities['spam']:.4f}; score={verdict.score:.1f}"
    assert Judge(str(sample_model))(raw).field == expected


@pytest.mark.parametrize("for_many", [False, True])
def test_a_rebuilt_model_is_read_with_its_own_settings(model, for_many):
    judge = Judge(str(model), for_many=for_many)
    assert judge(SPAM_MESSAGE).verdict == nbspam.Filter.load(model).classify(SPAM_MESSAGE)
    trained(sample()[28:36], features="text", stemmer="none").save(model)
    assert judge(SPAM_MESSAGE).verdict == nbspam.Filter.load(model).classify(SPAM_MESSAGE)


@pytest.mark.parametrize(
    ("field", "copied", "exit_status", "finding"),
    [
        ("ham", -1, 0, "ok"),
        ("ham", 9, 0, "failure"),
        ("ham", -1, 1, "failure"),
        ("unsure; reason=error", -1, 0, "failure"),
    ],
)
def test_doctor_passes_only_a_delivery_that_is_judged_and_whole(sample_model, field, copied, exit_status, finding):
    script = (
        f"import sys; print('X-Nbspam: {field}'); sys.stdout.write(sys.stdin.read({copied})); sys.exit({exit_status})"
    )
    findings = examine(str(sample_model), False, [sys.executable, "-S", "-c", script])
    assert {each.check: each.status for each in findings}["delivery"] == finding
