"""IMAPClient, with our own reading of the replies that it and imaplib take in only some of their legal forms."""

import imaplib
import re
from collections.abc import Iterator, Sequence
from typing import Any

from imapclient import IMAPClient, imap4, tls
from imapclient.response_parser import parse_response

Items = dict[bytes, Any]

# A reply's tag, number, name and response code. What follows a literal starts with a space or a bracket instead.
_KEYWORDS = re.compile(rb"(?:\*|[A-Z]+\d+) (?:\d+ )?[A-Za-z-]+(?: \[[A-Za-z-]+)?")
_QUOTED = rb'"(?:[^"\\]|\\.)*"'
_LISTED = rb"(?i)\(([^)]*)\) +(NIL|%s) +(%s|\S+)" % (_QUOTED, _QUOTED)
_NEWS = {"EXISTS", "EXPUNGE", "FETCH"}
_NUMBERS = "UIDVALIDITY", "UIDNEXT", "EXISTS", "HIGHESTMODSEQ"


class _AnyCase(imaplib.IMAP4):
    def readline(self) -> bytes:
        line = super().readline()
        return found[0].upper() + line[found.end() :] if (found := _KEYWORDS.match(line)) else line


class _Plain(_AnyCase, imap4.IMAP4WithTimeout):  # type: ignore[misc]
    pass


class _Tls(_AnyCase, tls.IMAP4_TLS):  # type: ignore[misc]
    pass


class Client(IMAPClient):  # type: ignore[misc]
    def _create_IMAP4(self) -> imaplib.IMAP4:
        self.folder_encode = False
        if self.ssl:
            return _Tls(self.host, self.port, self.ssl_context, self._timeout.connect)  # type: ignore[call-arg]
        return _Plain(self.host, self.port, self._timeout.connect)

    def folders(self) -> Iterator[tuple[set[bytes], str, str]]:
        """Each one's attributes in lower case, separator and name, without any extension data."""
        for reply in self._command_and_check("list", '""', '"*"'):
            line, literal = reply if isinstance(reply, tuple) else (reply or b"", None)
            if found := re.match(_LISTED, line):
                separator = "" if found[2].upper() == b"NIL" else _unquoted(found[2])
                name = literal.decode(errors="replace") if found[3].startswith(b"{") else _unquoted(found[3])
                yield set(found[1].lower().split()), separator, name

    def prefixes(self) -> list[list[str]]:
        """Those of the owner's folders, of other users' and of shared ones."""
        kinds = parse_response(self._command_and_check("namespace"))
        return [
            [each[0].decode(errors="replace") for each in kind] if isinstance(kind, tuple) else [] for kind in kinds
        ]

    def open_folder(self, mailbox: str, writable: bool) -> list[int]:
        """Its UIDVALIDITY, UIDNEXT, number of messages and HIGHESTMODSEQ, or 0 for any that is not told."""
        self._command_and_check("select", self._normalise_folder(mailbox), not writable)
        told = (self._imap.untagged_responses.get(name, [b"0"])[-1] for name in _NUMBERS)
        return [int(value.partition(b"]")[0]) for value in told]

    def folder_numbers(self, mailbox: str) -> list[int]:
        """The same without opening it, from a server with CONDSTORE."""
        names = [name.replace("EXISTS", "MESSAGES") for name in _NUMBERS]
        replies = self._command_and_check("status", self._normalise_folder(mailbox), f"({' '.join(names)})")
        told = dict(re.findall(rb"(\w+) (\d+)", (replies[-1] or b"").rpartition(b"(")[2].upper()))
        return [int(told.get(name.encode(), 0)) for name in names]

    def uids_at(self, first: int, last: int) -> list[int]:
        replies = self._command_and_check("search", f"{first}:{last}", uid=True)
        return [int(uid) for reply in replies for uid in (reply or b"").partition(b"(")[0].split()]

    def items_of(self, uids: Sequence[int | str], names: str, changed_since: int = 0) -> dict[int, Items]:
        """By UID. News of flags comes among them without one, and would be taken for another message's."""
        modifier = f"(CHANGEDSINCE {changed_since})" if changed_since else None
        # Not imaplib's `uid`, which takes no modifier in Python 3.14.
        status, text = self._imap._simple_command("UID", "FETCH", ",".join(map(str, uids)), f"({names})", modifier)
        replies = self._imap.untagged_responses.pop("FETCH", [])
        self._checkok("fetch", status, text)
        found: dict[int, Items] = {}
        for reply in parse_response(replies)[1::2]:
            items = {name.upper(): value for name, value in zip(reply[::2], reply[1::2], strict=True)}
            if b"UID" in items:
                found.setdefault(items[b"UID"], {}).update(
                    (name, value) for name, value in items.items() if value not in (None, b"nil", b"Nil")
                )
        return found

    def start_idling(self) -> bool:
        """Say whether news came first."""
        for name in _NEWS:
            self._imap.untagged_responses.pop(name, None)
        self._idle_tag = self._imap._command("IDLE")
        while self._imap._get_response():
            if self._imap.tagged_commands[self._idle_tag]:
                raise self.Error(f"IDLE failed: {self._imap.tagged_commands.pop(self._idle_tag)}")
        return not _NEWS.isdisjoint(self._imap.untagged_responses)

    def stop_idling(self) -> bool:
        """Say whether there was news."""
        self._imap.send(b"DONE\r\n")
        self._imap._command_complete("IDLE", self._idle_tag)
        return not _NEWS.isdisjoint(self._imap.untagged_responses)


def _unquoted(word: bytes) -> str:
    return (re.sub(rb"\\(.)", rb"\1", word[1:-1]) if word.startswith(b'"') else word).decode(errors="replace")
