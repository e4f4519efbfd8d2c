"""Outlines and landmarks in photos, against truth that owes nothing to toonfit.

The bounds leave room for the noise between processors, and catch a large fall.
"""

from functools import cache
from importlib.resources import files

import cv2
import numpy as np
import pytest
import skimage.data
from skimage.draw import polygon2mask

import toonfit

# Model-labelled, by looking at scikit-image's pictures with no result in view: x and y in turn.
CUP = """
    285 17  325 22  360 38  388 62  403 90  408 120  403 155  392 188  378 218  352 245  330 264  318 277  290 284
    258 280  228 302  218 307  203 301  196 285  199 264  217 238  198 217  182 185  175 150  172 110  178 80  195 52
    220 33  250 21"""
MOTORCYCLE = """
    92 200  120 193  143 200  138 160  150 145  165 148  170 159  205 168  247 167  275 190  320 194  345 186  360 193
    390 174  383 156  360 173  355 166  385 139  420 119  450 138  468 140  472 124  495 113  492 80  512 76  535 115
    556 132  562 155  548 182  552 200  580 264  615 276  643 300  642 311  668 345  682 390  676 430  655 447  630 452
    590 440  550 410  522 365  512 325  505 328  508 300  522 282  498 228  470 232  464 242  479 260  474 280  478 305
    466 345  440 372  410 380  345 377  320 368  280 358  262 380  232 397  198 402  160 390  132 360  121 320  126 280
    147 248  147 232  115 248  98 255  102 235  112 222  93 218"""
HUBS = {"rear hub": (198, 318), "front hub": (574, 378)}
MOTORCYCLE_LENGTH = 590
# The centres of the wheels' circles in each SVG, less the corner of its view box.
DRAWN_HUBS = {
    "cruiser.svg": {"rear hub": (116, 284), "front hub": (526, 280)},
    "roadster.svg": {"rear hub": (113, 264), "front hub": (492, 264)},
}


def mask_of(rings, shape):
    return np.logical_xor.reduce([polygon2mask(shape[:2], np.subtract(ring, 0.5)[:, ::-1]) for ring in rings])


def ring_of(text):
    return np.array(text.split(), float).reshape(-1, 2)


def iou(instance, ring, shape):
    """Holes are filled, since the truth has none."""
    found = np.any([mask_of([one], shape) for one in instance.outline], axis=0)
    true = mask_of([ring], shape)
    return (found & true).sum() / (found | true).sum()


def points_of(instance):
    return {landmark.name: (landmark.x, landmark.y) for landmark in instance.landmarks}


def errors(instance, truth):
    found = points_of(instance)
    return np.array([np.hypot(*np.subtract(found[name], point)) for name, point in truth.items()])


def best(photo, model):
    return toonfit.localize_photo(photo, model, min_score=0, max_instances=1).instances[0]


def stereo_errors(left, right):
    """How far each landmark on the right picture is from where the measured disparity puts the left one's."""
    disparity = skimage.data.stereo_motorcycle()[2]
    truth = {}
    for name, (x, y) in points_of(left).items():
        nearby = disparity[max(int(y) - 8, 0) : int(y) + 9, max(int(x) - 8, 0) : int(x) + 9]
        if np.isfinite(nearby).any():  # the nearest surface: a contour point may lie just off the motorcycle
            truth[name] = x - nearby[np.isfinite(nearby)].max(), y
    assert len(truth) > len(left.landmarks) / 2
    return errors(right, truth) / MOTORCYCLE_LENGTH


@pytest.fixture(scope="module")
def demo(demo_results):
    return {photo.image: photo.instances[0] for photo in demo_results if photo.instances}


@pytest.mark.parametrize(
    ("photo", "truth", "shape", "least"),
    [("coffee.png", CUP, (400, 600), 0.9), ("motorcycle_left.png", MOTORCYCLE, (500, 741), 0.84)],
    ids=["cup", "motorcycle"],
)
def test_the_demo_outlines_its_things(demo, photo, truth, shape, least):
    assert iou(demo[photo], ring_of(truth), shape) > least


def test_the_demo_puts_each_landmark_on_one_spot_in_both_views(demo):
    apart = stereo_errors(demo["motorcycle_left.png"], demo["motorcycle_right.png"])
    assert np.median(apart) < 0.02
    assert np.quantile(apart, 0.9) < 0.06


@pytest.mark.parametrize(("features", "least_iou", "most_error"), [("deep", 0.82, 0.05), ("classic", 0.6, 0.07)])
def test_points_named_on_drawings_are_found_in_a_photo(features, least_iou, most_error):
    drawings = [str(files("toonfit.data") / "demo" / "motorcycle" / name) for name in DRAWN_HUBS]
    photo = skimage.data.stereo_motorcycle()[0]
    found = best(photo, toonfit.learn(drawings, name="motorcycle", landmarks=DRAWN_HUBS, features=features))
    assert iou(found, ring_of(MOTORCYCLE), photo.shape) > least_iou
    assert errors(found, HUBS).mean() / MOTORCYCLE_LENGTH < most_error


SPOTS = HUBS | {"engine": (368, 336), "lamp": (538, 157), "seat": (280, 210), "tail": (105, 208)}
# Background, size, clockwise degrees, and the stretch in x, which mirrors where it is negative.
WARPS = [("grass", 0.45, 8, 1.0), ("rocket", 0.35, -20, -1.1), ("chelsea", 0.4, 35, 0.9)]


def cut_out():
    photo = skimage.data.stereo_motorcycle()[0]
    return np.dstack([photo, mask_of([ring_of(MOTORCYCLE)], photo.shape) * np.uint8(255)])


@cache
def model_of_cut_out(features):
    return toonfit.learn({"cut-out": cut_out()}, name="motorcycle", landmarks={"cut-out": SPOTS}, features=features)


def composite(background, size, degrees, stretch):
    """A photo of the warped cut-out, and the function that carries the cut-out's points into it."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    linear = size * np.array([[cos, -sin], [sin, cos]]) * (stretch, 1)
    shift = (190, 150) - linear @ (390, 280)
    between_centres = np.column_stack([linear, shift + linear @ (0.5, 0.5) - 0.5])
    layer = cv2.warpAffine(cv2.GaussianBlur(cut_out(), (0, 0), 0.4 / size), between_centres, (400, 300))
    behind = np.atleast_3d(cv2.resize(getattr(skimage.data, background)(), (400, 300), interpolation=cv2.INTER_AREA))
    alpha = layer[..., 3:] / 255
    return (alpha * layer[..., :3] + (1 - alpha) * behind).astype(np.uint8), lambda points: points @ linear.T + shift


@pytest.mark.parametrize("warp", WARPS, ids=lambda warp: warp[0])
@pytest.mark.parametrize(("features", "least_iou", "most_error"), [("deep", 0.84, 0.03), ("classic", 0.8, 0.035)])
def test_a_known_warp_of_a_cut_out_is_recovered(warp, features, least_iou, most_error):
    photo, carry = composite(*warp)
    found = best(photo, model_of_cut_out(features))
    truth = {name: carry(np.array(point)) for name, point in SPOTS.items()}
    assert found.mirrored == (warp[3] < 0)
    assert iou(found, carry(ring_of(MOTORCYCLE)), photo.shape) > least_iou
    assert errors(found, truth).mean() / (warp[1] * MOTORCYCLE_LENGTH) < most_error
