"""The options that every workflow takes, whatever it works on."""

from dataclasses import dataclass

from toonfit.base.errors import ToonfitError
from toonfit.io.arguments import whole_number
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

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", whole_number(self.seed, "seed"))
        if not (isinstance(self.scheduler, str | None) or hasattr(self.scheduler, "scheduler_address")):
            raise ToonfitError(f"scheduler must be an address, not {type(self.scheduler).__name__}.")
