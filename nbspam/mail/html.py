"""HTML to the text that a reader sees, with its links and what was hidden."""

from __future__ import annotations

import re
from collections import Counter, namedtuple
from functools import cache

from lxml import etree

from nbspam import limits
from nbspam.mail import css
from nbspam.mail.budget import Budget
from nbspam.mail.css import Look
from nbspam.mail.layout import CELL, Box, Layout, box_of
from nbspam.mail.text import POP, has_controls

_NEVER_SHOWN = frozenset(("script", "style", "title", "template", "iframe", "noframes", "noembed", "datalist"))
_STYLE_ATTRIBUTES = {"color": "color", "text": "color", "bgcolor": "background", "dir": "direction"}
_ATTRIBUTES = (*_STYLE_ATTRIBUTES, "background", "size", "style", "hidden", "class", "id")
_STYLING = frozenset(_ATTRIBUTES[:-2])
_PREFORMATTED = ("pre", "textarea", "xmp")
_STYLED_TAGS = frozenset(("bdo", "svg", *_PREFORMATTED))
_WITH_BACKGROUND = ("body", "table", "thead", "tbody", "tfoot", "tr", "td", "th")
_WITH_HEIGHT = frozenset(("table", "tr", "td", "th"))
_EVENTFUL = frozenset(("a", "area", "form", "img", "image"))
_ONE_MEDIUM = r"(?i)media(?!\W*+(?:all|screen)\W*+(?:$|type))"
_FEED_CHARACTERS = 4_096

_PLAIN = Look()
_UNSTYLED = Look(low=True)
_REMOVED = Look(hidden="removed", removed=True)
_CODE = Look(hidden="code", removed=True)
# Readers are used again, since setting up a parser takes as long as reading a short message.
_idle_readers: list[_Reader] = []

# What a document shows, and what else it holds. `Content` in content.py adds these up for a message.
Page = namedtuple("Page", "text links images tags hidden")


def read_html(source: str, budget: Budget, is_xml: bool = False) -> Page:
    if is_xml:
        # HTML takes CDATA for a comment.
        source = re.sub(r"(?s)<!\[CDATA\[(.*?)(?:]]>|\Z)", lambda section: section[1].replace("<", "&lt;"), source)
    try:
        reader = _idle_readers.pop()
    except IndexError:
        reader = _Reader()
    page = reader.read(source.replace("\0", ""), budget)
    _idle_readers.append(reader)
    return page


def _style_rules(source: str) -> str:
    """Rules apply to what comes before them too, so they are gathered first. Comments and attributes hold none."""
    if b"<style" not in source.encode().lower():
        return ""
    other_tag = r"""[a-zA-Z](?>[^<>"']++|"[^"]{0,5000}+"|'[^']{0,5000}+')*+"""
    pattern = rf"(?s)<(?:!--.*?(?:-->|\Z)|(?i:style)\b([^<>]*+)>(.*?)(?:</(?i:style)|\Z)|{other_tag})"
    return "\n".join(
        # A sheet for one medium is as conditional as an @media block.
        f"@media{{{rules}}}" if attributes and re.search(_ONE_MEDIUM, attributes) else rules
        for attributes, rules in re.findall(pattern, source)
        if rules
    )


def _implied_style(tag: str, attributes: dict[str, str]) -> css.Declarations:
    """What the tag and its attributes mean, in terms of CSS."""
    style = {
        meaning: attributes[name].strip().lower()
        for name, meaning in _STYLE_ATTRIBUTES.items()
        if name in attributes and (meaning != "color" or tag in ("font", "body"))
    }
    if "background" in attributes:
        is_drawn = tag in _WITH_BACKGROUND and attributes["background"].strip()
        style["background-image"] = f'url("{attributes["background"]}")' if is_drawn else "unknown"
    if "hidden" in attributes:
        style["display"] = "none"
    if tag == "font" and "size" in attributes:
        style["font-size"] = "16px"
    elif tag == "a[href]":
        style["color"] = "the link colour"
    elif tag == "bdo":
        style["unicode-bidi"] = "bidi-override"
    elif tag in _PREFORMATTED:
        style["white-space"] = "pre"
    return style


def _resolved(base: str, target: str) -> str:
    """The target of a link in a document that has a <base>."""
    from urllib.parse import urljoin

    try:
        return urljoin(base.strip(), target.strip())
    except ValueError:
        return target


class _Reader:
    """The target of lxml's parser events."""

    def __init__(self) -> None:
        self._parser = etree.HTMLParser(target=self, encoding="utf-8", huge_tree=True, no_network=True)
        self._restyled = cache(self._restyle)  # Pages repeat a few styles many times.

    def read(self, source: str, budget: Budget) -> Page:
        self._for_styles = budget.share(3)
        self._stylesheet = css.Stylesheet(_style_rules(source), self._for_styles)
        self._has_rules, self._is_styled = bool(self._stylesheet), self._stylesheet.is_whole
        self._links: list[tuple[str, str]] = []
        self._images: list[str] = []
        self._tags: set[str] = set()
        self._hidden: Counter[str] = Counter()
        self._base: str | None = None
        self._link: tuple[str, int] | None = None  # The open one's target, and its first piece of text.
        self._pieces: list[str] = []
        self._shown = 0  # The number of texts and pictures.
        self._has_controls = False
        self._begin()
        self._feed(source, budget.share(2))
        self._parser.close()
        self._restyled.cache_clear()
        for_links = budget.share(3)
        links = [(self._target(written, for_links), text) for written, text in self._links[: limits.LINKS]]
        images = [self._target(written, for_links) for written in self._images[: limits.LINKS]]
        return Page("".join(self._pieces), links, images, self._tags, self._hidden)

    def _feed(self, source: str, budget: Budget) -> None:
        start = 0
        while start < len(source):
            end = source.find("<", start + _FEED_CHARACTERS)
            end = len(source) if end < 0 else end
            # The parser searches its whole stack for each end tag, and reports each entity on its own.
            tags, entities = source.count("<", start, end), source.count("&", start, end)
            price = tags * (limits.TAG + len(self._looks) * limits.OPEN_TAG) + entities * limits.ENTITY
            paid = budget.take(end - start, price // (end - start) + 1)
            self._parser.feed(source[start : start + paid].encode())
            start = end if start + paid == end else len(source)
            if len(self._looks) > limits.HTML_DEPTH:
                self._parser.close()
                self._begin()

    def _target(self, written: str, budget: Budget) -> str:
        if self._base and written and budget.buy(limits.LINK + len(self._base) * limits.LINK_CHARACTER):
            written = _resolved(self._base, written)
        return written if budget.buy(limits.LINK + len(written) * limits.LINK_CHARACTER) else ""

    def _begin(self) -> None:
        self._looks = [_PLAIN if self._is_styled else _UNSTYLED]
        self._layout = Layout()
        self._parser.feed(b"<html>")

    def _restyle(self, look: Look, tag: str, *values: str | None) -> tuple[Look, Box | None]:
        """An element's look and box, from its parent's look, the stylesheet, its tag and its values of _ATTRIBUTES."""
        budget = self._for_styles
        attributes = {name: value for name, value in zip(_ATTRIBUTES, values, strict=True) if value is not None}
        price = limits.STYLE + sum(map(len, attributes.values())) * limits.STYLE_CHARACTER
        if not budget.buy(price):
            return self._stop_styling(), None
        style = _implied_style(tag, attributes)
        tag = tag.removesuffix("[href]")
        if self._has_rules or "style" in attributes:
            inline = css.declarations(attributes.get("style", ""))
            style |= self._stylesheet.style(tag, attributes.get("class", ""), attributes.get("id", ""), inline, budget)
        if not style and tag != "svg":
            return look, None
        if not budget.buy(sum(map(len, style.values())) * limits.STYLE_CHARACTER + len(style) * limits.PROPERTY):
            return self._stop_styling(), None
        if css.removes_element(tag, style):
            return _REMOVED, None
        self._images += css.pictures(style)
        if tag == "svg":
            look = look._replace(drawn=True)
        box = None if look.drawn else box_of(tag, style)
        return css.inherit(look, style), box

    def _stop_styling(self) -> Look:
        """Any style that goes unread might have revealed the text, so from here on all of it counts."""
        self._is_styled = False
        self._looks = [_UNSTYLED] * len(self._looks)
        self._layout = Layout()
        return _UNSTYLED

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        look = self._looks[-1]
        self._tags.add(tag)
        if tag in _NEVER_SHOWN:
            look = _CODE
        elif tag == "base":
            self._base = attributes.get("href") if self._base is None else self._base
        elif not look.removed:
            box, is_block = None, tag in css.BLOCKS
            if look.overrides and is_block and tag != "br":
                look = look._replace(overrides="")
            if tag in _WITH_HEIGHT:
                if tag == "tr":
                    self._layout.start_row(self._shown)
                elif tag != "table":
                    box = CELL
                # Only a height of four digits or more matters. Passing on the others would defeat the cache of styles.
                if attributes and len(height := attributes.get("height", "")) > 3 and height[:4].isdigit():
                    attributes["style"] = f"height:{height};{attributes.get('style', '')}"
            if self._is_styled and (
                self._has_rules
                or tag in _STYLED_TAGS
                or (attributes and (tag == "a" or not _STYLING.isdisjoint(attributes)))
            ):
                kind = "a[href]" if tag == "a" and "href" in attributes else tag
                look, own_box = self._restyled(look, kind, *map((attributes or {}).get, _ATTRIBUTES))
                box = own_box or box
            if box:
                self._layout.enter(box, len(self._looks), self._shown)
            if not look.removed and not self._layout.hides:
                if is_block:
                    self._pieces.append("\n")
                    if tag == "br" and not look.low:
                        self._layout.blank_line(self._shown)
                if tag in _EVENTFUL:
                    self._note(tag, attributes)
        self._looks.append(look)

    def _note(self, tag: str, attributes: dict[str, str]) -> None:
        target = attributes.get("href", attributes.get("xlink:href"))
        if tag in ("img", "image"):
            self._images.append(attributes.get("src", target or ""))
            self._shown += 1
        elif tag == "form":
            self._links.append((attributes.get("action", ""), ""))
        elif target is not None:
            self._end_link()
            self._link = target, len(self._pieces)

    def end(self, tag: str) -> None:
        look = self._looks.pop() if len(self._looks) > 1 else _PLAIN
        if tag in css.BLOCKS:
            if not look.removed and not self._layout.hides:
                self._pieces.append("\n")
        elif tag == "a":
            self._end_link()
        if self._layout.depth == len(self._looks):
            self._layout.leave(self._shown)
        if tag == "tr":
            self._layout.end_row(self._shown)

    def data(self, text: str) -> None:
        look = self._looks[-1]
        way = "removed" if self._layout.hides else look.hidden
        if way:
            if text.isspace():
                self._pieces.append("" if way in ("removed", "code") else " ")
            elif look is not _CODE:
                self._hidden[way] += len(text)
            return
        if not text.isspace():
            self._shown += 1
        elif "\xa0" in text and self._pieces[-1:] == ["\n"] and not look.low:
            self._layout.blank_line(self._shown)
        if look.overrides:
            text = f"{look.overrides}{text}{POP * len(look.overrides)}"
        if self._has_controls or (not text.isascii() and has_controls(text)):
            # A control character holds until the line ends, which a line end in the source does not do.
            self._has_controls = True
            text = text if look.preformatted else text.replace("\n", " ")
        self._pieces.append(text)

    def close(self) -> None:
        self._end_link()

    def _end_link(self) -> None:
        if self._link:
            target, first_piece = self._link
            self._links.append((target, "".join(self._pieces[first_piece:]).strip()))
            self._link = None
