"""Synthetic backgrounds for drawings, so that templates learn the object and not the paper."""

import cv2
import numpy as np

from toonfit.base.arrays import Floats, Pixels

# Each of these raised overlap on photos. Props and stands take the drawing's own colours, as real ones often do.
PROPS = 10
STAND_CHANCE = 0.5
SHADOW_CHANCE = 0.5
GREY_CHANCE = 0.3
PLAIN_CHANCE = 0.15  # specimens are often photographed on a plain light ground


def on_background(drawing: Pixels, cover: Floats, rng: np.random.Generator, *, props: bool, ground: bool) -> Pixels:
    """Composite a drawing on a random background, with `cover` as its alpha.

    `props` adds clutter. With `ground`, the object may get a stand and a shadow.
    """
    scene, colours = pink_noise(cover.shape[0], cover.shape[1], rng), drawing[cover >= cover.max() / 2]
    box = cv2.boundingRect((cover > 0.5).astype(np.uint8))
    for _ in range(PROPS * props):
        _add_prop(scene, rng.choice(colours) if rng.random() < 0.5 else rng.normal(rng.uniform(30, 220), 25, 3), rng)
    if ground and rng.random() < STAND_CHANCE:
        _add_stand(scene, box, colours, rng)
    if ground and rng.random() < SHADOW_CHANCE:
        _add_shadow(scene, box, rng)
    if rng.random() < PLAIN_CHANCE:
        scene[:] = rng.uniform(200, 255)
    scene += (drawing - scene) * cover[..., None]
    if rng.random() < GREY_CHANCE:
        scene[:] = scene.mean(axis=2, keepdims=True)
    return np.asarray(np.clip(scene, 0, 255), np.uint8)


def pink_noise(height: int, width: int, rng: np.random.Generator) -> Floats:
    """Generate RGB noise with about the 1/f spectrum of natural scenes."""
    noise = np.full((1, 1, 3), rng.normal(rng.uniform(80, 170), 15, 3), np.float32)
    for step in (128, 64, 32, 16, 8, 4, 2, 1):
        size = -(-width // step), -(-height // step)
        noise = np.asarray(cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC), np.float32)
        strength = np.float32(rng.uniform(2, 9) * step**0.3)
        noise += strength * rng.standard_normal((*size[::-1], 1), np.float32)
        if step > 8:
            noise += strength / 3 * rng.standard_normal(noise.shape, np.float32)
    return noise


def _add_prop(scene: Floats, colour: Floats, rng: np.random.Generator) -> None:
    """Blend a random rectangle into the scene."""
    size = np.array(scene.shape[1::-1])
    slant = rng.choice([0, rng.uniform(0, 90)])
    corners = cv2.boxPoints((tuple(rng.uniform(0, size)), tuple(rng.uniform(0.05, 0.5, 2) * size.min()), slant))
    painted = cv2.fillPoly(scene.copy(), [corners.astype(np.int32)], colour.tolist())
    scene += 0.6 * (painted - scene)


def _add_stand(scene: Floats, box: cv2.typing.Rect, colours: Pixels, rng: np.random.Generator) -> None:
    """Blend a stack of slabs in the drawing's colours under its box."""
    left, top, width, height = box
    middle, level = left + width // 2, top + int(0.97 * height)
    while level < len(scene):
        half, thickness = int(width * rng.uniform(0.35, 0.6)), int(height * rng.uniform(0.04, 0.15)) + 2
        slab = scene[level : level + thickness, max(middle - half, 0) : middle + half]
        slab += 0.7 * (rng.choice(colours) * np.linspace(1.1, 0.7, len(slab))[:, None, None] - slab)
        level += thickness


def _add_shadow(scene: Floats, box: cv2.typing.Rect, rng: np.random.Generator) -> None:
    """Darken a blurred ellipse under the box."""
    left, top, width, height = box
    centre = left + int(width * rng.normal(0.5, 0.05)), top + int(0.95 * height)
    reach = int(0.52 * width), int(height * rng.uniform(0.06, 0.15))
    shadow = cv2.ellipse(np.zeros(scene.shape[:2], np.float32), centre, reach, 0, 0, 360, 1, cv2.FILLED)
    scene *= 1 - rng.uniform(0.6, 0.9) * np.asarray(cv2.GaussianBlur(shadow, (0, 0), 2), np.float32)[..., None]
