"""The lengths that a person has measured on photos, which give their scales."""

import math

from toonfit.base.errors import ToonfitError
from toonfit.io.identity import identify
from toonfit.store.catalogue import Catalogue
from toonfit.store.journal import Journal
from toonfit.store.review_schema import StoredScaleBar

SCALE_BARS_FILE = "scale-bars.jsonl"


class ScaleBars:
    """At most one on each photo. Like a correction, it follows the photo's content."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._journal = catalogue, Journal(catalogue.results.folder / SCALE_BARS_FILE, StoredScaleBar)

    def save(self, image: str, bar: StoredScaleBar | None) -> None:
        if bar and math.dist(*bar.ends) < 1:
            raise ToonfitError("The two points are in one place. Click two marks that are far apart.")
        if not (content := self._catalogue.result(image).content):  # a result of version 1
            content = identify(self._catalogue.results.photo_path(image)).content
        self._journal.put(image, bar, content)

    def scales(self) -> dict[str, float]:
        """The length of a pixel in each photo that has a bar."""
        bars = ((content, self._journal.get(content)) for content in self._journal.standing())
        return {
            image: float(f"{bar.length / math.dist(*bar.ends):.6g}")
            for content, bar in bars
            if bar
            for image in self._catalogue.showing(content) or self._named(content)
        }

    def _named(self, content: str) -> list[str]:
        """Results of version 1 have no content ids, so their bars are known by name."""
        return [
            image
            for image in self._catalogue.names
            if self._journal.last_key(image) == content and not self._catalogue.result(image).content
        ]
