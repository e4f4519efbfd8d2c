"""However a run stops, the same command finishes it, with no photo lost, doubled or stale."""

import dataclasses
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image
from scenery import contents, fish_photo, python, write_fish_photos

import toonfit
from toonfit import ToonfitError
from toonfit.pipeline import searching
from toonfit.store.corrections import CORRECTIONS_FILE
from toonfit.store.results import thumbnail_of


@pytest.fixture
def searched(monkeypatch):
    """The names of the photos that are searched."""
    names, find = [], searching.find_instances

    def spy(scene, *arguments, **options):
        names.append(scene.name)
        return find(scene, *arguments, **options)

    monkeypatch.setattr(searching, "find_instances", spy)
    return names


def assert_as_if_fresh(out, photos, model, **settings):
    fresh = toonfit.localize(photos, model, out.with_name("fresh"), **settings).folder
    assert {name: data for name, data in contents(out).items() if name.parts[0] != "previous"} == contents(fresh)


def lines_in(out):
    path = out / "results.jsonl"
    return path.read_bytes().count(b"\n") if path.exists() else 0


def test_only_new_changed_and_failed_photos_are_searched_again(fish_photos, fish_model, tmp_path, searched):
    Image.fromarray(fish_photo(7)).save(fish_photos / "4.png")
    (fish_photos / "0b.png").write_bytes(b"half a download")
    toonfit.localize(fish_photos, fish_model, tmp_path / "out")
    searched.clear()
    for name in ("0a.png", "0b.png", "1.png"):
        Image.fromarray(fish_photo(9)).save(fish_photos / name)
    gone = next(result for result in toonfit.open_results(tmp_path / "out") if result.image == "2.png")
    (fish_photos / "2.png").unlink()
    toonfit.localize(fish_photos, fish_model, tmp_path / "out")
    assert sorted(searched) == ["0a.png", "0b.png", "1.png"]
    assert not (tmp_path / "out" / thumbnail_of(gone)).exists()
    assert_as_if_fresh(tmp_path / "out", fish_photos, fish_model)


def test_a_photo_replaced_with_its_size_and_time_kept_is_searched_again(fish_model, tmp_path, searched):
    Image.fromarray(fish_photo(0)).save(photo := tmp_path / "a.bmp")
    before = photo.stat()
    toonfit.localize(photo, fish_model, tmp_path / "out")
    Image.fromarray(fish_photo(1)).save(photo)
    os.utime(photo, ns=(before.st_atime_ns, before.st_mtime_ns))
    toonfit.localize(photo, fish_model, tmp_path / "out")
    assert searched == ["a.bmp", "a.bmp"]


@pytest.mark.parametrize("change", ["model", "min_score", "fast"])
def test_results_stand_until_those_of_another_model_or_setting_are_whole(
    fish_photos, fish_model, tmp_path, searched, change
):
    out = toonfit.localize(fish_photos, fish_model, tmp_path / "out").folder
    (out / CORRECTIONS_FILE).write_text("a day's work")
    model = dataclasses.replace(fish_model, symmetric=not fish_model.symmetric) if change == "model" else fish_model
    settings = {"model": {}, "min_score": {"min_score": 0}, "fast": {"fast": True}}[change]
    before = contents(out)

    def stop(stage, done, total):
        if done == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        toonfit.localize(fish_photos, model, out, progress=stop, **settings)
    assert before.items() <= contents(out).items()
    searched.clear()
    assert toonfit.localize(fish_photos, model, out, **settings).set_aside == 4
    assert sorted(searched) == ["1.png", "2.png", "3.png"]
    assert (out / "previous/results.jsonl").read_bytes() == before[Path("results.jsonl")]
    assert (out / CORRECTIONS_FILE).read_text() == "a day's work"
    (out / CORRECTIONS_FILE).unlink()
    assert_as_if_fresh(out, fish_photos, model, **settings)


def test_after_a_kill(fish_photos, fish_file, tmp_path, searched):
    dying = (
        "import os, sys, toonfit\n"
        "toonfit.localize(*sys.argv[1:], progress=lambda stage, done, total: done == 2 and os.kill(os.getpid(), 9))"
    )
    assert python(dying, fish_photos, fish_file, tmp_path / "out").returncode == -signal.SIGKILL
    toonfit.localize(fish_photos, fish_file, tmp_path / "out")
    assert sorted(searched) == ["2.png", "3.png"]
    assert_as_if_fresh(tmp_path / "out", fish_photos, fish_file)


def test_after_ctrl_c(fish_file, tmp_path, searched):
    photos, out = write_fish_photos(tmp_path / "photos", 30), tmp_path / "out"
    line = [sys.executable, "-m", "toonfit", "localize", photos, "-m", fish_file, "-o", out, "--jobs", "1"]

    def heed_ctrl_c():  # a job that a shell started in the background ignores it
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as process:
        while not lines_in(out) and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].strip() == "Stopped. The same command continues from here."
    assert process.returncode == 130
    kept = lines_in(out)
    names = [result.image for result in toonfit.localize(photos, fish_file, out)]
    assert names == sorted(path.name for path in photos.iterdir()) and len(searched) == 30 - kept


def test_after_a_full_disk(fish_model, tmp_path):
    photos, out = write_fish_photos(tmp_path / "photos", 8), tmp_path / "out"
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_disk(stage, done, total):
        if done == 6:
            resource.setrlimit(resource.RLIMIT_FSIZE, ((out / "results.jsonl").stat().st_size + 40, limits[1]))

    try:
        with pytest.raises(ToonfitError, match=r"Cannot write .*results\.jsonl"):
            toonfit.localize(photos, fish_model, out, min_score=0, progress=fill_disk)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not (out / "results.jsonl").read_bytes().endswith(b"\n")
    assert len(list(toonfit.open_results(out))) == 6
    toonfit.localize(photos, fish_model, out, min_score=0)
    assert_as_if_fresh(out, photos, fish_model, min_score=0)


def test_damaged_and_doubled_lines_are_mended(fish_photos, fish_model, tmp_path, searched):
    out = toonfit.localize(fish_photos, fish_model, tmp_path / "out").folder
    first, second, third, fourth = (out / "results.jsonl").read_bytes().splitlines(keepends=True)
    (out / "results.jsonl").write_bytes(fourth + first + b"\0\xff" + second[9:] + first + third)
    searched.clear()
    toonfit.localize(fish_photos, fish_model, out)
    assert searched == ["1.png"]
    assert_as_if_fresh(out, fish_photos, fish_model)


def test_a_second_run_on_a_busy_folder_is_refused(fish_photos, fish_file, tmp_path):
    out, rivals = tmp_path / "out", []

    def intrude(stage, done, total):
        if done == 2:
            arguments = "localize", fish_photos, "-m", fish_file, "--min-score", 0.9, "-o", out
            rivals.append(python("from toonfit.cli import main; main()", *arguments))
            with pytest.raises(ToonfitError, match="Another toonfit run"):
                toonfit.localize(fish_photos, fish_file, out, min_score=0.9)

    toonfit.localize(fish_photos, fish_file, out, progress=intrude)
    assert rivals[0].returncode == 1 and "Another toonfit run" in rivals[0].stderr
    assert_as_if_fresh(out, fish_photos, fish_file)


def test_results_that_moved_with_their_photos_still_find_them(fish_model, tmp_path):
    toonfit.localize(write_fish_photos(tmp_path / "old/photos", 1), fish_model, tmp_path / "old/out")
    shutil.move(tmp_path / "old", tmp_path / "new")
    results = toonfit.open_results(tmp_path / "new/out")
    assert results.photo_path("0.png").is_file() and list(results.models()) == ["fish"]


def test_run_continues_too(demo_results, searched):
    toonfit.demo(demo_results.folder, jobs=1)
    assert not searched
