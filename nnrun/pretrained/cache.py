"""Vectors by their content and encoder. The cache only saves time, so no fault in it stops work."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from nnrun import limits
from nnrun.files import cache_folder

_KEYS_AT_ONCE = 500


def stored(keys: Sequence[bytes]) -> dict[bytes, np.ndarray]:
    found: dict[bytes, np.ndarray] = {}
    with suppress(OSError, sqlite3.Error), _opened() as database:
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            some = keys[start : start + _KEYS_AT_ONCE]
            query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(some))})"
            rows = database.execute(query, some)
            found |= {key: np.frombuffer(vector, "<f4") for key, vector in rows}
    return found


def store(vectors: Mapping[bytes, np.ndarray]) -> None:
    """The oldest make room."""
    with suppress(OSError, sqlite3.Error), _opened() as database, database:
        rows = ((key, vector.astype("<f4").tobytes()) for key, vector in vectors.items())
        database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
        while _bytes_in_use(database) > limits.CACHE_BYTES:
            oldest = "SELECT rowid FROM vectors ORDER BY rowid LIMIT ?"
            query = f"DELETE FROM vectors WHERE rowid IN ({oldest})"
            if not database.execute(query, [len(vectors)]).rowcount:
                break


def _bytes_in_use(database: sqlite3.Connection) -> int:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size


@contextmanager
def _removed_if_damaged(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
            path.unlink(missing_ok=True)
        raise


@contextmanager
def _opened() -> Iterator[sqlite3.Connection]:
    cache_folder().mkdir(parents=True, exist_ok=True)
    path = cache_folder() / "vectors.sqlite"
    with _removed_if_damaged(path), closing(sqlite3.connect(path, timeout=30)) as database:
        database.execute("PRAGMA page_size = 16384")  # several vectors to a page
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB)")
        yield database
