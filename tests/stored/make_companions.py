"""Write this version's small classifiers, search index, sketch library and regions, for test_stored_companions.py.

Run it when a format's version is raised. It keeps the files that are there:

    PYTHONPATH=tests python tests/stored/make_companions.py
"""

import gzip
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import skimage.data
from doodles import SHAPES, doodle
from scenery import fish_photo
from toy_network import save

import toonfit
from toonfit import classify, regions, search, sketch
from toonfit.classify.model_file import CLASSIFIER_FILE
from toonfit.regions.schema import REGIONS_VERSION
from toonfit.search.index_file import VERSION as INDEX_VERSION
from toonfit.sketch.library_file import LIBRARY_FILE

HERE = Path(__file__).parent
PHOTOS = {"cat": skimage.data.chelsea(), "cup": skimage.data.coffee()}


def classifier(path):
    classify.train(PHOTOS, path, network="dinov2-small")


def instance_classifier(path):
    """With landmark shapes and augmentation, of the fish that the first stored model finds."""
    for seed in range(2):
        save(path.parent / "fish" / "orange" / f"{seed}.png", fish_photo(seed))
        save(path.parent / "fish" / "green" / f"{seed}.png", fish_photo(seed + 2)[..., [1, 0, 2]])
    model = HERE / "release-1" / "out" / "models" / "fish.toonfit"
    results = toonfit.localize(path.parent / "fish", model, path.parent / "out", min_score=0, max_instances=1)
    classify.train(results.folder, path, network="dinov2-small", augment=True)


def search_index(path):
    search.index(PHOTOS, path)
    path.write_bytes(gzip.compress(path.read_bytes(), mtime=0))


def sketch_library(path):
    for name in SHAPES:
        sketch.add(path, doodle(name), name)


def regions_folder(path):
    """Zipped, since its hidden list of checksums must stay true to its files."""
    photos = {"one": fish_photo(0)[::2, ::2], "two": fish_photo(1)[::2, ::2]}
    regions.write(photos, folder := path.with_suffix(""), count=4)
    shutil.make_archive(folder, "zip", folder)


WRITERS = {
    f"classifier-{CLASSIFIER_FILE.version}": classifier,
    f"instance-classifier-{CLASSIFIER_FILE.version}": instance_classifier,
    f"search-index-{INDEX_VERSION}.gz": search_index,
    f"sketch-library-{LIBRARY_FILE.version}": sketch_library,
    f"regions-{REGIONS_VERSION}.zip": regions_folder,
}

if __name__ == "__main__":
    for name, write in WRITERS.items():
        if not (HERE / name).exists():
            with TemporaryDirectory() as scratch:
                write(Path(scratch, name))
                shutil.copy(Path(scratch, name), HERE)
