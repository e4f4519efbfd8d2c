"""The keypoint model: an MRF over the named points alone, and a cascade that refines them."""

from dataclasses import dataclass

from toonfit.base.arrays import Floats, Ints, Points


@dataclass(frozen=True)
class Springs:
    """Gaussian terms between all pairs of n points, in a frame where the object is 1 long."""

    mean: Points
    spread: Floats  # (n,): each point's variance about the mean, along one axis
    offsets: Floats  # (n, n, 2): from the first point to the second
    variances: Floats  # (n, n): of those


@dataclass(frozen=True)
class KeypointModel:
    indices: Ints  # of its points among the model's landmarks
    partners: Ints  # each point's left or right twin among them, or itself
    aligned: bool  # whether its frame follows the points, or else is the upright box of the outline
    springs: tuple[Springs, ...]  # one set in an aligned frame, and otherwise one for each pose
    templates: Floats  # (depth + 1, n), as in `Templates`, over features `with_context`
    cascade: Floats  # (stages, n, depth, 2), with no stages where the frame is not aligned
    signed: bool  # whether the cascade's gradients tell light-to-dark from dark-to-light
    trust: Floats  # (n,): the share of the cascade's step that is taken
    errors: Floats  # (examples, n): cross-validated, as shares of the length; -1 where a point is missing
