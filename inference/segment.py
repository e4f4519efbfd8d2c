"""An outlined region of a photo, with the patch round it from which its kind is judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from toonfit.base.arrays import Floats, Mask, Pixels, Points
from toonfit.base.geometry import compose, fill, invert, scaling, transform
from toonfit.base.polygons import Area, area_of
from toonfit.features.crops import Crop
from toonfit.inference.scene import Scene
from toonfit.landmarks.appearance.presence import embed

MARGIN = 0.2  # round the object, as a share of its size: enough for a close-up
PATCH_PIXELS = (128 * 128, 320 * 320)  # the least, so that its mask is smooth, and the most, which a close-up can use
PATCH_CELLS = 90  # in its embedding's view: more tell kinds apart no better
EMBEDDING_SHARES = np.array([[0.5], [0.5]])  # of the view's summary, and of the cells on the object
SURE = 0.8  # the expected IoU from which an outline is taken as it is


class Patch(Scene):
    """A small scene round one object, so that the work on it does not grow with the photo."""

    overview_cells = (PATCH_CELLS, PATCH_CELLS)


@dataclass(frozen=True)
class Segment:
    outline: tuple[Points, ...]  # rings in the scene's pixels, the largest first
    patch: Patch
    mask: Mask  # on the patch
    size: float  # the root of its convex hull's area, in the photo's pixels
    quality: float = 1.0  # the tracer's predicted IoU
    cells: Floats | None = None  # the mean of the searched view's semantic features on it
    tiled: bool = False  # found in a tile, and so traced as finely as it can be
    wider: Patch | None = None  # round all that may be the object

    @cached_property
    def region(self) -> Area:
        return area_of(self.outline)

    @property  # the patch keeps its view. In Python 3.11 a cached_property would make the threads take turns
    def embedding(self) -> Floats:
        """A unit vector that says what kind of object it is."""
        return flattened(embed(self.patch.overview(), self.mask))


def flattened(embedding: Floats) -> Floats:
    """Join the two rows that `embed` gives into one unit vector."""
    return np.ravel(embedding * np.sqrt(EMBEDDING_SHARES)).astype(np.float32)


def segment_of(scene: Scene, outline: Sequence[Points], source: Pixels | None = None) -> Segment:
    """Make a segment of an outline. `source` is as for `patch_around`."""
    patch = patch_around(scene, np.vstack(outline), source)
    mask = fill([transform(invert(patch.to_scene), ring) for ring in outline], patch.image.shape)
    hull = shapely.multipoints(np.vstack(outline) * scene.original.scale).convex_hull
    return Segment(tuple(outline), patch, mask, float(np.sqrt(hull.area)))


def patch_around(scene: Scene, points: Points, source: Pixels | None = None) -> Patch:
    """Cut the patch round some points, from the scene's image or from a `source` that shows the same more finely."""
    source = scene.image if source is None else source
    scale = np.divide(source.shape[1::-1], scene.image.shape[1::-1])
    crop = Crop.around(points * scale, MARGIN, source.shape)
    zoom = np.sqrt(np.clip(crop.size.prod(), *PATCH_PIXELS) / crop.size.prod())
    shape = tuple(np.maximum(np.round(crop.size[::-1] * zoom), 1).astype(int))
    patch = Patch(scene.name, crop.cut(source, shape).copy(), scene.extractor)
    patch.to_scene = compose(scaling(*1 / scale), crop.affine(shape))
    return patch
