"""The model file."""

import dataclasses
from itertools import compress
from typing import TypeAlias

import numpy as np

from toonfit.base.errors import ToonfitError
from toonfit.io.paths import StrPath
from toonfit.landmarks.appearance.context import depth_with_context
from toonfit.landmarks.appearance.templates import PARTS
from toonfit.landmarks.keypoints.cascade import DEPTH, SMOOTHING
from toonfit.landmarks.keypoints.model import KeypointModel
from toonfit.landmarks.model import MAX_LANDMARKS, Example, Exemplars, Model
from toonfit.store.archive import Archive
from toonfit.store.model_schema import MODEL_UPGRADES, MODEL_VERSION, StoredModel, from_stored, to_stored

ModelSource: TypeAlias = Model | StrPath

MAX_MODEL_BYTES = 1280 << 20  # unpacked: the most examples and photos that learning takes come to about 1.1 GB
SILHOUETTE_GREY = 96


def save_model(model: Model, path: StrPath, *, strip_photos: bool = False) -> None:
    """Write a model to a file, atomically.

    A model holds small copies of the photos that it learned from, so that it can go on learning. Whoever gets the file
    can see them, unless `strip_photos` is set.

    Parameters
    ----------
    model : Model
        The model to save.
    path : path
        The file to write. An existing file is replaced only if it is a model.
    strip_photos : bool
        Leave out the photos and their names. The model finds the same objects, but whatever is learned from it later
        starts from its drawings alone.

    Raises
    ------
    ToonfitError
        If `model` is no Model, or `path` holds something else or cannot be written.

    Examples
    --------
    >>> import toonfit
    >>> toonfit.save_model(toonfit.load_model("cup.toonfit"), "shared.toonfit", strip_photos=True)
    >>> toonfit.inspect("shared.toonfit").photos
    []
    """
    if not isinstance(model, Model):
        raise ToonfitError(f"model must be a Model, not {type(model).__name__}.")
    MODEL_FILE.save(without_photos(model) if strip_photos else model, path)


def load_model(path: StrPath) -> Model:
    """Read a model file of this or an earlier release. No file can run code.

    Parameters
    ----------
    path : path
        A file that `learn` or `save_model` wrote.

    Returns
    -------
    Model
        The model.

    Raises
    ------
    ToonfitError
        If the file is missing, damaged, of another kind, or from a newer release.

    Examples
    --------
    >>> import toonfit
    >>> toonfit.load_model("cup.toonfit").label
    'cup'
    """
    return MODEL_FILE.load(path)


def count_photos(model: Model) -> int:
    """Count the photos whose pixels the model holds."""
    figures = (example.figure for example in model.examples if not example.figure.drawn)
    return len({one.content or one.name for one in figures} | {one.content for one in model.negatives})


def without_photos(model: Model) -> Model:
    """Remove the negatives and phase II's photos, and reduce a photo among the drawings to a nameless silhouette."""

    def hidden(number: int, example: Example) -> Example:
        figure = example.figure
        image = np.where(figure.mask[..., None], SILHOUETTE_GREY, np.full_like(figure.image, 255))
        silhouette = dataclasses.replace(figure, name=f"silhouette {number}", image=image, drawn=True, content="")
        return example if figure.drawn else dataclasses.replace(example, figure=silhouette)

    examples = tuple(hidden(*pair) for pair in enumerate(model.drawings, 1))
    return dataclasses.replace(model, examples=examples, negatives=(), photos_removed=model.knows_photos)


def as_model(source: ModelSource) -> Model:
    return source if isinstance(source, Model) else load_model(source)


def _check(model: Model) -> None:
    """Check that the arrays fit together, since the compiled kernels index with them unchecked."""
    count, shape, presence, depth = len(model.names), model.shape, model.presence, len(model.coarse.landmarks)
    rules = {
        "a label": bool(model.label),
        "distinct names": 3 <= len(set(model.names)) == count <= MAX_LANDMARKS,
        "a flag for each landmark": model.on_contour.shape == model.named.shape == (count,),
        "a contour": np.count_nonzero(model.on_contour) >= 3,
        "a mirror image of each landmark": sorted(model.flip_order.tolist()) == list(range(count)),
        "a position for each landmark": shape.mean.shape == shape.modes.shape[1:] == (count, 2),
        "edges between landmarks": shape.edges.shape[1:] == (2,) and np.isin(shape.edges, range(count)).all(),
        "a variance for each edge": shape.edge_variance.shape == shape.edges.shape[:1]
        and (shape.edge_variance >= 0).all(),
        "templates of each landmark": all(
            one.landmarks.shape in ((depth, count), (depth_with_context(depth - 1) + 1, count))
            and one.foreground.shape == (depth, PARTS**2)
            for one in (model.coarse, model.fine)
        ),
        "prototypes": presence.prototypes.shape == (2, presence.coarse_prototype.size)
        and presence.weights.shape == (3,),
        "a drawing": any(example.used for example in model.drawings),
        "an order of the named points": sorted(model.named_order) == sorted(compress(model.names, model.named)),
        "whole negatives": all(
            one.image.shape[2:] == (3,)
            and one.image.size
            and one.to_source.shape == (2, 3)
            and all(ring.shape[1:] == (2,) and len(ring) >= 3 for ring in one.outline)
            for one in model.negatives
        ),
        "whole examples": all(
            example.figure.image.shape == (*example.figure.mask.shape, 3)
            and example.figure.outline.shape[1:] == (2,)
            and example.figure.to_source.shape == (2, 3)
            and (example.landmarks.shape == (count, 2) or not (example.used or example.has_landmarks))
            and set(example.marked) <= set(model.names if example.has_landmarks else ())
            for example in model.examples
        ),
        "a whole keypoint stage": model.keypoints is None or _fits(model.keypoints, count, depth),
        "whole exemplars": model.exemplars is None or _are_whole(model.exemplars, presence.coarse_prototype.size),
        "finite numbers": _is_finite(model),
    }
    if broken := [rule for rule, holds in rules.items() if not holds]:
        raise ValueError(f"the model lacks {' and '.join(broken)}")


def _fits(keypoints: KeypointModel, landmarks: int, depth: int) -> bool:
    count = keypoints.indices.size
    shapes = (count, 2), (count,), (count, count, 2), (count, count)
    return bool(
        count >= 3
        and np.isin(keypoints.indices, range(landmarks)).all()
        and sorted(keypoints.partners.tolist()) == list(range(count))
        and keypoints.indices.shape == keypoints.trust.shape == keypoints.errors.shape[1:]
        and {tuple(array.shape for array in vars(one).values()) for one in keypoints.springs} == {shapes}
        and all(min(one.variances.min(), one.spread.min()) > 0 for one in keypoints.springs)
        and keypoints.templates.shape == (depth_with_context(depth - 1) + 1, count)
        and keypoints.cascade.shape == (len(SMOOTHING) * keypoints.aligned, count, DEPTH, 2)
    )


def _are_whole(exemplars: Exemplars, depth: int) -> bool:
    labels = exemplars.labels
    return bool(
        exemplars.embeddings.shape == (*labels.shape, 2 * depth)
        and exemplars.verified.shape == labels.shape == (max(labels.size, 1),)
        and ((labels >= 0) & (labels <= 1)).all()
        and exemplars.detectors.shape[1:] == (depth + 1,)
        and 0 <= exemplars.sizes[0] <= exemplars.sizes[1]
    )


def _is_finite(value: object) -> bool:
    if dataclasses.is_dataclass(value):
        return all(_is_finite(getattr(value, field.name)) for field in dataclasses.fields(value))
    if isinstance(value, tuple):
        return all(map(_is_finite, value))
    return not isinstance(value, np.ndarray | np.floating | float) or bool(np.isfinite(value).all())


# When the schema changes, raise the version and add a step to MODEL_UPGRADES: tests/stored/ keeps a file of each.
MODEL_FILE = Archive(
    "model", MODEL_VERSION, StoredModel, to_stored, from_stored, MAX_MODEL_BYTES, MODEL_UPGRADES, _check
)
