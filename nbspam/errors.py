"""The errors that nbspam raises on purpose, and how it tells them. Each names the cause and any remedy."""

import sys

DAMAGE_REMEDY = "run `nbspam repair`"


class NbspamError(Exception):
    """Bad input of any kind."""


class ModelError(NbspamError):
    """A model file cannot be read or written."""


class DamagedModel(ModelError):
    """A file is not the model that was written to it."""


class ReadFailed(ModelError):
    """The system could not read a model just now, as when too many files are open. The next try may work."""


class StoreError(NbspamError):
    """Mail cannot be read."""


class TooFewMessages(StoreError):
    """What could be read is not enough for the job."""


class SettingsError(NbspamError, ValueError):
    """A setting or a class name is not valid."""


def damaged(path: str, cause: object) -> ModelError:
    return DamagedModel(f"the model {path} is damaged ({cause}); {DAMAGE_REMEDY}")


def printable(text: str) -> str:
    """Control characters, line breaks and direction marks become escapes, so that mail cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def about(store: str, fault: Exception, is_one_of_several: bool = True) -> str:
    """A failure, with the store that it is of unless that is plain."""
    return f"{store}: {fault}" if is_one_of_several and store not in str(fault) else str(fault)


def report(problem: str) -> None:
    """Write one line to standard error. A failure to write is ignored, since the mail must still go through."""
    try:
        sys.stderr.write(f"nbspam: {printable(problem)}\n")
        sys.stderr.flush()
    except (OSError, ValueError, AttributeError):
        return
