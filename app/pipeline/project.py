"""A project that starts from photos alone: the examples that a person marks on them, and the first run."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from toonfit.base.errors import ToonfitError
from toonfit.features.maps import FeatureKind
from toonfit.io.files import check_output_folder, owned_folder, write_bytes
from toonfit.io.identity import identify
from toonfit.io.images import UnreadableError, read_drawing, read_photo
from toonfit.io.listing import find_photos, sample
from toonfit.io.paths import DRAWING_SUFFIXES, StrPath, path_of
from toonfit.landmarks.model import MAX_NAMED
from toonfit.landmarks.settings import DEFAULT_SETTINGS
from toonfit.pipeline.assistant import Assistant
from toonfit.pipeline.drawing_edits import point_name
from toonfit.pipeline.object_edits import Change, MoveLandmark, ObjectEditor
from toonfit.pipeline.resources import Resources
from toonfit.pipeline.running import run
from toonfit.store.catalogue import UnknownError
from toonfit.store.corrections import PLACED, box_of
from toonfit.store.journal import Journal
from toonfit.store.replacement import results_in
from toonfit.store.results import RESULTS_KIND, InstanceResult, LandmarkResult, PhotoResult
from toonfit.store.review_schema import StoredPhotoExample

EXAMPLES_FILE = "examples.jsonl"
EXAMPLES_FOLDER = "examples"  # what the first run is given: drawings/, photos/ and the latter's outlines
MOST_OFFERED = 300  # photos in the list, of which a person marks a handful


class ExampleEdit(Struct):
    image: str
    edit: Change


class ProjectView(Struct):
    folder: str
    photos: int
    offered: list[str]
    examples: list[str]
    drawings: list[str]
    points: list[str]  # the names on any example, in the order in which they were first given
    clicks: bool


@dataclass(frozen=True)
class _ExampleEditor(ObjectEditor):
    """Edits an object of which there is no model yet, so its only landmarks are those that a person names."""

    def _registered(self, instance: InstanceResult) -> InstanceResult:
        return instance

    def _with_landmark(self, instance: InstanceResult, move: MoveLandmark) -> InstanceResult:
        name = point_name(move.name)
        if not (0 <= move.x <= self.photo.width and 0 <= move.y <= self.photo.height):
            raise ToonfitError("That point is beside the photo.")
        others = [mark for mark in instance.landmarks if mark.name != name]
        new = [] if move.hidden else [LandmarkResult(name, round(move.x, 2), round(move.y, 2), PLACED, False)]
        return replace(instance, landmarks=others + new)


class Project:
    """One class, with at most one example on each photo. Every change is on the disk when its call returns."""

    def __init__(self, photos: StrPath, output: StrPath, features: FeatureKind) -> None:
        self.folder, self._features = check_output_folder(output, RESULTS_KIND), features
        self._given, self._photos = photos, find_photos(photos, [output])
        self._names = set(self._photos.names)
        if (results := results_in(self.folder)) and results.root.resolve() != self._photos.root.resolve():
            raise ToonfitError(f"{output} holds the results of {results.root}. Choose another folder with -o.")
        if not results:
            with owned_folder(self.folder, RESULTS_KIND):
                pass
        self._journal = Journal(self.folder / EXAMPLES_FILE, StoredPhotoExample)
        self._drawings = self.folder / EXAMPLES_FOLDER / "drawings"
        self.clicks = DEFAULT_SETTINGS[features].traces_edges

    def view(self) -> ProjectView:
        examples = self._examples()
        offered = sorted({*sample(self._names, MOST_OFFERED, 0), *examples})
        drawings = sorted(path.name for path in self._drawings.glob("[!.]*"))
        folder, points = self.folder.resolve().name, _point_order(list(examples.values()))
        return ProjectView(folder, len(self._names), offered, list(examples), drawings, points, self.clicks)

    def path(self, image: str) -> Path:
        if image not in self._names:
            raise UnknownError(f"{image} is not one of the photos.")
        return path_of(self._photos.root, image)

    def photo(self, image: str) -> PhotoResult:
        """A photo, with its example if it has one."""
        picture, instances = read_photo(self.path(image), 1), []
        if one := self._example(image):
            marks = [LandmarkResult(name, x, y, PLACED, False) for name, (x, y) in one.points.items()]
            instances = [InstanceResult("", 1, False, box_of(one.outline), one.outline, marks)]
        return PhotoResult(image, picture.width, picture.height, 0, None, instances)

    def edit(self, request: ExampleEdit, assistant: Assistant) -> None:
        """Save an edit. A new object takes the place of the photo's example, and keeps the points that are named."""
        image, edit = request.image, request.edit
        photo, path = self.photo(image), self.path(image)
        instances, index = _ExampleEditor(path, photo, {}, assistant, self.clicks).apply(photo.instances, edit)
        if index is None:
            self._journal.put(image, None)
            return
        points = {mark.name: (mark.x, mark.y) for mark in instances[0].landmarks}
        order = list(dict.fromkeys([*_point_order(list(self._examples().values())), *points]))
        if len(order) > MAX_NAMED:
            raise ToonfitError(f"A model takes at most {MAX_NAMED} named points.")
        self._journal.put(image, StoredPhotoExample(identify(path).content, instances[index].outline, points, order))

    def undo(self, *, redo: bool) -> str | None:
        """Take back the latest edit, or `redo` it. Gives its photo."""
        step = self._journal.redo() if redo else self._journal.undo()
        return step and step[0]

    def add_drawing(self, name: str, data: bytes) -> None:
        path = self._drawing(name)
        if path.exists():
            raise ToonfitError(f"There is a drawing named {name} already.")
        write_bytes(path, data)
        try:
            read_drawing(path, 1)
        except UnreadableError as error:
            path.unlink()
            raise ToonfitError(f"Cannot read {name}: {error.reason}") from None

    def remove_drawing(self, name: str) -> None:
        self._drawing(name).unlink(missing_ok=True)

    def learn(self, label: str, resources: Resources) -> None:
        """Learn from the examples and drawings, and localize every photo."""
        examples, folder = self._examples(), self.folder / EXAMPLES_FOLDER
        if not (examples or self.view().drawings):
            raise ToonfitError("Outline the thing on a photo first, or add a drawing of it.")
        shutil.rmtree(folder / "photos", ignore_errors=True)
        for image in examples:
            write_bytes(path_of(folder / "photos", image), self.path(image).read_bytes())
        named, order = {f"photos/{image}": one for image, one in examples.items()}, self.view().points
        marks = {on: {name: one.points[name] for name in order if name in one.points} for on, one in named.items()}
        write_bytes(folder / "outlines.json", _as_coco(named))
        run(
            folder,
            self._given,
            self.folder,
            name=label,
            landmarks={on: own for on, own in marks.items() if own} or None,
            outlines=folder / "outlines.json" if named else None,
            features=self._features,
            weights=resources.weights,
            seed=resources.seed,
            jobs=resources.jobs,
            progress=resources.progress,
            notify=resources.notify,
        )

    def _example(self, image: str) -> StoredPhotoExample | None:
        one = self._journal.get(image) if image in self._names else None
        return one if one and one.content == identify(self.path(image)).content else None

    def _examples(self) -> dict[str, StoredPhotoExample]:
        """Those whose photos are unchanged, the one that was edited last at the end."""
        return {image: one for image in self._journal.standing() if (one := self._example(image))}

    def _drawing(self, name: str) -> Path:
        if Path(name).name != name or name.startswith(".") or "\0" in name:
            raise ToonfitError(f"{name!r} is not a plain file name.")
        if Path(name).suffix.lower() not in DRAWING_SUFFIXES:
            raise ToonfitError(f"{name} is not a picture, an SVG or a PDF.")
        return self._drawings / name


def _point_order(examples: Sequence[StoredPhotoExample]) -> list[str]:
    """The names that are in use, in the order that the latest edit saved."""
    used = {name for one in examples for name in one.points}
    return [name for name in dict.fromkeys(name for one in reversed(examples) for name in one.order) if name in used]


def _as_coco(examples: dict[str, StoredPhotoExample]) -> bytes:
    """COCO joins an object's polygons, which fills its holes. An example has only an outer outline anyway."""
    images = [{"id": number, "file_name": name} for number, name in enumerate(examples)]
    annotations = [
        {"image_id": number, "segmentation": [[value for point in ring for value in point] for ring in one.outline]}
        for number, one in enumerate(examples.values())
    ]
    return msgspec.json.encode({"images": images, "annotations": annotations})
