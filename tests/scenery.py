"""Synthetic drawings and photos, and ways to damage and compare files."""

import subprocess
import sys

import numpy as np
from PIL import Image, ImageDraw


def fish_drawing(depth=60):
    """240 x 160 RGBA. The nose is at (20, 80) and the eye at (55, 68)."""
    image = Image.new("RGBA", (240, 160))
    pen = ImageDraw.Draw(image)
    pen.ellipse((20, 80 - depth * 0.7, 170, 80 + depth * 0.7), "orange")
    pen.polygon([(150, 80), (222, 30), (205, 80), (222, 130)], "orangered")
    pen.polygon([(75, 50), (125, 12), (135, 55)], "orangered")
    pen.ellipse((49, 62, 61, 74), "black")
    return np.array(image)


def fish_photo(seed):
    rng = np.random.default_rng(seed)
    water = Image.fromarray(rng.normal((40, 90, 130), 6, (210, 300, 3)).clip(0, 255).astype(np.uint8))
    fish = Image.fromarray(fish_drawing(rng.integers(55, 75)))
    water.paste(fish, tuple(rng.integers(5, 45, 2).tolist()), fish)
    return np.array(water)


def write_fish_photos(folder, count):
    folder.mkdir(parents=True)
    for number in range(count):
        Image.fromarray(fish_photo(number)).save(folder / f"{number}.png")
    return folder


def write_fish_drawings(folder):
    folder.mkdir(parents=True)
    for name, depth in (("slim.png", 60), ("deep.png", 70)):
        Image.fromarray(fish_drawing(depth)).save(folder / name)
    return folder


def damaged(data, count):
    """Seeded copies of some bytes: cut short, with a stretch missing or doubled, or with bytes changed."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        start, stop = sorted(rng.integers(len(data), size=2))
        changed = np.frombuffer(data, np.uint8).copy()
        changed[rng.integers(len(data), size=2)] = rng.integers(256, size=2)
        kinds = data[:start], data[:start] + data[stop:], data[:stop] + data[start:], changed.tobytes()
        yield kinds[min(rng.integers(6), 3)]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def python(code, *arguments, **options):
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, **options)
