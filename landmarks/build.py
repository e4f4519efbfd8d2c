"""Phase I: a model from drawings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np

from toonfit.features.arrays import Floats, Points
from toonfit.features.geometry import invert, resample, transform
from toonfit.features.maps import Extractor
from toonfit.features.views import sample, unit
from toonfit.landmarks import selection
from toonfit.landmarks.correspondence import RING_POINTS, Group, Trace, at, group_of, merge_all
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.model import Example, Freedom, Model, Presence
from toonfit.landmarks.pose import Pose, bend, fit_pose
from toonfit.landmarks.shape import learn_shape
from toonfit.landmarks.staging import Staged, stage_figure
from toonfit.landmarks.templates import solve
from toonfit.landmarks.training import Run, course_of, specimen_of
from toonfit.landmarks.presence import look_of, presence_from_drawings

Marks: TypeAlias = Mapping[str, Mapping[str, tuple[float, float]]]



def build_model(
    label: str,
    figures: Sequence[Figure],
    extractor: Extractor,
    *,
    points: Marks = MappingProxyType({}),
    freedom: Freedom = Freedom(),
    run: Run = map,
) -> Model:
    staged: list[Staged] = list(run(partial(stage_figure, extractor=extractor), figures))
    traces = [trace_of(figure, views) for figure, views in zip(figures, staged, strict=True)]
    symmetric = selection.symmetry_of([figure.mask for figure in figures]) > selection.SYMMETRY
    group = merge_all([group_of(*pair) for pair in enumerate(traces)], not symmetric)
    group = _upright(group, traces)
    members = sorted(group.members, key=lambda member: member.index)
    rings = [at(traces[m.index].points, m.places) for m in members]
    mean = group.mean.points
    aligned = np.array([fit_pose(mean, ring, m.mirrored).undo(ring) for ring, m in zip(rings, members)])
    reflection = selection.reflection_of(mean) if symmetric else None
    kept = selection.select_on_contour(aligned, selection.pair_up(mean, reflection))
    inside = selection.select_inside(selection.places_within(mean), mean[kept], reflection)
    marks = {}
    for figure, ring in zip(figures, rings):
        for name, point in points.get(figure.name, {}).items():
            marks[name] = figure.name, transform(invert(figure.to_source), np.array([point])), ring
    named = np.vstack([np.zeros((0, 2)), *(bend(ring[::2], mean[::2], p, 1.0) for _, p, ring in marks.values())])
    reference = np.vstack([mean[kept], inside, named])
    examples = []
    for figure, ring, member in zip(figures, rings, members):
        landmarks = np.vstack([ring[kept], bend(mean[::2], ring[::2], reference[len(kept):], 1.0)])
        for place, (name, point, _) in enumerate(marks.values(), len(kept) + len(inside)):
            if name == figure.name:
                landmarks[place] = point[0]
        examples.append(Example(figure, landmarks, member.mirrored))
    order = np.arange(len(reference))
    on_contour = order < len(kept)
    names = (*(f"contour {n}" for n in range(len(kept))), *(f"inside {n}" for n in range(len(inside))), *marks)
    twins = selection.pair_up(reference, reflection)
    course = course_of(list(map(specimen_of, examples, staged)), twins, run)
    return Model(
        label, extractor.spec, names, on_contour, order >= len(kept) + len(inside), twins, freedom, symmetric,
        tuple(examples), learn_shape(reference, examples, np.ones(len(examples)), on_contour),
        solve(course.far), solve(course.near),
        presence_from_drawings(extractor.spec.kind, list(map(specimen_of, examples, staged)), figures),
    )


def trace_of(figure: Figure, staged: Staged) -> Trace:
    ring = resample(figure.outline, RING_POINTS)
    return Trace(ring, sum(sample(view.features.cells, view.window.from_image(ring)) for view in staged.near))


def _upright(group: Group, traces: Sequence[Trace]) -> Group:
    """Face and turn the set as most of its drawings do."""
    if np.mean([member.mirrored for member in group.members]) > 0.5:
        group = group.mirrored()
    poses = [fit_pose(group.mean.points, at(traces[m.index].points, m.places), m.mirrored) for m in group.members]
    turns = np.exp([1j * (-pose.angle if pose.mirrored else pose.angle) for pose in poses])
    typical = turns[np.argmin(np.abs(turns[:, None] - turns).sum(axis=1))]
    return replace(group, mean=replace(group.mean, points=Pose(typical, 0, False).apply(group.mean.points)))
