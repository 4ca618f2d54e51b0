"""An SQLite file with a spare copy, from which it is mended. SQLite itself misses a flipped bit."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_digest

from nbspam.stores.store import open_for_owner

_BUSY_SECONDS = 60
_PAGE_BYTES = 4096
_WRITE_VERSION, _CHANGE_COUNTER, _PAGE_COUNT = 18, slice(24, 28), slice(28, 32)  # In the file's header.
_NEWEST_WRITE_VERSION = 2  # SQLite reads a file with a higher one, but refuses to change it.
_DAMAGE = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_TOOBIG)

Row = tuple[Any, ...]


class CheckedDatabase:
    """`is_sound` says whether a row may be one of a table's."""

    def __init__(self, path: str, schema: str, is_sound: Callable[[str, Row], bool]) -> None:
        self._path, self._spare_path = path, path + ".spare"
        self._schema, self._is_sound = f"BEGIN; {schema} COMMIT;", is_sound

    def create(self) -> None:
        """Make the file if it is missing. Whoever deleted it meant it to go, so an old spare is removed then."""
        if not os.path.exists(self._path):
            Path(self._spare_path).unlink(missing_ok=True)
            open_for_owner(self._path).close()

    def connect(self, in_memory: bool = False) -> sqlite3.Connection:
        """A connection to the file, or to an empty database with the same tables."""
        database = sqlite3.connect(":memory:" if in_memory else self._path, timeout=_BUSY_SECONDS)
        database.executescript(self._schema)
        return database

    def is_damaged(self) -> bool:
        spare = self.spare()
        if not os.path.getsize(self._path):
            return bool(spare)
        try:
            with closing(sqlite3.connect(self._path, timeout=_BUSY_SECONDS)) as database:
                content = _content(database)
                if content[_CHANGE_COUNTER] == spare[_CHANGE_COUNTER]:
                    return content != spare
                if content[_WRITE_VERSION] > _NEWEST_WRITE_VERSION:
                    return True
                with closing(self.connect(in_memory=True)) as empty:
                    return _columns(database) != _columns(empty) or not self._has_sound_rows(database)
        except UnicodeError:
            return True
        except sqlite3.Error as fault:
            if getattr(fault, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF in _DAMAGE:
                return True
            raise

    def keep_spare(self, database: sqlite3.Connection) -> None:
        """Bring the spare up to date. Its checksum shows if a write was cut short, so this needs no lock."""
        if (content := _content(database)) != self.spare():
            with open_for_owner(self._spare_path) as file:
                file.write(xxh3_64_digest(content) + content)
                file.truncate()

    def mend(self) -> bool:
        """Say whether it surely has every row again."""
        with open(self._path, "rb") as file:
            content, spare = file.read(), self.spare()
        # A kill can leave the spare behind the file.
        is_whole = bool(spare) and (content[_CHANGE_COUNTER] == spare[_CHANGE_COUNTER] or spare.startswith(content))
        with closing(self.connect(in_memory=True)) as mended:
            for source in (spare,) if is_whole else (content, spare):
                for table, row in self._sound_rows(source):
                    mended.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
            with open_for_owner(staged := f"{self._path}.{os.getpid()}.tmp") as output:
                output.write(_content(mended))
                output.flush()
                os.fsync(output.fileno())
        Path(self._spare_path).unlink(missing_ok=True)
        os.replace(staged, self._path)
        with closing(self.connect()) as database:
            self.keep_spare(database)
        return is_whole or (bool(spare) and content[_PAGE_BYTES:] == spare[_PAGE_BYTES:])

    def spare(self) -> bytes:
        """The spare's content, or nothing if it is missing or damaged."""
        with suppress(FileNotFoundError), open(self._spare_path, "rb") as file:
            if file.read(8) == xxh3_64_digest(content := file.read()):
                return content
        return b""

    def _has_sound_rows(self, database: sqlite3.Connection) -> bool:
        rows = ((table, row) for table in _columns(database) for row in database.execute(f"SELECT * FROM {table}"))
        is_intact = database.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
        return is_intact and all(self._is_sound(*each) for each in rows)

    def _sound_rows(self, content: bytes) -> Iterator[tuple[str, Row]]:
        """The rows that can still be read, from both ends of each table.

        The first page holds only the schema, which is known, so a fresh one is put in its place.
        """
        with closing(self.connect(in_memory=True)) as empty:
            tables, grafted = _columns(empty), bytearray(_content(empty))
        pages = -(-max(len(content), len(grafted)) // _PAGE_BYTES)
        grafted[_PAGE_BYTES:] = content[_PAGE_BYTES:].ljust((pages - 1) * _PAGE_BYTES, b"\0")
        grafted[_PAGE_COUNT] = pages.to_bytes(4)
        with closing(sqlite3.connect(":memory:")) as database:
            database.deserialize(grafted)
            database.execute("PRAGMA cell_size_check = ON")
            database.text_factory = lambda text: text.decode(errors="replace")
            for table, columns in tables.items():
                keys = [name for _, name, *_, is_key in columns if is_key]
                for order in ("", " ORDER BY " + ", ".join(f"{key} DESC" for key in keys)):
                    with suppress(sqlite3.Error):
                        rows = database.execute(f"SELECT * FROM {table}{order}")
                        yield from ((table, row) for row in rows if self._is_sound(table, row))


def _content(database: sqlite3.Connection) -> bytes:
    database.commit()
    database.execute("BEGIN").execute("SELECT count(*) FROM sqlite_master").fetchall()  # That takes the readers' lock.
    content = database.serialize()
    database.commit()
    return content


def _columns(database: sqlite3.Connection) -> dict[str, list[Row]]:
    tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    return {table: database.execute(f"PRAGMA table_info('{table}')").fetchall() for (table,) in tables}
