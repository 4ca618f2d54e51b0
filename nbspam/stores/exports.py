"""The files that mail programs and providers export or keep, other than plain mailboxes."""

import os
import re
from functools import cached_property
from typing import IO, Any

from nbspam.errors import StoreError
from nbspam.stores.marks import ANSWERED, FLAGGED

# The start of a JSON object, or of a list of objects, lists or strings. A gap may hold NULs, as it does in UTF-16.
_GAP, _STRING = rb"[\s\0]*+", rb'"[^"\n]*+"[\s\0]*+'
_JSON = rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?%s(?:\{%s%s:|\[%s(?:[\[{]|%s,))" % (_GAP, _GAP, _STRING, _GAP, _STRING)
# Formats that are not read, by their first bytes.
_UNREAD = {
    rb"!BDN": "it is an Outlook data file (.pst or .ost); convert it to mbox, as `readpst` does",
    rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1": "it is an Outlook .msg file or another Office document; "
    "convert a message to .eml, as `msgconvert` does, and save a workbook as CSV",
    rb"PK\x03\x04": "it is a zip archive; unpack it first",
    _JSON: "it is JSON; convert it to CSV, with a column of labels and one of texts",
}
_DBOX = rb"[12] (?:[A-Z][0-9a-fX]++ ?)++ *+\r?\n\x01\x02N "
_SDBOX_NAME = r"(?s).*\bu\.\d+"
_SNIFFED_BYTES = 4_096

# Apple Mail has a folder for each message's attachments, and in that one for each part.
_APPLE_ATTACHMENT = r"(?:^|\.mbox/|\.imapmbox/|Data/(?:\d+/)*)Attachments/\d+/[\d.]+(?:/|$)"
_APPLE_MAILBOX = r"/([^/]+\.(?:imap)?mbox)(?:/Messages|/[^/]+/Data(?:/\d+)*(?:/Messages)?)(?:/[^/]+\.emlx)?$"

_PROTON_METADATA, _PROTON_LABELS = ".metadata.json", "labels.json"
# Proton's labels for its own folders. A message may have several, since sent mail keeps the label 2 wherever it is
# moved, so the first in this table decides.
_PROTON_FOLDERS = {"4": "Spam", "3": "Trash", "2": "Sent", "7": "Sent", "1": "Drafts", "8": "Drafts", "9": "Outbox"}
_PROTON_INBOX, _PROTON_ARCHIVE, _PROTON_STARRED = "0", "6", "10"
_PROTON_TAG = 1  # The type of a label that is no folder.
_MAX_JSON_BYTES = 2**24


def unread_format(data: bytes) -> str:
    """What a file is and what to do with it, if it is in a well-known format that is not read."""
    head = data[:_SNIFFED_BYTES]
    return next((advice for opening, advice in _UNREAD.items() if re.match(opening, head)), "")


def check_not_mdbox(data: bytes, location: str) -> None:
    """Refuse a file of Dovecot's mdbox. One of sdbox begins the same way, but holds one message and can be read."""
    if data[:1].isdigit() and re.match(_DBOX, data) and not re.fullmatch(_SDBOX_NAME, location):
        raise StoreError(
            "it is part of Dovecot's mdbox, which mixes all folders and deleted mail; "
            "give the account over IMAP, as imaps://USER@HOST"
        )


def is_apple_attachment(path: str) -> bool:
    return "Attachments/" in path and re.search(_APPLE_ATTACHMENT, path) is not None


def mailbox_name(path: str) -> str:
    """The last name in an absolute path; but for `Junk.mbox/mbox` and the like, that of the mailbox around it."""
    parent, name = os.path.split(path)
    if os.path.isfile(path) and re.fullmatch(r"(?i)mbox(?:\.(?:gz|bz2|xz|zst|lz4))?", name):
        return os.path.basename(parent)
    inside = re.search(_APPLE_MAILBOX, path) if "mbox/" in path else None
    return inside[1] if inside else name


def is_proton_metadata(name: str, file: IO[bytes]) -> bool:
    return name.endswith(_PROTON_METADATA) and b'"LabelIDs"' in file.read(_SNIFFED_BYTES)


class ProtonExport:
    """One flat directory, in which each ID.eml has its folder in ID.metadata.json."""

    def __init__(self, directory: str) -> None:
        self._directory = directory

    def has_metadata(self, name: str) -> bool:
        return os.path.isfile(os.path.join(self._directory, name + _PROTON_METADATA))

    def place_of(self, name: str) -> tuple[tuple[str, ...], int]:
        """The folder and marks of the message with this file name, if it is Proton's. Raises StoreError."""
        record = self._payload(name.partition(".")[0] + _PROTON_METADATA)
        if not isinstance(record, dict) or not isinstance(record.get("LabelIDs"), list):
            return (), 0
        labels = list(map(str, record["LabelIDs"]))
        marks = FLAGGED if _PROTON_STARRED in labels else 0
        if record.get("IsReplied") or record.get("IsRepliedAll"):
            marks |= ANSWERED
        for label, folder in _PROTON_FOLDERS.items():
            if label in labels:
                return (folder,), marks
        if _PROTON_INBOX in labels:
            return ("Inbox",), marks
        own = [self._own_folders[label] for label in labels if not label.isdigit() and label in self._own_folders]
        if own:
            return own[0], marks
        return ("Archive" if _PROTON_ARCHIVE in labels else "Inbox",), marks

    @cached_property
    def _own_folders(self) -> dict[str, tuple[str, ...]]:
        labels = self._payload(_PROTON_LABELS)
        return {
            str(label.get("ID")): tuple(str(label.get("Path") or label.get("Name")).split("/"))
            for label in (labels if isinstance(labels, list) else ())
            if isinstance(label, dict) and label.get("Type") != _PROTON_TAG
        }

    def _payload(self, name: str) -> Any:
        if not os.path.isfile(path := os.path.join(self._directory, name)):
            return None
        import json

        try:
            with open(path, "rb") as file:
                content = json.loads(file.read(_MAX_JSON_BYTES))
        except (OSError, ValueError, RecursionError):
            raise StoreError(f"its folder is not known, since {name} cannot be read") from None
        return content.get("Payload", content) if isinstance(content, dict) else content
