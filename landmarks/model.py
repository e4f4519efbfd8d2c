"""The model of one class: its landmarks, shape prior, templates and presence classifier."""

from dataclasses import dataclass

from toonfit.base.arrays import Floats, Ints, Mask, Points
from toonfit.features.maps import FeatureSpec
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.settings import DEFAULT_SETTINGS, MethodSettings

MAX_LANDMARKS = 128
MAX_NAMED = 64  # half of them; the others hold the outline


@dataclass(frozen=True)
class Example:
    """A drawing or a chosen photo, with the model's landmarks on it."""

    figure: Figure
    landmarks: Points  # in figure.image
    mirrored: bool
    used: bool = True
    score: float = 1.0
    chosen: bool = False  # by phase II, which replaces it when it runs again


@dataclass(frozen=True)
class Freedom:
    """The poses that the object may take in photos."""

    turns: bool = True
    mirrors: bool = True


@dataclass(frozen=True)
class Shape:
    """The shape prior: a point distribution model, upright, centred, and at a root-mean-square radius of 1."""

    mean: Points
    modes: Floats  # (k, n, 2): ways in which the shape varies, each one standard deviation long
    edges: Ints  # (e, 2): the pairs of landmarks that the MRF joins
    edge_variance: Floats  # (e,): the variance of each edge's offset


@dataclass(frozen=True)
class Templates:
    """Linear maps from a cell's features. The last row of each is its constant term."""

    landmarks: Floats  # (depth + 1, n): 1 on a landmark, 0 far from it
    foreground: Floats  # (depth + 1, parts): for each part of the cell, 1 on the object and -1 off it


@dataclass(frozen=True)
class Presence:
    """A linear classifier of whether the object is there, on similarity to prototypes and the MRF's score."""

    prototypes: Floats  # (2, depth): the mean global embedding of its close-ups, and the mean of the cells on it
    coarse_prototype: Floats  # the mean of the cells on it when it is small and turned
    weights: Floats  # (3,): the evidence in the similarity to each of those, and in the registration's score
    midpoint: float  # the evidence that is as likely the object as not
    fit: float  # the registration's score for a typical one


@dataclass(frozen=True)
class Model:
    label: str
    features: FeatureSpec
    names: tuple[str, ...]
    on_contour: Mask  # these landmarks come first, clockwise round the unmirrored outline
    named: Mask  # the points that the user marked
    flip_order: Ints  # landmark i of a mirrored photo is flip_order[i]
    freedom: Freedom
    symmetric: bool
    examples: tuple[Example, ...]  # the drawings, then the photos that phase II chose
    shape: Shape
    coarse: Templates  # for a whole photo, where the object has any size and angle
    fine: Templates  # for a close-up, where it is upright and fills the view
    presence: Presence
    custom_settings: MethodSettings | None = None  # for experiments; a model file does not keep them

    @property
    def settings(self) -> MethodSettings:
        return self.custom_settings or DEFAULT_SETTINGS[self.features.kind]

    @property
    def knows_photos(self) -> bool:
        return any(example.chosen for example in self.examples)

    @property
    def mirrors(self) -> bool:
        """Whether a mirrored pose is searched. A symmetric object would flip at random."""
        return self.freedom.mirrors and not self.symmetric
