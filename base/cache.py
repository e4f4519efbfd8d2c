"""Where built networks and compiled kernels are kept between runs."""

import atexit
import functools
import os
import shutil
import tempfile
import time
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


def prune(directory: Path, pattern: str) -> None:
    """Delete the matching files that have not been written or marked as used for `KEPT_DAYS`."""
    for path in directory.glob(pattern):
        with suppress(OSError):  # another process may be pruning too
            if time.time() - path.stat().st_mtime > KEPT_DAYS * 24 * 3600:
                path.unlink()


def _remove(directory: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked child must not take the folder from under its parent
        shutil.rmtree(directory, ignore_errors=True)
