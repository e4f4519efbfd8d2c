"""The stored form of results.jsonl, manifest.json and categories.jsonl. The field names here are the file format.

A line of results.jsonl only ever gains optional fields, so lines of every version share one schema.
"""

from typing import Annotated, Any, TypeAlias

from msgspec import UNSET, Meta, Struct, UnsetType

from toonfit.io.coordinates import Coordinate, Side

MANIFEST_VERSION = 2
CATEGORIES_VERSION = 1

Score: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
Point: TypeAlias = tuple[Coordinate, Coordinate]
Ring: TypeAlias = Annotated[list[Point], Meta(min_length=3)]
Box: TypeAlias = tuple[Coordinate, Coordinate, Coordinate, Coordinate]  # x, y, width, height


class StoredLandmark(Struct):
    name: str
    x: Coordinate
    y: Coordinate
    confidence: Score
    on_contour: bool


class StoredInstance(Struct):
    label: str
    score: Score
    mirrored: bool
    box: Box
    outline: Annotated[list[Ring], Meta(min_length=1)]
    landmarks: list[StoredLandmark]
    category: str | UnsetType = UNSET
    category_score: Score | UnsetType = UNSET


class StoredResult(Struct):
    image: str
    width: Side
    height: Side
    score: Score
    error: str | None
    instances: list[StoredInstance]
    stamp: str = ""
    content: str = ""  # version 1 lacks it
    withheld: list[StoredInstance] | UnsetType = UNSET
    doubtful: list[StoredInstance] | UnsetType = UNSET


class StoredInstanceHead(Struct):
    label: str
    score: Score
    box: Box
    category: str | UnsetType = UNSET


class StoredResultHead(Struct):
    """A line without its outlines and landmarks, which are nearly all of the time that decoding takes."""

    image: str
    score: Score
    error: str | None
    instances: list[StoredInstanceHead]
    stamp: str = ""
    content: str = ""
    withheld: list[StoredInstanceHead] = []
    doubtful: list[StoredInstanceHead] = []


class StoredSettings(Struct):
    min_score: Score
    max_instances: int | None
    fast: bool


class StoredModelCopy(Struct):
    label: str
    file: Annotated[str, Meta(pattern=r"^models/[\w.-]+$")]
    sha256: str


class StoredManifest(Struct):
    version: int
    toonfit: str
    photos: str
    photos_from_here: str
    settings: StoredSettings
    searched: StoredSettings
    models: list[StoredModelCopy]
    complete: bool = False


class StoredCategory(Struct):
    box: Box
    category: str
    score: Score


class StoredCategories(Struct):
    """One line of categories.jsonl."""

    image: str
    content: str
    objects: list[StoredCategory]


def _manifest_from_1(old: dict[str, Any]) -> dict[str, Any]:
    settings = {"fast": True} | old["settings"]  # version 1 had only the fast search
    return old | {"settings": settings, "searched": settings}


MANIFEST_UPGRADES = {1: _manifest_from_1}
