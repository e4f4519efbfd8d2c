"""What commands print. Results go to standard output; progress and warnings go to standard error."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import timedelta
from typing import Any, TextIO

from toonfit.progress import Note, Progress

SOME_UNREADABLE = 3  # the exit status of a run that skipped inputs
LOG_SECONDS = 30  # between lines of progress in a log: a short run writes none


def say(message: str) -> None:
    _print(message, sys.stdout)


def warn(message: str) -> None:
    _print(message, sys.stderr)


class Notes:
    """A `Notify` that prints each note once, and remembers whether an input was skipped."""

    def __init__(self) -> None:
        self._seen: set[Note] = set()

    def __call__(self, note: Note) -> None:
        if note not in self._seen:
            self._seen.add(note)
            warn(note.text)

    def finish(self, message: str) -> None:
        """Print the closing line, and exit with status 3 if an input was skipped."""
        say(message)
        if any(note.unreadable for note in self._seen):
            sys.exit(SOME_UNREADABLE)

    def answer(self, records: Sequence[Any] | None, lines: Iterable[str]) -> None:
        """Finish with dataclasses as JSON, one a line, or else with the lines."""
        *body, last = lines if records is None else (json.dumps(asdict(record)) for record in records)
        for line in body:
            say(line)
        self.finish(last)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A `Progress` that shows a bar for each stage if a person is watching, or else writes a line now and then."""
    if not sys.stderr.isatty():
        yield _progress_lines()
        return
    from rich import progress as rich
    from rich.console import Console

    label = rich.TextColumn("{task.description}", markup=False)
    columns = label, rich.BarColumn(), rich.MofNCompleteColumn(), rich.TimeRemainingColumn()
    tasks: dict[str, rich.TaskID] = {}
    with rich.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:

        def show(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(_printable(stage), total=total, completed=done)
            bars.update(tasks[stage], completed=done, total=total)

        yield show


def _progress_lines() -> Progress:
    start = last = time.monotonic()

    def show(stage: str, done: int, total: int) -> None:
        nonlocal last
        if (now := time.monotonic()) - last >= LOG_SECONDS:
            last, count = now, f": {done:,} of {total:,}" if total else ""
            warn(f"[{timedelta(seconds=round(now - start))}] {stage}{count}")

    return show


def _printable(text: str) -> str:
    """A file's name must not break the line or steer the terminal."""
    return "".join(ascii(c)[1:-1] if c < " " or "\x7f" <= c <= "\x9f" else c for c in text)


def _print(message: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(_printable(message).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
