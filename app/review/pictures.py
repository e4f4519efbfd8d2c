"""The pictures that the page is sent. Each is decoded and encoded again, so no file goes out as it is."""

import io
from pathlib import Path

from flask import Response
from PIL import Image

from toonfit.base.arrays import Pixels
from toonfit.io.images import read_photo
from toonfit.store.catalogue import Catalogue, UnknownError
from toonfit.store.provenance import read_provenance
from toonfit.store.replacement import PREVIOUS
from toonfit.store.results import thumbnail_of
from toonfit.viz.overlay import THUMBNAIL_SIDE, Canvas

LARGEST_SIDE = 4096  # browsers slow down on more, and the model sees a quarter of it
QUALITY = 90


def as_jpeg(pixels: Pixels) -> Response:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=QUALITY)
    return Response(buffer.getvalue(), mimetype="image/jpeg")


def photo_pixels(catalogue: Catalogue, image: str, side: int) -> Pixels:
    return read_photo(catalogue.path(image), min(max(side, 1), LARGEST_SIDE)).pixels


def reviewed_thumbnail(catalogue: Catalogue, image: str) -> Pixels:
    result = catalogue.result(image)
    if image not in catalogue.verdicts:
        return own_thumbnail(catalogue, image)
    canvas = Canvas.of(read_photo(catalogue.results.photo_path(image), THUMBNAIL_SIDE))
    canvas.instances(catalogue.corrections.apply(result).result.instances)
    return canvas.pixels


def own_thumbnail(catalogue: Catalogue, image: str) -> Pixels:
    return _stored_thumbnail(catalogue.results.folder, thumbnail_of(catalogue.result(image)))


def earlier_thumbnail(catalogue: Catalogue, image: str) -> Pixels:
    """The overlay from before the latest relearning, of a photo that it changed."""
    result, review = catalogue.result(image), read_provenance(catalogue.results).review
    changed = review.changes.most_changed if review and review.changes else []
    name = next((one.thumbnail for one in changed if one.image == image), "") or thumbnail_of(result)
    return _stored_thumbnail(catalogue.results.folder, f"{PREVIOUS}/{name}")


def _stored_thumbnail(folder: Path, name: str) -> Pixels:
    path = (folder / name).resolve()
    if not (path.is_relative_to(folder.resolve()) and path.is_file()):
        raise UnknownError("The run has no such thumbnail.")
    return read_photo(path, THUMBNAIL_SIDE).pixels
