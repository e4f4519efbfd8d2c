"""Files that earlier versions wrote still open, and still give the right answers."""

import gzip
import shutil
from pathlib import Path

import pytest
import skimage.data
from doodles import doodle

from toonfit import classify, search, sketch
from toonfit.search import querying

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("version", [1])
def test_classifier(version):
    (prediction,) = classify.predict(skimage.data.chelsea()[:, ::-1], STORED / f"classifier-{version}")
    assert prediction.labels == ("cat",)
    assert prediction.scores[0] > 0.9


@pytest.mark.parametrize("version", [1])
def test_search_index(tmp_path, monkeypatch, version):
    (tmp_path / "index").write_bytes(gzip.decompress((STORED / f"search-index-{version}.gz").read_bytes()))
    assert search.index({"woman": skimage.data.astronaut()}, tmp_path / "index").total == 3
    monkeypatch.setattr(querying.retrieval, "SHORTLIST", 1)  # so that the stored codes count too
    (match,) = search.query(tmp_path / "index", skimage.data.coffee(), top=1)[0].matches
    assert (match.image, match.score) == ("cup", pytest.approx(1, abs=0.03))


@pytest.mark.parametrize("version", [1])
def test_sketch_library(tmp_path, version):
    library = shutil.copy(STORED / f"sketch-library-{version}", tmp_path)
    sketch.confirm(library, doodle("house", 1), "house")
    for method in ("network", "marqs"):
        assert sketch.query(library, doodle("star", 1), method=method)[0].albums[0].album == "star"
