"""Write this version's small results folder, with its model, for test_stored_results.py.

Run it when the model's or the manifest's version is raised, and keep the earlier folders as they are:

    PYTHONPATH=tests python tests/stored/make_results.py
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from scenery import fish_drawing, write_fish_photos

import toonfit
from toonfit.store.model_file import MODEL_FILE
from toonfit.store.results import MANIFEST_FILE, MANIFEST_VERSION

if __name__ == "__main__":
    target = Path(__file__).with_name(f"results-{MANIFEST_VERSION}-model-{MODEL_FILE.version}")
    with TemporaryDirectory() as scratch:
        model = toonfit.learn(fish_drawing(), name="fish", landmarks={"1": {"eye": (55, 68)}}, features="classic")
        photos = write_fish_photos(Path(scratch, "photos"), 1)
        results = toonfit.localize(photos, model, Path(scratch, "out"), min_score=0, max_instances=1)
        manifest = results.folder / MANIFEST_FILE
        manifest.write_text(manifest.read_text().replace(scratch, ""))
        unwanted = shutil.ignore_patterns(".*", "thumbnails", "report.html")
        shutil.copytree(results.folder, target, ignore=unwanted, dirs_exist_ok=True)
    print(f"Wrote {target}")
