"""Reading the examples of phase I. Each is a drawing, a cut-out or a photo, and nobody has to say which."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from toonfit.base.arrays import Points
from toonfit.base.errors import ToonfitError
from toonfit.base.geometry import compose, invert, scaling, transform
from toonfit.base.mapping import MapFn
from toonfit.features.edge_tracer import EdgeTracer, open_tracer
from toonfit.features.maps import FeatureKind
from toonfit.io.identity import content_of
from toonfit.io.images import Source, read_drawing, read_photo
from toonfit.io.inputs import MAX_DRAWINGS, MAX_EXAMPLES, Named, without_notes
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.settings import DEFAULT_SETTINGS
from toonfit.landmarks.shape.named_points import Marks, marks_on
from toonfit.landmarks.shape.pose import span
from toonfit.landmarks.tracing import photos
from toonfit.landmarks.tracing.figures import trace_drawing
from toonfit.pipeline.resources import Resources
from toonfit.progress import Note, tracked

SHARP_LENGTH = 600  # pixels that a photo's object should have when it is read, which is what its figure keeps


@dataclass(frozen=True)
class Annotations:
    """What a person marked on the examples, by name, in the pixels of each file."""

    points: Marks = field(default_factory=dict)
    outlines: Mapping[str, Sequence[Points]] = field(default_factory=dict)
    boxes: Mapping[str, Points] = field(default_factory=dict)  # two corners


def read_examples(
    examples: Named, marked: Annotations, kind: FeatureKind, map_fn: MapFn, resources: Resources
) -> list[Figure]:
    """Find the object in each example. One that is unreadable or blank is named and left out."""
    _check_count(examples, marked)

    def read(name: str) -> Figure | Note:
        return _figure_of(name, examples.source(name), marked, partial(tracer_for, kind, resources))

    traced = list(tracked(map_fn(read, examples.names), resources.progress, "Tracing examples", len(examples.names)))
    if not any(isinstance(figure, Figure) for figure in traced):
        raise ToonfitError(" ".join(["No drawing can be used.", *(n.text for n in traced[:3] if isinstance(n, Note))]))
    figures = list(without_notes(traced, resources.notify))
    return photos.with_consistent_masks(figures, [marks_on(figure, marked.points) for figure in figures])


def tracer_for(kind: FeatureKind, resources: Resources) -> EdgeTracer | None:
    """Open the edge tracer, unless these features are to need no download."""
    return open_tracer(resources.weights_folder) if DEFAULT_SETTINGS[kind].traces_edges else None


def _check_count(examples: Named, marked: Annotations) -> None:
    plain = sum(
        not any(name in kind for kind in (marked.points, marked.outlines, marked.boxes)) for name in examples.names
    )
    if plain > MAX_DRAWINGS:
        raise ToonfitError(
            f"There are {plain:,} drawings, over the limit of {MAX_DRAWINGS}. "
            "Five to ten are enough, and they come before the photos on the command line."
        )
    if len(examples.names) > MAX_EXAMPLES:
        raise ToonfitError(f"There are {len(examples.names):,} examples, over the limit of {MAX_EXAMPLES}.")


def _figure_of(
    name: str, source: Source, marked: Annotations, tracer: Callable[[], EdgeTracer | None]
) -> Figure | Note:
    try:
        picture = read_drawing(source)
    except ToonfitError as error:
        return Note(str(error), unreadable=True)
    points = np.array(list(marked.points.get(name, {}).values())).reshape(-1, 2)
    pointed = len(points) >= 2 and span(points) > 0
    given = name in marked.outlines or name in marked.boxes
    if not (given or photos.is_photo(picture.pixels, marked=len(points) >= 3)):
        try:
            figure = trace_drawing(name, picture.pixels, picture.scale)
        except ToonfitError as error:
            if len(points) < 3:
                return Note(f"{str(error).rstrip('.')}. It was left out.")
        else:
            # What was traced is no drawing of the object if the points lie elsewhere.
            opaque = picture.pixels[..., 3].min() == 255
            if len(points) < 3 or not opaque or photos.holds(figure, transform(invert(figure.to_source), points)):
                return replace(figure, content=content_of(source))

    extent = np.vstack([points, *marked.outlines.get(name, ()), marked.boxes.get(name, points)])
    wanted = (
        SHARP_LENGTH * max(picture.width, picture.height) / max(np.ptp(extent, axis=0).max(), 1) if len(extent) else 0
    )
    picture = read_photo(source, max(round(wanted), *picture.pixels.shape[:2]))
    if name in marked.outlines:
        figure = photos.figure_from_outline(
            name, picture.pixels, [ring / picture.scale for ring in marked.outlines[name]]
        )
    elif name in marked.boxes:
        figure = photos.figure_from_box(name, picture.pixels, marked.boxes[name] / picture.scale, tracer())
    elif pointed:
        figure = photos.figure_from_points(name, picture.pixels, points / picture.scale, tracer())
    else:
        figure = photos.figure_from_box(name, picture.pixels, None, tracer(), at=points / picture.scale)
    return replace(figure, to_source=compose(scaling(*picture.scale), figure.to_source), content=content_of(source))
