"""Rendering SVG and PDF in a child process, so that no file can crash this one or take all time or memory."""

import io
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from PIL import Image

from toonfit.io.decoders.decoded import Decoded

MAX_CPU_SECONDS = 5  # a detailed drawing takes a tenth of this
MAX_MEMORY = 1 << 30
MAX_WAIT_SECONDS = 300  # for a child that waits and does not compute
_POLL_SECONDS = 0.05
_REMEDY = "Simplify it, or save it as PNG"


def render_vector(path: Path, kind: str, side: int) -> Decoded:
    """Render an "svg", or a "pdf" of one page, with `side` pixels on its longer side."""
    command = [sys.executable, "-P", "-m", "toonfit.io.decoders.renderer", kind, str(side)]
    with (
        path.open("rb") as file,
        subprocess.Popen(command, stdin=file, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child,
    ):
        try:
            output = _output_within_limits(child)
        finally:
            for process in _family(child):
                with suppress(psutil.Error):
                    process.kill()
    if child.returncode:
        raise ValueError(output.decode(errors="replace") or f"it is too complex to render. {_REMEDY}")
    size, _, png = output.partition(b"\n")
    width, height = map(int, size.split())
    return Decoded(Image.open(io.BytesIO(png), formats=["PNG"]).convert("RGBA"), full_size=(width, height))


def _output_within_limits(child: subprocess.Popen[bytes]) -> bytes:
    deadline = time.monotonic() + MAX_WAIT_SECONDS
    while True:
        with suppress(subprocess.TimeoutExpired):
            return child.communicate(timeout=_POLL_SECONDS)[0]
        with suppress(psutil.Error):  # it has just ended
            family = _family(child)
            if sum(process.memory_info().rss for process in family) > MAX_MEMORY:
                raise ValueError(f"rendering it needs over the limit of {MAX_MEMORY >> 30} GB of memory. {_REMEDY}")
            if sum(sum(process.cpu_times()[:2]) for process in family) > MAX_CPU_SECONDS:
                raise ValueError(f"rendering it takes over the limit of {MAX_CPU_SECONDS} seconds. {_REMEDY}")
        if time.monotonic() > deadline:
            raise ValueError("the renderer did not answer")


def _family(child: subprocess.Popen[bytes]) -> list[psutil.Process]:
    """The child while it runs, with its own children: on Windows a virtual environment's Python is a launcher."""
    with suppress(psutil.Error):
        if child.poll() is None:
            process = psutil.Process(child.pid)
            return [process, *(process.children() if sys.platform == "win32" else [])]
    return []
