"""The models that a run has learned so far, from which it goes on if it is stopped."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import msgspec

from toonfit.base.errors import ToonfitError
from toonfit.io.files import write_bytes
from toonfit.landmarks.model import Model
from toonfit.store.model_file import MODEL_FILE
from toonfit.store.recording import UNFINISHED

_FOLDER = f"{UNFINISHED}/models"


class Checkpoints:
    """Saved steps of learning, in a results folder that the caller holds. `inputs` are all that decides the models."""

    def __init__(self, folder: Path, *inputs: object) -> None:
        self._folder, self._inputs = folder / _FOLDER, msgspec.json.encode([version("toonfit"), inputs])

    def learned(self, step: str, labels: Sequence[str], learn: Callable[[], Sequence[Model]]) -> Sequence[Model]:
        """Load a step's models, one for each label, or else `learn` and save them."""
        keys = (hashlib.sha256(self._inputs + msgspec.json.encode([step, label])).hexdigest() for label in labels)
        paths = [self._folder / f"{key[:32]}.toonfit" for key in keys]
        with suppress(ToonfitError):  # one is missing or damaged
            return [MODEL_FILE.load(path) for path in paths]
        models = learn()
        for path, model in zip(paths, models, strict=True):
            write_bytes(path, MODEL_FILE.encode(model), durable=False)
        return models


def clear_checkpoints(folder: Path) -> None:
    """Delete the saved steps, once the folder's own models are in place."""
    shutil.rmtree(folder / _FOLDER, ignore_errors=True)
    with suppress(OSError):  # it holds other work
        (folder / UNFINISHED).rmdir()
