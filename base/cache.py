"""Where built networks and compiled kernels are kept between runs."""

import atexit
import functools
import os
import shutil
import tempfile
from pathlib import Path

import platformdirs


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


def _remove(directory: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked child must not take the folder from under its parent
        shutil.rmtree(directory, ignore_errors=True)
