"""Text from mail, made safe for a terminal."""

import sys


def printable(text: str) -> str:
    """Spell out control characters, line breaks and direction marks as escapes."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def report(problem: str) -> None:
    """One line on standard error. If that is closed or full, the mail must still go through."""
    try:
        sys.stderr.write(f"nbspam: {printable(problem)}\n")
        sys.stderr.flush()
    except (OSError, ValueError, AttributeError):
        return
