"""Finding an album, a name with files attached, by sketching what it was filed under."""

from toonfit.sketch.filing import LibraryUpdate, add, confirm, remove
from toonfit.sketch.library import Album, Library
from toonfit.sketch.library_file import load
from toonfit.sketch.querying import AlbumRanking, RankedAlbum, query

__all__ = [
    "Album",
    "AlbumRanking",
    "Library",
    "LibraryUpdate",
    "RankedAlbum",
    "add",
    "confirm",
    "load",
    "query",
    "remove",
]
