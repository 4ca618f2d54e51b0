"""What a saved model keeps of its features' names and of the messages that it has learnt."""

from helpers import counts_of, mail, stored, trained

import nbspam
from nbspam.scoring.explanation import Ranking


def test_a_pair_is_named_in_the_order_of_its_words(tmp_path):
    model = stored(trained([(mail("click here", ""), "spam"), (mail("good lunch menu", ""), "ham")]), tmp_path)
    names = {feature.name for feature in Ranking(model).exact(1000)}
    assert {name for name in names if " " in name} == {"click here", "good lunch", "lunch menu"}


def test_a_forgotten_messages_words_leave_the_file(tmp_path):
    path = tmp_path / "model"
    trained([(mail("walnut"), "spam"), (mail("jackpot"), "spam"), (mail("lunch"), "ham")]).save(path)
    assert b"walnut" in path.read_bytes()
    spam_filter = nbspam.Filter.load(path)
    assert spam_filter.forget(mail("walnut"))
    spam_filter.save(path)
    assert b"walnut" not in path.read_bytes()
    assert b"jackpot" in path.read_bytes()


def test_a_reopened_model_forgets_each_message_by_the_route_that_it_came(tmp_path):
    spam_filter = trained([(mail("lunch"), "ham"), (mail("jackpot"), "spam")])
    before = counts_of(spam_filter, tmp_path)
    routes = {"one": b"X-Route: north\n", "two": b"Received: from relay.example\n", "three": b"X-Via: far south\n"}
    for body, route in routes.items():
        spam_filter.learn(route + mail(body), "spam")
    spam_filter.save(tmp_path / "routed")
    spam_filter = nbspam.Filter.load(tmp_path / "routed")
    assert all(spam_filter.forget(mail(body)) for body in routes)
    assert counts_of(spam_filter, tmp_path) == before
