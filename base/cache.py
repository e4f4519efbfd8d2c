"""Where built networks, their outputs and compiled kernels are kept between runs."""

import atexit
import functools
import math
import os
import shutil
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

import platformdirs

KEPT_DAYS = 30  # since a file was last used. By then it is most likely an earlier release's, and can be built again


@functools.cache
def cache_directory() -> Path:
    """The user's cache folder for toonfit or, if that cannot be written, a private one that lasts for this process."""
    directory = platformdirs.user_cache_path("toonfit", appauthor=False)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:
        directory = Path(tempfile.mkdtemp(prefix="toonfit-"))
        atexit.register(_remove, directory, owner=os.getpid())
    return directory


def mark_used(path: Path) -> None:
    with suppress(OSError):
        os.utime(path)


def keep(path: Path, content: bytes) -> None:
    """Write a file whole or not at all. A full disk only costs computing its content again."""
    partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
    try:
        with suppress(OSError):
            partial.write_bytes(content)
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def prune(directory: Path, pattern: str, most_bytes: float = math.inf) -> None:
    """Delete the matching files that were not used for `KEPT_DAYS`, and the least recently used beyond `most_bytes`."""
    files = []
    for path in directory.glob(pattern):
        with suppress(OSError):  # another process may be pruning too
            files.append((path.stat(), path))
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        most_bytes -= status.st_size
        if most_bytes < 0 or time.time() - status.st_mtime > KEPT_DAYS * 24 * 3600:
            with suppress(OSError):
                path.unlink()


def _remove(directory: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked child must not take the folder from under its parent
        shutil.rmtree(directory, ignore_errors=True)
