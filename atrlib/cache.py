"""A bounded store of arrays by key, safe across threads, processes and kills."""

import io
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

Entry = list[np.ndarray]
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


@dataclass(frozen=True)
class Cache:
    """The oldest entries leave first. A damaged entry, or a damaged file, is simply a miss."""

    path: Path
    limit_bytes: int = 2 * 1024**3

    def get(self, keys: Sequence[str]) -> dict[str, Entry]:
        found: dict[str, Entry] = {}
        with self._database() as database:
            for key in keys:
                query = "SELECT CAST(value AS BLOB), checksum FROM entries WHERE key = ?"
                for value, checksum in database.execute(query, (key,)):
                    if value and zlib.crc32(key.encode() + value) == checksum:
                        stream, found[key] = io.BytesIO(value), []
                        while stream.tell() < len(value):
                            found[key].append(np.lib.format.read_array(stream))
        return found

    def put(self, entries: Mapping[str, Entry]) -> None:
        with self._database() as database, database:
            for key, arrays in entries.items():
                stream = io.BytesIO()
                for array in arrays:
                    np.lib.format.write_array(stream, np.asarray(array), allow_pickle=False)
                row = key, stream.getvalue(), zlib.crc32(key.encode() + stream.getvalue())
                database.execute("REPLACE INTO entries VALUES (?, ?, ?)", row)
            while _bytes_used(database) > self.limit_bytes:
                oldest = "SELECT rowid FROM entries ORDER BY rowid LIMIT 64"
                if not database.execute(f"DELETE FROM entries WHERE rowid IN ({oldest})").rowcount:
                    break

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            try:
                database = self._connect()
            except sqlite3.DatabaseError as error:
                self._discard_if_damaged(error)
                database = self._connect()
            with closing(database):
                yield database
        except sqlite3.DatabaseError as error:
            self._discard_if_damaged(error)

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self.path, timeout=120)
        database.execute("PRAGMA synchronous = OFF")  # The checksums catch what a power cut tears.
        database.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT UNIQUE, value, checksum)")
        return database

    def _discard_if_damaged(self, error: sqlite3.DatabaseError) -> None:
        if error.sqlite_errorcode & 0xFF not in _DAMAGED:
            raise OSError(f"Cannot use the cache {self.path}: {error}.") from error
        self.path.unlink(missing_ok=True)


def _bytes_used(database: sqlite3.Connection) -> int:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size
