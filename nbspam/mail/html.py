"""HTML to the text that a reader sees, with its links and what was hidden."""

from __future__ import annotations

import re
from collections import namedtuple

from lxml import etree

from nbspam import limits
from nbspam.mail import css
from nbspam.mail.content import Content
from nbspam.memo import Memo

_NEVER_SHOWN = frozenset(("script", "style", "title", "template", "iframe", "noframes", "noembed", "datalist"))
# Every other tag, made-up ones included, is inline and so does not end a word.
_BLOCKS = frozenset(
    ["address", "article", "aside", "blockquote", "body", "br", "button", "caption", "center", "dd", "details", "dir", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "img", "input", "legend", "li", "main", "menu", "nav", "ol", "option", "p", "pre", "section", "select", "summary", "table", "td", "textarea", "th", "tr", "ul", "xmp"]
)
_STYLE_ATTRIBUTES = {"color": "color", "text": "color", "bgcolor": "background", "background": "background-image"}
_FEED_CHARACTERS = 4_096

# `hidden` is why the text cannot be seen, or "". The other fields are what an element inherits.
_Look = namedtuple("_Look", "hidden removed invisible tiny transparent ink paper")
_PLAIN = _Look("", False, False, False, False, (0, 0, 0), (255, 255, 255))
_REMOVED = _PLAIN._replace(hidden="removed", removed=True)
_CODE = _PLAIN._replace(hidden="code", removed=True)


def read_html(source: str, content: Content) -> str:
    """Return the visible text, and note links, images and tags in `content`."""
    source = source.replace("\0", "")
    reader = _Reader(css.Stylesheet(_style_rules(source)), content)
    parser = reader.new_parser()
    start = 0
    while start < len(source):
        end = source.find("<", start + _FEED_CHARACTERS)
        end = len(source) if end < 0 else end
        parser.feed(source[start:end].encode())
        start = end
        if len(reader.looks) > limits.HTML_DEPTH:
            # The parser searches its whole stack for each end tag, so a deep one takes quadratic time.
            parser.close()
            parser = reader.new_parser()
    parser.close()
    return "".join(reader.pieces)


def _style_rules(source: str) -> str:
    pattern = r"(?is)<(?:!--.*?(?:-->|\Z)|style\b([^<>]*+)>(.*?)(?:</style|\Z))"
    return "\n".join(
        # A sheet for one medium is as conditional as an @media block.
        f"@media{{{rules}}}" if "media" in attributes.lower() else rules
        for attributes, rules in re.findall(pattern, source)
        if rules
    )


def _restyle(change: tuple[_Look, tuple[tuple[str, str], ...]]) -> _Look:
    look, style = change[0], dict(change[1])
    if css.removes_element(style):
        return _REMOVED
    _, _, invisible, tiny, transparent, ink, paper = look
    if style.get("visibility", "inherit") != "inherit":
        invisible = style["visibility"] in ("hidden", "collapse")
    tiny = css.is_tiny(style, tiny)
    if style.get("color", "inherit") != "inherit":
        ink, transparent = css.colour(style["color"]), css.is_transparent(style["color"])
    if style.get("background-image", "none") != "none":
        paper = None
    elif style.get("background", "none") not in ("none", "inherit", "transparent", ""):
        paper = css.colour(style["background"])
    same_colour = transparent or css.blends_in(ink, paper)
    hidden = "invisible" if invisible else "tiny" if tiny else "colour" if same_colour else ""
    return _Look(hidden, False, invisible, tiny, transparent, ink, paper)


class _Reader:
    """The target of lxml's parser events."""

    def __init__(self, stylesheet: css.Stylesheet, content: Content) -> None:
        self.pieces: list[str] = []
        self.looks = [_PLAIN]
        self._stylesheet = stylesheet or None
        self._content = content
        self._link: tuple[str, int] | None = None
        self._elements = Memo(self._style_of)
        self._restyled = Memo(_restyle)

    def new_parser(self) -> etree.HTMLParser:
        self.looks[:] = [_PLAIN]
        parser = etree.HTMLParser(target=self, encoding="utf-8", huge_tree=True, no_network=True)
        parser.feed(b"<html>")
        return parser

    def _style_of(self, element: tuple[str, tuple[tuple[str, str], ...]]) -> tuple[tuple[str, str], ...]:
        tag, attributes = element[0], dict(element[1])
        style = {
            meaning: attributes[name].strip().lower()
            for name, meaning in _STYLE_ATTRIBUTES.items()
            if name in attributes and (meaning != "color" or tag in ("font", "body"))
        }
        if "hidden" in attributes:
            style["display"] = "none"
        if tag == "a" and "href" in attributes:
            style["color"] = "blue"
        inline = css.declarations(attributes["style"]) if "style" in attributes else {}
        if self._stylesheet:
            inline = self._stylesheet.style(tag, attributes.get("class", ""), attributes.get("id", ""), inline)
        return tuple((style | inline).items())

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        look = self.looks[-1]
        if tag in _NEVER_SHOWN:
            look = _CODE
        elif not look.removed and (attributes or self._stylesheet):
            if style := self._elements[tag, tuple(attributes.items())]:
                look = self._restyled[look, style]
        self.looks.append(look)
        self._content.tags.add(tag)
        if look.removed:
            return
        if tag in _BLOCKS:
            self.pieces.append("\n")
        if tag == "img":
            self._content.images.append(attributes.get("src", ""))
        elif tag == "form":
            self._content.links.append((attributes.get("action", ""), ""))
        elif tag in ("a", "area") and "href" in attributes:
            self._end_link()
            self._link = attributes["href"], len(self.pieces)

    def end(self, tag: str) -> None:
        look = self.looks.pop() if len(self.looks) > 1 else _PLAIN
        if tag in _BLOCKS:
            if not look.removed:
                self.pieces.append("\n")
        elif tag == "a":
            self._end_link()

    def data(self, text: str) -> None:
        look = self.looks[-1]
        if not look.hidden:
            self.pieces.append(text)
        elif text.isspace():
            self.pieces.append("" if look.removed else " ")
        elif look is not _CODE:
            self._content.hidden[look.hidden] = self._content.hidden.get(look.hidden, 0) + len(text)

    def close(self) -> None:
        self._end_link()

    def _end_link(self) -> None:
        if self._link:
            target, first_piece = self._link
            self._content.links.append((target, "".join(self.pieces[first_piece:]).strip()))
            self._link = None
