"""The options that every workflow takes, whatever it works on."""

from dataclasses import dataclass
from pathlib import Path

from toonfit.base.errors import ToonfitError
from toonfit.io.arguments import path_argument, whole_number
from toonfit.io.paths import StrPath
from toonfit.progress import Notify, Progress, log_note, silent


@dataclass(frozen=True)
class Resources:
    weights: StrPath | None = None
    seed: int = 0
    jobs: int | None = None
    scheduler: str | None = None
    progress: Progress = silent
    notify: Notify = log_note
    fast: bool = False  # phase II does without the edge tracer and the noun classifier

    @property
    def weights_folder(self) -> Path | None:
        return None if self.weights is None else path_argument(self.weights, "weights")

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", whole_number(self.seed, "seed"))
        if not (isinstance(self.scheduler, str | None) or hasattr(self.scheduler, "scheduler_address")):
            raise ToonfitError(f"scheduler must be an address, not {type(self.scheduler).__name__}.")
