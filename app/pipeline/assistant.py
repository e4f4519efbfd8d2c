"""What the networks and models do while a person edits a photo: outline what is clicked, and put landmarks on it."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import shapely

from toonfit.base.arrays import Floats, Points
from toonfit.base.errors import ToonfitError
from toonfit.base.geometry import iou, transform
from toonfit.base.morphology import grow, pieces, signed_distance
from toonfit.base.polygons import Area, area_of
from toonfit.features.crops import Crop
from toonfit.features.edge_tracer import EncodedCrop, open_tracer
from toonfit.inference.band import refine_outline
from toonfit.inference.edges import PROMPT_LIMIT, SURE
from toonfit.inference.finishing import finish
from toonfit.inference.instance import Instance
from toonfit.inference.scene import SCENE_SIDE, Scene
from toonfit.inference.search import best_candidate
from toonfit.io.files import stamp_of
from toonfit.io.images import Picture, read_photo
from toonfit.landmarks.model import Model
from toonfit.pipeline.locator import Locator
from toonfit.pipeline.polygons import SPECK, piece_at
from toonfit.pipeline.resources import Resources
from toonfit.store.result_records import SAME_OBJECT
from toonfit.store.results import LandmarkResult, Settings
from toonfit.store.results_schema import Point, Ring

WORKING_SIDE = 4096  # as large as the page shows a photo
PREVIEW_PIXELS = 1024 * 768  # about what a screen shows, and refined in a few hundredths of a second
KEPT_CLICKS = 16  # masks, from a click's preview until its object is saved
KEPT_PHOTOS = 2  # the one in hand and the one before: each takes up to 60 MB
CONTEXT = 0.5  # round an object, as a share of its size: what registration and a closer look see of the photo
FEWEST_CELLS = 16  # across an object on the whole photo's mask, under which the tracer looks again from closer
BORDER_CELLS = 4  # round a mask, within which its border is refined
CERTAIN = 0.95  # a predicted IoU that the tracer gives to plain objects, such as seeds on a tray, but seldom to a part
STABLE = 0.5  # SAM's stability score, the IoU of a mask cut at logits of 1 and -1, under which it is mere speckle
GAP_CELLS = 2  # half the gap over which pieces of a mask are one object, such as a wheel on a thin fork
TOLERANCE = 0.25  # working pixels by which dropping a point may move an outline

NO_CLICKS = "Classic models do without the network that outlines a click. Trace the object."
_NOTHING = "Nothing was made out there. Click nearer its middle, or trace it."


def can_click(models: Mapping[str, Model]) -> bool:
    """Whether clicks give outlines. Classic models do without the edge tracer, so that they need no download."""
    return any(model.settings.traces_edges for model in models.values())


class Assistant:
    """Holds the latest photos' pixels and embeddings, so that only the first click on a photo can be slow."""

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._encoding = threading.RLock()
        self._wanted: Path | None = None
        self._read = lru_cache(KEPT_PHOTOS)(lambda path, _: read_photo(path, WORKING_SIDE))
        self._encode = lru_cache(KEPT_PHOTOS)(lambda path, _: self._encoded(self._picture(path)))
        self._reduce = lru_cache(KEPT_PHOTOS)(lambda path, _: _reduced(self._picture(path)))
        self._segment = lru_cache(KEPT_CLICKS)(lambda path, _, point, corner: self._segmented(path, point, corner))

    def prepare(self, path: Path) -> None:
        """Start to get a photo ready for clicks in the background, unless a later one is asked for before its turn."""

        def encode() -> None:
            with self._encoding, suppress(ToonfitError):  # a click meets the same error, and tells it
                if self._wanted == path:
                    self.preview(path, (0, 0), (np.inf, np.inf))  # which also loads all else that a click needs

        self._wanted = path
        threading.Thread(target=encode, name="toonfit-encode", daemon=True).start()

    def close(self) -> None:
        """Wait for the photo that is being encoded, and start no other."""
        self._wanted = None
        with self._encoding:
            self._encode.cache_clear()

    def preview(self, path: Path, point: Point, corner: Point | None = None) -> Area:
        """Outline as `object_at` does, but at once: without a closer look, and on a reduced picture."""
        picture = self._reduce(path, stamp := stamp_of(path))
        return _made_out(picture, Crop.whole(picture.pixels), self._segment(path, stamp, point, corner))

    def object_at(self, path: Path, point: Point, corner: Point | None = None) -> Area:
        """Outline the whole object at a point of a photo, or the one that fills the box from there to `corner`."""
        picture, whole = self._picture(path), self._whole(path)
        logits = self._segment(path, stamp_of(path), point, corner)
        if corner:
            prompt = {"box": _box_in(picture, point, corner)}
        elif logits is not None:
            prompt = {"box": _box_of(logits, whole.crop), "inside": _click_in(picture, point)[None]}
        else:
            raise ToonfitError(_NOTHING)
        if (encoded := self._closer(picture, whole, prompt["box"])) is not whole:
            logits = _surest(encoded, **prompt)[0]
        return _made_out(picture, encoded.crop, logits)

    def object_like(self, path: Path, rough: Sequence[Ring]) -> Area:
        """Trace the object that a rough outline is of. The area is empty if the tracer sees another object there."""
        picture = self._picture(path)
        rings = [np.divide(ring, picture.scale) for ring in rough]
        box = np.array([np.vstack(rings).min(axis=0), np.vstack(rings).max(axis=0)])
        encoded = self._closer(picture, self._whole(path), box)
        answers, mask = encoded.segment(box=box)[0], encoded.crop.fill(rings, encoded.shape)
        agreements = [iou(answer > 0, mask) for answer in answers]
        if not mask.any() or max(agreements) < SAME_OBJECT:
            return shapely.Polygon()
        return _refined(picture, encoded.crop, answers[np.argmax(agreements)])

    def part_at(self, path: Path, point: Point, area: Area) -> Area:
        """The part to cut from an object's area, for a point inside it, or else the part to add."""
        picture, adding = self._picture(path), not area.contains(shapely.Point(point))
        rings = [np.array(ring.coords) / picture.scale for ring in shapely.get_rings(shapely.get_parts(area))]
        click = _click_in(picture, point)[None]
        encoded = self._closer(picture, self._whole(path), np.vstack([*rings, click]))
        depths = signed_distance(encoded.crop.fill(rings, encoded.shape))
        cells = encoded.crop.to_photo(np.indices(encoded.shape)[::-1].reshape(2, -1).T + 0.5, encoded.shape)
        anchor = cells[[np.argmax(depths.ravel() * np.linalg.norm(cells - click, axis=1))]]  # deep, and far from it
        prompt = {"inside": np.vstack([anchor, click])} if adding else {"inside": anchor, "outside": click}
        cell = max(encoded.crop.size / encoded.shape[::-1] * picture.scale)
        mask = np.clip(depths, -PROMPT_LIMIT, PROMPT_LIMIT).astype(np.float32)
        for logits, _ in _answers(encoded, click[0], adding, mask=mask, **prompt):
            traced = _refined(picture, encoded.crop, logits)
            part = piece_at(traced.difference(area) if adding else area.difference(traced), point, cell)
            if part.area >= SPECK:
                return part
        # The tracer held on to the outline, so ask for the part alone.
        alone = next((logits for logits, _ in _answers(encoded, click[0], True, inside=click)), None)
        clicked = _made_out(picture, encoded.crop, alone)
        part = piece_at(clicked.difference(area) if adding else clicked.intersection(area), point, cell)
        if part.area < SPECK or (not adding and part.area > area.area / 2):
            raise ToonfitError("No separate part was made out there. Draw a loop round it instead.")
        return part

    def register(self, path: Path, model: Model, outline: Sequence[Ring]) -> tuple[list[LandmarkResult], bool]:
        """Register a model's landmarks to a given outline. Returns them, and whether the object is mirrored."""
        locator = Locator.of(model, Settings(0, None, fast=True), self._resources.weights).prepared(self._resources)
        picture = self._picture(path)
        rings = [np.divide(ring, picture.scale) for ring in outline]
        crop = Crop.around(np.vstack(rings), CONTEXT, picture.pixels.shape)
        shape = crop.grid(int(crop.size.prod() * min(SCENE_SIDE / crop.size.max(), 1) ** 2))
        scene = Scene(path.name, np.ascontiguousarray(crop.cut(picture.pixels, shape)), locator.extractor())
        rough = best_candidate(scene, locator.models[0], crop.fill(rings, shape))
        within = tuple(crop.to_grid(ring, shape) for ring in rings)
        found = Instance(0, 1, rough.mirrored, within, transform(rough.to_image, rough.landmarks), rough.confidence)
        [found] = finish(scene.image, scene, [found], locator.models, None)  # for its landmarks: the outline is given
        points = (crop.to_photo(found.landmarks, shape) * picture.scale).round(2).tolist()
        confidences = found.confidence.astype(float).clip(0, 1).round(2).tolist()
        marks = zip(model.names, points, confidences, model.on_contour.tolist(), strict=True)
        return [LandmarkResult(name, x, y, sure, on) for name, (x, y), sure, on in marks], bool(found.mirrored)

    def _picture(self, path: Path) -> Picture:
        return self._read(path, stamp_of(path))

    def _whole(self, path: Path) -> EncodedCrop:
        with self._encoding:
            return self._encode(path, stamp_of(path))

    def _segmented(self, path: Path, point: Point, corner: Point | None) -> Floats | None:
        """The logits, over the whole photo, of the object that a click or a box means."""
        picture = self._picture(path)
        if corner:
            return _surest(self._whole(path), box=_box_in(picture, point, corner))[0]
        click = _click_in(picture, point)
        return _whole_object(self._whole(path), click)

    def _encoded(self, picture: Picture, crop: Crop | None = None) -> EncodedCrop:
        weights = self._resources.weights
        tracer = open_tracer(None if weights is None else Path(weights))
        return tracer.encode(picture.pixels, crop or Crop.whole(picture.pixels))

    def _closer(self, picture: Picture, whole: EncodedCrop, extent: Points) -> EncodedCrop:
        """Encode the surroundings of an object that is too small for the whole photo's mask."""
        if np.ptp(whole.crop.to_grid(extent, whole.shape), axis=0).max() >= FEWEST_CELLS:
            return whole
        return self._encoded(picture, Crop.around(extent, 2 * CONTEXT, picture.pixels.shape))


def _reduced(picture: Picture) -> Picture:
    whole = Crop.whole(picture.pixels)
    return replace(picture, pixels=whole.cut(picture.pixels, whole.grid(PREVIEW_PIXELS)))


def _click_in(picture: Picture, point: Point) -> Points:
    if not (0 <= point[0] <= picture.width and 0 <= point[1] <= picture.height):
        raise ToonfitError("That click is beside the photo.")
    return np.divide(point, picture.scale)


def _box_in(picture: Picture, point: Point, corner: Point) -> Points:
    return np.sort(np.divide((point, corner), picture.scale), axis=0).clip(0, picture.pixels.shape[1::-1])


def _answers(encoded: EncodedCrop, click: Points, holding: bool, **prompt: Floats) -> Iterator[tuple[Floats, float]]:
    """The tracer's answers that hold the click, or that do not, with their predicted IoU and the surest first."""
    answers, predicted = encoded.segment(**prompt)
    column, row = np.clip(encoded.crop.to_grid(click, encoded.shape).astype(int), 0, np.array(encoded.shape[::-1]) - 1)
    for logits, sure in sorted(zip(answers, predicted.tolist(), strict=True), key=lambda pair: -pair[1]):
        held = logits[row, column] > 0
        if holding and held:
            labels, _ = pieces(grow(logits > 0, GAP_CELLS))
            own_piece = (labels == labels[row, column]) | (labels == 0)
            yield np.where(own_piece, logits, -PROMPT_LIMIT).astype(np.float32), sure
        elif not (holding or held) and (logits > 0).any():
            yield logits, sure


def _surest(encoded: EncodedCrop, **prompt: Floats) -> tuple[Floats, float]:
    answers, predicted = encoded.segment(**prompt)
    return answers[np.argmax(predicted)], float(predicted.max())


def _whole_object(encoded: EncodedCrop, click: Points) -> Floats | None:
    """Choose between the part and the whole that a click may mean.

    From one point the tracer is often surest of a part, and gives the whole ragged. So unless it is certain, the
    largest answer is asked for again by its box, and taken if the tracer is then sure of it. The box of an
    unstable answer would take in the background.
    """
    answers = list(_answers(encoded, click, True, inside=click[None]))
    if not answers:
        return None
    surest, certainty = answers[0]
    largest = max((logits for logits, _ in answers), key=lambda logits: np.count_nonzero(logits > 0))
    if certainty >= CERTAIN or np.count_nonzero(largest > 1) < STABLE * np.count_nonzero(largest > -1):
        return surest
    again, predicted = _surest(encoded, box=_box_of(largest, encoded.crop), inside=click[None])
    return again if predicted > SURE and (again > 0).any() else surest


def _made_out(picture: Picture, crop: Crop, logits: Floats | None) -> Area:
    if logits is None or not (logits > 0).any() or (area := _refined(picture, crop, logits)).area < SPECK:
        raise ToonfitError(_NOTHING)
    return area


def _box_of(logits: Floats, crop: Crop) -> Points:
    cells = np.argwhere(logits > 0)[:, ::-1]
    return crop.to_photo(np.array([cells.min(axis=0), cells.max(axis=0) + 1]), logits.shape)


def _refined(picture: Picture, crop: Crop, logits: Floats) -> Area:
    """Refine a mask's border on the photo's pixels, looking only at its own box."""
    cells = np.argwhere(logits > 0)[:, ::-1]
    first = np.maximum(cells.min(axis=0) - BORDER_CELLS, 0)
    last = np.minimum(cells.max(axis=0) + 1 + BORDER_CELLS, logits.shape[::-1])
    near = Crop(*np.rint(crop.to_photo(np.array([first, last]), logits.shape)).astype(int))
    rings = refine_outline(picture.pixels, near, np.ascontiguousarray(logits[first[1] : last[1], first[0] : last[0]]))
    area = area_of([ring * picture.scale for ring in rings if len(ring) >= 3])
    return area.simplify(TOLERANCE * max(picture.scale)).intersection(shapely.box(0, 0, picture.width, picture.height))
