"""Published network weights, from the Hugging Face hub or from a folder that the user names."""

import hashlib
import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from toonfit.base.arrays import Floats
from toonfit.base.errors import ToonfitError

FILE_NAME = "model.safetensors"
FOLDER_VARIABLE = "TOONFIT_WEIGHTS"

Tensors: TypeAlias = dict[str, Floats]


@dataclass(frozen=True)
class Checkpoint:
    """One exact file of weights. Stored models and indexes are only valid with the weights that made them."""

    repository: str
    revision: str
    sha256: str
    alternative: str = "--features classic needs no weights"  # for a user who cannot get the file

    @property
    def name(self) -> str:
        return self.repository.rpartition("/")[2]


def local_file(checkpoint: Checkpoint, folder: Path | None) -> Path | None:
    """The checkpoint's file in the user's folder, or None if neither the argument nor the environment names one.

    The file lies in the folder itself or, where one folder serves several networks, in a subfolder named as
    the repository is: `dinov2-small` or `facebook/dinov2-small`.
    """
    named = folder or os.environ.get(FOLDER_VARIABLE)
    if not named:
        return None
    root = Path(named).expanduser()
    subfolders = (checkpoint.repository, checkpoint.name, "")
    for path in (*(root / subfolder / FILE_NAME for subfolder in subfolders), root):
        if path.is_file():
            return path
    raise _unavailable(checkpoint, f"there is no {FILE_NAME} in {root}")


def load_tensors(checkpoint: Checkpoint, path: Path | None) -> Tensors:
    """Read the checkpoint from the user's file or, given None, from the hub."""
    from safetensors.numpy import load_file

    path = path or _download(checkpoint)
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != checkpoint.sha256:
            raise _unavailable(checkpoint, f"{path} is incomplete or holds other weights")
    return load_file(path)


def _download(checkpoint: Checkpoint) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(checkpoint.repository, FILE_NAME, revision=checkpoint.revision)
    if isinstance(cached, str):  # asked for the file, the hub would make a request all the same
        return Path(cached)
    logging.getLogger("toonfit").warning("Downloading the network %s from huggingface.co, once.", checkpoint.repository)
    try:
        return Path(hf_hub_download(checkpoint.repository, FILE_NAME, revision=checkpoint.revision, token=False))
    except Exception as error:  # the hub lets its HTTP library's errors through, and that library changes
        raise _unavailable(checkpoint, f"the download failed ({type(error).__name__})") from error


def _unavailable(checkpoint: Checkpoint, cause: str) -> ToonfitError:
    return ToonfitError(
        f"No weights for {checkpoint.repository}: {cause}. Let toonfit download them from huggingface.co, or pass "
        f"--weights (or set {FOLDER_VARIABLE}) with a folder that holds {checkpoint.name}/{FILE_NAME} of revision "
        f"{checkpoint.revision[:7]}; {checkpoint.alternative}."
    )
