"""The stored form of a model. Its field names are the file format, whatever the working classes call them."""

import hashlib
from itertools import compress
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from toonfit.base.arrays import Affine, Floats, Ints, Mask, Pixels, Points
from toonfit.features.maps import FeatureKind, FeatureSpec
from toonfit.landmarks.figure import Figure, Taken
from toonfit.landmarks.keypoints.model import KeypointModel, Springs
from toonfit.landmarks.model import Example, Exemplars, Freedom, Model, NegativeExample, Presence, Shape, Templates

MODEL_VERSION = 2


class StoredFeatures(Struct):
    kind: FeatureKind
    network: str
    revision: str
    settings: str


class StoredFreedom(Struct):
    turns: bool
    mirrors: bool


class StoredFigure(Struct):
    name: str
    image: Pixels
    mask: Mask
    outline: Points
    to_source: Affine
    drawn: bool
    note: str
    content: str
    taken: Taken


class StoredExample(Struct):
    figure: StoredFigure
    landmarks: Points
    mirrored: bool
    used: bool
    score: float
    chosen: bool
    marked: tuple[str, ...] | None  # None in an upgraded file of version 1, which did not record it
    verified: bool
    reviewed: bool


class StoredNegative(Struct):
    name: str
    content: str
    image: Pixels
    to_source: Affine
    outline: tuple[Points, ...]
    used: bool
    reviewed: bool


class StoredShape(Struct):
    mean: Points
    modes: Floats
    edges: Ints
    slack: Floats


class StoredTemplates(Struct):
    landmarks: Floats
    foreground: Floats


class StoredPresence(Struct):
    look: Floats
    afar: Floats
    weights: Floats
    midpoint: float
    fit: float


class StoredExemplars(Struct):
    embeddings: Floats
    labels: Floats
    verified: Mask
    detectors: Floats
    sizes: tuple[float, float]


class StoredSprings(Struct):
    mean: Points
    spread: Floats
    offsets: Floats
    variances: Floats


class StoredKeypoints(Struct):
    indices: Ints
    partners: Ints
    aligned: bool
    springs: list[StoredSprings]
    templates: Floats
    cascade: Floats
    signed: bool
    trust: Floats
    errors: Floats


class StoredModel(Struct):
    label: str
    features: StoredFeatures
    names: tuple[str, ...]
    on_contour: Mask
    named: Mask
    flip_order: Ints
    freedom: StoredFreedom
    symmetric: bool
    examples: tuple[StoredExample, ...]
    shape: StoredShape
    far: StoredTemplates
    near: StoredTemplates
    presence: StoredPresence
    layout: str | None  # this and the next are None in an upgraded file of version 1, and follow from its arrays
    named_order: tuple[str, ...] | None
    negatives: tuple[StoredNegative, ...]
    automatic: bool
    photos_removed: bool
    keypoints: StoredKeypoints | None
    has_border: bool
    mirror_prior: float
    exemplars: StoredExemplars | None


def _model_from_1(old: dict[str, Any]) -> dict[str, Any]:
    unknown = {"marked": None, "verified": False, "reviewed": False}
    examples = [one | unknown | {"figure": one["figure"] | {"content": "", "taken": ""}} for one in old["examples"]]
    added: dict[str, Any] = {
        "layout": None,
        "named_order": None,
        "negatives": (),
        "automatic": True,
        "photos_removed": False,
    }
    added |= {"keypoints": None, "has_border": True, "mirror_prior": 1.0, "exemplars": None}
    return old | added | {"examples": examples}


MODEL_UPGRADES = {1: _model_from_1}


def to_stored(model: Model) -> StoredModel:
    """Convert a model to the newest stored form."""
    spec, shape, presence = model.features, model.shape, model.presence
    return StoredModel(
        label=model.label,
        features=StoredFeatures(spec.kind, spec.network, spec.revision, spec.settings),
        names=model.names,
        on_contour=model.on_contour,
        named=model.named,
        flip_order=model.flip_order,
        freedom=StoredFreedom(model.freedom.turns, model.freedom.mirrors),
        symmetric=model.symmetric,
        examples=tuple(map(_stored_example, model.examples)),
        shape=StoredShape(shape.mean, shape.modes, shape.edges, shape.edge_variance),
        far=StoredTemplates(model.coarse.landmarks, model.coarse.foreground),
        near=StoredTemplates(model.fine.landmarks, model.fine.foreground),
        presence=StoredPresence(
            presence.prototypes, presence.coarse_prototype, presence.weights, presence.midpoint, presence.fit
        ),
        layout=model.layout,
        named_order=model.named_order,
        negatives=tuple(
            StoredNegative(n.name, n.content, n.image, n.to_source, n.outline, n.used, n.reviewed)
            for n in model.negatives
        ),
        automatic=model.automatic,
        photos_removed=model.photos_removed,
        keypoints=None if model.keypoints is None else _stored_keypoints(model.keypoints),
        has_border=model.has_border,
        mirror_prior=model.mirror_prior,
        exemplars=None if model.exemplars is None else StoredExemplars(*vars(model.exemplars).values()),
    )


def from_stored(stored: StoredModel) -> Model:
    """Convert the newest stored form to a model."""
    spec, shape, presence = stored.features, stored.shape, stored.presence
    named = tuple(compress(stored.names, stored.named))
    return Model(
        label=stored.label,
        features=FeatureSpec(spec.kind, spec.network, spec.revision, spec.settings),
        names=stored.names,
        on_contour=stored.on_contour,
        named=stored.named,
        flip_order=stored.flip_order,
        freedom=Freedom(stored.freedom.turns, stored.freedom.mirrors),
        symmetric=stored.symmetric,
        examples=tuple(_example(one, named) for one in stored.examples),
        shape=Shape(shape.mean, shape.modes, shape.edges, shape.slack),
        coarse=Templates(stored.far.landmarks, stored.far.foreground),
        fine=Templates(stored.near.landmarks, stored.near.foreground),
        presence=Presence(presence.look, presence.afar, presence.weights, presence.midpoint, presence.fit),
        layout=_layout_of_version_1(stored) if stored.layout is None else stored.layout,
        named_order=named if stored.named_order is None else stored.named_order,
        negatives=tuple(
            NegativeExample(n.name, n.content, n.image, n.to_source, n.outline, n.used, n.reviewed)
            for n in stored.negatives
        ),
        automatic=stored.automatic,
        photos_removed=stored.photos_removed,
        keypoints=None if stored.keypoints is None else _keypoints(stored.keypoints),
        has_border=stored.has_border,
        mirror_prior=stored.mirror_prior,
        exemplars=None if stored.exemplars is None else Exemplars(*astuple(stored.exemplars)),
    )


def _stored_keypoints(own: KeypointModel) -> StoredKeypoints:
    springs = [StoredSprings(one.mean, one.spread, one.offsets, one.variances) for one in own.springs]
    return StoredKeypoints(
        own.indices, own.partners, own.aligned, springs, own.templates, own.cascade, own.signed, own.trust, own.errors
    )


def _keypoints(own: StoredKeypoints) -> KeypointModel:
    springs = tuple(Springs(one.mean, one.spread, one.offsets, one.variances) for one in own.springs)
    learned = own.templates, own.cascade, own.signed, own.trust, own.errors
    return KeypointModel(own.indices, own.partners, own.aligned, springs, *learned)


def _stored_example(one: Example) -> StoredExample:
    own = one.figure
    figure = StoredFigure(
        own.name, own.image, own.mask, own.outline, own.to_source, own.drawn, own.note, own.content, own.taken
    )
    fields = one.landmarks, one.mirrored, one.used, one.score, one.chosen
    return StoredExample(figure, *fields, one.marked, one.verified, one.reviewed)


def _example(one: StoredExample, named: tuple[str, ...]) -> Example:
    """Where it is unknown which points were marked, each named point counts as marked on every drawing."""
    own = one.figure
    figure = Figure(
        own.name, own.image, own.mask, own.outline, own.to_source, own.drawn, own.note, own.content, own.taken
    )
    marked = (named if one.used and not one.chosen else ()) if one.marked is None else one.marked
    fields = one.landmarks, one.mirrored, one.used, one.score, one.chosen
    return Example(figure, *fields, marked, one.verified, one.reviewed)


def _layout_of_version_1(stored: StoredModel) -> str:
    """The id under which version 1's corrections and classifiers know the model's landmarks."""
    digest = hashlib.sha256(stored.features.kind.encode())
    digest.update(repr(list(compress(stored.names, ~stored.named))).encode())
    for example in stored.examples:
        if example.used and example.figure.drawn:
            digest.update(example.figure.mask.tobytes())
    return digest.hexdigest()[:16]
