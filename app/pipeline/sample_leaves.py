"""A small study to try things on: generated photos of sun and shade leaves beside a ruler, with exact landmarks."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter

from toonfit.base.arrays import Floats, Pixels, Points
from toonfit.io.output_folder import published_folder
from toonfit.io.paths import StrPath

EXAMPLES, PHOTOS = 5, 12
_WIDTH, _HEIGHT = 640, 560
_FINE = 3  # shapes are drawn this many times larger, for smooth edges
# Half the width, and how far the sinuses between the lobes are from the midrib, as a share of the lobes' reach.
_KINDS = {"sun": (0.3, 0.42), "shade": (0.37, 0.66)}


@dataclass(frozen=True)
class _Leaf:
    """A leaf in millimetres, with its base at 0 and its tip straight up."""

    outline: Points
    veins: list[Points]
    landmarks: Points  # the base, the two left lobes, the tip, the two right lobes, and two forks of the midrib


def write_sample_leaves(output: StrPath) -> Path:
    """Write `examples/` and `photos/`, with their landmarks in `examples.tps` and `truth.tps`."""
    random = np.random.default_rng(0)
    with published_folder(output, "sample leaves") as folder:
        for part, table, numbers in (
            ("examples", "examples.tps", range(EXAMPLES)),
            ("photos", "truth.tps", range(EXAMPLES, EXAMPLES + PHOTOS)),
        ):
            (folder / part).mkdir()
            lines = []
            for number in numbers:
                kind = list(_KINDS)[number % len(_KINDS)]
                name, per_mm = f"{kind}_{number + 1:02}", random.uniform(4.3, 5.2)
                pixels, points = _photograph(_grow(*_KINDS[kind], random), per_mm, random)
                Image.fromarray(pixels).save(folder / part / f"{name}.jpg", quality=90)
                lines += [f"LM={len(points)}", *(f"{x:.2f} {_HEIGHT - y:.2f}" for x, y in points)]
                lines += [f"IMAGE={name}.jpg", f"ID={name}", f"SCALE={1 / per_mm:.6f}"]
            (folder / table).write_text("\n".join(lines) + "\n", "utf-8")
    return Path(output)


def _grow(width: float, sinus: float, random: np.random.Generator) -> _Leaf:
    width, sinus = width * random.normal(1, 0.05), sinus * random.normal(1, 0.08)
    # One side from the base up: a shoulder, the lower lobe, a sinus, the upper lobe, a sinus.
    side = np.array([(0.5, 0.12), (1, 0.36), (sinus, 0.46), (0.85, 0.74), (0.25 + 0.35 * sinus, 0.78)]) * (width, 1)
    side += random.normal(0, 0.008, side.shape)
    left, right = (side * (sign, 1) + random.normal(0, 0.007, side.shape) for sign in (-1, 1))
    forks = np.array([(0, 0.17), (0, 0.47)]) + random.normal(0, (0, 0.015), (2, 2))
    points = np.vstack([(0, 0), left, (0, 1), right[::-1], (0, 0), forks])
    points[:, 0] += random.normal(0, 0.04) * np.sin(np.pi * points[:, 1])  # a bent midrib
    points *= np.array([1, -1]) * random.uniform(72, 82)
    base, tip, forks = points[0], points[6], points[13:]
    outline = np.vstack([_spline(points[start : start + 3]) for start in range(0, 12, 2)])
    veins = [_spline(np.vstack([base + np.array([1, 11]), base, forks, tip]))]
    for fork, lobe in zip(forks[[0, 1, 1, 0]], points[[2, 4, 8, 10]], strict=True):
        veins.append(_spline(np.array([fork, (fork + lobe) / 2 + (0, 1), lobe])))
    return _Leaf(outline, veins, np.vstack([points[:12:2], forks]))


def _spline(points: Points) -> Points:
    steps = np.append(0, np.sqrt(np.linalg.norm(np.diff(points, axis=0), axis=1)).cumsum())
    return np.asarray(make_interp_spline(steps, points, k=2)(np.linspace(0, steps[-1], 60)))


def _photograph(leaf: _Leaf, per_mm: float, random: np.random.Generator) -> tuple[Pixels, Points]:
    """Lay a leaf and a ruler on paper, under uneven light. Returns the photo and the leaf's landmarks in it."""
    turn, middle = per_mm * np.exp(1j * random.uniform(-0.3, 0.3)), complex(*random.normal((250, 270), 8))

    def placed(points: Points) -> Points:
        return _as_points((points @ (1, 1j) + 34j) * turn + middle)

    blade = _coverage([placed(leaf.outline)])
    veins = np.maximum(_coverage([placed(leaf.veins[0])], 3.5), 0.7 * _coverage(list(map(placed, leaf.veins[1:])), 2))
    green = np.array([70, 108, 48]) * random.normal(1, 0.08, 3)
    mottling = 1 + 0.07 * _noise(14, random) + 0.04 * _noise(1.2, random)
    picture = np.array([226, 222, 210]) * (1 + 0.012 * _noise(1, random))[..., None]
    picture *= 1 - 0.3 * np.roll(gaussian_filter(blade, 4), (5, 4), (0, 1))[..., None]  # the leaf's shadow
    face, ink = _ruler(per_mm, random)
    layers = (blade, green * mottling[..., None]), (veins, (150, 160, 85)), (face, (242, 240, 228)), (ink, 35)
    for cover, colour in layers:
        picture += cover[..., None] * (colour - picture)
    light = 0.97 + 0.04 * _noise(150, random)
    picture = gaussian_filter(picture * light[..., None], (0.6, 0.6, 0)) + random.normal(0, 2.5, picture.shape)
    return picture.clip(0, 255).astype(np.uint8), placed(leaf.landmarks)


def _ruler(per_mm: float, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Draw the face and the ticks of an 8 cm ruler."""
    turn = per_mm * np.exp(1j * random.uniform(-0.06, 0.06))

    def placed(*points: complex) -> Points:
        return _as_points((np.array(points) - 40j) * turn + complex(520, _HEIGHT / 2))

    ticks = [placed(1j * mm, 1j * mm + 3 + 2 * (mm % 5 == 0) + 2 * (mm % 10 == 0)) for mm in range(81)]
    return _coverage([placed(-4j, 16 - 4j, 16 + 84j, 84j)]), _coverage(ticks, 1)


def _as_points(points: Floats) -> Points:
    return np.column_stack([points.real, points.imag])


def _coverage(paths: list[Points], thickness: float | None = None) -> Floats:
    """Draw lines, or with no thickness filled polygons, as the share of each pixel that they cover."""
    canvas = np.zeros((_HEIGHT * _FINE, _WIDTH * _FINE), np.uint8)
    corners = [np.rint((path * _FINE - 0.5) * 16).astype(np.int32) for path in paths]
    if thickness:
        cv2.polylines(canvas, corners, False, 255, round(thickness * _FINE), shift=4)
    else:
        cv2.fillPoly(canvas, corners, 255, shift=4)
    return np.asarray(cv2.resize(canvas, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_AREA), np.float64) / 255


def _noise(grain: float, random: np.random.Generator) -> Floats:
    """Smooth noise with blotches of about `grain` pixels, and a deviation near 1."""
    coarse = random.normal(size=(int(_HEIGHT / grain / 2) + 2, int(_WIDTH / grain / 2) + 2))
    return np.asarray(cv2.resize(coarse, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_CUBIC), np.float64)
