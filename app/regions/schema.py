"""The stored form of a regions folder. These field names are the format, whatever the working classes call them."""

from msgspec import Struct

from toonfit.store.network_schema import StoredNetwork

REGIONS_VERSION = 1


class StoredRegions(Struct):
    """One line of regions.jsonl."""

    image: str
    width: int
    height: int
    features: str  # the path of its matrix, within the folder
    picture: str
    considered: int
    boxes: list[list[float]]


class StoredRecurringRegion(Struct):
    image: str
    region: int
    box: list[float]
    score: float


class StoredRegionsSummary(Struct):
    """summary.json."""

    version: int
    network: StoredNetwork
    recurring: list[list[StoredRecurringRegion]]
