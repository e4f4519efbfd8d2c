"""What localize writes, and what the command line says."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from scenery import damaged, fish_photo

import toonfit
from toonfit import ToonfitError
from toonfit.cli import main_job
from toonfit.inference.instance import DEFAULT_MIN_SCORE, Finding, Instance
from toonfit.pipeline import searching
from toonfit.viz import report
from toonfit.viz.pages import Card, write_gallery


def test_the_demo_finds_its_things_and_no_others(demo_results):
    assert {result.image: [found.label for found in result.instances] for result in demo_results} == {
        "astronaut.png": [],
        "chelsea.png": [],
        "coffee.png": ["cup"],
        "motorcycle_left.png": ["motorcycle"],
        "motorcycle_right.png": ["motorcycle"],
    }


def test_results_have_the_documented_fields(demo_results):
    models = demo_results.models()
    rows = [json.loads(line) for line in (demo_results.folder / "results.jsonl").read_text().splitlines()]
    for row in rows:
        assert (row["width"], row["height"]) == Image.open(demo_results.photo_path(row["image"])).size
        assert row["error"] is None and 0 <= row["score"] <= 1
        for found in row["instances"]:
            assert found.keys() == {"label", "score", "mirrored", "box", "outline", "landmarks"}
            corners = np.vstack(found["outline"])
            assert found["box"] == pytest.approx([*corners.min(axis=0), *np.ptp(corners, axis=0)])
            assert tuple(mark["name"] for mark in found["landmarks"]) == models[found["label"]].names
    assert any(row["instances"] for row in rows)


def test_a_large_turned_jpeg_has_full_size_upright_coordinates(demo_results, tmp_path):
    model, photo = demo_results.models()["motorcycle"], Image.open(demo_results.photo_path("motorcycle_left.png"))
    exif = Image.Exif()
    exif[0x0112] = 6
    photo.resize((photo.width * 6, photo.height * 6)).rotate(90, expand=True).save(tmp_path / "a.jpg", exif=exif)
    small, large = (toonfit.localize_photo(source, model) for source in (np.array(photo), tmp_path / "a.jpg"))
    assert (large.width, large.height) == (6 * small.width, 6 * small.height)
    assert np.divide(large.instances[0].box, 6) == pytest.approx(small.instances[0].box, abs=0.06 * small.width)
    near, far = (np.array([(m.x, m.y) for m in result.instances[0].landmarks]) for result in (small, large))
    assert np.median(np.linalg.norm(far / 6 - near, axis=1)) < 0.03 * small.width


@pytest.mark.parametrize("size", [(1, 1), (3, 2000), (2000, 3), (20, 20)])
@pytest.mark.parametrize("kind", ["deep", "classic"])
def test_a_flat_photo_of_any_shape_holds_nothing(demo_results, fish_model, size, kind):
    model = demo_results.models()["cup"] if kind == "deep" else fish_model
    result = toonfit.localize_photo(np.full(size, 128, np.uint8), model)
    assert (result.height, result.width, result.instances) == (*size, [])


def test_an_unreadable_photo_is_named_and_skipped_on_every_run(fish_photos, fish_file, tmp_path, command):
    (fish_photos / "cut.png").write_bytes((fish_photos / "0.png").read_bytes()[:900])
    (fish_photos / "gone.jpg").symlink_to("nowhere")
    for _ in range(2):
        status, output, error = command("localize", fish_photos, "-m", fish_file, "-o", tmp_path / "out")
        assert status == 3 and "cut.png" in error and "gone.jpg" in error
        assert "6 photos; 2 unreadable" in output and str(tmp_path / "out/report.html") in output
    assert [r.image for r in toonfit.open_results(tmp_path / "out") if r.error] == ["cut.png", "gone.jpg"]


def test_a_fault_on_one_photo_costs_no_other(fish_photos, fish_model, tmp_path, monkeypatch):
    find = searching.find_instances
    monkeypatch.setattr(
        searching, "find_instances", lambda s, *a, **k: 1 / 0 if s.name == "1.png" else find(s, *a, **k)
    )
    results = toonfit.localize(fish_photos, fish_model, tmp_path / "out")
    assert ["ZeroDivisionError" in (result.error or "") for result in results] == [False, True, False, False]


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("localize missing -m model -o out", 1, "There is no file or folder missing"),
        ("localize empty -m model -o out", 1, "There are no photos in empty"),
        ("localize photos -m missing -o out", 1, "There is no model file missing"),
        ("localize photos -m photos/0.png -o out", 1, "is not a toonfit model"),
        ("localize photos -m model -m model -o out", 1, "2 models are named fish"),
        ("learn empty -o new", 1, "There are no drawings in empty"),
        ("learn photos/0.png --photos empty -o new", 1, "There are no photos in empty"),
        ("localize photos -m model -o out --jobs 0", 2, "--jobs"),
        ("localize photos -m model -o out --min-score 50", 2, "--min-score"),
        ("learn -o new", 2, "DRAWINGS or --from"),
    ],
)
def test_a_mistake_gets_a_clear_line(fish_photos, fish_file, tmp_path, monkeypatch, command, line, status, words):
    monkeypatch.chdir(tmp_path)
    shutil.copy(fish_file, "model")
    (tmp_path / "empty").mkdir()
    code, _, error = command(*line.split())
    assert code == status and words in error.splitlines()[-1]
    assert not (tmp_path / "out").exists() and not (tmp_path / "new").exists()


def test_the_command_line_has_the_api_default_score():
    assert main_job.MIN_SCORE == DEFAULT_MIN_SCORE


def test_each_model_keeps_its_own_copy_whatever_its_label(fish_photos, fish_model, tmp_path):
    labels = ["../a b", "..\\a/b", "魚"]
    models = [dataclasses.replace(fish_model, label=label) for label in labels]
    results = toonfit.localize(fish_photos / "0.png", models, tmp_path / "out")
    assert [model.label for model in results.models().values()] == labels
    assert len(list((tmp_path / "out/models").iterdir())) == 3


@pytest.mark.parametrize("name", ["results.jsonl", "manifest.json"])
def test_a_damaged_results_folder_is_read_or_gets_one_line(fish_photos, fish_model, tmp_path, name):
    out = toonfit.localize(fish_photos, fish_model, tmp_path / "out", min_score=0).folder
    refused = 0
    for data in damaged((out / name).read_bytes(), 200):
        (out / name).write_bytes(data)
        try:
            list(toonfit.open_results(out))
        except ToonfitError as error:
            assert str(out) in str(error) and "\n" not in str(error)
            refused += 1
    assert refused > 100


def test_results_of_a_newer_release_are_neither_read_nor_replaced(fish_photos, fish_model, tmp_path):
    out = toonfit.localize(fish_photos, fish_model, tmp_path / "out").folder
    (out / "manifest.json").write_text('{"version": 99}')
    for attempt in (lambda: toonfit.open_results(out), lambda: toonfit.localize(fish_photos, fish_model, out)):
        with pytest.raises(ToonfitError, match="newer toonfit"):
            attempt()
    assert (out / "results.jsonl").read_text().count("\n") == 4


def test_file_names_stay_text_in_the_report(browser, fish_model, tmp_path):
    names = ["<img src=x onerror=document.title=1>.png", "a</script><b>&amp;'\".png", "50% #1 雄鶏?.png"]
    for name in names:
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(fish_photo(0)).save(tmp_path / "photos" / name)
    model = dataclasses.replace(fish_model, label="<i>fish")
    page = browser.new_page()
    page.goto((toonfit.localize(tmp_path / "photos", model, tmp_path / "out").folder / "report.html").as_uri())
    assert sorted(page.locator("figcaption span").all_text_contents()) == sorted(names)
    assert page.title() == page.text_content("h1") == "toonfit: <i>fish"
    page.wait_for_function("[...document.images].filter(image => image.naturalWidth).length === 3")


def test_a_gallery_of_10000_sorts_filters_and_holds_one_page(browser, tmp_path):
    cards = [Card(f"{number}.jpg", number * 7919 % 10_000 / 10_000, "", "") for number in range(10_000)]
    write_gallery(tmp_path / "report.html", "title", "summary", cards)
    ranked = [card.name for card in sorted(cards, key=lambda card: card.score)]
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    shown = page.locator("figcaption span").all_text_contents
    assert shown() == ranked[::-1][:120]
    page.select_option("#order", "worst")
    page.click("#next")
    assert shown() == ranked[120:240]
    page.fill("#filter", "4321")
    assert shown() == ["4321.jpg"]


def test_a_report_past_its_limit_shows_both_ends_and_says_so(fish_photos, fish_model, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MAX_CARDS", 2)
    results = toonfit.localize(fish_photos, fish_model, tmp_path / "out")
    page = (results.folder / "report.html").read_text()
    ranked = sorted(results, key=lambda result: result.score)
    assert [f'"{result.image}"' in page for result in ranked] == [True, False, False, True]
    assert "the 1 highest and the 1 lowest" in page


def test_candidates_under_the_threshold_or_past_the_limit_are_stored_as_doubtful(tmp_path, fish_model, monkeypatch):
    corners, marks = np.array([[1.0, 1], [9, 1], [9, 9]]), np.ones((len(fish_model.names), 2))
    found = [Instance(0, score, False, (corners,), marks, marks[:, 0]) for score in (0.9, 0.8, 0.3)]
    monkeypatch.setattr(searching, "find_instances", lambda *_, **__: Finding(0.9, tuple(found[:2]), (found[2],)))
    Image.new("RGB", (40, 30)).save(tmp_path / "a.png")
    [photo] = toonfit.localize(tmp_path / "a.png", fish_model, tmp_path / "out", max_instances=1, fast=True, jobs=1)
    assert [one.score for one in photo.instances] == [0.9]
    assert [(one.score, one.box) for one in photo.doubtful] == [(0.8, (1, 1, 8, 8)), (0.3, (1, 1, 8, 8))]
