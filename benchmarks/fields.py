"""Registration problems as .npz files, with one array for each attribute of a Field."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from toonfit.inference.propagation import Field


def save_field(path: Path, field: Field) -> None:
    np.savez(path, **asdict(field))


def load_field(path: Path) -> Field:
    with np.load(path) as arrays:
        return Field(**{**arrays, "cap": float(arrays["cap"])})
