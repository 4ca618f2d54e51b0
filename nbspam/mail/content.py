"""What a mail client would show of a MIME tree."""

import re
from collections import Counter

from nbspam import limits
from nbspam.mail.budget import Budget, TextMeter
from nbspam.mail.mime import Part
from nbspam.mail.text import codec, has_base64_run, markup_label, to_text, unflowed

# Lines of base64 (PGP armour, keys, a quoted attachment) with the short last line and checksum that follow them.
_MIN_DIGITS = 56
_BASE64_LINE = rf"\n[> \t]{{0,16}}+[A-Za-z0-9+/]{{{_MIN_DIGITS},}}+={{0,2}}+[ \t]*+(?=\n)"
_BASE64_END = r"\n[> \t]{0,16}+=?+(?:[A-Za-z0-9+/=]{4}){1,19}[ \t]*+(?=\n)"
_BASE64_LINES = f"(?>{_BASE64_LINE})++(?:{_BASE64_END}){{0,2}}"
_EMBEDDED_FILE = rb";base64,[A-Za-z0-9+/=\r\n]{1000,}+"
_UUENCODED_LINES = r"\nbegin [0-7]{3,4} .*+(?>\n[!-M`][ -`]*+(?=\n))++"
# A smaller message cannot have too much text, so it is spared the counting.
_MIN_METERED_BYTES = 2**15


class Content:
    """The visible text of a message, and what else it holds."""

    def __init__(self, root: Part, budget: Budget) -> None:
        self.links: list[tuple[str, str]] = []  # Target and the text shown for it.
        self.images: list[str] = []
        self.tags: set[str] = set()
        self.hidden: Counter[str] = Counter()  # Characters, by the way they were hidden.
        self.attachments: list[Part] = []
        self.html_characters = 0
        self.encoded_blocks = 0
        self._meter = TextMeter() if root.end - root.start >= _MIN_METERED_BYTES else None
        for_formats = budget.share(4)
        self._formats = {part: _format_of(part, for_formats) for part in root.walk() if not part.children}
        self.text = self._shown(root, budget)
        del self.links[limits.LINKS :], self.images[limits.LINKS :]

    def _shown(self, part: Part, budget: Budget) -> str:
        if not part.children:
            return self._leaf(part, budget)
        if part.content_type.startswith("message/"):
            subject = self._affordable(part.children[0].headers.text(b"subject"), budget.share(2))
            return f"{subject}\n{self._shown(part.children[0], budget)}"
        if part.content_type == "multipart/alternative":
            # An invitation is shown beside whichever alternative is.
            invitations = [child for child in part.children if self._formats.get(child) == CALENDAR]
            others = [child for child in part.children if self._formats.get(child) != CALENDAR]
            best = self._best_alternative(others, budget.share(2) if invitations else budget)
            return "\n".join([best, *self._each(invitations, budget).values()])
        files = [child for child in part.children if self._formats.get(child) and child.is_file()]
        others = [child for child in part.children if not (self._formats.get(child) and child.is_file())]
        texts = self._each(others, budget.share(2) if files else budget) | self._each(files, budget)
        return "\n".join(texts[child] for child in part.children)

    def _each(self, parts: list[Part], budget: Budget) -> dict[Part, str]:
        """Each part's text. The smallest are read first, and half of an equal share is held back for each other."""
        if len(parts) < 2:
            return {part: self._shown(part, budget) for part in parts}
        reserve = max(budget.left, 0) // (2 * len(parts))
        texts = {}
        for number, part in enumerate(sorted(parts, key=self._readable_bytes), 1):
            texts[part] = self._shown(part, budget.above((len(parts) - number) * reserve))
        return texts

    def _readable_bytes(self, part: Part) -> int:
        return sum(inner.end - inner.start for inner in part.walk() if self._formats.get(inner))

    def _best_alternative(self, alternatives: list[Part], budget: Budget) -> str:
        """Clients show the richest alternative. The others are where spam keeps its innocent prose."""
        for part in reversed(sorted(alternatives, key=_richness)):  # noqa: C413 - of equals, the last comes first
            images = len(self.images)
            text = self._shown(part, budget)
            if text.strip() or len(self.images) > images:
                return text
        return ""

    def _leaf(self, part: Part, budget: Budget) -> str:
        form = self._formats[part]
        is_of_text_type = part.content_type.startswith(("text/", "message/", "multipart/"))
        is_attachment = not form or bool(part.headers.filename()) or not is_of_text_type
        if is_attachment:
            self.attachments.append(part)
        if not form:
            return ""
        if form == PLAIN:
            text = _plain_text(part, budget)
        elif form == CALENDAR:
            text = self._invitation(part, budget)
        else:
            text = self._rendered(_markup(part, budget), budget, is_xml=form == XML)
        text = self._affordable(text[: limits.ATTACHMENT_CHARACTERS] if is_attachment else text, budget)
        if form in (HTML, XML):
            self.html_characters += len(text)
        return self._without_encoded_blocks(text)

    def _affordable(self, text: str, budget: Budget) -> str:
        return self._meter.affordable(text, budget) if self._meter else text

    def _invitation(self, part: Part, budget: Budget) -> str:
        text, html = _read_invitation(part.head(budget.share(4)), part.headers.charset(), budget.share(4))
        return f"{text}\n{self._rendered(html, budget)}" if html else text

    def _rendered(self, source: str, budget: Budget, is_xml: bool = False) -> str:
        from nbspam.mail.html import read_html  # Plain mail is spared loading lxml.

        if not budget.buy(limits.DOCUMENT):
            return ""
        page = read_html(source, budget, is_xml)
        self.links += page.links
        self.images += page.images
        self.tags |= page.tags
        self.hidden.update(page.hidden)
        return str(page.text)

    def _without_encoded_blocks(self, text: str) -> str:
        if "\r" in text:
            text = text.replace("\r\n", "\n")
        text = f"\n{text}\n"
        if has_base64_run(text.encode(), _MIN_DIGITS):
            text, blocks = re.subn(_BASE64_LINES, "", text)
            self.encoded_blocks += blocks
        if "\nbegin " in text:
            text, blocks = re.subn(_UUENCODED_LINES, "", text)
            self.encoded_blocks += blocks
        return text[1:-1]


def _plain_text(part: Part, budget: Budget) -> str:
    text = to_text(part.head(budget.share(5)), part.headers.charset())
    if part.headers.keyword(b"delsp") == "yes" and part.headers.keyword(b"format") == "flowed":
        return unflowed(text, budget.share(4).take(text.count("\n"), limits.FLOWED_LINE))
    return text


def _markup(part: Part, budget: Budget) -> str:
    """A part's HTML or XML. Embedded pictures are removed before it is decoded, since they may be most of it."""
    data = part.body(part.affordable(budget.share(2)))
    if b";base64," in data:
        data = re.sub(_EMBEDDED_FILE, b"", data)
    data = data[: budget.share(3).take(len(data), limits.DECODED_BYTE)]
    label = part.headers.charset()
    return to_text(data, label if codec(label) else markup_label(data))


def _richness(part: Part) -> int:
    types = {inner.content_type for inner in part.walk()}
    return 2 if "text/html" in types else 1 if "text/plain" in types else 0


# Which format a part's content is in. A file opens by its name or its content, whatever type it is sent under.

PLAIN, HTML, XML, CALENDAR = "plain", "html", "xml", "calendar"

_BY_TYPE = {
    **dict.fromkeys(("text/html", "application/html", "text/x-amp-html"), HTML),
    **dict.fromkeys(("application/xhtml+xml", "image/svg+xml", "image/svg"), XML),
    **dict.fromkeys(("text/calendar", "text/x-vcalendar", "application/ics", "application/calendar"), CALENDAR),
}
_BY_EXTENSION = {
    **dict.fromkeys(("htm", "html", "shtm", "shtml", "hta"), HTML),
    **dict.fromkeys(("svg", "xht", "xhtml"), XML),
    **dict.fromkeys(("ics", "ical", "icalendar", "vcs"), CALENDAR),
}
_OPENING = (
    rf"(?is)(?>\s++|<!--.*?-->|<\?.*?>)*+(?:(?P<{CALENDAR}>begin:vcalendar)|(?P<{XML}><(?:!doctype\s++)?svg\b)"
    rf"|(?P<{HTML}><(?:!doctype\s++html|html|head|body|meta|title|script|style|iframe|form|div|span|table|center|font"
    r"|img|h[1-6]|br|[abp])[\s/>]))"
)
_SNIFFED_BYTES = 4_096


def _format_of(part: Part, budget: Budget) -> str:
    """One of the formats above, or "" for a file that is not read."""
    if declared := _BY_TYPE.get(part.content_type):
        return declared
    name = part.headers.filename()
    is_text = part.content_type.startswith(("text/", "message/")) or part.is_container()
    if is_text and not part.is_file():
        return PLAIN
    head = to_text(part.head(budget, _SNIFFED_BYTES), part.headers.charset())
    if head.lstrip()[:1] in ("<", "b", "B") and (opening := re.match(_OPENING, head)):
        return str(opening.lastgroup)
    return _BY_EXTENSION.get(name.rstrip(". ").rpartition(".")[2].lower(), PLAIN if is_text else "")


# What a client shows of an iCalendar file (RFC 5545).
# The icalendar package would take as long to import as all of `classify`, and refuses a file that is untidy.

_FOLD = r"\r?\n[ \t]"
_PROPERTY = (
    r"(?im)^(?:[\w-]++\.)?(summary|description|location|comment|contact|organizer|url|attach|conference|x-alt-desc)"
    r'(;(?>[^":\n]++|"[^"\n]*+")*+)?:(.*+)'
)
_MARKUP = r"(?i)<(?:br|/?[abiup]|div|span|html)[\s/>]"
_COMMON_NAME = r'(?i);cn=(?:"([^"]*+)"|([^;]*+))'


def _read_invitation(data: bytes, charset: str, budget: Budget) -> tuple[str, str]:
    """The plain text, and any HTML form of the description."""
    # A line may be folded inside a character of UTF-8, but a fold in UTF-16 shows only once it is decoded.
    source = re.sub(_FOLD, "", to_text(re.sub(_FOLD.encode(), b"", data), charset))
    if not re.search(r"(?i)begin:v", source):
        return source, ""
    plain: list[str] = []
    html: list[str] = []
    for line in re.finditer(_PROPERTY, source):
        if not budget.buy(limits.CALENDAR_LINE):
            break
        name, parameters, value = line[1].lower(), line[2] or "", line[3].rstrip("\r")
        if name == "organizer":
            plain += map("".join, re.findall(_COMMON_NAME, parameters))
        elif name != "attach" or "base64" not in parameters.lower():
            # Google's calendar writes and shows HTML in the plain description.
            is_html = name == "x-alt-desc" or (name == "description" and re.search(_MARKUP, value))
            (html if is_html else plain).append(value)
    return _unescaped("\n".join(plain)), _unescaped("<br>".join(html))


def _unescaped(text: str) -> str:
    return "\\".join(
        piece.replace("\\n", "\n").replace("\\N", "\n").replace("\\,", ",").replace("\\;", ";")
        for piece in text.split("\\\\")
    )
