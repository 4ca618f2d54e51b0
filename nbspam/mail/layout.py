"""Which content is out of sight for where it lies: in a box clipped to nothing, or far from the page.

A box's content can come back into sight, by moving the other way or by escaping the clip, so places are added up.
"""

import math
import re
from collections import namedtuple

from nbspam.mail.css import BOX_PROPERTIES, Declarations, display_of, pixels

_OFF_SCREEN_PIXELS = 500  # To the left or above, where no scrolling reaches.
_FAR_PIXELS = 3_000  # To the right or below: several blank screens.
_TALLER_THAN_ANY_MAIL = 50_000
_FAR_LINES = 150
_SLIT_PIXELS = 5
_UNKNOWN = math.nan  # A length that cannot be worked out. Any sum with it is unknown too.
_CLIPPING = ("hidden", "clip", "auto", "scroll")
_CELLS = ("td", "th")
_ROW_PARTS = ("tr", *_CELLS)
_GROW_TO_FIT = frozenset(("table", "tbody", "tr", *_CELLS))

# `x` and `y` move the content alone; `before` and `after` move all that follows too. What happens inside an
# `isolated` box moves nothing outside it, and the children of one that does not `stack` may lie side by side.
# `row` is the height that it gives its row of a table.
Box = namedtuple(
    "Box",
    "x y before after height indent position clips isolated stacks row",
    defaults=(0, 0, 0, 0, 0, None, "static", False, False, True, 0),
)
CELL = Box(isolated=True)
# Where content lies. Only after one large step, which sets `leapt`, can it be off the screen: small steps add up
# wrongly where the parser nests unclosed tags. `clip` is "" if the content is not clipped, "static" if an absolute box
# would escape the clip, and "positioned" if only a fixed one would.
_Place = namedtuple("_Place", "x y indent leapt clip stacks")


def box_of(tag: str, style: Declarations) -> Box | None:
    """The box that a style gives an element, or None if the element lies where it would without a style."""
    if BOX_PROPERTIES.isdisjoint(style):
        return None
    position = style.get("position", "static")
    is_lifted = position in ("absolute", "fixed") or style.get("float", "none") != "none"
    display = display_of(tag, style)
    is_box = is_lifted or display not in ("inline", "contents")
    x = _length(style, "padding-left") + _margin(tag, style, "left")
    y = before = after = height = 0.0
    if position != "static":
        x += _length(style, "left") or -_length(style, "right")
        y += _length(style, "top") or -_length(style, "bottom")
    if is_box:
        across, down = _translation(style)
        x, y = x + across, y + down
        before = _spacer(_margin(tag, style, "top")) + _spacer(_length(style, "padding-top"))
        after = _spacer(_margin(tag, style, "bottom")) + _spacer(_length(style, "padding-bottom"))
        if "max-height" not in style:
            height = max(_length(style, "height"), _length(style, "min-height"))
    row = height if tag in _ROW_PARTS and display == "block" else 0
    if is_lifted or display != "block" or tag in _ROW_PARTS:
        y, before, after, height = y + before, 0, 0, 0
    elif before <= -_FAR_PIXELS:
        y, before, after = y + before, 0, after + before
    has_own_height = "height" in style or "max-height" in style
    return Box(
        x,
        y,
        before,
        after,
        height=height if height >= _FAR_PIXELS else 0,
        indent=_length(style, "text-indent") if is_box and "text-indent" in style else None,
        position=position,
        clips=is_box and tag not in _GROW_TO_FIT and _is_slit(style),
        isolated=is_lifted or tag in _CELLS or (is_box and display != "block") or has_own_height,
        stacks=display in ("block", "inline", "inline-block", "table", "table-cell"),
        row=row,
    )


def _length(style: Declarations, name: str) -> float:
    value = style.get(name)
    return _offset(value) if value else 0


def _margin(tag: str, style: Declarations, side: str) -> float:
    """The rows and cells of a table have no margins. One of unknown length stays unknown, which leaves text visible."""
    length = _length(style, f"margin-{side}")
    return 0 if tag in ("tbody", *_ROW_PARTS) and not math.isnan(length) else length


def _offset(value: str) -> float:
    size = pixels(value)
    if size is None:
        return _UNKNOWN if "(" in value or "?" in value else 0
    if not value.endswith("%"):
        return size
    # Layouts move boxes by up to their parent's width, and centre them with 50% and a negative margin.
    percent = float(value[:-1])
    return 0 if -100 <= percent <= 0 else 10 * percent


def _spacer(length: float) -> float:
    """Small margins collapse into each other, so only a very large or a negative one counts."""
    return 0 if 0 <= length < _FAR_PIXELS else length


def _translation(style: Declarations) -> tuple[float, float]:
    value = style.get("transform") or (f"translate({style['translate']})" if "translate" in style else "none")
    if value == "none":
        return 0, 0
    move = re.fullmatch(r"translate(x|y|3d|)\(([^()]*+)\)", value)
    if not move:
        return _UNKNOWN, _UNKNOWN
    steps = [_offset(step) for step in move[2].replace(",", " ").split()[:2]]
    first, second = [*steps, 0, 0][:2]
    return (0, first) if move[1] == "y" else (first, second)


def _is_slit(style: Declarations) -> bool:
    across, down = style.get("overflow-x"), style.get("overflow-y")
    for size, own, other, sides in (("height", down, across, "top bottom"), ("width", across, down, "left right")):
        # A box that scrolls or hides in one direction does so in both.
        if own not in _CLIPPING and other not in ("hidden", "auto", "scroll"):
            continue
        widening = (f"min-{size}", *(f"padding-{side}" for side in sides.split()))
        is_narrow = _is_small(style.get(size, "")) or _is_small(style.get(f"max-{size}", ""))
        if is_narrow and all(_is_small(style[name]) for name in widening if name in style):
            return True
    return False


def _is_small(value: str) -> bool:
    size = pixels(value)
    if size is None or size < 0 or value.endswith("%"):
        return size == 0
    # The font may be larger than `pixels` takes it for.
    return size * (2 if value.endswith("em") else 1) < _SLIT_PIXELS


def _moved(start: float, step: float) -> float:
    """After a step of unknown length, content is taken to be in sight."""
    return 0 if math.isnan(step) else start + step


class Layout:
    """Follows the boxes of a document as they open and close. `hides` is true while content is out of sight."""

    def __init__(self) -> None:
        self.hides = False
        self.depth = -1  # That of the innermost open box's element.
        self._place = _Place(0, 0, 0, False, "", True)
        self._pushed = 0.0  # How far down spacers have moved the flow.
        self._lowest = 0.0  # The lowest box in sight so far. "Far below" is measured from there.
        self._row_height, self._shown_before_row = 0.0, 0
        self._blank_lines, self._shown_before_lines = 0, 0
        self._open: list[tuple[Box, _Place, float, int, int]] = []

    def enter(self, box: Box, depth: int, shown: int) -> None:
        """`shown` counts the texts and pictures so far."""
        self._open.append((box, self._place, self._pushed, self.depth, shown))
        self.depth = depth
        if box.isolated:
            self._blank_lines = 0
        if box is CELL:
            return
        self._row_height = max(self._row_height, box.row)
        x, y, indent, leapt, clip, stacks = self._place
        if box.position not in ("static", "relative", "sticky"):
            self._pushed = 0
            if box.position != "absolute":
                x, y, clip = 0, 0, ""
            elif clip == "static":
                clip = ""
        if box.clips or clip:
            clip = "static" if box.position == "static" and clip != "positioned" else "positioned"
        self._pushed = _moved(self._pushed, box.before)
        indent = indent if box.indent is None else _moved(0, box.indent)
        leapt = leapt or any(abs(step) >= _OFF_SCREEN_PIXELS for step in (box.x, box.y, indent))
        self._place = _Place(_moved(x, box.x), _moved(y, box.y), indent, leapt, clip, stacks and box.stacks)
        self._look_around()

    def leave(self, shown: int) -> None:
        box, self._place, pushed, self.depth, shown_before = self._open.pop()
        if box is CELL and pushed == self._pushed:
            return
        if not self._place.stacks:
            self._pushed = pushed
        else:
            if box.isolated:
                self._pushed = _moved(pushed, box.before)
            is_blank = shown == shown_before or box.height >= _TALLER_THAN_ANY_MAIL
            self._pushed = _moved(self._pushed, box.after + box.height if is_blank else box.after)
        self._look_around()

    def start_row(self, shown: int) -> None:
        self._row_height, self._shown_before_row = 0, shown

    def end_row(self, shown: int) -> None:
        if self._row_height >= _FAR_PIXELS and shown == self._shown_before_row:
            self._push(self._row_height)

    def blank_line(self, shown: int) -> None:
        if shown != self._shown_before_lines:
            self._blank_lines, self._shown_before_lines = 0, shown
        self._blank_lines += 1
        if self._blank_lines == _FAR_LINES:
            self._push(_FAR_PIXELS)

    def _push(self, distance: float) -> None:
        if self._place.stacks:
            self._pushed += distance
            self._look_around()

    def _look_around(self) -> None:
        x, y, indent, leapt, clip, _ = self._place
        is_aside = leapt and not -_OFF_SCREEN_PIXELS < x + min(indent, 0) < _FAR_PIXELS
        is_above = leapt and y + max(self._pushed, 0) < -_OFF_SCREEN_PIXELS
        is_below = (y if leapt else min(y, 0)) + self._pushed >= self._lowest + _FAR_PIXELS
        self.hides = bool(clip) or is_aside or is_above or is_below
        if not self.hides:
            self._lowest = max(self._lowest, y)
