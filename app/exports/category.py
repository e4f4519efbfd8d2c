"""A model's landmarks as they are exported: the named ones in the user's order, the automatic ones, then curves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from toonfit.base.arrays import Ints, Mask, Points
from toonfit.exports.curves import CurveRequest, OutlineCurve, curves_of
from toonfit.io.landmark_formats.semilandmarks import curves_among
from toonfit.landmarks.keypoints.sides import mirror_partners
from toonfit.landmarks.model import Model
from toonfit.landmarks.shape.pose import fit_pose

_FAR_BETTER = 0.5  # a ratio of Procrustes residuals; in a side view, where the pairs lie together, it stays near 1


@dataclass(frozen=True)
class Category:
    """A model's label and the landmarks of it that are exported."""

    index: int
    label: str
    names: list[str]
    named: int  # how many of them, at the start, the user named
    curves: list[OutlineCurve]  # whose semilandmarks are the last of them
    on_contour: Mask
    ring: Ints  # the model's own points on the contour, in their order round it
    mean: Points
    partners: Ints  # of each of the model's own points: the one whose name is on the other side, or itself
    flip_order: list[int] | None  # the model's own points in a mirrored photo; None if a twin is not among them

    @classmethod
    def of(cls, index: int, model: Model, named_only: bool, requests: Sequence[CurveRequest] = ()) -> "Category":
        automatic = [] if named_only else np.flatnonzero(~model.named).tolist()
        kept = [*map(model.names.index, model.named_order), *automatic]
        names, curves = [model.names[point] for point in kept], curves_of(model, requests)
        partners, mean, contour = mirror_partners(names), model.shape.mean[kept], model.shape.mean[model.on_contour]
        return cls(
            index,
            model.label,
            [*names, *(name for curve in curves for name in curve.names)],
            len(model.named_order),
            curves,
            np.append(model.on_contour[kept], np.ones(sum(curve.count for curve in curves), bool)),
            np.array([kept.index(point) for point in sorted(kept) if model.on_contour[point]], np.int64),
            np.vstack([mean, *(curve.trace(contour, 0, mean, mirrored=False) for curve in curves)]),
            partners,
            _flip_order(model.flip_order[kept].tolist(), kept, partners),
        )

    @property
    def own_names(self) -> list[str]:
        """The model's own points, which results hold: all but the semilandmarks of `curves`."""
        return self.names[: len(self.partners)]

    def swaps_when_reflected(self, landmarks: Points) -> bool:
        """Whether a mirrored specimen's left and right points must change places for it to match the mean shape.

        They must if they are named anatomically. Older results name them after the mirrored pose, which shows in a far
        better fit as they are.
        """
        own = np.arange(len(self.partners))
        known = ~np.isnan(landmarks[:, 0] + landmarks[self.partners, 0])
        if (self.partners == own).all() or known.sum() < 3:
            return bool((self.partners != own).any())
        mean = self.mean[own][known]
        unswapped, swapped = (
            np.linalg.norm(fit_pose(mean, points, True).apply(mean) - points)
            for points in (landmarks[known], landmarks[self.partners][known])
        )
        return bool(unswapped > _FAR_BETTER * swapped)

    def sliders(self) -> Iterator[tuple[int, int, int]]:
        """Give each semilandmark's index between its two neighbours'. The ends of a curve do not slide."""
        index = {name: point for point, name in enumerate(self.names)}
        taught = [[index[name] for name in names] for names in curves_among(self.names[: self.named]).values()]
        traced = [[curve.start, *(index[name] for name in curve.names), curve.end] for curve in self.curves]
        for path in taught + traced:
            yield from zip(path, path[1:], path[2:], strict=False)


def _flip_order(twins: list[int], kept: list[int], partners: Ints) -> list[int] | None:
    """Pair points by their names where those say left and right, and the rest as the model's symmetry does."""
    by_name = {kept[point] for point, partner in enumerate(partners) if partner != point}
    order = [
        kept[partner] if by_name & {point, twin} else twin
        for point, twin, partner in zip(kept, twins, partners, strict=True)
    ]
    return [kept.index(twin) for twin in order] if sorted(order) == sorted(kept) else None
