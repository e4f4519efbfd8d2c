"""Outlines follow the real edge, on composites whose outline is known exactly."""

from functools import cache

import cv2
import numpy as np
import pytest
import shapely
import skimage.data
from composites import beetle, cover_of, cut_out, errors, photo_of, placed
from scenery import fish_photo
from shapely import affinity
from skimage.measure import find_contours

import toonfit
from toonfit.base.contours import contours_of
from toonfit.base.geometry import fill, signed_area
from toonfit.base.morphology import signed_distance
from toonfit.features.crops import Crop
from toonfit.features.edge_tracer import TILES, open_tracer, tiles_for
from toonfit.inference.band import refine_outline
from toonfit.inference.clear_edges import is_clear
from toonfit.inference.edges import share_passes, trace_edges
from toonfit.inference.instance import Instance
from toonfit.inference.thin_parts import with_thin_parts
from toonfit.pipeline import searching

SIZE = 2400, 1600


@cache
def model(features):
    example = np.array(cut_out(placed(beetle(), (600, 400)), (600, 400)))
    return toonfit.learn(example, name="beetle", features=features)


def rings(shape):
    return tuple(np.array(ring.coords)[:-1] for ring in shapely.get_rings(shape))


@pytest.mark.parametrize(("features", "legs"), [("deep", 0.012), ("deep", 0.004), ("classic", 0.004)])
def test_teeth_legs_and_a_hole_are_traced_on_the_photos_own_pixels(features, legs):
    shape = placed(beetle(legs), SIZE, 0.75, 10)
    (found,) = toonfit.localize_photo(np.array(photo_of(shape, SIZE)), model(features)).instances
    area, distance = errors(found.outline, shape)
    assert abs(area) < 0.005 and distance < 1.5 and len(found.outline) == 2
    contour = shapely.points([(mark.x, mark.y) for mark in found.landmarks if mark.on_contour])
    assert shapely.distance(contour, shapely.LinearRing(found.outline[0])).max() < 0.5


def test_fast_and_classic_searches_open_no_edge_network(monkeypatch, fish_model):
    monkeypatch.setattr(searching, "open_tracer", None)
    photo = np.array(photo_of(placed(beetle(), (600, 400)), (600, 400)))
    assert toonfit.localize_photo(photo, model("deep"), fast=True).instances
    assert toonfit.localize_photo(fish_photo(0), fish_model).instances


@pytest.mark.parametrize("prompt", [{"inside": [[155, 52]]}, {"box": [[128, 25], [182, 78]]}], ids=["point", "box"])
def test_a_point_or_a_box_gives_a_mask(prompt):
    image = np.dstack([skimage.data.coins()] * 3)
    encoded = open_tracer().encode(image, Crop(np.array([100, 10]), np.array([220, 100])))
    logits, predicted = encoded.segment(**{name: np.array(points) for name, points in prompt.items()})
    (ring,) = refine_outline(image, encoded.crop, logits[predicted.argmax()])
    found, coin = shapely.Polygon(ring), shapely.Point(155.5, 51.3).buffer(23)  # model-labelled
    assert (found & coin).area / (found | coin).area > 0.88


@pytest.mark.parametrize("like_the_class", [True, False])
def test_an_outline_goes_on_past_the_registered_mask_where_that_looks_like_the_class(like_the_class):
    whole = affinity.scale(shapely.Point(200, 120).buffer(50), 2.4)
    part = whole & shapely.box(0, 0, 265, 240)
    instance = Instance(0, 0.9, False, rings(part), np.zeros((0, 2)), np.zeros(0))
    photo = np.array(photo_of(whole, (400, 240)))
    (traced,) = trace_edges(photo, [instance], lambda _, at: np.full(len(at), like_the_class - 0.5), open_tracer())
    assert (abs(errors(traced, whole)[0]) < 0.02) == like_the_class


def test_an_edge_is_clear_on_a_plain_background_and_not_in_camouflage():
    shape, crop = shapely.Point(200, 150).buffer(90), Crop(np.array([80, 30]), np.array([320, 270]))
    noise = np.random.default_rng(0).integers(90, 130, (300, 400, 3), np.uint8)
    assert not is_clear(noise, crop, rings(shape))
    noise[fill(rings(shape), noise.shape)] += np.uint8([70, 0, 0])
    assert is_clear(noise, crop, rings(shape))


def test_a_wire_that_runs_on_is_no_leg():
    body, size = shapely.Point(400, 300).buffer(120), (800, 600)
    leg, wire = (shapely.LineString([(400, 300), end]).buffer(2) for end in ((400, 490), (900, 300)))
    crop, logits = with_thin_parts(np.array(photo_of(body | leg | wire, size)), rings(body), cell=6)
    mask = logits > 0
    at_leg, at_wire = crop.to_grid(np.array([[400, 470], [570, 300]]), mask.shape).astype(int)
    assert mask[at_leg[1], at_leg[0]] and not mask[at_wire[1], at_wire[0]]


def test_neighbours_share_a_pass_and_distant_objects_do_not():
    crops = [Crop(np.array([x, 0]), np.array([x + 100, 100])) for x in (0, 80, 2000)]
    assert [members for _, members in share_passes(crops)] == [[0, 1], [2]]


@pytest.mark.parametrize("seed", range(5))
def test_shared_passes_hold_every_crop_and_cost_no_more(seed):
    starts, sizes = np.random.default_rng(seed).integers(10, (600, 150), (30, 2, 2)).transpose(2, 0, 1)
    crops = [Crop(start, start + size) for start, size in zip(starts, sizes, strict=True)]
    groups = share_passes(crops)
    assert sorted(index for _, members in groups for index in members) == list(range(30))
    for shared, members in groups:
        assert all(((shared | crops[index]).size == shared.size).all() for index in members)
        assert tiles_for(shared) <= min(sum(tiles_for(crops[index]) for index in members), TILES[1])


@pytest.mark.parametrize("seed", range(10))
def test_contours_are_scikit_images_and_fill_back_to_the_mask(seed):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 1, (30, 40)), (0, 0), 0.3 + seed / 4)
    alpha = np.clip(127.5 + 100 * noise / noise.std(), 0, 255).astype(np.uint8)
    assert np.array_equal(fill(contours_of(alpha), alpha.shape), alpha > 127)
    padded = np.pad(alpha, 1)
    theirs = [signed_area(ring[:, ::-1]) for ring in find_contours(padded, 127.5, "high", "low")]
    assert sorted(map(signed_area, contours_of(padded))) == pytest.approx(sorted(theirs))


@pytest.mark.parametrize("seed", range(4))
def test_the_band_finds_an_edge_to_a_fraction_of_a_pixel(seed):
    rng = np.random.default_rng(seed)
    disc, size = shapely.Point(rng.uniform(190, 210, 2)).buffer(rng.uniform(90, 150), 64), (400, 400)
    rough = cv2.resize(cover_of(affinity.translate(disc, *rng.uniform(-4, 4, 2)), size), (40, 40), interpolation=3)
    outline = refine_outline(np.array(photo_of(disc, size)), Crop(np.zeros(2, int), np.array(size)), rough / 32 - 4)
    assert errors(outline, disc)[1] < 0.3


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (60, 2)])
@pytest.mark.parametrize("logit", [-5.0, 5.0])
def test_a_sliver_that_is_all_one_side_is_whole_or_empty(shape, logit):
    crop = Crop(np.zeros(2, int), np.array(shape[::-1]))
    outline = refine_outline(np.zeros((*shape, 3), np.uint8), crop, np.full((1, 1), logit, np.float32))
    assert (fill(outline, shape) == (logit > 0)).all()


@pytest.mark.filterwarnings("error")
def test_a_mask_that_fills_its_crop_is_outlined_at_the_frame():
    crop = Crop(np.zeros(2, int), np.array([90, 60]))
    (ring,) = refine_outline(np.zeros((60, 90, 3), np.uint8), crop, signed_distance(np.ones((20, 30), bool)))
    assert signed_area(ring) == pytest.approx(90 * 60, rel=0.01)
