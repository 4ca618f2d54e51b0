"""As much of CSS as it takes to tell which text no reader can see. When in doubt, text is visible."""

from __future__ import annotations

import re
from functools import lru_cache

Declarations = dict[str, str]
Colour = tuple[int, int, int]
_Ranked = tuple[bool, tuple[int, ...], str]  # Importance, precedence and value.

_NAMED_COLOURS = {
    "white": "ffffff", "snow": "fffafa", "ivory": "fffff0", "ghostwhite": "f8f8ff", "whitesmoke": "f5f5f5",
    "black": "000000", "gray": "808080", "grey": "808080", "silver": "c0c0c0", "red": "ff0000", "maroon": "800000",
    "yellow": "ffff00", "olive": "808000", "lime": "00ff00", "green": "008000", "aqua": "00ffff", "teal": "008080",
    "blue": "0000ff", "navy": "000080", "fuchsia": "ff00ff", "purple": "800080",
}  # fmt: skip
_PIXELS_PER_UNIT = {"pt": 4 / 3, "em": 16, "rem": 16, "%": 0.16, "in": 96, "cm": 38, "mm": 3.8, "pc": 16, "vw": 6}
_SMALLEST_LEGIBLE_PIXELS = 3
_OFF_SCREEN_PIXELS = -500
_LEAST_CONTRAST = 16
_RULES_READ = 5_000
_UNCERTAIN = "?"


def declarations(text: str) -> Declarations:
    """An important value ends in "!"."""
    found: Declarations = {}
    for declaration in _without_comments(text).lower().split(";"):
        name, colon, value = declaration.partition(":")
        name = "background" if name.strip() == "background-color" else name.strip()
        value, important, _ = value.partition("!")
        if colon and (important or not found.get(name, "").endswith("!")):
            found[name] = value.strip() + important
    return found


def _without_comments(text: str) -> str:
    return re.sub(r"(?s)/\*.*?(?:\*/|\Z)", "", text) if "/*" in text else text


class Stylesheet:
    """Rules for a tag, class or id. Any other rule may apply on some screens only, so it can only reveal text."""

    def __init__(self, text: str) -> None:
        self._certain: dict[str, dict[str, _Ranked]] = {}
        self._rules = 0
        self._possible: dict[str, Declarations] = {}
        if not text:
            return
        text = _without_comments(text).replace("<!--", " ").replace("-->", " ")
        open_blocks: list[str] = []
        pieces = re.split(r"([{}])", text, maxsplit=2 * _RULES_READ)
        for content, brace in zip(pieces[::2], pieces[1::2], strict=False):
            if brace == "{":
                open_blocks.append(content.rpartition(";")[2].strip().lower())
            elif open_blocks:
                self._add_rule(open_blocks.pop(), declarations(content[:2000]), conditional=bool(open_blocks))

    def _add_rule(self, selectors: str, rule: Declarations, conditional: bool) -> None:
        rule = {name: value for name, value in rule.items() if name in _PROPERTIES}
        self._rules += 1
        for selector in selectors.replace(":root", "html").split(",") if rule else ():
            *ancestors, subject = selector.replace(">", " ").split() or [""]
            simple = re.fullmatch(r"\*|\w*(?:[.#][\w-]+)?", subject) and {"html", "body"}.issuperset(ancestors)
            if simple and not conditional:
                specificity = ("#" in subject, "." in subject, subject[:1].isalpha() + len(ancestors))
                known = self._certain.setdefault(subject, {})
                for name, value in rule.items():
                    ranked = (value.endswith("!"), (False, *specificity, self._rules), value.rstrip("!"))
                    known[name] = max(ranked, known.get(name, ranked))
                continue
            for name in re.findall(r"[.#][\w-]+|(?<==)[\"']?[\w-]+", subject) or re.findall(r"^[\w*]+", subject):
                self._possible.setdefault("." + name[1:] if name[0] in "\"'" else name, {}).update(rule)

    def __bool__(self) -> bool:
        return bool(self._certain or self._possible)

    def style(self, tag: str, classes: str, identifier: str, inline: Declarations) -> Declarations:
        """The cascade: importance, then being inline, then specificity, then order."""
        names = [*("." + name for name in classes.lower().split()[:20]), "#" + identifier.lower()]
        selectors = ["*", tag, *names, *(tag + name for name in names)]
        best: dict[str, _Ranked] = {
            name: (value.endswith("!"), (True,), value.rstrip("!")) for name, value in inline.items()
        }
        for selector in self._certain.keys() & selectors:
            for name, ranked in self._certain[selector].items():
                best[name] = max(ranked, best.get(name, ranked))
        style = {name: value for name, (_, _, value) in best.items()}
        for selector in self._possible.keys() & selectors:
            for name, value in self._possible[selector].items():
                if name == "display" and value.rstrip("!") != "none":
                    return dict.fromkeys(_PROPERTIES, _UNCERTAIN)
                if style.get(name) != value.rstrip("!") and (name in style or name in _INHERITED):
                    style[name] = _UNCERTAIN
        return style


_INHERITED = ("visibility", "font-size", "color", "background", "background-image")
_PROPERTIES = frozenset(
    (*_INHERITED, "font", "display", "opacity", "overflow", "position", "left", "top", "text-indent")
).union(("height", "width", "max-height", "max-width", "margin-left", "clip", "transform"))


_REMOVING = frozenset(("display", "opacity", "overflow", "position", "text-indent", "margin-left", "clip", "transform"))
_NOT_BOXES = frozenset(("a", "b", "em", "font", "i", "span", "strong", "u"))
_GROW_TO_FIT = frozenset(("table", "tbody", "td", "th", "tr"))


def _pixels(value: str) -> float | None:
    length = re.fullmatch(r"([-+]?(?:\d{1,9}\.?\d{0,9}|\.\d{1,9}))\s*([a-z%]*)", value) if value else None
    return float(length[1]) * _PIXELS_PER_UNIT.get(length[2], 1) if length else None


def _below(style: Declarations, names: tuple[str, ...], limit: float) -> bool:
    return any((size := _pixels(style[name])) is not None and size < limit for name in names if name in style)


def removes_element(tag: str, style: Declarations) -> bool:
    """Whether the style hides an element in a way that nothing inside it can undo."""
    if _REMOVING.isdisjoint(style):
        return False
    position = style.get("position")
    is_out_of_flow = position in ("absolute", "fixed")
    is_box = is_out_of_flow or style.get("display", "inline" if tag in _NOT_BOXES else "block") != "inline"
    can_shrink = is_box and tag not in _GROW_TO_FIT and style.get("overflow") == "hidden"
    return bool(
        style.get("display") == "none"
        or _below(style, ("opacity",), 0.05)
        or (can_shrink and _below(style, ("height", "width", "max-height", "max-width"), 1.5))
        or ((is_out_of_flow or position == "relative") and _below(style, ("left", "top"), _OFF_SCREEN_PIXELS))
        or (is_out_of_flow and re.fullmatch(r"rect\((?:[01](?:px)?[, ]*){4}\)", style.get("clip", "")))
        or (is_box and (style.get("transform") == "scale(0)" or _below(style, ("text-indent",), _OFF_SCREEN_PIXELS)))
        or _below(style, ("margin-left",), _OFF_SCREEN_PIXELS)
    )


def is_tiny(style: Declarations, inherited: bool) -> bool:
    size = style.get("font-size") or next((word for word in style.get("font", "").split() if _is_size(word)), "")
    size = size.partition("/")[0]
    if not size or size == "inherit" or (inherited and size.endswith(("em", "%")) and not size.endswith("rem")):
        return inherited
    pixels = _pixels(size)
    return pixels is not None and 0 <= pixels < _SMALLEST_LEGIBLE_PIXELS


def _is_size(word: str) -> bool:
    return word[0] in "0123456789." and (word == "0" or not word.isdigit())


def is_transparent(value: str) -> bool:
    return bool(re.fullmatch(r"transparent|#\w{6}00|#\w{3}0|(?:rgba|hsla)\(.*[,/]\s*0(?:\.0+)?\s*\)", value))


@lru_cache(maxsize=1024)
def colour(value: str) -> Colour | None:
    """The colour's red, green and blue, or None if it is not a plain one."""
    value = value.removesuffix(" none")
    value = _NAMED_COLOURS.get(value, value).removeprefix("#")
    if re.fullmatch(r"(?:[0-9a-f]{3}){1,2}", value):
        red, green, blue = bytes.fromhex(value if len(value) == 6 else "".join(2 * digit for digit in value))
        return red, green, blue
    rgb = re.fullmatch(r"rgba?\(\s*(\d{1,3})[,\s]+(\d{1,3})[,\s]+(\d{1,3})(?:[,/\s]+1(?:\.0+)?)?\s*\)", value)
    return (int(rgb[1]), int(rgb[2]), int(rgb[3])) if rgb else None


def blends_in(ink: Colour | None, paper: Colour | None) -> bool:
    if ink is None or paper is None:
        return False
    return all(abs(one - other) < _LEAST_CONTRAST for one, other in zip(ink, paper, strict=True))
