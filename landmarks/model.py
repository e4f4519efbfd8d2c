"""The model of one class: its landmarks, shape prior, templates and presence classifier."""

from dataclasses import dataclass
from functools import cached_property

from toonfit.base.arrays import Affine, Floats, Ints, Mask, Pixels, Points
from toonfit.features.maps import FeatureSpec
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.keypoints.model import KeypointModel
from toonfit.landmarks.keypoints.sides import side_partners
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
    chosen: bool = False  # by phase II
    marked: tuple[str, ...] = ()  # the landmarks that a person placed on it; the others are estimates
    verified: bool = False  # a person said that this photo shows the object
    reviewed: bool = False  # and said so in review, where they can take it back

    @property
    def has_landmarks(self) -> bool:
        """An outlier has none, nor has a drawing that was left out before it was ever learned from."""
        return bool(self.landmarks.any())


@dataclass(frozen=True)
class NegativeExample:
    """A photo that a person said does not show the object or, with an outline, a mistake: one object that is not it."""

    name: str
    content: str
    image: Pixels  # the whole photo, or a mistake's surroundings, reduced
    to_source: Affine  # from `image` to the full-size upright file
    outline: tuple[Points, ...] = ()  # a mistake's rings in `image`. Nothing is known of what lies round it
    used: bool = True
    reviewed: bool = False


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

    landmarks: Floats  # (depth + 1, n): 1 on a landmark, 0 far from it. Deeper where they take context too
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
class Exemplars:
    """Objects in photos that are and are not of the class, and what they say of where to look for more."""

    embeddings: Floats  # (n, depth), of unit length
    labels: Floats  # (n,): the probability that each is of the class
    verified: Mask  # (n,): a person gave the label, and not phase II
    detectors: Floats  # (k, features + 1): maps of a cell's semantic features to 1 on the object and 0 off it
    sizes: tuple[float, float]  # the range in photos' pixels for which tiles are searched, or zeros


@dataclass(frozen=True)
class Model:
    """A learned class: its landmarks, shape prior, templates, and the examples that they were learned from.

    Get one from `learn` or `load_model`, and see into it with `inspect`. Models pickle.

    Attributes
    ----------
    label : str
        The class's name, which its instances carry.
    names : tuple of str
        The landmarks, in the order of every instance.
    """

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
    layout: str = ""  # an id of the landmarks and their order: the numbering's id, and after a + any later change
    named_order: tuple[str, ...] = ()  # the named points, in the order in which the user gave them
    negatives: tuple[NegativeExample, ...] = ()
    automatic: bool = True  # False once it was told to learn from accepted photos only
    photos_removed: bool = False  # it learned from photos that it no longer holds
    keypoints: KeypointModel | None = None  # the second stage, for named points
    has_border: bool = True  # False where the examples' points outline only a region, such as a part of an X-ray
    mirror_prior: float = 1.0  # the factor on a mirrored pose's score
    exemplars: Exemplars | None = None  # None until it has seen an object in a photo
    custom_settings: MethodSettings | None = None  # for experiments; a model file does not keep them

    @property
    def settings(self) -> MethodSettings:
        return self.custom_settings or DEFAULT_SETTINGS[self.features.kind]

    @property
    def knows_photos(self) -> bool:
        return self.photos_removed or any(example.chosen for example in self.examples)

    @property
    def is_surveyed(self) -> bool:
        """Whether phase II has labelled exemplars for it."""
        return self.exemplars is not None and not self.exemplars.verified.all()

    @property
    def drawings(self) -> tuple[Example, ...]:
        """The examples of phase I, used or not."""
        return tuple(example for example in self.examples if not example.chosen)

    @property
    def photos(self) -> tuple[Example, ...]:
        """The examples of phase II, used or not."""
        return tuple(example for example in self.examples if example.chosen)

    @cached_property
    def partners(self) -> Ints:
        """Each landmark's left or right twin by name, or itself. In a mirrored pose, twins change places."""
        return side_partners(self.names, self.on_contour)

    def held_out_errors(self) -> dict[str, Floats]:
        """Each named point's cross-validated errors, as shares of the length, if several photos were landmarked."""
        if self.keypoints is None:
            return {}
        columns = zip(self.keypoints.indices, self.keypoints.errors.T, strict=True)
        return {self.names[i]: own[own >= 0] for i, own in columns if self.named[i] and (own >= 0).any()}

    @property
    def numbering(self) -> str:
        """An id that two models share only if each numbered landmark means the same point in both."""
        return self.layout.partition("+")[0]

    @property
    def mirrors(self) -> bool:
        """Whether a mirrored pose is searched. A symmetric object would flip at random."""
        return self.freedom.mirrors and not self.symmetric
