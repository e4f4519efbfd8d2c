"""Relearning forgets nothing that a run was told, and a later run forgets nothing that was relearned."""

import json

import numpy as np
import pytest
from made_results import rectangle, refusals
from PIL import Image
from reviewing import Client
from scenery import contents, fish_drawing, fish_photo, write_fish_drawings, write_fish_photos

import toonfit
from toonfit import Advice, ToonfitError
from toonfit.pipeline import learner
from toonfit.review.server import serving
from toonfit.store.provenance import read_provenance

OPTIONS = {"features": "classic", "min_score": 0, "max_instances": 1}
MODEL = "models/fish.toonfit"


@pytest.fixture
def taught(monkeypatch):
    """Skip phase II, and note what it was last given."""
    given = {}

    def spy(model, scenes, *, hints, plan, **_):
        given.update(hints=hints, automatic=plan.automatic)
        return model

    monkeypatch.setattr(learner, "retrain", spy)
    return given


@pytest.fixture
def run(tmp_path):
    drawings, photos = write_fish_drawings(tmp_path / "fish"), write_fish_photos(tmp_path / "photos", 3)
    return lambda **options: toonfit.run(drawings, photos, tmp_path / "out", **OPTIONS, **options).folder


def present(hints):
    return {image: hint.present for image, hint in hints.items()}


def corners(mask):
    return np.argwhere(mask)[[0, -1]].tolist()


def review(out):
    with serving(out) as address:
        api = Client(address)
        api.edit("0.png", "outline", object=0, outline=[rectangle(10, 20, 50, 80)])
        api.edit("1.png", "judge", verdict="rejected")
        api.edit_drawings("point", drawing="slim.png", name="eye", x=50, y=50)
        assert api.relearn()["state"] == "done"


def test_advice_shapes_the_model_and_the_earlier_one_is_kept(fish_model, fish_photos, tmp_path):
    out = toonfit.localize(fish_photos, fish_model, tmp_path / "out", min_score=0.1).folder
    before = (out / MODEL).read_bytes()
    results = toonfit.relearn(out, {"fish": {"0.png": Advice(), "1.png": Advice(present=False)}})
    chosen = {photo.file for photo in toonfit.inspect(results.models()["fish"]).photos}
    assert "0.png" in chosen and "1.png" not in chosen
    assert results.manifest.settings.min_score == 0.1 and len(list(results)) == 4
    assert (out / "previous" / MODEL).read_bytes() == before


def test_the_page_keeps_to_the_runs_accepted_photos_and_outlines(run, taught, tmp_path):
    shape = {"id": 1, "image_id": 0, "category_id": 1, "segmentation": [[20, 10, 60, 10, 60, 30, 20, 30]]}
    truth = {"images": [{"id": 0, "file_name": "0.png"}], "categories": [{"id": 1, "name": "fish"}]}
    (tmp_path / "truth.json").write_text(json.dumps(truth | {"annotations": [shape]}))
    out = run(accepted=["1.png", "2.png"], outlines=tmp_path / "truth.json")
    (tmp_path / "truth.json").unlink()
    with serving(out) as address:
        api = Client(address)
        api.edit("2.png", "judge", verdict="rejected")
        for _ in range(2):
            taught.clear()
            assert api.relearn()["state"] == "done"
            assert present(taught["hints"]) == {"0.png": True, "1.png": True, "2.png": None} and not taught["automatic"]
            assert corners(taught["hints"]["0.png"].mask) == [[10, 20], [29, 59]]

    Image.fromarray(fish_photo(7)).save(tmp_path / "photos" / "0.png")
    toonfit.relearn(out)
    assert present(taught["hints"]) == {"1.png": True, "2.png": None}  # the outline was of another photo


def test_the_api_and_the_page_learn_what_the_other_was_told(run, taught):
    out = run()
    toonfit.relearn(out, {"fish": {"2.png": Advice(outline=[np.array(rectangle(1, 2, 5, 8))])}})
    review(out)
    assert corners(taught["hints"]["2.png"].mask) == [[2, 1], [7, 4]]
    notes = []
    toonfit.relearn(out, {"fish": {"0.png": Advice(present=False)}}, notify=notes.append)
    assert present(taught["hints"]) == {"0.png": True, "1.png": None, "2.png": True}
    assert "0.png has a verdict" in notes[0].text

    before = contents(out)
    for words, advice in {
        "no model named cat": {"cat": {}},
        "9.png is not one": {"fish": {"9.png": Advice()}},
        "no landmark 'fin'": {"fish": {"0.png": Advice(landmarks={"fin": (1, 1)})}},
        "malformed": {"fish": {"0.png": Advice(outline=rectangle(1, 2, 5, 8))}},
    }.items():
        with pytest.raises(ToonfitError, match=words):
            toonfit.relearn(out, advice)
    assert contents(out) == before
    results = toonfit.open_results(out)
    assert refusals(out / "provenance.json", lambda: read_provenance(results)) > 50


def test_running_again_keeps_the_relearned_model_and_searches_only_new_photos(run, taught, tmp_path):
    out = run()
    review(out)
    relearned, notes = (out / MODEL).read_bytes(), []
    Image.fromarray(fish_photo(3)).save(tmp_path / "photos" / "3.png")
    run(notify=notes.append)
    assert (out / MODEL).read_bytes() == relearned and len(list(toonfit.open_results(out))) == 4
    assert "models are kept" in notes[-2].text and "3 of 4 photos" in notes[-1].text

    with serving(out) as address:
        Client(address)("relearn/back", {})
    assert "eye" not in toonfit.open_results(run()).models()["fish"].names  # the review was taken back


def test_running_with_another_drawing_learns_the_review_too_even_after_a_stop(run, taught, tmp_path):
    def stopping(stage, done, total):
        if stage == "Localizing":
            raise KeyboardInterrupt

    out = run()
    review(out)
    earlier = (out / MODEL).read_bytes()
    Image.fromarray(fish_drawing(50)).save(tmp_path / "fish" / "third.png")
    taught.clear()
    with pytest.raises(KeyboardInterrupt):
        run(progress=stopping)
    assert corners(taught["hints"]["0.png"].mask) == [[20, 10], [79, 49]] and taught["hints"]["1.png"].mistakes
    assert (out / MODEL).read_bytes() == earlier
    model = toonfit.open_results(run()).models()["fish"]
    assert "eye" in model.names and len(model.examples) == 3
    assert (out / "previous" / MODEL).read_bytes() == earlier
    with serving(out) as address:
        feedback = Client(address)("feedback")
    assert not feedback["new_verdicts"] and not feedback["new_drawings"]


def test_localizing_with_another_model_sets_the_relearned_one_aside(run, taught, fish_model, tmp_path):
    out = run()
    toonfit.relearn(out, {"fish": {"0.png": Advice(present=False)}})
    relearned = (out / MODEL).read_bytes()
    assert read_provenance(toonfit.localize(tmp_path / "photos", out / MODEL, out)).review
    assert toonfit.localize(tmp_path / "photos", fish_model, out).set_aside == 3
    assert (out / "previous" / MODEL).read_bytes() == relearned
    toonfit.relearn(out)
    assert present(taught["hints"]) == {"0.png": False}  # advice outlasts the models
