"""`repair`, `undo`, and whatever else replaces a whole model. A sound copy is never replaced by an unsound one."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from nbspam.errors import DamagedModel, ModelError, report
from nbspam.model.file import content_of, model_in, open_file, whole, with_any_base
from nbspam.model.log import MessageLog
from nbspam.model.salvage import UNSOUND, Salvage
from nbspam.model.state import Model
from nbspam.model.writing import (
    DAMAGED,
    PREVIOUS,
    SPARE,
    beside,
    later_spare,
    locked,
    sound_content,
    write_files,
    write_model,
)
from nbspam.training.calibration import calibrate

# A spare is of the same model as a damaged file if the file has this many of its first bytes, or of its last.
_TELLING_BYTES = 1024


class Recovery(NamedTuple):
    model: Model
    content: bytes = b""  # Of a sound file that has that model, unless it was salvaged.
    damage: bytes | None = None  # What the file holds instead, if it is not sound.
    losses: Sequence[str] = ()


def recover(path: str) -> Recovery:
    """The most that a file and its spare still have. Raises DamagedModel if that is nothing."""
    content = b""
    try:
        model = model_in(content := content_of(path), path)
    except ModelError as fault:
        return _from_damaged(path, content, fault)
    if spare := later_spare(path, content, model):
        return Recovery(whole(model_in(spare, path)), spare, content)
    if torn := model.file.torn_bytes:
        losses = [f"the last {torn:,} bytes, which held a lesson that failed, or else the latest ones"]
        return Recovery(whole(model), content[:-torn], content, losses)
    return Recovery(whole(model), content)


def _from_damaged(path: str, content: bytes, fault: ModelError) -> Recovery:
    spare = sound_content(beside(path, SPARE))
    # The spare may be that of another model, which this one was copied over.
    if spare and (spare[:_TELLING_BYTES] == content[:_TELLING_BYTES] or spare[-_TELLING_BYTES:] in content):
        return _from_own_spare(path, spare, content)
    if not isinstance(fault, DamagedModel) and (os.path.exists(path) or not spare):
        raise fault
    try:
        salvage = Salvage(content)
    except UNSOUND:
        if spare:
            losses = [] if spare.startswith(content) else ["any model that was copied over the file by hand"]
            return Recovery(whole(model_in(spare, path)), spare, content, losses)
        remedy = "run `nbspam undo`" if sound_content(beside(path, PREVIOUS)) else "run `nbspam train --rebuild`"
        raise DamagedModel(
            f"too little of a model is left in {path}, and it has no sound spare copy; restore a backup or {remedy}"
        ) from None
    model = with_any_base(salvage.model, path)
    model.own_calibration = calibrate(model, MessageLog(model))
    return Recovery(model, b"", content, salvage.losses)


def _from_own_spare(path: str, spare: bytes, damaged: bytes) -> Recovery:
    """After a power cut the spare may lack the journal's last changes, which the damaged file may still have whole."""
    mended = spare + damaged[len(spare) :]
    with suppress(ModelError):
        if not (model := model_in(mended, path)).file.torn_bytes:
            return Recovery(whole(model), mended, damaged)
    has_more = len(damaged) > len(spare) and not damaged.endswith(spare[-_TELLING_BYTES:])
    losses = ["any lessons in the last bytes of the file, which the spare copy lacks"] if has_more else []
    return Recovery(whole(model_in(spare, path)), spare, damaged, losses)


def repair(path: str) -> tuple[Recovery, list[str]]:
    """Repair the model. Return what was recovered, and notes on what was done to the files beside it."""
    notes = []
    with locked(path):
        recovery = recover(path)
        sound = recovery.content or recovery.model
        if recovery.damage is not None:
            is_all_saved = recovery.content and not recovery.losses
            write_files(path, ({} if is_all_saved else {DAMAGED: recovery.damage}) | {"": sound, SPARE: sound})
        elif sound_content(beside(path, SPARE)) != sound:
            write_files(path, {SPARE: sound})
            notes.append("Made a new spare copy.")
        if os.path.exists(previous := beside(path, PREVIOUS)) and not sound_content(previous):
            try:
                earlier = recover(previous)
                write_files(path, {PREVIOUS: earlier.model})
                notes.append("Repaired the model that `undo` puts back.")
                notes += [f"It has lost {loss}." for loss in earlier.losses]
            except ModelError:
                notes.append("The model that `undo` would put back is beyond repair.")
    return recovery, notes


class Replaced:
    """The model that is about to be replaced, as far as it can be recovered. The caller holds the lock."""

    def __init__(self, path: str) -> None:
        self._path = path
        self.model: Model | None = None
        self.previous: Model | bytes | None = None  # What `undo` will put back.
        self._damaged: Model | bytes | None = None
        if not os.path.exists(path):
            return
        try:
            self.model, content, *_ = recover(path)
            # A journal may still have the words of forgotten messages.
            self.previous = content if content and not self.model.file.changes else self.model
            if not content and sound_content(beside(path, PREVIOUS)):
                self._damaged, self.previous = self.previous, None
        except DamagedModel:
            self._damaged = content_of(path) if os.path.getsize(path) else None
        except ModelError:
            # It may be a sound model that only another release or machine can read.
            self.previous = content_of(path)

    def replace_with(self, model: Model | bytes) -> None:
        if self._damaged:
            write_files(self._path, {DAMAGED: self._damaged})
            report(f"{self._path} was damaged, and what was left of it is now {beside(self._path, DAMAGED)}")
        write_model(model, self._path, self.previous)


def undo(path: str) -> Model:
    """Swap the model with the one that it replaced, and return that."""
    with locked(path):
        if not os.path.exists(previous := beside(path, PREVIOUS)):
            raise ModelError(f"there is nothing to undo: no `train --rebuild` or `restore` has replaced {path}")
        model = open_file(previous)
        Replaced(path).replace_with(content_of(previous))
    return model
