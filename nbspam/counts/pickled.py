"""Read the one kind of pickle that a model is, a flat dict of numbers, strings and bytes, without running it."""

import struct

Value = int | float | str | memoryview

_PROTOCOL, _FRAME, _EMPTY_DICT, _MARK, _MEMOIZE, _GET, _SET_ITEM, _SET_ITEMS, _STOP = b"\x80\x95}(\x94hsu."
_NUMBERS = {ord("K"): "<B", ord("M"): "<H", ord("J"): "<i", ord("G"): ">d"}
_STRINGS = {0x8C: "<B", ord("X"): "<I"}
_BYTES = {ord("C"): "<B", ord("B"): "<I", 0x8E: "<Q"}
_MAX_OPCODES = 1_000
_LONGEST_STRING = 2**20


class NotFlat(Exception):
    """The data is not such a pickle."""


class CutShort(Exception):
    """The data ends before the pickle does."""


class _Cursor:
    def __init__(self, data: memoryview) -> None:
        self.rest = data

    def take(self, size: int) -> memoryview:
        if size > len(self.rest):
            raise CutShort
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def number(self, layout: str) -> int | float:
        value: int | float = struct.unpack(layout, self.take(struct.calcsize(layout)))[0]
        return value

    def counted(self, layout: str) -> memoryview:
        return self.take(int(self.number(layout)))


def read_flat_dict(data: memoryview, entries: dict[str, Value]) -> int:
    """Fill `entries`, so that the caller can see how far a damaged file got, and return the pickle's size.

    Bytes are views of `data`.
    """
    cursor = _Cursor(data)
    if cursor.take(1)[0] != _PROTOCOL or cursor.take(1)[0] not in (4, 5):
        raise NotFlat
    memo: list[Value | None] = []
    key: str | None = None
    value: Value | None = None
    for _ in range(_MAX_OPCODES):
        opcode = cursor.take(1)[0]
        if opcode == _STOP and key is None:
            return len(data) - len(cursor.rest)
        if opcode == _FRAME:
            cursor.take(8)
        elif opcode == _MEMOIZE:
            memo.append(value)
        elif opcode not in (_MARK, _SET_ITEM, _SET_ITEMS) and (opcode != _EMPTY_DICT or memo):
            value = _value(opcode, cursor, memo)
            if key is not None:
                entries[key], key = value, None
            elif isinstance(value, str):
                key = value
            else:
                raise NotFlat
    raise NotFlat


def first_value(data: memoryview) -> tuple[Value, int]:
    """The first value in some part of such a pickle, and its size.

    A reference to an earlier value is read as empty bytes, since a model repeats no other value.
    """
    cursor = _Cursor(data)
    return _value(cursor.take(1)[0], cursor, [data[:0]] * 256), len(data) - len(cursor.rest)


def _value(opcode: int, cursor: _Cursor, memo: list[Value | None]) -> Value:
    if opcode in _NUMBERS:
        return cursor.number(_NUMBERS[opcode])
    if opcode in _BYTES:
        return cursor.counted(_BYTES[opcode])
    if opcode in _STRINGS and len(text := cursor.counted(_STRINGS[opcode])) <= _LONGEST_STRING:
        return str(text, "utf-8", "replace")
    if opcode == _GET and (index := cursor.take(1)[0]) < len(memo) and (earlier := memo[index]) is not None:
        return earlier
    raise NotFlat
