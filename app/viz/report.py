"""What a results folder holds, in a sentence and as report.html."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from toonfit.progress import counted
from toonfit.store.categories import Categories
from toonfit.store.results import REPORT_FILE, PhotoResult, Results, thumbnail_of
from toonfit.viz.pages import Card, write_gallery

MAX_CARDS = 50_000  # 6 MB of page; past it, the report shows the two ends of the scores


@dataclass
class RunSummary:
    photos: int = 0
    found: int = 0  # photos with an instance
    unreadable: int = 0
    labels: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, results: Iterable[PhotoResult]) -> "RunSummary":
        tally = cls()
        for result in results:
            tally.add(result)
        return tally

    def add(self, result: PhotoResult) -> None:
        self.photos += 1
        self.found += bool(result.instances)
        self.unreadable += bool(result.error)
        self.labels.update(instance.label for instance in result.instances)

    def __str__(self) -> str:
        photos, skipped = counted(self.photos, "photo"), f"; {self.unreadable:,} unreadable" if self.unreadable else ""
        if not self.found:
            return f"Found nothing in {photos}{skipped}."
        objects = counted(self.labels.total(), "object")
        return f"Found {objects} ({_listed(self.labels)}) in {self.found:,} of {photos}{skipped}."


def write_report(results: Results) -> None:
    """Write report.html, a gallery of the folder's thumbnails."""
    tally, cards, categories = RunSummary(), [], Categories(results)
    for result in results.heads():
        tally.add(result)
        cards.append(_card(result, categories))
        if len(cards) >= 2 * MAX_CARDS:
            cards = _both_ends(cards)
    summary = f"{tally} An object must score {results.manifest.settings.min_score:g}; hollow landmarks are doubtful."
    if tally.photos > MAX_CARDS:
        cards = _both_ends(cards)
        summary += f" Shown are the {MAX_CARDS // 2:,} highest and the {MAX_CARDS // 2:,} lowest scores."
    title = f"toonfit: {', '.join(model.label for model in results.manifest.models)}"
    write_gallery(results.folder / REPORT_FILE, title, summary, cards)


def _card(result: PhotoResult, categories: Categories) -> Card:
    if result.error:
        return Card(result.image, 0, f"unreadable: {result.error}", "")
    caption = _listed(Counter(instance.label for instance in result.instances)) or "nothing found"
    classes = [one.category for one in categories.of(result)] or [one.category or "" for one in result.instances]
    if classed := _listed(Counter(filter(None, classes))):
        caption += f"; classified as {classed}"
    return Card(result.image, result.score, caption, thumbnail_of(result))


def _both_ends(cards: list[Card]) -> list[Card]:
    ranked = sorted(cards, key=lambda card: card.score)
    return ranked[: MAX_CARDS // 2] + ranked[-(MAX_CARDS // 2) :]


def _listed(labels: Counter[str]) -> str:
    return ", ".join(f"{count:,} {label}" for label, count in labels.most_common())
