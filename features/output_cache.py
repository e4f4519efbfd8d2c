"""A bounded cache on disk of what the networks answered while learning, so that learning again need not ask them."""

import hashlib
import io
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from toonfit.base.arrays import Floats
from toonfit.base.cache import cache_directory, keep, mark_used, prune

KEPT_BYTES = 2 << 30  # about twice what eight classes and a hundred scenes need


class _OutputCache:
    """Safe across threads and processes. A cache that is full or damaged only costs time.

    It is always read, but written only within `recording`: a search of a million photos would only churn it.
    """

    def __init__(self) -> None:
        self._lock, self._recorders, self._room = threading.Lock(), 0, 0

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Keep new outputs, of any thread. Afterwards the least recently used are deleted, down to `KEPT_BYTES`."""
        with self._lock:
            self._recorders, self._room = self._recorders + 1, KEPT_BYTES
        try:
            yield
        finally:
            with self._lock:
                self._recorders -= 1
            prune(_folder(), "*", KEPT_BYTES)

    def fetch(self, graph: str, inputs: Mapping[str, NDArray[Any]], run: Callable[[], list[Floats]]) -> list[Floats]:
        """A graph's outputs for some inputs. They are rounded to 16 bits, also when new, so that runs agree."""
        digest = hashlib.sha256(repr((graph, [(name, values.shape) for name, values in inputs.items()])).encode())
        for values in inputs.values():
            digest.update(values.tobytes())
        path = _folder() / f"{digest.hexdigest()[:32]}.npz"
        try:
            with path.open("rb") as file, np.load(file) as stored:
                outputs = list(stored.values())
            mark_used(path)
        except (OSError, EOFError, ValueError, BadZipFile):
            outputs = [one.astype(np.float16) for one in run()]
            if self._recorders and self._room > 0:
                self._store(path, outputs)
        return [one.astype(np.float32) for one in outputs]

    def _store(self, path: Path, outputs: list[Floats]) -> None:
        np.savez(content := io.BytesIO(), *outputs)
        with self._lock:
            self._room -= content.tell()
        with suppress(OSError):
            path.parent.mkdir(mode=0o700, exist_ok=True)  # features tell something of the photos
        keep(path, content.getvalue())


def _folder() -> Path:
    return cache_directory() / "features"


output_cache = _OutputCache()
