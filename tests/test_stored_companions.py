"""Files that earlier versions wrote still open, and still give the right answers.

stored/make_companions.py writes this version's.
"""

import gzip
import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from doodles import doodle
from scenery import fish_photo
from toy_network import save

import toonfit
from toonfit import classify, regions, search, sketch
from toonfit.classify.model_file import CLASSIFIER_FILE
from toonfit.search import indexing, querying
from toonfit.sketch.library_file import LIBRARY_FILE

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("version", [1])
def test_classifier(version):
    (prediction,) = classify.predict(skimage.data.chelsea()[:, ::-1], STORED / f"classifier-{version}")
    assert prediction.labels == ("cat",)
    assert prediction.scores[0] > 0.9


def unpacked_index(folder, version):
    (folder / "index").write_bytes(gzip.decompress((STORED / f"search-index-{version}.gz").read_bytes()))
    return folder / "index"


@pytest.mark.parametrize("version", [1, 2])
def test_search_index(tmp_path, monkeypatch, version):
    before = unpacked_index(tmp_path, version).read_bytes()
    assert search.query(tmp_path / "index", skimage.data.chelsea())[0].matches[0].image == "cat"
    assert (tmp_path / "index").read_bytes() == before
    assert search.index({"woman": skimage.data.astronaut()}, tmp_path / "index").total == 3
    monkeypatch.setattr(querying.retrieval, "SHORTLIST", 1)  # so that the stored codes count too
    (match,) = search.query(tmp_path / "index", skimage.data.coffee(), top=1)[0].matches
    assert (match.image, match.score) == ("cup", pytest.approx(1, abs=0.03))


def test_the_files_in_a_first_search_index_are_not_computed_again(tmp_path, monkeypatch):
    index, photos = unpacked_index(tmp_path, 1), tmp_path / "photos"
    with closing(sqlite3.connect(index)) as database, database:  # the stored index is of arrays, which have no path
        for name, path in (("cat", photos / "cat.png"), ("cup", photos / "drive" / "cup.png")):
            status = save(path, skimage.data.chelsea() if name == "cat" else skimage.data.coffee()).stat()
            stamp = f"{status.st_size:x}-{status.st_mtime_ns:x}-{status.st_ctime_ns:x}"
            database.execute("UPDATE photos SET image = ?, stamp = ? WHERE image = ?", (str(path), stamp, name))
    monkeypatch.setattr(indexing, "embed_windows", None)
    (photos / "drive").rename(tmp_path / "unplugged")
    assert search.index(photos, index) == search.IndexUpdate(added=0, removed=1, total=1)
    (tmp_path / "unplugged").rename(photos / "drive")
    (photos / "cat.png").rename(photos / "renamed.png")
    assert search.index(photos, index) == search.IndexUpdate(added=2, removed=1, total=2, reused=2)
    assert search.query(index, skimage.data.coffee())[0].matches[0].image.endswith("cup.png")


@pytest.mark.parametrize("version", [1])
def test_sketch_library(tmp_path, version):
    library = shutil.copy(STORED / f"sketch-library-{version}", tmp_path)
    assert [sketch.confirm(library, doodle("house", seed), "house").examples for seed in (None, 1)] == [0, 1]
    for method in ("network", "marqs"):
        assert sketch.query(library, doodle("star", 1), method=method)[0].albums[0].album == "star"


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize(
    ("form", "name"),
    [(CLASSIFIER_FILE, "classifier"), (CLASSIFIER_FILE, "instance-classifier"), (LIBRARY_FILE, "sketch-library")],
)
def test_a_format_changes_only_with_its_version(tmp_path, form, name):
    stored = STORED / f"{name}-{form.version}"
    form.save(form.load(stored), tmp_path / "again")
    assert members_of(tmp_path / "again") == members_of(stored)


@pytest.mark.parametrize("version", [1])
def test_a_classifier_of_instances_still_knows_its_models_landmarks(tmp_path, version):
    save(tmp_path / "photos" / "green.png", fish_photo(2)[..., [1, 0, 2]])  # one that it was trained on
    model = STORED / "release-1" / "out" / "models" / "fish.toonfit"
    toonfit.localize(tmp_path / "photos", model, tmp_path / "out", min_score=0, max_instances=1, fast=True)
    notes = []
    (prediction,) = classify.predict(tmp_path / "out", STORED / f"instance-classifier-{version}", notify=notes.append)
    assert (prediction.labels, notes) == (("green",), [])


@pytest.mark.parametrize("version", [1])
def test_a_regions_folder_is_replaced_by_one_of_the_same_form(tmp_path, version):
    def form():
        summary = json.loads((tmp_path / "summary.json").read_text())
        line = json.loads((tmp_path / "regions.jsonl").read_text().splitlines()[0])
        records = summary, summary["network"], summary["recurring"][0][0], line
        features = np.load(tmp_path / line["features"])
        fields = [{key: type(value) for key, value in record.items()} for record in records]
        return fields, summary["version"], features.shape, features.dtype, sorted(tmp_path.rglob("[!.]*"))

    shutil.unpack_archive(STORED / f"regions-{version}.zip", tmp_path)
    before = form()
    regions.write({"three": fish_photo(0)[::2, ::2], "four": fish_photo(1)[::2, ::2]}, tmp_path, count=4)
    assert form() == before
    assert "three" in (tmp_path / "regions.jsonl").read_text()
