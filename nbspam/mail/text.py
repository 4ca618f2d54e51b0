"""From the bytes of mail to text: charsets, transfer encodings, flowed lines, and the order of reading."""

import binascii
import codecs
import re
import unicodedata
from functools import cache, lru_cache

# From a charset's label to text. The label decides; nothing is guessed from the bytes.

# The commonest labels, as webencodings reads them. They are listed here to spare importing it.
_COMMON = {"utf-8": "utf-8", "us-ascii": "cp1252", "iso-8859-1": "cp1252", "windows-1252": "cp1252", "": ""}
# Python's registry also holds zlib, rot13, punycode and the like, which a label must never reach.
_CHARSET_MODULE = r"cp\d+|(?:iso|utf|euc|mac|koi8|gb|big5|shift_jis|latin|tis|hp|kz|ptcp)\w*|hz|johab"
_WITHOUT_ALIASES = "cp720 cp737 cp856 cp874 cp875 cp1006 koi8_t mac_arabic mac_croatian mac_farsi mac_romanian".split()
_UNKNOWN_TO_PYTHON = {
    **dict.fromkeys(("cp50220", "cp50221", "cp50222", "iso2022jpms"), "iso2022_jp_ext"),
    **dict.fromkeys(("cp20932", "cp51932", "eucjpms", "eucjpwin"), "euc_jp"),
    **dict.fromkeys(("cp31j", "cp943", "sjiswin"), "cp932"),
    **dict.fromkeys(("csutf7", "csunicode11utf7", "unicode20utf7", "cp65000"), "utf_7"),
    "macce": "mac_latin2",
}
# Python's own ISO-2022-JP lacks half-width kana, and its ISO-2022-JP-2 raises errors even when told to replace.
_BETTER_CODECS = dict.fromkeys(("iso2022_jp", "iso2022_jp_2"), "iso2022_jp_ext")
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    **dict.fromkeys((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    **dict.fromkeys((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
}
_XML_DECLARATION = rb"""\s*+<\?xml\s[^>]{0,200}?encoding\s*+=\s*+["']([^"']{1,40})"""
_COMMENT_OR_META = rb"(?s)<(?:!--.*?(?:-->|\Z)|meta[\s/]([^<>]{0,300}+))"
_ATTRIBUTE = rb"""([^\s/="']++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|\S*+))?"""
_ASCII_PROBE = b"<a+b ~{>"
# The standard asks for the label within 1,024 bytes, but browsers obey a later one too.
_MARKUP_HEAD_BYTES = 2**16
_MAX_MARKUP_LABELS = 4


def to_text(data: bytes, label: str = "") -> str:
    """Decode by any byte-order mark, or else by the label, or else as UTF-8."""
    marks = _BYTE_ORDER_MARKS
    name = marks.get(data[:4]) or marks.get(data[:3]) or marks.get(data[:2]) or codec(label) or "utf-8"
    # A code page is slower than ASCII, and must be imported.
    text = data.decode("ascii" if name == "cp1252" and data.isascii() else name, "replace")
    # UTF-7 can spell half a surrogate pair, which nothing could encode again.
    return text.encode(errors="replace").decode() if name == "utf-7" else text


@lru_cache(maxsize=256)
def codec(label: str) -> str:
    """Python's name for the charset, or "" if it knows none."""
    if label in _COMMON or not label.isascii():
        return _COMMON.get(label, "")
    import webencodings

    # The web's list goes first, since it reads a label as the superset that senders mean by it.
    encoding = webencodings.lookup(label)
    if encoding and encoding.name not in ("replacement", "x-user-defined"):
        name = str(encoding.codec_info.name)
    else:
        module = _modules().get(_bare(label))
        name = codecs.lookup(module).name if module else ""
    return _BETTER_CODECS.get(name, name)


def is_raw(value: bytes) -> bool:
    """Whether a header's bytes are in some charset other than ASCII. Those of ISO 2022 have escapes."""
    return not value.isascii() or b"\x1b" in value


def header_codec(label: str, value: bytes) -> str:
    """The codec for a field's raw bytes, given the body's label; "" if a header could not be in that charset."""
    name = codec(label)
    if name.startswith("iso2022"):
        return name if value.isascii() else ""
    keeps_ascii = name and _ASCII_PROBE.decode(name, "replace") == _ASCII_PROBE.decode()
    return name if keeps_ascii else ""


def markup_label(data: bytes) -> str:
    """The charset that an HTML or XML document names for itself."""
    head = data[:_MARKUP_HEAD_BYTES].lower()
    if b"<?xml" in head and (declaration := re.match(_XML_DECLARATION, head)):
        labels = [declaration[1]]
    else:
        metas = re.findall(_COMMENT_OR_META, head) if b"charset" in head else []
        labels = list(map(_meta_label, [meta for meta in metas if b"charset" in meta][:_MAX_MARKUP_LABELS]))
    label = next(filter(codec, (each.decode("latin-1") for each in labels)), "")
    # A label that could be read as ASCII is not in UTF-16 or EBCDIC, whatever it says.
    return label if "<meta>".encode(codec(label) or "utf-8") == b"<meta>" else ""


def _meta_label(meta: bytes) -> bytes:
    attributes: dict[bytes, bytes] = {name: value.strip(b"\"'/ ") for name, value in re.findall(_ATTRIBUTE, meta)[::-1]}
    if b"charset" in attributes or attributes.get(b"http-equiv") != b"content-type":
        return attributes.get(b"charset", b"")
    found = re.search(rb"""charset\s*+=[\s"']*+([\w.:-]++)""", attributes.get(b"content", b""))
    return found[1] if found else b""


def _bare(label: str) -> str:
    """One spelling for x-IBM_0850, windows-850, cp-850 and so on."""
    letters = re.sub(r"[^a-z0-9]", "", label[:64].lower().removeprefix("x-"))
    return re.sub(r"^(?:windows|win|ms|ibm|cp|dos)0*(?=\d)", "cp", letters)


@cache
def _modules() -> dict[str, str]:
    """Each charset's module. Python's registry would try an import for each unknown label, and never forget it."""
    from encodings.aliases import aliases

    import webencodings

    names = {name: name for name in (*aliases.values(), *_WITHOUT_ALIASES)} | aliases | _UNKNOWN_TO_PYTHON
    modules = {_bare(name): module for name, module in names.items() if re.fullmatch(_CHARSET_MODULE, module)}
    for label, name in webencodings.LABELS.items():
        if name not in ("replacement", "x-user-defined"):
            modules[_bare(label)] = webencodings.PYTHON_NAMES.get(name, name)
    return modules


# Transfer encodings and encoded words, read as leniently as mail clients read them.

_BASE64_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_NOT_BASE64 = bytes(range(256)).translate(None, _BASE64_ALPHABET)
_WHITE_SPACE = b" \t\v\f\r\n"
_DIGIT_OR_BLANK = bytes.maketrans(_BASE64_ALPHABET + b"\t\v\f", b"A" * 64 + b"   ")
_FOOTER = rb"\n(?:-- ?\n|-{8}|_{8})"
_ENCODED_WORD = rb"=\?([^?\s]{1,64})\?([bBqQ])\?([^?]*+(?:\?(?!=)[^?\s]*+){0,5})\?="


def _from_base64(data: bytes) -> bytes:
    """Decode base64 that may be cut short, made of several padded chunks, or followed by a list's footer."""
    decoded: list[bytes] = []
    for chunk in filter(None, re.split(_FOOTER, data, maxsplit=1)[0].split(b"=")):
        digits = chunk.translate(None, _NOT_BASE64)
        if decoded and _is_prose(chunk, digits):
            break
        if len(digits) % 4 == 1:
            digits = digits[:-1]
        decoded.append(binascii.a2b_base64(digits + b"=="))
    return b"".join(decoded)


def has_base64_run(data: bytes, length: int) -> bool:
    return b"A" * length in data.translate(_DIGIT_OR_BLANK)


def _is_prose(chunk: bytes, digits: bytes) -> bool:
    """Whether it has more than base64's digits, and white space at the ends of lines."""
    marked = chunk.translate(_DIGIT_OR_BLANK)
    return len(chunk.translate(None, _WHITE_SPACE)) != len(digits) or re.search(rb"A ++A", marked) is not None


def undo_transfer_encoding(data: bytes, encoding: bytes) -> bytes:
    if b"base64" in encoding:
        return _from_base64(data)
    if b"quoted-printable" in encoding:
        # Gateways pad lines, which would turn a soft break into a space inside a word.
        return binascii.a2b_qp(re.sub(rb"=[ \t]++\n", b"=\n", data) if b"= " in data or b"=\t" in data else data)
    return data


def header_text(value: bytes) -> str:
    if b"=?" not in value:
        return value.decode("utf-8", "replace")
    return "".join(to_text(data, charset) for charset, data in charset_runs(value))


def charset_runs(value: bytes) -> list[tuple[str, bytes]]:
    """A field's RFC 2047 words and what lies between. Neighbours in one charset are joined: senders split letters."""
    runs: list[tuple[str, bytes]] = []
    position = 0
    for word in re.finditer(_ENCODED_WORD, value):
        between = value[position : word.start()]
        if between.strip():
            runs.append(("", between))
        charset = word[1].partition(b"*")[0].decode("latin-1").lower()
        data = _from_base64(word[3]) if word[2] in b"bB" else binascii.a2b_qp(word[3], header=True)
        if runs and runs[-1][0] == charset:
            data = runs.pop()[1] + data
        runs.append((charset, data))
        position = word.end()
    runs.append(("", value[position:]))
    return runs


# Plain text with format=flowed and delsp=yes (RFC 3676), whose lines may break inside a word.


def unflowed(text: str, max_joins: int) -> str:
    """Join each line that ends in a space to the next one of the same quote depth, without that space."""
    pieces: list[str] = []
    open_depth = None
    for line in text.replace("\r\n", "\n").split("\n", max_joins):
        unquoted = line.lstrip(">")
        depth, content = len(line) - len(unquoted), unquoted.removeprefix(" ")
        is_signature = content == "-- "
        if depth == open_depth and not is_signature:
            pieces[-1] = pieces[-1][:-1]
            pieces.append(content)
        else:
            pieces.append("\n" + line)
        open_depth = depth if content.endswith(" ") and not is_signature else None
    return "".join(pieces)[1:]


# Text in the order in which it is read, where control characters make that differ from the order it is stored in.
# These are the explicit levels of Unicode's bidirectional algorithm (UAX 9). Hebrew and Arabic are read from the right,
# so showing them from the right changes nothing.

LEFT_TO_RIGHT, RIGHT_TO_LEFT, POP = "\u202d", "\u202e", "\u202c"  # The two overrides, and their end.
_OVERRIDES = (LEFT_TO_RIGHT, RIGHT_TO_LEFT)
_ISOLATES, _POP_ISOLATE = ("\u2066", "\u2067", "\u2068"), "\u2069"
_FROM_THE_RIGHT = (RIGHT_TO_LEFT, "\u202b", "\u2067")
_OPENERS = (*_OVERRIDES, "\u202a", "\u202b", *_ISOLATES)
_RIGHT_MARKS = ("\u200f", "\u061c")
_CONTROL = "([\u202a-\u202e\u2066-\u2069\u200f\u061c])"
_PARAGRAPH = "[^\n\r\x1c-\x1e\x85\u2029]++"
_MAX_LEVEL = 125


def has_controls(text: str) -> bool:
    """Whether it has any that can reorder letters."""
    return RIGHT_TO_LEFT in text or LEFT_TO_RIGHT in text or "\u202b" in text or "\u2067" in text


def count_controls(text: str) -> int:
    return len(re.findall(_CONTROL, text))


def in_reading_order(text: str) -> str:
    if not has_controls(text):
        return text
    return re.sub(_PARAGRAPH, lambda line: _reordered(_runs(line[0])) if has_controls(line[0]) else line[0], text)


def _runs(paragraph: str) -> list[tuple[int, str, int]]:
    """Each run's level (odd from the right), its text in reading order, and its `_lean`."""
    runs = []
    opened = [(0, "")]  # Levels, and the controls that opened them.
    isolates = 0
    for piece in filter(None, re.split(_CONTROL, paragraph)):
        level, opener = opened[-1]
        if piece in _OPENERS:
            if piece in _ISOLATES:
                isolates += 1
                runs.append((level, "", 0))
            # It opens the next odd level if it reads from the right, and otherwise the next even one.
            inner = (level + 1) | 1 if piece in _FROM_THE_RIGHT else (level | 1) + 1
            # Past the deepest level a control has no effect, but must still be closed.
            opened.append((inner, piece) if inner <= _MAX_LEVEL else (level, piece if piece in _ISOLATES else opener))
        elif piece == POP:
            if opener and opener not in _ISOLATES:
                opened.pop()
        elif piece == _POP_ISOLATE:
            while isolates and len(opened) > 1 and opened.pop()[1] not in _ISOLATES:
                pass
            isolates = max(isolates - 1, 0)
        elif piece in _RIGHT_MARKS:
            runs.append((level | 1, "", 0))
        elif opener in _OVERRIDES:
            lean = _lean(piece)
            is_against_its_script = (level % 2 == 1) != (lean > 0)
            runs.append((level, _reversed(piece) if is_against_its_script else piece, lean))
        elif level % 2 and (words := piece.strip()):
            # Words keep their own direction, and the spaces around them take that of the level.
            before, _, after = piece.partition(words)
            lean = _lean(words)
            runs += [(level, before, 0), (level + 1 if lean < 0 else level, words, lean), (level, after, 0)]
        else:
            runs.append((level, piece, _lean(piece) if level else 0))
    return runs


def _reordered(runs: list[tuple[int, str, int]]) -> str:
    groups: list[tuple[int, list[str], list[int]]] = [(0, [], [])]
    for level, text, lean in [*runs, (0, "", 0)]:
        while groups[-1][0] > level:
            closed, texts, leans = groups.pop()
            if groups[-1][0] < level:
                groups.append((level, [], []))
            groups[-1][1].append("".join(texts[::-1] if closed % 2 and sum(leans) <= 0 else texts))
            groups[-1][2].append(sum(leans))
        if groups[-1][0] < level:
            groups.append((level, [], []))
        groups[-1][1].append(text)
        groups[-1][2].append(lean)
    return "".join(groups[0][1])


def _lean(text: str) -> int:
    """How many more of its letters are read from the right than from the left."""
    classes = list(map(unicodedata.bidirectional, text))
    return classes.count("R") + classes.count("AL") - classes.count("L")


def _reversed(text: str) -> str:
    """Marks stay after their letters."""
    letters: list[str] = []
    marks: list[str] = []
    for character in reversed(text):
        if unicodedata.category(character)[0] == "M":
            marks.append(character)
        else:
            letters += [character, *reversed(marks)]
            marks.clear()
    return "".join(letters)
