"""A personal model for each `User:`, over the daemon's own."""

import os
import unicodedata
from contextlib import suppress
from glob import escape, iglob
from itertools import chain
from urllib.parse import quote, unquote

from xxhash import xxh3_128_hexdigest

from nbspam.errors import ModelError, NbspamError, report
from nbspam.kinds.statistics import BASE_CLASSES
from nbspam.model.base import new_personal, over
from nbspam.model.file import file_stamp, model_path, read_outline
from nbspam.model.held import HeldModels
from nbspam.scoring.scorer import Scorer

_MAX_BYTES_KEPT = 128 * 2**20
_QUICK_BYTES = 2**21  # Reading this much is quicker than handing over to another thread.
_MAX_NAME = 200  # Of a file's 255 bytes, which must also hold ".joblib.previous.tmp".


def user_path(folder: str, user: str) -> str:
    """Always in the folder, and the same for a name in any case."""
    name = quote(unicodedata.normalize("NFC", user.casefold()), safe="@+", errors="surrogateescape")
    if name.startswith("."):
        name = "%2E" + name[1:]
    if len(name) > _MAX_NAME:
        name = f"{name[: _MAX_NAME - 33]}={xxh3_128_hexdigest(name.encode())}"
    return os.path.join(os.path.abspath(os.path.expanduser(folder)), name + ".joblib")


def user_models(folder: str) -> dict[str, str]:
    """The path of each user's model, by their name."""
    try:
        names = sorted(os.listdir(os.path.expanduser(folder)))
    except OSError as fault:
        raise NbspamError(f"cannot read {folder}: {fault.strerror}; give --users the daemon's folder") from None
    paths = [os.path.join(os.path.expanduser(folder), name) for name in names if name.endswith(".joblib")]
    return {unquote(os.path.basename(path).removesuffix(".joblib")): path for path in paths}


def usual_base(path: str) -> str:
    """That of this user's model or of another's, or else the one that the recipes keep beside their folder."""
    folder = os.path.dirname(path)
    for model in chain([path], iglob(os.path.join(escape(folder), "*.joblib"))):
        with suppress(ModelError):
            if base := read_outline(model).statistics.base_path:
                return base
    beside_folder = os.path.join(os.path.dirname(folder), "base.joblib")
    return beside_folder if os.path.exists(beside_folder) else model_path()


class Users:
    """Keeps the models that were used last in memory. Safe to call from several threads."""

    def __init__(self, folder: str, base_path: str) -> None:
        self._folder, self.base_path = os.path.abspath(os.path.expanduser(folder)), os.path.abspath(base_path)
        self.models = HeldModels(_MAX_BYTES_KEPT)
        try:
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
        except OSError as fault:
            raise NbspamError(f"cannot keep models in {folder}: {fault.strerror}; give --users a folder") from None

    def path(self, user: str) -> str:
        return user_path(self._folder, user)

    def is_ready(self, user: str) -> bool:
        """Whether `scorer` has little or nothing to read."""
        stamp = file_stamp(path := self.path(user))
        return stamp is None or stamp[1] < _QUICK_BYTES or self.models.is_current(path)

    def scorer(self, user: str, base: Scorer) -> Scorer:
        """A new user's, for one who has no model or one that cannot be used."""
        if file_stamp(path := self.path(user)) is None:
            return self._new_users_scorer(path, base)
        was_read, own = self.models.is_current(path), None
        try:
            own = self.models.read(path)
            return Scorer.for_many(over(own, path, base.model, self.base_path))
        except ModelError as fault:
            if own or not was_read:
                report(str(fault))
        scorer = self._new_users_scorer(path, base)
        if own is None:
            return scorer
        # Their counts do not suit this base, but what they have said of senders and messages holds over any.
        model = scorer.model.with_settings()
        model.senders, model.conversations = own.senders, own.conversations
        return scorer.with_model(model)

    def _new_users_scorer(self, path: str, base: Scorer) -> Scorer:
        """The base's scores, with a new user's thresholds. A base of other classes or another kind judges by itself."""
        with suppress(ModelError):
            if base.model.classes == BASE_CLASSES:
                return base.with_model(over(new_personal(base.model), path, base.model, self.base_path))
        return base
