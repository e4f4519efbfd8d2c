"""What a results folder holds, in a sentence and as report.html."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from toonfit.base.errors import ToonfitError
from toonfit.progress import counted
from toonfit.store.categories import Categories
from toonfit.store.corrections import CORRECTIONS_FILE, Corrections
from toonfit.store.result_lines import decode_head
from toonfit.store.results import REPORT_FILE, PhotoResult, Results, thumbnail_of
from toonfit.viz.pages import Card, Overlay, write_gallery

MAX_CARDS = 50_000  # 6 MB of page; past it, the report shows the two ends of the scores
MAX_POINTS = 400_000  # of outlines and landmarks in the viewer: another 8 MB, and some thousand photos
LEAST_POINTS = 50  # that a photo counts for, which bounds the time spent on empty ones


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
    tally, cards, categories, corrections = RunSummary(), [], Categories(results), _corrections_in(results)
    for offset, result in results.with_offsets(decode_head):
        tally.add(result)
        card = _card(result, categories)
        if corrections and corrections.key_of(result) and (verdict := corrections.apply(results.at(offset)).verdict):
            card = card._replace(caption=f"{card.caption}; {verdict} in review")
        cards.append((card, offset))
        if len(cards) >= 2 * MAX_CARDS:
            cards = _both_ends(cards)
    summary = f"{tally} An object must score {results.manifest.settings.min_score:g}; hollow landmarks are doubtful."
    if tally.photos > MAX_CARDS:
        cards = _both_ends(cards)
        summary += f" Shown are the {MAX_CARDS // 2:,} highest and the {MAX_CARDS // 2:,} lowest scores."
    title = f"toonfit: {', '.join(model.label for model in results.manifest.models)}"
    overlays = _overlays(results, cards, corrections)
    write_gallery(results.folder / REPORT_FILE, title, summary, [card for card, _ in cards], overlays)


def refresh_report(results: Results) -> None:
    """Write a finished folder's report.html again, if a person has said anything since it was written."""
    said, report = results.folder / CORRECTIONS_FILE, results.folder / REPORT_FILE
    if (
        results.manifest.complete
        and said.exists()
        and report.exists()
        and said.stat().st_mtime >= report.stat().st_mtime
    ):
        write_report(results)


def _corrections_in(results: Results) -> Corrections | None:
    with suppress(ToonfitError):  # a damaged journal must not fail a run: review and export tell of it
        return Corrections(results) or None
    return None


def _overlays(results: Results, cards: list[tuple[Card, int]], corrections: Corrections | None) -> dict[str, Overlay]:
    """Describe the photos as review left them, from both ends of the scores inwards, as far as MAX_POINTS go."""
    ranked, overlays, points = sorted(cards, key=lambda pair: pair[0].score), {}, 0
    for step in range(len(ranked)):
        card, offset = ranked[~(step // 2) if step % 2 else step // 2]
        if card.picture and points < MAX_POINTS:
            result = results.at(offset)
            result = corrections.apply(result).result if corrections else result
            overlays[card.name] = overlay = Overlay.of(result, results.photo_path(card.name), results.folder)
            points += max(overlay.points, LEAST_POINTS)
    return overlays


def _card(result: PhotoResult, categories: Categories) -> Card:
    if result.error:
        return Card(result.image, 0, f"unreadable: {result.error}", "")
    caption = _listed(Counter(instance.label for instance in result.instances)) or "nothing found"
    classes = [one.category for one in categories.of(result)] or [one.category or "" for one in result.instances]
    if classed := _listed(Counter(filter(None, classes))):
        caption += f"; classified as {classed}"
    return Card(result.image, result.score, caption, thumbnail_of(result))


def _both_ends(cards: list[tuple[Card, int]]) -> list[tuple[Card, int]]:
    ranked = sorted(cards, key=lambda pair: pair[0].score)
    return ranked[: MAX_CARDS // 2] + ranked[-(MAX_CARDS // 2) :]


def _listed(labels: Counter[str]) -> str:
    return ", ".join(f"{count:,} {label}" for label, count in labels.most_common())
