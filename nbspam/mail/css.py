"""As much of CSS as it takes to tell which text no reader can see. When in doubt, text is visible."""

import re
from collections import namedtuple
from functools import lru_cache

from nbspam import limits
from nbspam.mail.budget import Budget
from nbspam.mail.text import LEFT_TO_RIGHT, RIGHT_TO_LEFT

Declarations = dict[str, str]
Colour = tuple[int, int, int]
_Ranked = tuple[bool, tuple[int, ...], str]  # Importance, precedence and value.

_NAMED_COLOURS = {
    "white": "ffffff", "snow": "fffafa", "ivory": "fffff0", "ghostwhite": "f8f8ff", "whitesmoke": "f5f5f5",
    "black": "000000", "gray": "808080", "grey": "808080", "silver": "c0c0c0", "red": "ff0000", "maroon": "800000",
    "yellow": "ffff00", "olive": "808000", "lime": "00ff00", "green": "008000", "aqua": "00ffff", "teal": "008080",
    "blue": "0000ff", "navy": "000080", "fuchsia": "ff00ff", "purple": "800080",
}  # fmt: skip
_PIXELS_PER_UNIT = {
    "pt": 4 / 3, "em": 16, "rem": 16, "%": 0.16, "in": 96, "cm": 38, "mm": 3.8, "pc": 16, "vw": 6, "vh": 8, "vmin": 6,
    "vmax": 8, "ex": 8, "ch": 8, "lh": 19,
}  # fmt: skip
_SMALLEST_LEGIBLE_PIXELS = 3
_LOW_LINE_PIXELS = 12
_LEAST_CONTRAST = 16
_MAX_OVERRIDES = 4
_UNCERTAIN = "?"
# Every other tag, made-up ones included, is inline and so does not end a word. `text` is SVG's.
BLOCKS = frozenset(
    """address article aside blockquote body br button caption center dd details dir div dl dt fieldset figcaption
    figure footer form h1 h2 h3 h4 h5 h6 header hr img input legend li main menu nav ol option p pre section select
    summary table td text textarea th tr ul xmp""".split()
)
BOX_PROPERTIES = frozenset(
    """position float display transform translate overflow-x overflow-y text-indent left top right bottom
    height width min-height min-width max-height max-width margin-left margin-top margin-bottom
    padding-left padding-top padding-right padding-bottom""".split()
)
_REMOVING = frozenset(("display", "opacity", "filter", "clip", "clip-path", "transform", "scale", "content-visibility"))
_LINE_SIZES = ("font", "font-size", "line-height")
_PROPERTIES = BOX_PROPERTIES.union(
    _REMOVING,
    "visibility color background background-image direction unicode-bidi white-space".split(),
    _LINE_SIZES,
)
_SYNONYMS = {
    "background-color": "background", "-webkit-clip-path": "clip-path", "-webkit-transform": "transform",
    "block-size": "height", "max-block-size": "max-height", "min-block-size": "min-height",
    "inline-size": "width", "max-inline-size": "max-width", "min-inline-size": "min-width",
    "margin-block-start": "margin-top", "margin-block-end": "margin-bottom", "margin-inline-start": "margin-left",
    "padding-block-start": "padding-top", "padding-block-end": "padding-bottom", "padding-inline-start": "padding-left",
}  # fmt: skip
_SIDES = ("top", "right", "bottom", "left")
_SHORTHANDS = {
    "margin": tuple(f"margin-{side}" for side in _SIDES),
    "padding": tuple(f"padding-{side}" for side in _SIDES),
    "inset": _SIDES,
    "overflow": ("overflow-x", "overflow-y"),
}
_DECLARATION = r"""(?>[^;(]++|(?<=url)\([^)]*+\)?|\()++"""
_URL = r"""url\(\s*+(?:"([^"]*+)"|'([^']*+)'|([^)]*+))"""
_ESCAPED_LETTER = r"\\(?:0{0,4}([46][1-9a-f]|[57][0-9a]) ?|([g-z]))"
_LENGTH = r"([-+]?(?:\d{1,20}\.?\d{0,20}|\.\d{1,20})(?:e\d{1,2})?)\s*([a-z%]*)"


def declarations(text: str) -> Declarations:
    """The declarations that can hide text, with shorthands spelt out. An important value ends in "!"."""
    found: Declarations = {}
    text = _without_comments(text).lower()
    if "\\" in text:
        text = re.sub(_ESCAPED_LETTER, lambda escape: escape[2] or chr(int(escape[1], 16)).lower(), text)
    for declaration in re.findall(_DECLARATION, text) if "url(" in text else text.split(";"):
        name, colon, value = declaration.partition(":")
        name = name.strip()
        name = _SYNONYMS.get(name, name)
        if colon and (name in _PROPERTIES or name in _SHORTHANDS):
            important = "!" if "!" in value.rpartition(")")[2] else ""
            for longhand, part in _longhands(name, (value.rpartition("!")[0] if important else value).strip()):
                if longhand in _PROPERTIES and (important or not found.get(longhand, "").endswith("!")):
                    found[longhand] = part + important
    return found


def _longhands(name: str, value: str) -> list[tuple[str, str]]:
    if name not in _SHORTHANDS:
        return [("background-image" if name == "background" and "url(" in value else name, value)]
    values = [_UNCERTAIN] if "(" in value else value.split()[:4]
    # A side that is left out is like the one opposite.
    values = [*values, values[1]] if len(values) == 3 else values * 4
    return list(zip(_SHORTHANDS[name], values, strict=False))


def pictures(style: Declarations) -> list[str]:
    """The addresses of its background images."""
    value = style.get("background-image", "")
    return ["".join(forms).strip() for forms in re.findall(_URL, value)] if "url(" in value else []


def _without_comments(text: str) -> str:
    return re.sub(r"(?s)/\*.*?(?:\*/|\Z)", "", text) if "/*" in text else text


class Stylesheet:
    """Rules for a tag, class or id. Any other rule may apply on some screens only, so it can only reveal text."""

    def __init__(self, text: str, budget: Budget) -> None:
        self._certain: dict[str, dict[str, _Ranked]] = {}
        self._rules = 0
        self._possible: dict[str, Declarations] = {}
        self.is_whole = not text or self._read(text, budget)

    def _read(self, text: str, budget: Budget) -> bool:
        if not budget.buy(len(text) * limits.STYLE_CHARACTER + (text.count("{") + text.count("}")) * limits.SELECTOR):
            return False
        text = _without_comments(text).replace("<!--", " ").replace("-->", " ")
        open_blocks: list[str] = []
        pieces = re.split(r"([{}])", text)
        for content, brace in zip(pieces[::2], pieces[1::2], strict=False):
            if brace == "{":
                open_blocks.append(content.rpartition(";")[2].strip().lower())
            elif open_blocks:
                selectors, rule = open_blocks.pop(), declarations(content)
                names = 1 + sum(map(selectors.count, ",.#="))
                if not budget.buy(names * len(rule) * limits.SELECTOR):
                    return False
                self._add_rule(selectors, rule, conditional=bool(open_blocks))
        return True

    def _add_rule(self, selectors: str, rule: Declarations, conditional: bool) -> None:
        self._rules += 1
        for selector in selectors.replace(":root", "html").split(",") if rule else ():
            *ancestors, subject = selector.replace(">", " ").split() or [""]
            simple = re.fullmatch(r"\*|\w*(?:[.#][\w-]+)?", subject) and {"html", "body"}.issuperset(ancestors)
            if simple and not conditional:
                tags = len(ancestors) + 1 if subject[:1].isalpha() else len(ancestors)
                specificity = ("#" in subject, "." in subject, tags)
                known = self._certain.setdefault(subject, {})
                for name, value in rule.items():
                    ranked = (value.endswith("!"), (False, *specificity, self._rules), value.rstrip("!"))
                    known[name] = max(ranked, known.get(name, ranked))
                continue
            for name in re.findall(r"[.#][\w-]+|(?<==)[\"']?[\w-]+", subject) or re.findall(r"^[\w*]+", subject):
                self._possible.setdefault("." + name[1:] if name[0] in "\"'" else name, {}).update(rule)

    def __bool__(self) -> bool:
        return bool(self._certain or self._possible)

    def style(self, tag: str, classes: str, identifier: str, inline: Declarations, budget: Budget) -> Declarations:
        """The cascade: importance, then being inline, then specificity, then order."""
        if not self:
            return {name: value.rstrip("!") for name, value in inline.items()}
        names = [*("." + name for name in classes.lower().split()), "#" + identifier.lower()]
        selectors = ["*", tag, *names, *(tag + name for name in names)]
        best: dict[str, _Ranked] = {
            name: (value.endswith("!"), (True,), value.rstrip("!")) for name, value in inline.items()
        }
        for selector in self._certain.keys() & selectors:
            budget.spend(len(self._certain[selector]) * limits.STYLE_CHARACTER)
            for name, ranked in self._certain[selector].items():
                best[name] = max(ranked, best.get(name, ranked))
        style = {name: value for name, (_, _, value) in best.items()}
        # In a fixed order, since a later picture replaces an earlier one.
        for selector in sorted(self._possible.keys() & selectors):
            budget.spend(sum(map(len, self._possible[selector].values())) * limits.STYLE_CHARACTER)
            for name, value in self._possible[selector].items():
                if name == "display" and value.rstrip("!") != "none":
                    return dict.fromkeys(_PROPERTIES, _UNCERTAIN)
                if style.get(name) != value.rstrip("!") and (name in style or name != "display"):
                    style[name] = value if name == "background-image" and "url(" in value else _UNCERTAIN
        return style


@lru_cache(maxsize=1024)
def pixels(value: str) -> float | None:
    length = re.fullmatch(_LENGTH, value) if value else None
    return float(length[1]) * _PIXELS_PER_UNIT.get(length[2], 1) if length else None


def display_of(tag: str, style: Declarations) -> str:
    return style.get("display", "block" if tag in BLOCKS else "inline")


def removes_element(tag: str, style: Declarations) -> bool:
    """Whether the style hides an element in a way that nothing inside it can undo."""
    if _REMOVING.isdisjoint(style):
        return False
    is_out_of_flow = style.get("position") in ("absolute", "fixed")
    is_box = is_out_of_flow or display_of(tag, style) != "inline"
    factors = _arguments(style.get("transform", ""), "scale", "scalex", "scaley") or style.get("scale", "").split()
    return (
        style.get("display") == "none"
        or any(map(_is_next_to_nothing, [style.get("opacity", ""), *_arguments(style.get("filter", ""), "opacity")]))
        or (is_box and (style.get("content-visibility") == "hidden" or any(map(_is_next_to_nothing, factors[:2]))))
        or (is_out_of_flow and _is_empty_rectangle(_arguments(style.get("clip", ""), "rect")))
        or _is_empty_shape(style.get("clip-path", ""))
    )


def _arguments(value: str, *functions: str) -> list[str]:
    """The arguments of a value that is a single call of one of these functions."""
    name, _, rest = value.partition("(")
    return rest.removesuffix(")").replace(",", " ").split() if name in functions and "(" not in rest else []


def _is_next_to_nothing(factor: str) -> bool:
    number = re.fullmatch(_LENGTH, factor) if factor else None
    return number is not None and abs(float(number[1])) < (5 if number[2] == "%" else 0.05)


def _is_empty_rectangle(edges: list[str]) -> bool:
    if len(edges) != 4:
        return False
    top, right, bottom, left = map(pixels, edges)
    return any(
        start is not None and end is not None and end - start <= 1 for start, end in ((top, bottom), (left, right))
    )


def _is_empty_shape(shape: str) -> bool:
    if insets := _arguments(shape, "inset"):
        sides = [side for _, side in _longhands("inset", " ".join(insets).partition("round")[0])]
        shares = [float(side[:-1]) if side.endswith("%") and pixels(side) else 0 for side in sides]
        return sum(shares[::2]) >= 100 or sum(shares[1::2]) >= 100
    if corners := _arguments(shape, "polygon"):
        return len(set(corners[::2])) == 1 or len(set(corners[1::2])) == 1
    radii = _arguments(shape, "circle", "ellipse")
    return pixels(radii[0]) == 0 if radii else _is_empty_rectangle(_arguments(shape, "rect"))


# `hidden` is why the text cannot be seen, or "". The other fields are what an element inherits: `overrides` are the
# control characters that would set its direction, and what is `drawn` is in SVG, whose sizes and colours are its own.
# `low` lines may take next to no room.
Look = namedtuple(
    "Look",
    "hidden removed invisible tiny transparent ink paper direction overrides preformatted drawn low",
    defaults=("", False, False, False, False, (0, 0, 0), (255, 255, 255), "ltr", "", False, False, False),
)


def inherit(look: Look, style: Declarations) -> Look:
    """The look of an element, from its parent's look and its own style."""
    _, _, invisible, tiny, transparent, ink, paper, direction, overrides, preformatted, drawn, low = look
    if style.get("visibility", "inherit") != "inherit":
        invisible = style["visibility"] in ("hidden", "collapse")
    if not style.keys().isdisjoint(_LINE_SIZES):
        tiny, low = _is_tiny(style, tiny), low or _has_low_lines(style)
    if style.get("color", "inherit") != "inherit":
        ink, transparent = _colour(style["color"]), _is_transparent(style["color"])
    if style.get("background-image", "none") != "none":
        paper = None
    elif style.get("background", "none") not in ("none", "inherit", "transparent", ""):
        paper = _colour(style["background"])
    if style.get("direction") in ("ltr", "rtl", "auto", _UNCERTAIN):
        direction = style["direction"]
    if style.get("unicode-bidi", "").endswith("-override") and (overrides or direction == "rtl"):
        overrides = overrides[: _MAX_OVERRIDES - 1] + (RIGHT_TO_LEFT if direction == "rtl" else LEFT_TO_RIGHT)
    if "white-space" in style:
        preformatted = style["white-space"] not in ("normal", "nowrap")
    hidden = ""
    if invisible:
        hidden = "invisible"
    elif tiny and not drawn:
        hidden = "tiny"
    elif (transparent or _blends_in(ink, paper)) and not drawn:
        hidden = "colour"
    return Look(hidden, False, invisible, tiny, transparent, ink, paper, direction, overrides, preformatted, drawn, low)


def _is_tiny(style: Declarations, inherited: bool) -> bool:
    # At most a style, a variant, a weight and a width come before the size.
    size = style.get("font-size") or next(filter(_is_size, style.get("font", "").split(None, 5)[:5]), "")
    size = size.partition("/")[0]
    if not size or size == "inherit" or (inherited and size.endswith(("em", "%")) and not size.endswith("rem")):
        return inherited
    height = pixels(size)
    return height is not None and 0 <= height < _SMALLEST_LEGIBLE_PIXELS


def _has_low_lines(style: Declarations) -> bool:
    """Whether it may make a line much lower than usual."""
    sizes = [style[name] for name in _LINE_SIZES if name in style]
    # A line's height may be a bare multiple of the font's size.
    heights = [pixels(size + "em" if size[-1:].isdigit() else size) for size in sizes]
    return any(height is None or height < _LOW_LINE_PIXELS for height in heights)


def _is_size(word: str) -> bool:
    return word[0] in "0123456789." and (word == "0" or not word.isdigit())


@lru_cache(maxsize=1024)
def _is_transparent(value: str) -> bool:
    return bool(re.fullmatch(r"transparent|#\w{6}00|#\w{3}0|(?:rgba|hsla)\(.*[,/]\s*0(?:\.0+)?\s*\)", value))


@lru_cache(maxsize=1024)
def _colour(value: str) -> Colour | None:
    """The colour's red, green and blue, or None if it is not a plain one."""
    value = value.removesuffix(" none")
    value = _NAMED_COLOURS.get(value, value).removeprefix("#")
    if re.fullmatch(r"(?:[0-9a-f]{3}){1,2}", value):
        red, green, blue = bytes.fromhex(value if len(value) == 6 else "".join(2 * digit for digit in value))
        return red, green, blue
    rgb = re.fullmatch(r"rgba?\(\s*(\d{1,3})[,\s]+(\d{1,3})[,\s]+(\d{1,3})(?:[,/\s]+1(?:\.0+)?)?\s*\)", value)
    return (int(rgb[1]), int(rgb[2]), int(rgb[3])) if rgb else None


@lru_cache(maxsize=1024)
def _blends_in(ink: Colour | None, paper: Colour | None) -> bool:
    if ink is None or paper is None:
        return False
    return all(abs(one - other) < _LEAST_CONTRAST for one, other in zip(ink, paper, strict=True))
