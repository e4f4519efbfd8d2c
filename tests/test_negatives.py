"""All that a person says of single objects reaches phase II, stays in the model, and can be taken back."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from made_results import rectangle
from PIL import Image
from scenery import write_fish_drawings

import toonfit
from toonfit import InstanceResult, PhotoResult, ToonfitError
from toonfit.io.images import read_photo
from toonfit.landmarks.figure import Figure
from toonfit.pipeline import learner, locator
from toonfit.pipeline.object_edits import Relabel, RemoveObject, SetOutline
from toonfit.pipeline.photo_edits import Judge, JudgeObjects, PhotoEdit, edit_photo, view_of
from toonfit.store.catalogue import Catalogue
from toonfit.store.corrections import box_of

SIZE = 2048, 1024  # twice a scene's
A, B, C = (200, 200, 600, 500), (900, 200, 1100, 400), (1400, 600, 1500, 700)


def write_photo(path, number):
    """Grey, with the object B in red."""
    pixels = np.full((*SIZE[::-1], 3), 20 * number, np.uint8)
    pixels[B[1] : B[3], B[0] : B[2]] = 255, 0, 0
    Path(path).parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path, compress_level=1)


def box(outline, scale=1):
    points = np.vstack(outline) * scale
    return tuple(np.rint([*points.min(axis=0), *points.max(axis=0)]).astype(int).tolist())


def summary(hint):
    return hint.present, [box(rings, 2) for rings, _ in hint.instances()], [box(one, 2) for one in hint.mistakes]


def mistakes(model):
    return [(one.file, box(one.outline)) for one in toonfit.inspect(model).negatives if one.outline and one.used]


@pytest.fixture(autouse=True)
def taught(tmp_path, monkeypatch):
    """The scenes and hints that phase II was last given, by label. It takes every outlined instance as an example."""
    monkeypatch.chdir(tmp_path)
    for number in range(3):
        write_photo(f"photos/{number}.png", number)
    given = {}

    def retrain(model, scenes, *, hints, earlier, **_):
        given[model.label] = {scene.name: (scene, hints[scene.name]) for scene in scenes if scene.name in hints}
        new = [
            replace(model.drawings[0], chosen=True, figure=Figure(name, *blank, rings[0], np.eye(2, 3), False))
            for name, hint in hints.items()
            for rings, _ in hint.instances()
        ]
        return replace(model, examples=(*model.drawings, *earlier, *new))

    blank = np.zeros((8, 8, 3), np.uint8), np.ones((8, 8), bool)
    monkeypatch.setattr(learner, "retrain", retrain)
    return given


@pytest.fixture
def found(fish_model, monkeypatch):
    """The folder out/, in which every photo has the fish A, B and C. Gives the list of those, to change."""
    boxes = [A, B, C]

    def search(name, source, *_):
        outlines = [[rectangle(*one)] for one in boxes]
        instances = [InstanceResult("fish", 0.9, False, box_of(one), one, []) for one in outlines]
        return PhotoResult(name, *SIZE, 0.9, None, instances), read_photo(source, 64)

    monkeypatch.setattr(locator, "search_photo", search)
    toonfit.localize("photos", [fish_model, replace(fish_model, label="eel", layout="eel")], "out")
    return boxes


def edit(image, *edits):
    catalogue = Catalogue(Path("out"))
    for one in edits:
        edit_photo(catalogue, PhotoEdit(image, view_of(catalogue, image).digest, one))


def test_review_gives_every_verified_object_and_every_mistake(found, taught):
    edit("0.png", Relabel(1, "eel"))
    edit("1.png", Judge("rejected"))
    edit("2.png", Judge("absent"))
    found.clear()  # what was dismissed counts although later results lack it
    for _ in range(2):
        models = toonfit.relearn("out").models()
        hints = {label: {name: summary(hint) for name, (_, hint) in own.items()} for label, own in taught.items()}
        assert hints["fish"] == {
            "0.png": (True, [A, C], [B]),
            "1.png": (None, [], [A, B, C]),
            "2.png": (False, [], [A, B, C]),
        }
        assert hints["eel"] == {"0.png": (True, [B], [A, C]), "2.png": (False, [], [])}
        assert [(box(one.outline), one.used) for one in toonfit.inspect(models["fish"]).photos] == [
            (A, True),
            (C, True),
        ]
        assert len(mistakes(models["fish"])) == 7


def test_a_redrawn_outline_is_no_mistake_and_a_class_that_nobody_looked_for_is_not_absent(found, taught):
    part = (200, 200, 300, 300)
    edit("0.png", SetOutline(0, [rectangle(*part)]), JudgeObjects({2}))
    toonfit.relearn("out")
    assert summary(taught["fish"]["0.png"][1]) == (True, [B, part], [C])
    assert summary(taught["eel"]["0.png"][1]) == (None, [], [part, B])


def test_a_mistake_outlasts_its_photo_until_it_is_taken_back(found, taught, command):
    edit("0.png", RemoveObject(1), RemoveObject(1))
    toonfit.relearn("out")
    Path("photos/0.png").unlink()
    model = toonfit.relearn("out").models()["fish"]
    assert mistakes(model) == [("0.png", B), ("0.png", C)] and len(model.photos) == 1
    scene, hint = next(iter(taught["fish"].values()))
    red = np.argwhere(scene.image[..., 0] > 128)[:, ::-1]
    assert hint.present is None and scene.image.shape == (200, 200, 3)
    assert box(hint.mistakes[0]) == (*red.min(axis=0), *red.max(axis=0) + 1) == (50, 50, 150, 150)

    toonfit.save_model(model, "kept")
    assert command("inspect", "kept")[1].count("0.png: holds an object that is not fish") == 2
    toonfit.save_model(model, "shared", strip_photos=True)
    assert not toonfit.load_model("shared").negatives

    Catalogue(Path("out")).undo()
    assert mistakes(toonfit.relearn("out").models()["fish"]) == [("0.png", B)]
    Catalogue(Path("out")).undo()
    model = toonfit.relearn("out").models()["fish"]
    assert not model.negatives and not model.photos and not taught["fish"]


def test_outlines_give_all_instances_and_the_other_classes_as_mistakes(fish_model, taught):
    objects = [(0, 1, C), (0, 1, A), (0, 2, B), (0, 2, (210, 210, 300, 300)), (1, 2, B)]  # the fourth is a part of A
    truth = {
        "images": [{"id": number, "file_name": f"{number}.png"} for number in range(2)],
        "categories": [{"id": 1, "name": "fish"}, {"id": 2, "name": "crab"}],
        "annotations": [
            {"image_id": image, "category_id": kind, "segmentation": [np.ravel(rectangle(*at)).tolist()]}
            for image, kind, at in objects
        ],
    }
    Path("truth.json").write_text(json.dumps(truth))
    model = toonfit.learn(start=fish_model, photos="photos", outlines="truth.json")
    hints = {name: summary(hint) for name, (_, hint) in taught["fish"].items()}
    assert hints == {"0.png": (True, [A, C], [B]), "1.png": (False, [], [B])}
    assert [one.verified for one in model.photos] == [True, True]
    again = toonfit.learn(start=model, photos="photos", accepted=["0.png"])
    assert mistakes(again) == mistakes(model) == [("0.png", B), ("1.png", B)] and len(again.photos) == 2


def test_negatives_need_no_photos(fish_file, taught, command):
    status, said, _ = command("learn", "--from", fish_file, "--negatives", "photos", "-o", "model")
    assert status == 0 and "3 negatives" in said
    assert [hint.absent for _, hint in taught["fish"].values()] == [True] * 3
    assert [one.file for one in toonfit.inspect("model").negatives] == ["0.png", "1.png", "2.png"]


def test_run_learns_again_when_the_negatives_change(found, taught):
    drawing = write_fish_drawings(Path("fish")) / "slim.png"

    def run():
        taught.clear()
        return toonfit.run(drawing, "photos/0.png", "ran", name="fish", features="classic", negatives="not")

    write_photo("not/crab.png", 5)
    assert [one.name for one in run().models()["fish"].negatives] == ["crab.png"]
    assert run() and not taught
    write_photo("not/crab.png", 6)
    assert run() and [scene.image[0, 0, 0] for scene, _ in taught["fish"].values()] == [120]
    shutil.copy(drawing, "not")
    with pytest.raises(ToonfitError, match="both an example of fish and a negative"):
        run()
