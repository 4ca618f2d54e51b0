"""Filing rules, for `suggest-rule`."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

from nbspam.bayes.concepts import ConceptLearner, Hypothesis
from nbspam.features.words import addresses
from nbspam.mail.headers import Headers
from nbspam.mail.identity import identity
from nbspam.mail.message import Message
from nbspam.mail.text import header_text
from nbspam.setup import quoting
from nbspam.stores.sources import Sources

# What a filing rule can test, and each test in each agent's language.


class Family(NamedTuple):
    prior: float  # How often people mean a rule of this kind.
    fields: tuple[str, ...]
    before: str  # Patterns around the value, which every agent reads alike.
    after: str


_ADDRESS_START, _ADDRESS_END = "(.*[^a-z0-9_.+=%-])?", "([^a-z0-9.-]|$)"
FAMILIES = {
    "list": Family(0.30, ("List-Id",), "(.*<| *)", "(>|[^!-~]*$)"),
    "sender": Family(0.25, ("From",), _ADDRESS_START, _ADDRESS_END),
    "domain": Family(0.10, ("From",), ".*@([a-z0-9.-]*[.])?", _ADDRESS_END),
    "recipient": Family(0.10, ("To", "Cc"), _ADDRESS_START, _ADDRESS_END),
    "subject tag": Family(0.10, ("Subject",), ".*", ""),
    "subject word": Family(0.05, ("Subject",), "(.*[^a-z0-9])?", "([^a-z0-9]|$)"),
}
_LONGEST_VALUE = 200
_MAX_VALUES = 30
_REPLY_MARKS = {"fwd", "antw"}


class Condition(NamedTuple):
    family: str
    value: str

    def __str__(self) -> str:
        return f"{self.family} {self.value}"

    def pattern(self, literal: Callable[[str], str]) -> str:
        family = FAMILIES[self.family]
        return f"{family.before}{literal(self.value)}{family.after}"

    def line_pattern(self, literal: Callable[[str], str]) -> str:
        fields = FAMILIES[self.family].fields
        return f"^{fields[0] if len(fields) == 1 else '(' + '|'.join(fields) + ')'}:{self.pattern(literal)}"


def conditions_met(headers: Headers, decoded: bool) -> frozenset[Condition]:
    """procmail sees encoded words as they are, and other agents see them `decoded`."""

    def text(*names: bytes) -> str:
        value = b" ".join(value for name, value in headers.fields if name in names)
        if not decoded:
            value = re.sub(rb"=\?[^?\s]*+\?[bqBQ]\?[^?]*+\?=", b"\0", value)
        # Agents ignore the case of ASCII letters only.
        return header_text(value).encode().lower().decode()

    subject, list_id, senders = text(b"subject"), text(b"list-id"), addresses(text(b"from"))[-1:]
    hosts = [sender.partition("@")[2].split(".") for sender in senders]
    values = {
        "list": re.findall(r"<([^<>\s]+)>", list_id)[-1:] or re.findall(r"^[^<>\s]+$", list_id),
        "sender": senders,
        "domain": [".".join(labels[start:]) for labels in hosts for start in range(min(len(labels) - 1, 5))],
        "recipient": addresses(text(b"to", b"cc")),
        "subject tag": re.findall(r"\[[^\[\]]{1,60}\]", subject),
        "subject word": [word for word in re.findall(r"[^\W_]{3,}", subject) if word not in _REPLY_MARKS],
    }
    return frozenset(
        Condition(family, value)
        for family, found in values.items()
        for value in found[:_MAX_VALUES]
        if value.isprintable() and "\ufffd" not in value and len(value) <= _LONGEST_VALUE
    )


def procmail_rule(rule: Sequence[Condition], folder: str) -> list[str]:
    tests = [f"* {condition.line_pattern(quoting.posix_pattern)}" for condition in rule]
    return [":0" if folder.endswith("/") else ":0:", *tests, quoting.shell_word(quoting.folder_path(folder))]


def maildrop_rule(rule: Sequence[Condition], folder: str) -> list[str]:
    tests = " && ".join(f"/{condition.line_pattern(quoting.maildrop_pattern)}/" for condition in rule)
    return quoting.maildrop_block(f"if ({tests})", quoting.maildrop_delivery(folder))


def sieve_rule(rule: Sequence[Condition], folder: str) -> list[str]:
    tests = ", ".join(
        f"header :regex {quoting.sieve_list(list(FAMILIES[condition.family].fields))} "
        + quoting.sieve_string("^" + condition.pattern(quoting.posix_pattern))
        for condition in rule
    )
    filing = f"    fileinto :create {quoting.sieve_string(folder.strip('/').removeprefix('.'))};"
    return ['require ["fileinto", "mailbox", "regex"];', f"if allof ({tests}) {{", filing, "    stop;", "}"]


WRITERS = {"procmail": procmail_rule, "maildrop": maildrop_rule, "sieve": sieve_rule}

# Infer the rule that a few messages are examples of, by the size principle.

# The examples may have been picked for a reason that no header shows.
_NO_RULE_PRIOR = 0.05
_PAIR_SHARE = 0.1
# A small mailbox has few senders and words, which does not make any one of them a likelier rule.
_UNSEEN_VALUES = 10


class Suggestion(NamedTuple):
    name: str
    rule: tuple[Condition, ...]  # Empty for "no rule".
    posterior: float
    matches: int


def suggest(examples: Sources, mailbox: Sources, decoded: bool) -> tuple[list[Suggestion], int]:
    """The rules that fit every example, likeliest first, and the number of messages that they were counted in."""
    shown = dict(_described(message, decoded) for message, _, _ in examples.read())
    shared = frozenset.intersection(*shown.values())
    extensions: dict[Condition, set[int]] = {condition: set(shown) for condition in sorted(shared)}
    values: dict[str, set[str]] = defaultdict(set)
    everything = set(shown)
    for message, _, _ in mailbox.read():
        known_as, met = _described(message, decoded)
        everything.add(known_as)
        for condition in met:
            values[condition.family].add(condition.value)
        for condition in met & shared:
            extensions[condition].add(known_as)

    def prior(condition: Condition) -> float:
        """A family's share, spread over its values in this mailbox."""
        return FAMILIES[condition.family].prior / (len(values[condition.family]) + _UNSEEN_VALUES)

    rules: list[tuple[tuple[Condition, ...], set[int], float]] = [((), everything, _NO_RULE_PRIOR)]
    rules += [((condition,), extension, prior(condition)) for condition, extension in extensions.items()]
    for first, second in combinations(extensions, 2):
        both = extensions[first] & extensions[second]
        if len(both) < min(len(extensions[first]), len(extensions[second])):
            rules.append(((first, second), both, _PAIR_SHARE * prior(first) * prior(second)))
    hypotheses = {
        Hypothesis(" and ".join(map(str, rule)), extension, len(extension), weight): rule
        for rule, extension, weight in rules
    }
    posterior = ConceptLearner(hypotheses, shown).posterior()
    return [Suggestion(each.name, hypotheses[each], mass, int(each.size)) for each, mass in posterior], len(everything)


def _described(message: Message, decoded: bool) -> tuple[int, frozenset[Condition]]:
    return identity(message.root), conditions_met(message.headers, decoded)
