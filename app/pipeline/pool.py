"""The photos that phase II learns from, and what a person has said of them."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from toonfit.base.errors import ToonfitError
from toonfit.base.mapping import MapFn
from toonfit.features.maps import Extractor
from toonfit.inference.scene import SCENE_SIDE, Original, Scene
from toonfit.io.arguments import path_argument
from toonfit.io.identity import content_of
from toonfit.io.images import Picture, read_photo
from toonfit.io.inputs import Named, without_notes
from toonfit.io.listing import sample
from toonfit.io.pairing import pair_names
from toonfit.io.paths import StrPath
from toonfit.io.tables import read_table, read_text
from toonfit.progress import Note, Notify
from toonfit.store.advice import Advice
from toonfit.transfer.retrain import Hint

MAX_ADVISED = 100  # each costs about 10 MB while learning, and accuracy levels off long before


class PhotoOrigin(NamedTuple):
    content: str
    scale: tuple[float, float]  # the file's pixels to one of the scene's


class Pool(NamedTuple):
    scenes: list[Scene]
    hints: dict[str, Hint]
    origins: dict[str, PhotoOrigin]

    def __or__(self, other: "Pool") -> "Pool":
        scenes = sorted([*self.scenes, *other.scenes], key=lambda scene: scene.name)
        return Pool(scenes, self.hints | other.hints, self.origins | other.origins)

    def only(self, names: Container[str]) -> "Pool":
        scenes = [scene for scene in self.scenes if scene.name in names]
        hints = {name: hint for name, hint in self.hints.items() if name in names}
        return Pool(scenes, hints, {scene.name: self.origins[scene.name] for scene in scenes})


def read_pool(photos: Named, names: Sequence[str], extractor: Extractor, map_fn: MapFn, notify: Notify) -> Pool:
    """Read photos as scenes, with no hints."""
    pictures = read_pictures(photos, names, map_fn, notify)
    return _pool_of(photos, pictures, {}, extractor, map_fn)


def read_advised(
    photos: Named, advice: Mapping[str, Advice], extractor: Extractor, seed: int, map_fn: MapFn, notify: Notify
) -> Pool:
    """Read the advised photos, or a sample of them, with their hints."""
    pictures = read_pictures(photos, sample_advised(advice, seed, notify), map_fn, notify)
    hints = {name: advice[name].hint(picture) for name, picture in pictures.items()}
    return _pool_of(photos, pictures, hints, extractor, map_fn)


def _pool_of(
    photos: Named, pictures: Mapping[str, Picture], hints: dict[str, Hint], extractor: Extractor, map_fn: MapFn
) -> Pool:
    def scene(name: str) -> Scene:
        original = Original(lambda: read_photo(photos.source(name)).pixels, pictures[name].scale)
        return Scene(name, pictures[name].pixels, extractor, original=original)

    contents = map_fn(content_of, map(photos.source, pictures))
    origins = {
        name: PhotoOrigin(content, pictures[name].scale) for name, content in zip(pictures, contents, strict=True)
    }
    return Pool(list(map(scene, pictures)), hints, origins)


def read_pictures(photos: Named, names: Iterable[str], map_fn: MapFn, notify: Notify) -> dict[str, Picture]:
    """Read photos at the size that is searched. An unreadable one is named and left out."""

    def read(name: str) -> tuple[str, Picture] | Note:
        try:
            return name, read_photo(photos.source(name), SCENE_SIDE)
        except ToonfitError as error:
            return Note(str(error), unreadable=True)

    return dict(without_notes(map_fn(read, names), notify))


def sample_advised(names: Iterable[str], seed: int, notify: Notify) -> list[str]:
    names = list(names)
    if len(names) > MAX_ADVISED:
        notify(Note(f"Learning from a sample of {MAX_ADVISED} of the {len(names):,} photos that you marked."))
    return sample(names, MAX_ADVISED, seed)


def accepted_in(accepted: StrPath | Sequence[str], photos: Named) -> dict[str, Advice]:
    """Read a list of photos by name, one a line or in a CSV's column `image`."""
    if isinstance(accepted, Sequence) and not isinstance(accepted, str):
        origin, names = "The list of accepted photos", list(accepted)
        if not all(isinstance(name, str) for name in names):
            raise ToonfitError(f"{origin} must hold their names as text.")
    elif path_argument(accepted, "accepted").suffix.lower() in (".csv", ".tsv"):
        origin, names = str(accepted), [row.text("image") for row in read_table(accepted, ["image"])]
    else:
        origin, names = str(accepted), [line.strip().strip('"') for line in read_text(accepted).split("\n")]
    names = list(dict.fromkeys(filter(None, names)))
    if not names:
        raise ToonfitError(f"{origin} names no photos.")
    paired = pair_names(photos.names, names, origin, photos.root)
    if missing := set(range(len(names))) - set(paired.values()):
        raise ToonfitError(f"{origin} names {names[min(missing)]!r}, which is not one of the photos.")
    return dict.fromkeys(paired, Advice())
