"""What relearning changed."""

import heapq
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from toonfit.landmarks.model import Model
from toonfit.pipeline.polygons import overlap
from toonfit.store.catalogue import Catalogue
from toonfit.store.provenance import ChangedPhoto, Changes
from toonfit.store.results import PhotoResult, Results, thumbnail_of

UNMOVED = 0.95  # an overlap with the earlier outline above which the eye sees no change
MOST_SHOWN = 60


def compare(before: Catalogue, after: Results, models: Sequence[Model], notes: list[str]) -> Changes:
    """Summarise how the results of relearned models differ from the earlier ones."""
    changed, agreements = [], []
    for new in after:
        old = before.result(new.image)
        if change := change_between(old, new):
            changed.append(change)
        if before.verdicts.get(new.image) == "corrected":
            true = before.corrections.apply(old).result
            agreements.append((_overlap(true, old), _overlap(true, new)))
    return Changes(
        len(before),
        dict(Counter(photo.change for photo in changed)),
        heapq.nsmallest(MOST_SHOWN, changed, lambda photo: photo.overlap),
        (fmean(old for old, _ in agreements), fmean(new for _, new in agreements)) if agreements else None,
        [name for model in models for name in model.named_order if name not in before.models[model.label].names],
        notes,
    )


def change_between(old: PhotoResult, new: PhotoResult) -> ChangedPhoto | None:
    """How a photo's result has changed, if the eye sees it."""
    more, alike = len(new.instances) - len(old.instances), _overlap(old, new)
    if not more and alike >= UNMOVED:
        return None
    return ChangedPhoto(new.image, "found" if more > 0 else "lost" if more else "moved", alike, thumbnail_of(old))


def _overlap(one: PhotoResult, other: PhotoResult) -> float:
    return round(overlap(*([found.outline for found in result.instances] for result in (one, other))), 3)
