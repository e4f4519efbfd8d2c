"""Write this version's small classifier, search index and sketch library, for test_stored_companions.py.

Run it when a format's version is raised, and keep the earlier files as they are:

    PYTHONPATH=tests python tests/stored/make_companions.py
"""

import gzip
from pathlib import Path
from tempfile import TemporaryDirectory

import skimage.data
from doodles import SHAPES, doodle

from toonfit import classify, search, sketch
from toonfit.classify.model import CLASSIFIER_FILE
from toonfit.search.store import VERSION
from toonfit.sketch.library import LIBRARY_FILE

if __name__ == "__main__":
    here, photos = Path(__file__).parent, {"cat": skimage.data.chelsea(), "cup": skimage.data.coffee()}
    examples = {name: [photo] for name, photo in photos.items()}
    classify.train(examples, here / f"classifier-{CLASSIFIER_FILE.version}", network="dinov2-small")
    with TemporaryDirectory() as scratch:
        search.index(photos, index := Path(scratch, "index"))
        (here / f"search-index-{VERSION}.gz").write_bytes(gzip.compress(index.read_bytes(), mtime=0))
        for name in SHAPES:
            sketch.add(library := Path(scratch, "library"), doodle(name), name)
        (here / f"sketch-library-{LIBRARY_FILE.version}").write_bytes(library.read_bytes())
