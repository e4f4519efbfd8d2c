"""The classes that a classifier gave to a folder's objects.

They are stored by photo content and box, apart from the results, so they outlast corrections, renames and relearning.
"""

from collections.abc import Iterable, Sequence

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from toonfit.base.errors import ToonfitError
from toonfit.io.files import Versioned, atomic_write, check_version
from toonfit.io.identity import identify
from toonfit.store.result_lines import encode_result
from toonfit.store.result_records import same_objects
from toonfit.store.results import RESULTS_FILE, InstanceResult, PhotoResult, Results
from toonfit.store.results_schema import CATEGORIES_VERSION, StoredCategories, StoredCategory

CATEGORIES_FILE = "categories.jsonl"


class Categories:
    """The predicted classes in a results folder."""

    def __init__(self, results: Results) -> None:
        self.path = results.folder / CATEGORIES_FILE
        self.by_content = {line.content: line for line in self._read()}
        self._by_name = {line.image: line for line in self.by_content.values()}  # for results of version 1

    def of(self, result: PhotoResult) -> list[StoredCategory]:
        """The classes given to the objects of a photo."""
        line = self.by_content.get(result.content) if result.content else self._by_name.get(result.image)
        return line.objects if line else []

    def apply(self, result: PhotoResult) -> PhotoResult:
        """Give each instance the class of the object that lay where it lies."""
        if not (objects := self.of(result)):
            return result
        matches = same_objects([one.box for one in result.instances], objects)
        classed = [
            replace(one, category=match.category, category_score=match.score) if match else one
            for one, match in zip(result.instances, matches, strict=True)
        ]
        return replace(result, instances=classed)

    def _read(self) -> list[StoredCategories]:
        if not self.path.exists():
            return []
        try:
            with self.path.open(encoding="utf-8-sig") as file:
                version = msgspec.json.decode(file.readline(), type=Versioned).version
                check_version(self.path, version, CATEGORIES_VERSION)
                return [msgspec.json.decode(line, type=StoredCategories) for line in file if line.strip()]
        except (ValueError, RecursionError, msgspec.MsgspecError) as error:
            raise ToonfitError(f"{self.path} is damaged: {error}") from None


def record_categories(results: Results, answers: Iterable[tuple[PhotoResult, Sequence[InstanceResult]]]) -> None:
    """Store the `category` of each photo's instances, and copy it into results.jsonl. The caller holds the folder."""
    categories = Categories(results)
    lines = categories.by_content
    for photo, instances in answers:
        content = photo.content or identify(results.photo_path(photo.image)).content
        objects = [
            StoredCategory(one.box, one.category, one.category_score)
            for one in instances
            if one.category is not UNSET and one.category_score is not UNSET
        ]
        lines[content] = StoredCategories(photo.image, content, objects)
    with atomic_write(categories.path) as file:
        file.writelines(msgspec.json.encode(line) + b"\n" for line in (Versioned(CATEGORIES_VERSION), *lines.values()))
    with atomic_write(results.folder / RESULTS_FILE) as file:
        file.writelines(map(encode_result, map(Categories(results).apply, results)))
