"""The stored form of a model. Its field names are the file format, whatever the working classes call them."""

from msgspec import Struct

from toonfit.base.arrays import Affine, Floats, Ints, Mask, Pixels, Points
from toonfit.features.maps import FeatureKind, FeatureSpec
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.model import Example, Freedom, Model, Presence, Shape, Templates

MODEL_VERSION = 1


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


class StoredExample(Struct):
    figure: StoredFigure
    landmarks: Points
    mirrored: bool
    used: bool
    score: float
    chosen: bool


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
    )


def from_stored(stored: StoredModel) -> Model:
    """Convert the newest stored form to a model."""
    spec, shape, presence = stored.features, stored.shape, stored.presence
    return Model(
        label=stored.label,
        features=FeatureSpec(spec.kind, spec.network, spec.revision, spec.settings),
        names=stored.names,
        on_contour=stored.on_contour,
        named=stored.named,
        flip_order=stored.flip_order,
        freedom=Freedom(stored.freedom.turns, stored.freedom.mirrors),
        symmetric=stored.symmetric,
        examples=tuple(map(_example, stored.examples)),
        shape=Shape(shape.mean, shape.modes, shape.edges, shape.slack),
        coarse=Templates(stored.far.landmarks, stored.far.foreground),
        fine=Templates(stored.near.landmarks, stored.near.foreground),
        presence=Presence(presence.look, presence.afar, presence.weights, presence.midpoint, presence.fit),
    )


def _stored_example(example: Example) -> StoredExample:
    own = example.figure
    figure = StoredFigure(own.name, own.image, own.mask, own.outline, own.to_source, own.drawn, own.note)
    return StoredExample(figure, example.landmarks, example.mirrored, example.used, example.score, example.chosen)


def _example(stored: StoredExample) -> Example:
    own = stored.figure
    figure = Figure(own.name, own.image, own.mask, own.outline, own.to_source, own.drawn, own.note)
    return Example(figure, stored.landmarks, stored.mirrored, stored.used, stored.score, stored.chosen)
