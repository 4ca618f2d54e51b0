"""The memory of senders: what the owner has typed with `allow` and `block`, and each message that they have corrected.

It is stored as lines of text, sorted by sender, and each sender's in order of time. Whether a sender is allowed or
blocked is worked out from their lines, so forgetting a message takes back exactly what it taught.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import namedtuple
from itertools import takewhile
from operator import eq

from nbspam.errors import NbspamError
from nbspam.features.origin import FAIL, NONE, PASS, plain_address, sender_in
from nbspam.settings import HAM, SPAM, class_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from nbspam.counts.table import View
    from nbspam.features.origin import Origin
    from nbspam.features.vector import FeatureVector


TYPED, LEARNT = "typed", "learnt"
ANSWERS = "answers"
# An act's grounds are TYPED, or the corrected message's authentication, or this if it says nothing of its sender.
_MESSAGE_ONLY = "message"
_WRITTEN_TO = "written"  # No correction: the owner has written to a sender whose mail they had junked.
_NOTHING = "-"
# Of a sender's corrections, this many of the latest also hold for messages whose text is at least this alike.
_RECENT_ACTS, _NEAR_COPY_SHARE = 20, 0.8
_JUNKINGS_TO_BLOCK = 2
MAX_TYPED = 100_000

# `label` is a class. The corrected message's `identity` and `sketch` are in hexadecimal.
# `answers` is ANSWERS if that message was a reply.
Act = namedtuple("Act", "sender label grounds identity sketch answers", defaults=[_NOTHING, _NOTHING, _NOTHING])
# A sender who is allowed, with the label ham, or blocked, with spam.
Rule = namedtuple("Rule", "sender label source")


class Senders:
    """The owner's acts, by sender. `changed` has the present acts of the senders whose stored ones are out of date."""

    def __init__(self, stored: View | bytes = b"", changed: dict[str, list[Act]] | None = None) -> None:
        self._stored, self._changed = stored, changed or {}
        self._lines: list[bytes] | None = None

    def __bool__(self) -> bool:
        return bool(self._stored or self._changed)

    def copy(self) -> Senders:
        other = Senders(self._stored, dict(self._changed))
        other._lines = self._lines
        return other

    # What it says of a message

    def rule_for(self, origin: Origin, only_typed: bool = False) -> Rule | None:
        """The narrowest that covers the sender. A sender who may be forged gains nothing by being allowed."""
        for name in _covering(origin.sender()):
            rule = self.rule(name)
            if not rule or (only_typed and rule.source != TYPED):
                continue
            if rule.label == SPAM or not _may_be_forged(origin, rule):
                return rule
        return None

    def correction_of(self, origin: Origin) -> str | None:
        """The class that the owner gave to this very message, if they have corrected it."""
        if not (self and (acts := self._acts(_filed_under(origin)))):
            return None
        identity = _identity(origin)
        return next((act.label for act in acts if act.identity == identity), None)

    def correction_of_near_copy(self, vector: FeatureVector) -> str | None:
        """The class that the owner last gave to nearly the same text from the same sender."""
        origin = vector.origin
        if not (self and (acts := self._acts(origin.sender())) and (sketch := vector.sketch())):
            return None
        for act in reversed(acts[-_RECENT_ACTS:]):
            alike = 0 if act.sketch == _NOTHING else sum(map(eq, sketch, bytes.fromhex(act.sketch)))
            if alike >= _NEAR_COPY_SHARE * len(sketch):
                # A forgery may copy the real sender's text, so the two messages must have authenticated alike. But a
                # rescue also holds for any copy that passes.
                found = origin.authentication()
                if act.grounds in (found, _MESSAGE_ONLY) or (act.label != SPAM and found == PASS):
                    return str(act.label)
        return None

    def junked_lately(self, origin: Origin) -> list[Act]:
        """The junkings of the sender's own mail since the owner last rescued any of it, or wrote to them."""
        return self._junked_lately(origin.sender())

    def _junked_lately(self, sender: str) -> list[Act]:
        acts = [act for act in self._acts(sender) if act.grounds in (PASS, NONE, _WRITTEN_TO)]
        return list(takewhile(lambda act: act.label == SPAM, reversed(acts)))

    def rule(self, sender: str) -> Rule | None:
        """The rule for exactly this address or `@domain`.

        A rescue ends a block, and allows the sender unless the message failed authentication. A junking ends that
        allowance, and counts towards a block if the message passed. Writing to a sender changes neither.
        """
        is_protected, junkings = False, 0
        for act in self._acts(sender):
            if act.grounds == TYPED:
                return Rule(sender, act.label, TYPED)
            if act.label != SPAM and act.grounds in (PASS, NONE, FAIL):
                is_protected = is_protected or act.grounds != FAIL
                junkings = 0
            elif act.grounds in (PASS, NONE):
                is_protected = False
                junkings += act.grounds == PASS
        if is_protected or junkings >= _JUNKINGS_TO_BLOCK:
            return Rule(sender, HAM if is_protected else SPAM, LEARNT)
        return None

    def rules(self) -> list[Rule]:
        return [rule for sender in self._senders() if (rule := self.rule(sender))]

    # Changing it

    def note_correction(self, vector: FeatureVector, label: str, may_block: bool = True) -> bool:
        """Say whether that is news."""
        origin = vector.origin
        grounds = origin.authentication() if origin.sender() and not origin.has_shared_address() else _MESSAGE_ONLY
        if grounds == PASS and not may_block:
            grounds = NONE
        act = Act(_filed_under(origin), label, grounds, _identity(origin), vector.sketch().hex() or _NOTHING)
        _, *answered = origin.ties()
        if answered or origin.returned():
            act = act._replace(answers=ANSWERS)
        if self._acts(act.sender)[-1:] == [act]:
            return False
        self.forget(origin)
        self._changed[act.sender] = [*self._acts(act.sender), act]
        return True

    def note_written_to(self, sender: str) -> None:
        if self and self._junked_lately(sender):
            self._changed[sender] = [*self._acts(sender), Act(sender, HAM, _WRITTEN_TO)]

    def forget(self, origin: Origin) -> None:
        """Take back a message's correction."""
        identity = _identity(origin)
        self._drop(_filed_under(origin), lambda act: act.identity == identity)

    def relabel(self, vector: FeatureVector, label: str) -> None:
        """A corrected message has been given another class. Its correction stands only if it is still on that side."""
        if (earlier := self.correction_of(vector.origin)) not in (None, label):
            self.forget(vector.origin)
            if SPAM not in (earlier, label):
                self.note_correction(vector, label)

    def set_typed(self, senders: Iterable[str], label: str) -> None:
        """Allow or block these senders. That takes effect at once, so the corrections that contradict it go."""
        typed = set(senders)
        for sender in self._senders():
            if not typed.isdisjoint(_covering(sender)):
                self._drop(sender, lambda act: act.grounds != TYPED and _side(act.label) != label)
        for sender in typed:
            learnt = [act for act in self._acts(sender) if act.grounds != TYPED]
            self._changed[sender] = [Act(sender, label, TYPED), *learnt]
        if sum(act.grounds == TYPED for act in self.acts()) > MAX_TYPED:
            raise NbspamError(f"a model holds at most {MAX_TYPED:,} senders that were typed; nothing was changed")

    def remove(self, sender: str, label: str) -> Rule | None:
        """Return the sender's rule, if it had this label."""
        if not (rule := self.rule(sender)) or rule.label != label:
            return None
        self._drop(sender, lambda act: _side(act.label) == label)
        return rule

    def _drop(self, sender: str, is_unwanted: Callable[[Act], bool]) -> None:
        acts = self._acts(sender)
        if any(map(is_unwanted, acts)):
            self._changed[sender] = [act for act in acts if not is_unwanted(act)]

    # As it is stored

    @classmethod
    def of(cls, acts: Iterable[Act]) -> Senders:
        return cls(b"".join(map(_line, sorted(acts, key=lambda act: act.sender))))

    def acts(self) -> Iterator[Act]:
        for sender in self._senders():
            yield from self._acts(sender)

    def packed(self) -> bytes:
        return b"".join(map(_line, self.acts())) if self._changed else bytes(self._stored)

    def packed_changes(self) -> bytes:
        """The changes as the journal keeps them: a line with each changed sender alone, then a line for each act."""
        return b"".join(b"".join([f"{name}\n".encode(), *map(_line, acts)]) for name, acts in self._changed.items())

    def with_changes(self, packed: bytes) -> Senders:
        other = self.copy()
        for sender, *rest in (line.decode().split(" ") for line in packed.split(b"\n")[:-1]):
            other._changed[sender] = [*other._changed[sender], Act(sender, *rest)] if rest else []
        return other

    def _acts(self, sender: str) -> list[Act]:
        if sender in self._changed:
            return self._changed[sender]
        lines, wanted = self._stored_lines(), sender.encode()
        start, end = (find(lines, wanted, key=_sender_of) for find in (bisect_left, bisect_right))
        return [Act(*line.decode().split(" ")) for line in lines[start:end]]

    def _senders(self) -> list[str]:
        return sorted({_sender_of(line).decode() for line in self._stored_lines()}.union(self._changed))

    def _stored_lines(self) -> list[bytes]:
        if self._lines is None:
            self._lines = bytes(self._stored).split(b"\n")[:-1]
        return self._lines


def typed_sender(text: str) -> str:
    """An address or `@domain` as the owner has written it, perhaps with a name, in the spelling that is stored."""
    written = text.strip().removeprefix("mailto:")
    is_domain = written.startswith(("@", "*@"))
    sender = plain_address(written.lstrip("*") if is_domain else sender_in(written.encode(errors="replace")).decode())
    labels = sender.partition("@")[2].split(".")
    if "*" in sender or not all(label.replace("-", "").replace("_", "").isalnum() for label in labels):
        raise NbspamError(
            f"{text!r} is no sender; give one address such as pat@example.org, or a domain as @example.org"
        )
    return sender


def checked_act(fields: list[str]) -> Act:
    """The act that a dump's line gives. Raises ValueError or TypeError."""
    act = Act(*fields)
    is_sender = act.sender in (_NOTHING + act.identity, plain_address(act.sender))
    if not is_sender or act.grounds not in (TYPED, PASS, NONE, FAIL, _MESSAGE_ONLY, _WRITTEN_TO):
        raise ValueError("a sender needs an address in lower case, a class, and grounds")
    if act.grounds in (TYPED, _WRITTEN_TO):
        return Act(act.sender, _side(class_name(act.label)), act.grounds)
    sketch = act.sketch if act.sketch == _NOTHING else bytes.fromhex(act.sketch).hex()
    answers = ANSWERS if act.answers == ANSWERS else _NOTHING
    return Act(act.sender, class_name(act.label), act.grounds, f"{int(act.identity, 16):016x}", sketch, answers)


def _identity(origin: Origin) -> str:
    return f"{origin.identity():016x}"


def _filed_under(origin: Origin) -> str:
    return origin.sender() or _NOTHING + _identity(origin)


def _may_be_forged(origin: Origin, rule: Rule) -> bool:
    """Mail from the owner's own address counts as forged, unless they have typed that very address."""
    is_meant = rule.source == TYPED and rule.sender == origin.sender()
    return origin.authentication() == FAIL if is_meant else origin.may_be_forged()


def _side(label: str) -> str:
    return SPAM if label == SPAM else HAM


def _covering(sender: str) -> list[str]:
    """The address, its domain, and each domain above that."""
    if "@" not in sender:
        return []
    labels = sender.rpartition("@")[2].split(".")
    return [sender, *("@" + ".".join(labels[start:]) for start in range(len(labels)))]


def _line(act: Act) -> bytes:
    return " ".join(act).encode() + b"\n"


def _sender_of(line: bytes) -> bytes:
    return line.partition(b" ")[0]
