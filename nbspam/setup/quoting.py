"""Text as a literal in each agent's language."""

import re

from nbspam.errors import NbspamError


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise NbspamError(f"{text!r} has a control character, which a recipe cannot hold; rename it")
    return text


def shell_word(text: str) -> str:
    """Quote a word for the shell, or for procmail, which reads quotes the same way."""
    if re.fullmatch(r"[A-Za-z0-9_./+-]+", _one_line(text)):
        return text
    return "'" + text.replace("'", "'\"'\"'") + "'"


def shell_line(*words: str) -> str:
    return " ".join(map(shell_word, words))


def shell_file(path: str, lines: list[str], append: bool = False) -> list[str]:
    """Commands that write these lines, in which the shell expands nothing."""
    return [f"cat {'>>' if append else '>'} {shell_word(path)} <<'END'", *lines, "END"]


def maildrop_string(text: str) -> str:
    """Put text in single quotes, where maildrop expands nothing."""
    return "'" + re.sub(r"(['\\])", r"\\\1", _one_line(text)) + "'"


def mutt_string(text: str) -> str:
    """Quote text for a macro of mutt's, in which `^` would otherwise make a control key."""
    return '"' + re.sub(r'(["\\$`])', r"\\\1", _one_line(text)).replace("^", "^^") + '"'


def sieve_string(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", _one_line(text)) + '"'


def sieve_list(texts: list[str]) -> str:
    return f"[{', '.join(map(sieve_string, texts))}]"


def systemd_word(text: str) -> str:
    if not text.isprintable():
        raise NbspamError("a path or command has a control character, which a unit cannot hold")
    if re.fullmatch(r"[\w./:@=+-]+", text, re.ASCII):
        return text
    return '"' + re.sub(r'(["\\])', r"\\\1", text).replace("%", "%%") + '"'


def systemd_command(words: list[str]) -> str:
    """systemd expands `$` only in a command's arguments."""
    return " ".join([systemd_word(words[0]), *(systemd_word(word).replace("$", "$$") for word in words[1:])])


def posix_pattern(text: str) -> str:
    """Escapes only what is special, since to procmail `\\/`, `\\<` and `\\>` are operators."""
    return re.sub(r"([.^$*+?|()\[\]\\])", r"\\\1", _one_line(text)).replace("{", "[{]")


def maildrop_pattern(text: str) -> str:
    """Hexadecimal escapes, since maildrop expands `$` and ends the pattern at `/` before PCRE sees it."""
    escaped = re.sub(r"[^\w@\x80-\U0010ffff-]", lambda special: f"\\x{ord(special[0]):02x}", _one_line(text))
    return escaped.replace("\\x2e", "\\.")


def folder_path(path: str) -> str:
    """Agents take a destination that starts with `|`, `!` or the like for a command."""
    return path if re.match(r"[\w./]", path) else "./" + path


def maildrop_delivery(path: str) -> list[str]:
    """Unlike procmail, maildrop does not make a missing maildir."""
    path = folder_path(path)
    if not path.endswith("/"):
        return [f"to {maildrop_string(path)}"]
    make = shell_line("mkdir", "-p", *(path + stage for stage in ("cur", "new", "tmp")))
    return [f"system {maildrop_string(make)}", f"to {maildrop_string(path)}"]


def maildrop_block(opening: str, statements: list[str]) -> list[str]:
    return [opening, "{", *(f"    {statement}" for statement in statements), "}"]
