"""Finding the photos that show what a query shows: a photo, a crop of one, or a drawing."""

from toonfit.search.indexing import Indexed, index
from toonfit.search.querying import Answer, Match, query

__all__ = ["Answer", "Indexed", "Match", "index", "query"]
