"""Finding an album, a name with files attached, by sketching what it was filed under."""

from toonfit.sketch.filing import Added, add, confirm
from toonfit.sketch.library import Album, Library, load
from toonfit.sketch.querying import Answer, Ranked, query

__all__ = ["Added", "Album", "Answer", "Library", "Ranked", "add", "confirm", "load", "query"]
