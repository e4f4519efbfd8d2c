"""The objects that phase II registers the model to: each a whole photo's main object, or a patch round a lesser one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from toonfit.base.arrays import Points
from toonfit.base.geometry import invert, transform
from toonfit.base.polygons import Area, area_of
from toonfit.inference.candidate import Candidate
from toonfit.inference.detection import outline_of
from toonfit.inference.scene import Scene
from toonfit.inference.segment import segment_of
from toonfit.transfer.hints import Hint
from toonfit.transfer.sightings import Sighting
from toonfit.transfer.survey import Survey

MOST_SURVEYED = 20  # of which the ten that fit best are learned from
MAIN_OBJECT = 4.0  # cells of the overview across an object that the MRF can find there


@dataclass(frozen=True, eq=False)
class Target:
    scene: Scene
    hint: Hint = field(default_factory=Hint)
    verified: bool = False
    expected: Area | None = None  # where the survey saw the object, in the whole scene

    def is_met_by(self, found: Candidate) -> bool:
        """Whether a registration lies on the object."""
        if not found.mask.any() or self.expected is None:
            return bool(found.mask.any())
        region = area_of(outline_of(self.scene, found))
        return bool(2 * region.intersection(self.expected).area > min(region.area, self.expected.area))


def verified_targets(pool: Sequence[Scene], hints: Mapping[str, Hint]) -> list[Target]:
    """Every object that a person verified."""
    targets = []
    for scene in pool:
        if (hint := hints.get(scene.name)) and hint.present:
            others = hint.instances()[hint.mask is not None :]
            targets += [Target(scene, hint, True), *(_on_patch(scene, *instance) for instance in others)]
    return targets


def surveyed_targets(survey: Survey) -> list[Target]:
    """The survey's best objects, from as many photos as possible."""
    by_scene: dict[Scene, list[Sighting]] = {}
    for one in survey.objects:
        by_scene.setdefault(one.scene, []).append(one)
    ranked = sorted(survey.objects, key=lambda one: by_scene[one.scene].index(one))[:MOST_SURVEYED]

    def target(one: Sighting) -> Target:
        segment = one.segment
        if one is by_scene[one.scene][0] and one.cells_across > MAIN_OBJECT:
            return Target(one.scene, expected=segment.region)
        if segment.wider:
            return Target(segment.wider.fork(), expected=segment.region)
        return Target(segment.patch.fork(), Hint(mask=segment.mask))

    return list(map(target, ranked))


def _on_patch(scene: Scene, outline: Sequence[Points], landmarks: Mapping[str, tuple[float, float]]) -> Target:
    segment = segment_of(scene, outline)
    to_patch = invert(segment.patch.to_scene)
    placed = {name: tuple(transform(to_patch, np.array(at)).tolist()) for name, at in landmarks.items()}
    return Target(segment.patch, Hint(mask=segment.mask, landmarks=placed), True)
