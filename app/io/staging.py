"""Stage-and-swap: changing many files of a folder as one step, which a crash can delay but not split.

New files are written in a staging folder. The renames that put them in place are written down before the first is
made, so whoever opens the folder after a crash can finish them.
"""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from toonfit.base.errors import ToonfitError
from toonfit.io.files import BusyFolderError, owned_folder, write_bytes
from toonfit.io.paths import StrPath, as_text, path_of

_STAGING = ".toonfit-staging"
_PLAN = f"{_STAGING}/plan"

Lock = AbstractContextManager[object] | None  # keeps a folder's readers out during a swap
_Plan = list[dict[str, str]]  # the phases that are left: each maps sources to targets, relative to the folder


@dataclass(frozen=True)
class Staging:
    folder: Path

    @property
    def new(self) -> Path:
        """An empty folder to fill."""
        return self.folder / _STAGING / "new"

    @property
    def trash(self) -> Path:
        """What is moved here is deleted once the swap is done."""
        return self.folder / _STAGING / "trash"

    def swap(self, *phases: Mapping[Path, Path], lock: Lock = None) -> None:
        """Rename each source that exists to its target, phase by phase, while holding `lock`.

        No source may be a target in the same phase. That makes a phase safe to repeat.
        """

        def name(path: Path) -> str:
            return as_text(path.relative_to(self.folder).as_posix())

        plan = [{name(source): name(target) for source, target in phase.items()} for phase in phases]
        with lock or nullcontext():
            _carry_out(self.folder, plan)


@contextmanager
def staging_in(folder: Path) -> Iterator[Staging]:
    """Open the staging area of a folder that the caller holds."""
    _finish(folder)
    staging = Staging(folder)
    staging.new.mkdir(parents=True)
    try:
        yield staging
    finally:
        if not (folder / _PLAN).exists():
            shutil.rmtree(folder / _STAGING, ignore_errors=True)


@contextmanager
def held_folder(path: StrPath, kind: str) -> Iterator[Path]:
    """Hold an output folder as `owned_folder` does, after finishing any swap that a crash cut short."""
    with owned_folder(path, kind) as folder:
        _finish(folder)
        yield folder


def recover(folder: Path, kind: str) -> None:
    """Finish a swap that a crash cut short, for a reader. One that is under way is left to its run."""
    if (folder / _PLAN).exists():
        with suppress(BusyFolderError), held_folder(folder, kind):
            pass


def is_inside(name: str) -> bool:
    """Whether a stored relative path stays within its folder."""
    return not name.startswith("/") and ".." not in name.split("/")


def _finish(folder: Path) -> None:
    if (folder / _PLAN).exists():
        try:
            plan = msgspec.json.decode((folder / _PLAN).read_bytes(), type=_Plan)
            if not all(is_inside(name) for phase in plan for move in phase.items() for name in move):
                raise ValueError("a file is outside the folder")
        except (ValueError, msgspec.MsgspecError) as error:
            raise ToonfitError(f"{folder / _PLAN} is damaged: {error}") from None
        _carry_out(folder, plan)
    shutil.rmtree(folder / _STAGING, ignore_errors=True)


def _carry_out(folder: Path, plan: _Plan) -> None:
    for done, phase in enumerate(plan):
        write_bytes(folder / _PLAN, msgspec.json.encode(plan[done:]))
        for source, target in phase.items():
            if os.path.lexists(path_of(folder, source)):
                path_of(folder, target).parent.mkdir(parents=True, exist_ok=True)
                path_of(folder, source).replace(path_of(folder, target))
    (folder / _PLAN).unlink()
