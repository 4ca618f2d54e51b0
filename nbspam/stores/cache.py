"""What is kept of servers between runs, to ask less of them. It holds no text from mail, and may be deleted."""

import os
import time
from contextlib import suppress
from typing import Any

from xxhash import xxh3_128_hexdigest

# Gmail suspends IMAP for a day after 2,500 MB. `train` and `sort` may each take this much older mail from an account,
# which leaves room for new mail and for the owner's own clients.
DAILY_BYTES = 500 * 10**6
_HOUR = 3600


class Cache:
    """A folder of small files beside the model. Without a model it lasts as long as the process."""

    def __init__(self, model: str = "") -> None:
        self._folder = model and os.path.realpath(model) + ".cache"
        self._unsaved: dict[str, Any] = {}

    def get(self, key: str) -> Any:
        """None if it is missing or damaged."""
        import json
        import zlib

        if key not in self._unsaved and self._folder:
            with suppress(OSError, ValueError, zlib.error), open(self._path(key), "rb") as file:
                return json.loads(zlib.decompress(file.read()))
        return self._unsaved.get(key)

    def put(self, key: str, value: object) -> None:
        import json
        import zlib

        self._unsaved[key] = value
        if self._folder:
            with suppress(OSError):
                for folder in (os.path.dirname(self._folder), self._folder):
                    os.makedirs(folder, mode=0o700, exist_ok=True)
                # A reader that finds half a file takes it for damaged, so no lock is needed.
                flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
                with open(os.open(self._path(key), flags, 0o600), "wb") as file:
                    file.write(zlib.compress(json.dumps(value).encode(), 1))
                del self._unsaved[key]

    def _path(self, key: str) -> str:
        return os.path.join(self._folder, xxh3_128_hexdigest(os.fsencode(key)))


class Allowance:
    """What one job may still download from one account, by what it has in the last 24 hours."""

    def __init__(self, cache: Cache, job: str, account: str) -> None:
        self._cache, self._key, self._hour = cache, f"{job} {account}", int(time.time() // _HOUR)
        self._spent = {hour: size for hour, size in cache.get(self._key) or () if 0 <= self._hour - hour <= 24}

    @property
    def left(self) -> int:
        return DAILY_BYTES - int(sum(self._spent.values()))

    def spend(self, size: int) -> None:
        self._spent[self._hour] = self._spent.get(self._hour, 0) + size

    def save(self) -> None:
        self._cache.put(self._key, list(self._spent.items()))
