"""A photo, and the views of it that have been computed."""

from collections.abc import Callable
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from toonfit.base.arrays import Affine, Pixels, Points
from toonfit.base.geometry import scaling
from toonfit.features.edge_tracer import EdgeTracer
from toonfit.features.maps import Extractor
from toonfit.features.views import View, Window, corners_of, extract_view, frame
from toonfit.landmarks.appearance.augmentation import FINE_CELLS, FINE_MARGIN

SCENE_SIDE = 1024  # pixels on the longer side: enough for a close-up of an object a quarter as long
OVERVIEW_CELLS = (260, 800)  # the least and the most
OVERVIEW_STEP = 21  # pixels of the photo to a cell, between those limits
SAME_VIEW = 0.09  # windows whose corners lie within this share of their size show the same


class Original(NamedTuple):
    """The photo of which a scene's image is a reduced copy."""

    read: Callable[[], Pixels]
    scale: tuple[float, float]  # its pixels to one of the scene's


class Scene:
    """A photo with a cache of its views, so that a later round or another model pays only for new ones.

    Without a `tracer`, only the MRF proposes objects in it.
    """

    overview_cells = OVERVIEW_CELLS
    to_scene: Affine = scaling(1, 1)  # a patch of a scene has another

    def __init__(
        self,
        name: str,
        image: Pixels,
        extractor: Extractor,
        tracer: EdgeTracer | None = None,
        original: Original | None = None,
    ) -> None:
        self.name, self.image, self.extractor, self.tracer = name, image, extractor, tracer
        self.original = original if original and original.scale != (1, 1) else Original(lambda: image, (1, 1))
        self._overview: View | None = None
        self._close_ups: list[View] = []

    def fork(self) -> Self:
        """Copy the scene with its views so far. New views stay with the copy, so that trials are independent."""
        twin = copy(self)
        twin._close_ups = list(self._close_ups)
        return twin

    def overview(self) -> View:
        """The view of the whole photo."""
        if self._overview is None:
            shape = self.image.shape
            cells = int(np.clip(shape[0] * shape[1] / OVERVIEW_STEP**2, *self.overview_cells))
            self._overview = extract_view(self.image, frame(corners_of(shape), shape, cells), self.extractor)
        return self._overview

    def close_up(self, points: Points, angle: float) -> View:
        """A view round the points, whose x axis lies at the angle."""
        window = frame(points, self.image.shape, FINE_CELLS, FINE_MARGIN, angle)
        nearest = min(self._close_ups, key=lambda view: _apart(view.window, window), default=None)
        if nearest is None or _apart(nearest.window, window) > SAME_VIEW:
            nearest = extract_view(self.image, window, self.extractor)
            self._close_ups.append(nearest)
        return nearest


def _apart(one: Window, other: Window) -> float:
    """The largest shift between two windows' corners, as a share of the second's size."""
    shifts = other.from_image(one.corners()) - corners_of((other.rows, other.columns))
    return float(np.abs(shifts / (other.columns, other.rows)).max())
