"""The model file."""

import dataclasses
from typing import TypeAlias

import numpy as np

from toonfit.io.paths import StrPath
from toonfit.landmarks.appearance.templates import PARTS
from toonfit.landmarks.model import MAX_LANDMARKS, Model
from toonfit.store.archive import Archive
from toonfit.store.model_schema import MODEL_VERSION, StoredModel, from_stored, to_stored

ModelSource: TypeAlias = Model | StrPath

MAX_MODEL_BYTES = 512 << 20  # unpacked: the most drawings and photos that learning takes come to about 400 MB


def save_model(model: Model, path: StrPath) -> None:
    """Write a model atomically. An existing file is replaced only if it is a model."""
    MODEL_FILE.save(model, path)


def load_model(path: StrPath) -> Model:
    """Read a model. A damaged, foreign or newer file raises ToonfitError, and no file can run code."""
    return MODEL_FILE.load(path)


def as_model(source: ModelSource) -> Model:
    return source if isinstance(source, Model) else load_model(source)


def _check(model: Model) -> None:
    """The compiled kernels index with these arrays unchecked."""
    count, shape, presence, depth = len(model.names), model.shape, model.presence, len(model.coarse.landmarks)
    rules = {
        "a label": bool(model.label),
        "distinct names": 3 <= len(set(model.names)) == count <= MAX_LANDMARKS,
        "a flag for each landmark": model.on_contour.shape == model.named.shape == (count,),
        "a contour": np.count_nonzero(model.on_contour) >= 3,
        "a mirror image of each landmark": sorted(model.flip_order.tolist()) == list(range(count)),
        "a place for each landmark": shape.mean.shape == shape.modes.shape[1:] == (count, 2),
        "edges between landmarks": shape.edges.shape[1:] == (2,) and np.isin(shape.edges, range(count)).all(),
        "a variance for each edge": shape.edge_variance.shape == shape.edges.shape[:1]
        and (shape.edge_variance >= 0).all(),
        "templates of each landmark": all(
            one.landmarks.shape == (depth, count) and one.foreground.shape == (depth, PARTS**2)
            for one in (model.coarse, model.fine)
        ),
        "a look": presence.prototypes.shape == (2, presence.coarse_prototype.size) and presence.weights.shape == (3,),
        "an example": any(example.used for example in model.examples),
        "whole examples": all(
            example.figure.image.shape == (*example.figure.mask.shape, 3)
            and example.figure.outline.shape[1:] == (2,)
            and example.figure.to_source.shape == (2, 3)
            and (example.landmarks.shape == (count, 2) or not example.used)
            for example in model.examples
        ),
        "finite numbers": _is_finite(model),
    }
    if broken := [rule for rule, holds in rules.items() if not holds]:
        raise ValueError(f"the model lacks {' and '.join(broken)}")


def _is_finite(value: object) -> bool:
    if dataclasses.is_dataclass(value):
        return all(_is_finite(getattr(value, field.name)) for field in dataclasses.fields(value))
    if isinstance(value, tuple):
        return all(map(_is_finite, value))
    return not isinstance(value, np.ndarray | np.floating | float) or bool(np.isfinite(value).all())


# When the schema changes, raise the version and add a step to `upgrades`: tests/stored/ keeps a file of each.
MODEL_FILE = Archive("model", MODEL_VERSION, StoredModel, to_stored, from_stored, MAX_MODEL_BYTES, check=_check)
