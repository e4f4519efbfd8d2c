"""Vectors kept between runs under the pixels that gave them, so that a renamed or copied photo costs nothing."""

import hashlib
import inspect
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from toonfit.base.arrays import Floats, Pixels
from toonfit.base.cache import cache_directory, mark_used, prune
from toonfit.features import dinov2, network
from toonfit.recognition.networks import convnets

KEPT_BYTES = 512 << 20  # for each network: 350,000 of DINOv2-small's vectors. The oldest go first
BUSY_TIMEOUT = 1  # seconds to wait for another process; computing again is soon cheaper
_NUMERICS = (convnets, dinov2, network)  # tuning these moves vectors a little, with no new revision


class VectorCache:
    """Safe across threads and processes. A cache that is busy, full or damaged only costs time."""

    def __init__(self, revision: str) -> None:
        self.path = cache_directory() / f"vectors-{hashlib.sha256(revision.encode()).hexdigest()[:16]}.sqlite"
        mark_used(self.path)
        prune(self.path.parent, "vectors-*.sqlite")
        self._code = hashlib.sha256(b"".join(Path(inspect.getfile(module)).read_bytes() for module in _NUMERICS))

    def fetch(self, image: Pixels, compute: Callable[[], Floats]) -> Floats:
        """The vector of a square picture. It is rounded to 16 bits, also when it is new, so that runs agree."""
        digest = self._code.copy()
        digest.update(image.tobytes())
        key = digest.digest()
        found = self._execute(("SELECT vector FROM vectors WHERE key = ?", key))
        if found:
            stored = found[0][0]
        else:
            stored = compute().astype("<f2").tobytes()
            self._execute(
                ("INSERT OR IGNORE INTO vectors VALUES (?, ?)", key, stored),
                ("DELETE FROM vectors WHERE rowid <= last_insert_rowid() - ?", KEPT_BYTES // len(stored)),
            )
        return np.frombuffer(stored, "<f2").astype(np.float32)

    def _execute(self, *statements: tuple[str, *tuple[object, ...]]) -> list[tuple[bytes]]:
        try:
            with closing(sqlite3.connect(self.path, BUSY_TIMEOUT)) as database, database:
                database.execute("PRAGMA synchronous = OFF")
                database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB)")
                return [row for text, *values in statements for row in database.execute(text, values)]
        except sqlite3.DatabaseError as error:
            if not isinstance(error, sqlite3.OperationalError):  # damaged, rather than busy or full
                self.path.unlink(missing_ok=True)
            return []
