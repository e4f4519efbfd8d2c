"""Finding the photos that show what a query shows: a photo, a crop of one, or a drawing."""

from toonfit.search.indexing import IndexUpdate, index
from toonfit.search.querying import SearchMatch, SearchResult, query

__all__ = ["IndexUpdate", "SearchMatch", "SearchResult", "index", "query"]
