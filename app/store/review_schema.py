"""The stored form of what review writes: its journals and provenance.json. Its field names are the file format.

The journals are append-only, so a file may hold lines of several versions: their records only gain optional fields.
"""

from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta, Struct

from toonfit.io.coordinates import Side
from toonfit.store.results_schema import Point, Ring, StoredInstance

JOURNAL_VERSION = 2
PROVENANCE_VERSION = 2
CHECKSUMS_VERSION = 1

# accepted: the instances are right. corrected: a person changed them. absent: the object is not there.
# rejected: the result is wrong, and nobody has said what is right.
Verdict: TypeAlias = Literal["accepted", "corrected", "absent", "rejected"]
Span: TypeAlias = tuple[int, int]  # the start and stop of a slice
PadStrokes: TypeAlias = Annotated[list[Annotated[list[Point], Meta(min_length=1)]], Meta(min_length=1)]


class StoredFingerprint(Struct):
    size: int
    time: int  # in nanoseconds
    sha256: str  # of the whole file


class StoredCorrection(Struct, omit_defaults=True):
    verdict: Verdict
    width: Side
    height: Side
    instances: list[StoredInstance]
    layouts: dict[str, str]
    photo: StoredFingerprint | None = None  # only in version 1, whose lines have no content id
    hidden: list[tuple[int, str]] = []  # an instance's index, and a landmark that cannot be seen on it
    dismissed: list[StoredInstance] = []  # what was deleted, relabelled or rejected, under its old label
    # With a span, the list above holds only a change: it takes the place of that span of the photo's earlier list.
    instances_span: Span | None = None
    dismissed_span: Span | None = None


class StoredChoices(Struct):
    left_out: dict[str, bool] = {}
    pads: dict[str, PadStrokes] = {}
    points: dict[str, dict[str, Point]] = {}
    drawings: dict[str, str] = {}  # version 1 lacks these two
    order: list[str] = []


class StoredPhotoExample(Struct):
    """What a person marked on a photo before there was a model."""

    content: str
    outline: Annotated[list[Ring], Meta(min_length=1)]
    points: dict[str, Point]
    order: list[str]  # of the names on all the examples at the time


class StoredScaleBar(Struct):
    ends: tuple[Point, Point]
    length: Annotated[float, Meta(gt=0)]  # in the user's unit


class StoredAdvice(Struct):
    present: bool | None
    outline: list[list[Point]]
    landmarks: dict[str, Point]
    others: list[Annotated[list[Ring], Meta(min_length=1)]] = []
    mistakes: list[Annotated[list[Ring], Meta(min_length=1)]] = []
    other_landmarks: list[dict[str, Point]] = []


class StoredAnnotation(Struct):
    image: str
    content: str
    advice: StoredAdvice
    checksum: str


class StoredRunInputs(Struct):
    digest: str
    annotations: dict[str, list[StoredAnnotation]]
    automatic: bool


class StoredChangedPhoto(Struct):
    image: str
    change: Literal["found", "lost", "moved"]
    overlap: float
    thumbnail: str = ""


class StoredChanges(Struct):
    photos: int
    counts: dict[str, int]
    most_changed: list[StoredChangedPhoto]
    agreement: tuple[float, float] | None
    new_landmarks: list[str]
    notes: list[str]


class StoredReview(Struct):
    given: dict[str, StoredChoices]
    learned: dict[str, StoredChoices]
    corrections: str
    changes: StoredChanges | None


class StoredProvenance(Struct):
    version: int
    models: list[str]  # their checksums: `run` and `review` say nothing of any that take their place
    run: StoredRunInputs
    review: StoredReview | None
    advice: dict[str, list[StoredAnnotation]]


class StoredChecksums(Struct):
    """checksums.json: the content id of each photo that version 1 knew by the SHA-256 of its whole file."""

    version: int
    contents: dict[str, str]


def _provenance_from_1(old: dict[str, Any]) -> dict[str, Any]:
    def annotations(told: dict[str, Any]) -> dict[str, Any]:
        return {
            label: [
                {"image": image, "content": "", "advice": one["advice"], "checksum": one["photo"]}
                for image, one in photos.items()
            ]
            for label, photos in told.items()
        }

    brief, review = old["provenance"]["brief"], old["provenance"]["review"]
    run = {"digest": brief["digest"], "annotations": annotations(brief["told"]), "automatic": brief["automatic"]}
    return old | {"run": run, "review": review, "advice": annotations(review["told"] if review else {})}


PROVENANCE_UPGRADES = {1: _provenance_from_1}
