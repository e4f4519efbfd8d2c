import csv
import json

import numpy as np
import pytest
from made_results import instance, photo, rectangle, refusals, write_results
from msgspec import UNSET
from msgspec.structs import replace
from PIL import Image
from scenery import fish_photo
from toy_network import COLOURS, save, stripes, write_network

import toonfit
from toonfit import ToonfitError, classify
from toonfit.classify import training
from toonfit.classify.labels import gather
from toonfit.io.paths import OWNER_FILE
from toonfit.recognition.augmentation import augmented_views, signed_power
from toonfit.store.corrections import Corrections

MIXES = [("red",), ("green",), ("blue",), ("red", "green"), ("green", "blue"), ("blue", "red"), ()]


@pytest.fixture
def toy(tmp_path):
    return write_network(tmp_path / "network")


def test_a_lone_array_is_one_example_and_not_a_list_of_its_rows(toy):
    model = classify.train({colour: stripes(colour) for colour in COLOURS}, network=toy)
    assert model.examples == len(COLOURS)


def write_classes(folder, counts=(3, 3, 3), names=COLOURS):
    for colour, name, count in zip(COLOURS, names, counts, strict=False):
        for seed in range(count):
            save(folder / name / f"{seed}.png", stripes(colour, seed=seed))
    return folder


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("options", [(), ("--augment",), ("--classifier", "head")])
@pytest.mark.parametrize("counts", [(1, 1), (1, 9, 4)])
def test_train_and_predict_from_as_little_as_one_image(tmp_path, toy, command, options, counts):
    folder, model = write_classes(tmp_path / "known", counts), tmp_path / "model"
    assert command("classify", "train", folder, "-o", model, "--network", toy, *options)[0] == 0
    for colour in list(COLOURS)[: len(counts)]:
        save(tmp_path / "new" / f"{colour}.png", stripes(colour, seed=99))
    assert command("classify", "predict", tmp_path / "new", "-m", model, "-o", tmp_path / "out.csv")[0] == 0
    rows = rows_of(tmp_path / "out.csv")
    assert [row["image"] for row in rows] == [f"{row['label']}.png" for row in rows] != []
    assert all(0.5 < float(row["score"]) <= 1 for row in rows)


def test_an_unreadable_file_is_named_and_the_rest_are_done(tmp_path, toy, command):
    folder = write_classes(tmp_path / "known", names=["=SUM(1)", "$\\x$", "青"])
    (folder / "青" / "torn.jpg").write_bytes(b"\xff\xd8")
    status, _, errors = command("classify", "train", folder, "-o", tmp_path / "model", "--network", toy)
    assert (status, errors.count("torn.jpg")) == (3, 1)
    outputs = "-o", tmp_path / "out.csv", "--picture", tmp_path / "out.png"
    assert command("classify", "predict", folder, "-m", tmp_path / "model", *outputs)[0] == 3
    assert {row["label"] for row in rows_of(tmp_path / "out.csv")} == {"'=SUM(1)", "$\\x$", "青"}
    assert min(Image.open(tmp_path / "out.png").size) > 300


def test_one_class_is_refused_and_folders_may_be_the_classes(tmp_path, toy):
    folder = write_classes(tmp_path / "known")
    with pytest.raises(ToonfitError, match="every readable example is red"):
        classify.train(folder / "red", network=toy)
    assert classify.train([folder / "red", folder / "blue"], network=toy).labels == ("blue", "red")


def test_too_many_examples_are_refused(tmp_path, toy, monkeypatch):
    monkeypatch.setattr(training, "MAX_VALUES", 24 * 8)
    with pytest.raises(ToonfitError, match="9 examples, over the limit of 8"):
        classify.train(write_classes(tmp_path / "known"), network=toy)


def test_predictions_replace_only_predictions(tmp_path, toy):
    model = classify.train(write_classes(tmp_path / "known"), network=toy)
    (theirs := tmp_path / "labels.csv").write_text("image,label\n0.png,red\n")
    with pytest.raises(ToonfitError, match="not a table of predictions"):
        classify.predict(stripes("red"), model, theirs)
    for colour in COLOURS:
        classify.predict(stripes(colour), model, tmp_path / "ours.csv")
    assert [row["label"] for row in rows_of(tmp_path / "ours.csv")] == ["blue"]


def write_labels(folder, form):
    named = {f"{number}.png": mix for number, mix in enumerate(MIXES * 3)}
    for seed, (name, mix) in enumerate(named.items()):
        save(folder / name, stripes(*mix, seed=seed))
        objects = "".join(f"<object><name> {c}</name><part><name>head</name></part></object>" for c in mix * 2)
        (folder / name).with_suffix(".xml").write_text(f"<annotation>{objects}</annotation>")
    tables = {
        "rows": "image,label\n" + "".join(f"{name},{c}\n" for name, mix in named.items() for c in mix or [""]),
        "cells": "Label,Image\r\n" + "".join(f"{'; '.join(mix)},{name[:-4]}\r\n" for name, mix in named.items()),
        "columns": "image;red;green;blue\n"
        + "".join(f"{name};{';'.join(str(int(c in mix)) for c in COLOURS)}\n" for name, mix in named.items()),
    }
    (folder / "labels.csv").write_text(tables.get(form, ""), "utf-8-sig")
    return folder if form == "voc" else folder / "labels.csv"


@pytest.mark.parametrize(("form", "method"), [("rows", "svm"), ("cells", "head"), ("columns", "svm"), ("voc", "svm")])
def test_several_labels_for_each_image(tmp_path, toy, form, method):
    folder = tmp_path / "known"
    labels = write_labels(folder, form)
    model = classify.train(folder, labels=labels, network=toy, classifier=method)
    assert (model.labels, model.multilabel, model.examples) == (("blue", "green", "red"), True, 21)
    predictions = classify.predict([stripes(*mix, seed=99) for mix in MIXES[:6]], model)
    assert [set(one.labels) for one in predictions] == [set(mix) for mix in MIXES[:6]]
    assert classify.evaluate(folder, model, labels=labels).mean_average_precision == pytest.approx(1)


def test_a_forgotten_label_is_named_and_does_not_make_the_classifier_multilabel(tmp_path, toy, command):
    folder, table, model = write_classes(tmp_path / "known", (2, 2)), tmp_path / "labels.csv", tmp_path / "model"
    table.write_text("image,label\nred/0.png,male\ngreen/0.png,female\nred/1.png,\ngreen/1.png,female\n")
    status, _, errors = command("classify", "train", folder, "--labels", table, "-o", model, "--network", toy)
    assert (status != 0, model.exists()) == (True, False)
    assert "labels.csv, line 4: red/1.png has no label" in errors
    with pytest.raises(ToonfitError, match="line 4"):
        classify.evaluate(folder, classify.train(folder, network=toy), labels=table)

    (lone := tmp_path / "lone.csv").write_text("image,label\nred/0.png,male\ngreen/0.png,\n")
    present_or_not = classify.train(folder, labels=lone, network=toy)
    assert present_or_not.multilabel
    assert classify.evaluate(folder, present_or_not, labels=table).examples == 4


@pytest.mark.parametrize("file", ["labels.csv", "3.xml"])
def test_damaged_labels_are_refused_in_one_line(tmp_path, file):
    write_labels(tmp_path, "rows")
    assert refusals(tmp_path / file, lambda: gather(tmp_path, tmp_path / file, lambda _: None), count=60) > 0


def test_evaluation_counts_mistakes_and_unknown_classes(tmp_path, toy, command):
    classify.train(write_classes(tmp_path / "known", (3, 3)), tmp_path / "model", network=toy)
    test = write_classes(tmp_path / "test", (3, 1), names=["red", "pink"])
    save(test / "red" / "wrong.png", stripes("green", seed=7))
    arguments = test, "-m", tmp_path / "model", "--json", "--picture", tmp_path / "confusion.png"
    _, printed, errors = command("classify", "evaluate", *arguments)
    scores = json.loads(printed)
    assert scores["accuracy"] == 3 / 5
    assert scores["confusion"] == {"pink": {"green": 1}, "red": {"red": 3, "green": 1}}
    assert scores["average_precision"]["pink"] == 0
    assert scores["average_precision"]["red"] >= 0.95
    assert "does not know pink" in errors


def test_the_style_matrix_has_a_row_for_what_was_trained_on(tmp_path, toy, command):
    plain, swapped = write_classes(tmp_path / "plain", (4, 4)), tmp_path / "swapped"
    write_classes(swapped, (4, 4), names=["green", "red"])
    arguments = plain, swapped, "--network", toy, "--json", "--picture", tmp_path / "matrix.png"
    matrix = json.loads(command("classify", "styles", *arguments)[1])["accuracy"]
    assert (matrix["plain"], matrix["swapped"], matrix["the other styles"]) == ([1, 0], [0, 1], [0, 0])
    assert (tmp_path / "matrix.png").exists()


def test_augmentation_covers_the_corners_and_keeps_signs():
    image = np.arange(108, dtype=np.uint8).reshape(6, 6, 3)
    views = list(augmented_views(image))
    assert len({view.tobytes() for view in views}) == 8
    np.testing.assert_array_equal(views[1], image[:4, 3::-1])
    np.testing.assert_allclose(signed_power(np.array([-9.0, 16])), [-0.6, 0.8])


def test_localize_and_then_classify_the_found_instances(tmp_path, fish_model, command):
    for seed in range(3):
        save(tmp_path / "photos" / "orange" / f"{seed}.png", fish_photo(seed))
        save(tmp_path / "photos" / "green" / f"{seed}.png", fish_photo(seed + 3)[..., [1, 0, 2]])
    results = toonfit.localize(tmp_path / "photos", fish_model, tmp_path / "out", min_score=0, max_instances=1)
    model, table = tmp_path / "model", tmp_path / "labels.csv"
    Corrections(results).record(next(iter(results)), "rejected")
    assert command("classify", "train", results.folder, "-o", model, "--network", "dinov2-small")[0] == 0
    assert (classify.load(model).examples, len(classify.load(model).shapes)) == (5, 1)

    before = [one.instances[0].landmarks for one in results]
    assert command("classify", "predict", results.folder, "-m", model, "-o", table)[0] == 0
    assert [one.instances[0].category for one in results] == [UNSET] + ["green"] * 2 + ["orange"] * 3
    assert [one.instances[0].landmarks for one in results] == before
    assert [row["instance"] for row in rows_of(table)] == ["1"] * 5


def test_shape_tells_apart_instances_that_look_alike(tmp_path, toy, monkeypatch):
    def specimen(kind, size, mirrored):
        x = 10 + size * abs({"long": 0.8, "short": 0.2}[kind] - mirrored)
        return instance((10, 10, 10 + size, 10 + size), mirrored=mirrored, changes={"eye": (x, 10 + size / 5, 0.9)})

    cases = [(kind, size, flip) for kind in ("long", "short") for size, flip in ((30, False), (50, True), (70, False))]
    photos = [photo(f"{kind}/{size}.png", specimen(kind, size, flip)) for kind, size, flip in cases]
    for one in photos:
        save(tmp_path / "photos" / one.image, np.full((90, 120, 3), 200, np.uint8))
    out = write_results(tmp_path, monkeypatch, photos)
    assert classify.evaluate(out, classify.train(out, network=toy)).accuracy == 1
    assert classify.evaluate(out, classify.train(out, network=toy, shape=False)).accuracy == 0.5


def test_each_instance_is_labelled_from_its_own_crop(tmp_path, toy, monkeypatch):
    save(tmp_path / "photos" / "a.png", np.asarray(Image.fromarray(stripes("red", "blue")).resize((120, 90))))
    out = write_results(tmp_path, monkeypatch, [photo("a.png", instance((70, 5, 110, 80)), instance((5, 5, 50, 80)))])
    (out / OWNER_FILE).write_text("results")
    (tmp_path / "labels.csv").write_text("image,instance,label\na.png,1,right\na.png,2,left\n")
    for model, expected in (
        (classify.train(write_classes(tmp_path / "known"), network=toy), ["blue", "red"]),
        (classify.train(out, labels=tmp_path / "labels.csv", network=toy), ["right", "left"]),
    ):
        classify.predict(out, model)
        assert [one.category for one in next(iter(toonfit.open_results(out))).instances] == expected


def test_a_damaged_classifier_is_refused_in_one_line(tmp_path, toy):
    classify.train(write_classes(tmp_path / "known"), tmp_path / "model", network=toy)
    assert refusals(tmp_path / "model", lambda: classify.load(tmp_path / "model"), count=80) > 20


def test_predictions_and_exports_number_objects_alike_after_review(tmp_path, toy, fish_model, command):
    save(tmp_path / "photos" / "a.png", np.asarray(Image.fromarray(stripes("red", "green", "blue")).resize((300, 210))))
    results = toonfit.localize(tmp_path / "photos", fish_model, tmp_path / "out", min_score=0, max_instances=1)
    (seen,) = results
    red, green, blue = (
        replace(seen.instances[0], outline=[rectangle(left, 20, left + 60, 180)]) for left in (20, 120, 220)
    )
    Corrections(results).record(seen, "corrected", [red, green, blue])
    model, table = tmp_path / "model", tmp_path / "labels.csv"
    classify.train(write_classes(tmp_path / "known", names=["ruby", "emerald", "sapphire"]), model, network=toy)
    Corrections(results).record(seen, "corrected", [blue, green])  # the first is deleted

    assert command("classify", "predict", results.folder, "-m", model, "-o", table)[0] == 0
    predicted = [(row["instance"], row["label"]) for row in rows_of(table)]
    assert predicted == [("1", "sapphire"), ("2", "emerald")]
    assert command("export", results.folder, "--format", "csv", "-o", tmp_path / "export")[0] == 0
    assert [(row["object"], row["category"]) for row in rows_of(tmp_path / "export" / "measurements.csv")] == predicted
    assert "sapphire" in (results.folder / "report.html").read_text()

    Corrections(results).record(seen, "rejected")
    assert classify.predict(results.folder, model) == []
