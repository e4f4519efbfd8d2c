"""A results folder of known shapes, made without running a model."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from PIL import ExifTags, Image
from scenery import damaged

from toonfit import ToonfitError
from toonfit.store import results
from toonfit.store.corrections import box_of
from toonfit.store.result_lines import encode_result
from toonfit.store.results import InstanceResult, LandmarkResult, Manifest, ModelCopy, PhotoResult, Settings

WIDTH, HEIGHT = 120, 90
NAMES = ("contour 0", "contour 1", "contour 2", "contour 3", "nose", "=tail", "eye")
LAYOUT = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0.1, 0.4], [0.9, 0.6], [0.3, 0.2]])


def rectangle(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def mask_of(*boxes):
    """The pixels in an odd number of the boxes."""
    mask = np.zeros((HEIGHT, WIDTH), bool)
    for left, top, right, bottom in boxes:
        mask[top:bottom, left:right] ^= True
    return mask


def model(label, names=NAMES, flip_order=None, layout=None):
    """The fields of a model that describe its landmarks."""
    on_contour = np.array([name.startswith("contour") for name in names])
    return SimpleNamespace(
        label=label,
        names=names,
        on_contour=on_contour,
        named=~on_contour,
        flip_order=np.array(flip_order or range(len(names))),
        shape=SimpleNamespace(mean=LAYOUT[: len(names)]),
        features=SimpleNamespace(kind="classic"),
        named_order=tuple(name for name in names if not name.startswith("contour")),
        layout=layout or label,
        numbering=layout or label,
    )


def instance(*boxes, label="kite", score=0.9, mirrored=False, names=NAMES, changes=None):
    """An object whose rings are the boxes, with its landmarks laid over the first."""
    left, top, right, bottom = boxes[0]
    points = (abs(LAYOUT - (mirrored, 0)) * (right - left, bottom - top) + (left, top)).tolist()
    table = {name: (*point, 0.9) for name, point in zip(names, points, strict=False)} | (changes or {})
    landmarks = [LandmarkResult(name, *row, name.startswith("contour")) for name, row in table.items()]
    outline = [rectangle(*box) for box in boxes]
    return InstanceResult(label, score, mirrored, box_of(outline), outline, landmarks)


def photo(name, *instances, score=None, error=None, doubtful=()):
    score = max((one.score for one in instances), default=0.1) if score is None else score
    size = (0, 0) if error else (WIDTH, HEIGHT)
    return PhotoResult(name, *size, score, error, list(instances), content=f"of {name}", doubtful=list(doubtful))


def pixels():
    rows, columns = np.indices((HEIGHT, WIDTH))
    return np.dstack([columns * 2, rows * 2, np.full_like(rows, 99)]).astype(np.uint8)


def write_results(root: Path, monkeypatch, photos, models=None):
    """Write root/out, and any of root/photos that is missing."""
    models = models or [model("kite")]
    monkeypatch.setattr(results.Results, "models", lambda _: {one.label: one for one in models})
    for result in photos:
        if not (path := root / "photos" / result.image).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels()).save(path)
    out = root / "out"
    out.mkdir(exist_ok=True)
    manifest = Manifest(
        version=2,
        toonfit="0",
        photos=str(root / "photos"),
        photos_from_here="../photos",
        settings=Settings(0.5, None),
        searched=Settings(0.5, None),
        models=[ModelCopy(one.label, "models/model.toonfit", "") for one in models],
        complete=True,
    )
    results.write_manifest(out, manifest)
    (out / results.RESULTS_FILE).write_bytes(b"".join(map(encode_result, photos)))
    return out


def mistyped(data: bytes, count: int):
    """Seeded copies in which one value is swapped for one of another kind or size."""
    random = np.random.default_rng(0)
    values = list(re.finditer(rb'-?[\d.]+|"[^"]*"|\[[^\[\]]*\]|null|true|false', data))
    others = [b"-1", b"0", b"1e308", b"9" * 30, b"null", b"[]", b"[[]]", b"{}", b'""', b'"x"', b"NaN", b"0.5"]
    for _ in range(count if values else 0):
        start, end = values[random.integers(len(values))].span()
        yield data[:start] + others[random.integers(len(others))] + data[end:]


def refusals(path: Path, use, count: int = 150) -> int:
    """How many spoiled copies of the file `use` refuses. Each must get one line that names the file."""
    refused, whole = 0, path.read_bytes()
    for data in [*damaged(whole, count // 2), *mistyped(whole, count // 2)]:
        path.write_bytes(data)
        try:
            use()
        except ToonfitError as error:
            assert "\n" not in str(error)
            assert str(path.parent) in str(error)
            refused += 1
    return refused


def retag(path, orientation=None):
    """Give a JPEG a keyword, and perhaps an orientation, as a photo manager does: its picture data stays."""
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = f"keyword {path.stat().st_mtime_ns}"
    if orientation:
        exif[ExifTags.Base.Orientation] = orientation
    data, tags = path.read_bytes(), exif.tobytes()
    rest = data[4 + int.from_bytes(data[4:6]) :] if data[2:4] == b"\xff\xe1" else data[2:]
    path.write_bytes(b"\xff\xd8\xff\xe1" + (len(tags) + 2).to_bytes(2) + tags + rest)
