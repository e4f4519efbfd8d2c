"""Results and models that earlier versions wrote still open. stored/make_results.py writes this version's."""

from pathlib import Path

import pytest
from scenery import fish_photo

import toonfit
from toonfit.store.model_file import MODEL_FILE
from toonfit.store.results import MANIFEST_VERSION

FOLDERS = sorted((Path(__file__).parent / "stored").glob("results-*-model-*"))


def test_this_version_has_a_stored_sample():
    assert f"results-{MANIFEST_VERSION}-model-{MODEL_FILE.version}" in [folder.name for folder in FOLDERS]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_stored_results_open_and_their_model_still_finds_its_named_point(folder):
    results = toonfit.open_results(folder)
    (stored,) = results
    assert (stored.image, stored.width, stored.height) == ("0.png", 300, 210)
    model = toonfit.learn(start=results.models()["fish"])
    found = toonfit.localize_photo(fish_photo(0), model, min_score=0)
    then, now = ({m.name: (m.x, m.y) for m in result.instances[0].landmarks}["eye"] for result in (stored, found))
    assert now == pytest.approx(then, abs=20)
