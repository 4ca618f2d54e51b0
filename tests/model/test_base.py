"""A personal model over a shared base."""

import pytest
from helpers import counts_of, learnt, mail, records, refusal, run, trained
from owner import FILED, Home, about

import nbspam
from nbspam.delivery.judge import Judge
from nbspam.features.vector import key_of
from nbspam.model.dump import dump, restore
from nbspam.model.file import open_model
from nbspam.model.writing import write_model
from nbspam.scoring.explanation import explain, profiles
from nbspam.scoring.verdict import Scorer

NEWSLETTER, NEXT_NEWSLETTER = (about(seed, 0.9, From="news@shop.example", X_Mailer="Shop") for seed in (1, 2))


@pytest.fixture
def base(tmp_path):
    trained(FILED).save(path := tmp_path / "base")
    return path


@pytest.fixture
def personal(base, tmp_path):
    spam_filter = nbspam.Filter.load(path := tmp_path / "personal", base=base)
    spam_filter.learn(NEWSLETTER, "ham")
    spam_filter.save(path)
    return path


def test_a_new_user_gets_the_bases_verdicts(base, tmp_path):
    own = run("classify", "--model", tmp_path / "none", "--base", base, stdin=NEWSLETTER)
    assert own.stdout == run("classify", "--model", base, stdin=NEWSLETTER).stdout
    assert own.stderr == b""
    assert not (tmp_path / "none").exists()


def test_a_correction_wins_at_once_and_leaves_the_base_alone(base, tmp_path):
    before = base.read_bytes()
    run("learn", "--as", "ham", "--base", base, stdin=NEWSLETTER)
    assert nbspam.Filter.load(base).classify(NEXT_NEWSLETTER).label == "spam"
    assert nbspam.Filter.load().classify(NEXT_NEWSLETTER).label != "spam"
    assert nbspam.Filter.load().classify(about("other", 1)).label != "ham"
    assert base.read_bytes() == before
    [info] = records("info")
    assert info["messages"] == {"ham": 1, "spam": 0}
    assert info["base"] == str(base)
    assert info["base_messages"] == learnt(base)
    assert {row["check"]: row["status"] for row in records("doctor")}["base"] == "ok"
    assert records("top-features")


def test_counts_add(base, personal):
    model = open_model(str(personal))
    found = explain(model, NEXT_NEWSLETTER)
    common, rare = profiles(model, [key_of("header:from"), key_of("header:x-mailer")])
    assert common.messages == {"ham": 61, "spam": 60}
    assert rare.messages == {"ham": 1, "spam": 0}
    assert found.baseline + sum(each.contribution for each in found.evidence) == pytest.approx(found.score)
    learning = nbspam.Filter.load(personal)
    learning.forget(mail("never learnt"))
    assert (
        learning.classify(NEXT_NEWSLETTER)
        == found.verdict
        == Judge(str(personal), for_many=True)(NEXT_NEWSLETTER).verdict
    )


def test_a_personal_dump_holds_only_what_its_user_taught_and_needs_no_base(base, personal, tmp_path):
    base.rename(away := tmp_path / "away")
    lines = run("dump", "--model", personal).stdout.decode().splitlines()
    keys = {line.split()[1] for line in lines if line.startswith("feature")}
    assert keys == {line.split()[1] for line in counts_of(trained([(NEWSLETTER, "ham")]), tmp_path)[1:]}
    write_model(restore(lines, "a dump"), str(copy := tmp_path / "copy"))
    assert b"reason=bad-model" in run("classify", "--model", copy, stdin=NEWSLETTER).stdout
    assert f"{base}, is missing" in refusal("info", "--model", copy)
    away.rename(base)
    assert list(dump(open_model(str(copy)))) == lines


def test_forgetting_everything_gives_the_bases_verdicts_again(base, personal):
    spam_filter = nbspam.Filter.load(personal)
    assert spam_filter.forget(NEWSLETTER)
    spam_filter.save(personal)
    assert nbspam.Filter.load(personal).classify(NEWSLETTER) == nbspam.Filter.load(base).classify(NEWSLETTER)


def test_a_retrained_base_is_followed_and_the_corrections_survive(base, personal):
    judge, campaign = Judge(str(personal)), mail("walnut harbour violin", "lantern")
    assert [judge(campaign).label for _ in range(2)] != ["spam"] * 2
    trained([*FILED, *((campaign + b"%d" % number, "spam") for number in range(5))]).save(base)
    assert judge(campaign).label == "spam"
    assert judge(NEWSLETTER).label == "ham"


def test_thresholds_move_from_the_bases_to_the_users_own(base, tmp_path):
    model = open_model(str(tmp_path / "none"), base=str(base))
    model.own_calibration.spam_threshold = (start := model.base.thresholds()[1]) + 4
    for messages, expected in [([0, 0], 0), ([50, 50], 2), ([200, 100], 3)]:
        model.statistics.messages = messages
        assert Scorer(model).model.thresholds()[1] == pytest.approx(start + expected)


def test_train_remembers_the_base_and_needs_no_spam_of_its_own(base, tmp_path):
    home = Home(tmp_path, [(about(number, 0), "ham") for number in range(5)])
    run("train", home.inbox, "--base", base)
    for again in ([], ["--rebuild"]):
        assert b"a base of 120 messages" in run("train", home.inbox, *again).stdout
    base.rename(moved := tmp_path / "moved")
    run("train", home.inbox, "--base", moved)
    assert home.deliver(NEWSLETTER)[1]


def test_a_model_of_its_own_can_be_put_over_a_base(base, tmp_path):
    trained([(NEWSLETTER, "work")]).save(tmp_path / "own")
    spam_filter = nbspam.Filter.load(tmp_path / "own", base=base)
    assert list(spam_filter.classify(NEWSLETTER).probabilities) == ["ham", "spam", "work"]
    assert spam_filter.classify(about("other", 1)).label != "ham"


def test_a_base_that_does_not_fit_is_refused(base, personal, tmp_path):
    def cause(model, under):
        with pytest.raises(nbspam.ModelError, match="cannot be the base") as refused:
            nbspam.Filter.load(model, base=under)
        return str(refused.value)

    assert "the same file" in cause(base, base)
    assert "a base of its own" in cause(tmp_path / "new", personal)
    for messages, settings, said in [
        (FILED[:4], {"kind": "bernoulli"}, "the default kind"),
        (FILED[:1], {}, "ham and spam"),
    ]:
        trained(messages, **settings).save(base)
        assert said in cause(personal, base)
    trained(FILED[:4], stemmer="none").save(tmp_path / "another")
    assert "--stemmer none, not porter" in cause(personal, tmp_path / "another")
