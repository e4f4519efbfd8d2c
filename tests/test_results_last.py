"""Results and corrections follow a photo's content, and are replaced only by finished results."""

import csv
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from instant import number_of, search_instantly, stop_after, write_photo
from made_results import rectangle, retag
from msgspec.structs import replace
from reviewing import Client, reviewed
from scenery import contents, write_fish_drawings

import toonfit
from toonfit.io import identity
from toonfit.pipeline.learner import Learner
from toonfit.review.server import serving
from toonfit.store import recording
from toonfit.store.categories import record_categories
from toonfit.store.replacement import go_back
from toonfit.store.results import thumbnail_of
from toonfit.viz.report import write_report

OUT = Path("out")
DRAWN = rectangle(60, 10, 110, 80)


@pytest.fixture
def searched(monkeypatch):
    return search_instantly(monkeypatch)


@pytest.fixture
def localize(tmp_path, monkeypatch, command, fish_file, searched):
    """Run the command in a folder whose photos/0.jpg to 2.jpg are localized already. Gives the closing line."""

    def run(*arguments):
        searched.clear()
        status, output, error = command("localize", *arguments, "-m", fish_file, "-o", OUT)
        assert status == 0, error
        assert all((OUT / thumbnail_of(result)).exists() for result in toonfit.open_results(OUT))
        return output

    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    for number in range(3):
        write_photo(Path(f"photos/{number}.jpg"), number)
    run("photos")
    return run


@pytest.fixture
def corrected(localize):
    """0.jpg is rejected, and 1.jpg has one object, which was redrawn."""
    with serving(OUT) as address:
        api = Client(address)
        api.edit("0.jpg", "judge", verdict="rejected")
        api.edit("1.jpg", "remove", object=1)
        api.edit("1.jpg", "outline", object=0, outline=[DRAWN])


@pytest.fixture
def exported(command):
    """Export a table, and give the areas of each photo's objects."""

    def export():
        assert command("export", OUT, "--format", "csv", "-o", "table")[0] == 0
        areas = {}
        for row in csv.DictReader(Path("table/measurements.csv").read_text("utf-8-sig").splitlines()):
            areas.setdefault(row["image"], []).append(float(row["area"]))
        return areas

    return export


def numbers():
    return {result.image: number_of(result) for result in toonfit.open_results(OUT)}


def test_corrections_hold_when_another_folder_is_added(localize, corrected, exported, searched):
    write_photo(Path("more/0.jpg"), 7)
    localize("photos", "more")
    assert searched == ["more/0.jpg"]
    assert exported() == {"more/0.jpg": [1200, 1200], "photos/1.jpg": [3500], "photos/2.jpg": [1200, 1200]}


@pytest.mark.parametrize(("target", "given", "prefix"), [("photos/trip", "photos", "trip/"), ("pics", "pics", "")])
def test_corrections_hold_when_the_photos_move(localize, corrected, exported, searched, target, given, prefix):
    os.renames(Path("photos").rename("moving"), target)
    Path(target, "2.jpg").unlink()
    localize(given)
    assert searched == [] and list(numbers()) == [f"{prefix}0.jpg", f"{prefix}1.jpg"]
    assert exported() == {f"{prefix}1.jpg": [3500]}
    with serving(OUT) as address:
        assert Client(address)("photo/undo", {})["view"]["result"]["image"] == f"{prefix}1.jpg"


def test_corrections_follow_photos_that_swap_names(localize, corrected, exported, searched):
    for old, new in (("0", "x"), ("2", "0"), ("x", "2")):
        Path(f"photos/{old}.jpg").rename(f"photos/{new}.jpg")
    localize("photos")
    assert searched == [] and numbers() == {"0.jpg": 2, "1.jpg": 1, "2.jpg": 0}
    assert list(exported()) == ["0.jpg", "1.jpg"] and not any(one.outdated for one in reviewed(OUT).values())


def test_corrections_hold_when_a_keyword_is_added(localize, corrected, exported, searched):
    before = exported()
    for path in Path("photos").iterdir():
        retag(path)
    assert exported() == before
    localize("photos")
    assert searched == [] and exported() == before == {"1.jpg": [3500], "2.jpg": [1200, 1200]}


def test_a_copy_of_a_photo_has_its_own_line_and_shares_the_verdict(localize, corrected):
    shutil.copy("photos/0.jpg", "photos/copy.jpg")
    localize("photos")
    with serving(OUT) as address:
        api = Client(address)
        api.edit("copy.jpg", "judge", verdict="absent")
        assert [row[0] for row in api("photos")["rows"] if row[3] == "absent"] == ["0.jpg", "copy.jpg"]


def test_one_more_photo_is_added_and_only_those_gone_from_a_given_folder_are_dropped(localize, searched):
    write_photo(Path("photos/new.jpg"), 5)
    Path("photos/0.jpg").rename("away.jpg")
    assert "previous" not in localize("photos/new.jpg")
    assert searched == ["new.jpg"] and numbers() == {"0.jpg": 0, "1.jpg": 1, "2.jpg": 2, "new.jpg": 5}
    assert f"Moved 1 earlier result to {OUT / 'previous'}." in localize("photos")
    assert list(numbers()) == ["1.jpg", "2.jpg", "new.jpg"]
    Path("away.jpg").rename("photos/back.jpg")
    localize("photos")
    assert searched == [] and numbers()["back.jpg"] == 0


def test_the_photos_of_earlier_inputs_are_searched_again_with_other_settings(localize, searched):
    localize(write_photo(Path("more/0.jpg"), 7), "--fast")
    assert sorted(searched) == ["more/0.jpg", "photos/0.jpg", "photos/1.jpg", "photos/2.jpg"]


@pytest.mark.parametrize("change", ["a lower threshold", "an upgrade", "a new photo"])
def test_results_stand_until_the_new_ones_are_whole(localize, fish_file, monkeypatch, change):
    before, options = contents(OUT), {"min_score": 0.1} if change == "a lower threshold" else {}
    if change == "an upgrade":
        monkeypatch.setattr(recording, "version", lambda _: "99")
    write_photo(Path("photos/3.jpg"), 3)
    with pytest.raises(KeyboardInterrupt):
        toonfit.localize("photos", fish_file, OUT, progress=stop_after(2), **options)
    assert before.items() <= contents(OUT).items()


def test_stricter_settings_only_filter_and_can_be_taken_back(localize, searched, fish_file):
    before = contents(OUT)
    for options, count in ((["--min-score", 0.7], 1), (["--min-score", 0.95], 0), (["--max-instances", 1], 1)):
        localize("photos", *options)
        assert searched == [] and [len(result.instances) for result in toonfit.open_results(OUT)] == [count] * 3
    assert len(list(toonfit.localize("photos", fish_file, OUT, max_instances=np.int64(1)))) == 3
    localize("photos")
    assert searched == [] and contents(OUT) == before


def test_replaced_results_are_kept_and_reused_when_they_fit_again(localize, searched):
    before = list(toonfit.open_results(OUT))
    assert f"Moved 3 earlier results to {OUT / 'previous'}." in localize("photos", "--fast")
    previous = toonfit.open_results(OUT / "previous")
    assert len(searched) == 3 and list(previous) == before and previous.photo_path("0.jpg").exists()
    localize("photos")
    assert searched == [] and list(toonfit.open_results(OUT)) == before


def test_a_folder_named_previous_that_the_user_made_is_left_alone(localize, fish_file, command):
    write_photo(OUT / "previous/mine.jpg", 9)
    before = contents(OUT)
    assert command("localize", "photos", "-m", fish_file, "-o", OUT, "--fast")[0] == 1
    assert contents(OUT) == before


@pytest.mark.parametrize("keep_size_and_time", [False, True])
def test_a_photo_turned_by_its_tag_is_left_out_as_changed(localize, exported, searched, keep_size_and_time):
    retag(path := Path("photos/1.jpg"), orientation=1)
    localize("photos")
    before = path.stat()
    retag(path, orientation=3)
    if keep_size_and_time:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert path.stat().st_size == before.st_size
    assert list(exported()) == ["0.jpg", "2.jpg"]
    localize("photos")
    assert searched == ["1.jpg"]


def test_after_chmod_or_a_copy_nothing_is_searched_or_hashed_and_a_copy_reads_its_own(localize, searched, monkeypatch):
    monkeypatch.setattr(identity, "content_of", None)
    for path in Path("photos").iterdir():
        path.chmod(0o400)
    localize("photos")
    assert searched == []
    monkeypatch.chdir(shutil.copytree(".", "../copy"))
    assert toonfit.open_results(OUT).root == Path.cwd() / "photos"
    localize("photos")
    assert searched == [] and list(numbers()) == ["0.jpg", "1.jpg", "2.jpg"]


def test_results_that_moved_alone_do_not_take_other_photos_for_theirs(localize):
    write_photo(Path("elsewhere/photos/0.jpg"), 9)
    assert toonfit.open_results(OUT.rename("elsewhere/out")).root == Path.cwd() / "photos"


def test_a_predicted_class_outlasts_corrections_renames_and_another_search(localize):
    results = toonfit.open_results(OUT)
    photo = next(iter(results))
    classed = [
        replace(one, category=name, category_score=0.7)
        for one, name in zip(photo.instances, ("cod", "eel"), strict=True)
    ]
    record_categories(results, [(photo, classed)])
    write_report(results)
    assert next(iter(results)).instances == classed
    with serving(OUT) as address:
        Client(address).edit("0.jpg", "remove", object=0)
    Path("photos/0.jpg").rename("photos/renamed.jpg")
    localize("photos", "--fast")
    assert [(number, one.category) for number, one in reviewed(OUT)["renamed.jpg"].numbered()] == [(1, "eel")]
    assert "1 eel" in (OUT / "report.html").read_text()


def test_run_searches_only_a_new_photo_until_it_is_asked_to_relearn(localize, command, searched, monkeypatch):
    line = "run", write_fish_drawings(Path("fish")) / "slim.png", "photos", "-o", "ran", "--features", "classic"
    assert command(*line)[0] == 0
    before = list(toonfit.open_results("ran"))
    write_photo(Path("photos/3.jpg"), 3)
    searched.clear()
    learned = []
    monkeypatch.setattr(
        Learner, "from_photos", lambda _, asked: [learned.append(one.photos.names) or one.model for one in asked]
    )
    assert "--relearn" in command(*line)[2]
    assert (searched, learned) == (["3.jpg"], []) and list(toonfit.open_results("ran"))[:3] == before
    assert command(*line, "--relearn")[0] == 0
    assert learned == [["0.jpg", "1.jpg", "2.jpg", "3.jpg"]]


def test_a_second_run_is_refused_while_the_first_still_learns(localize, command):
    def intrude(stage, done, total):
        assert stage == "Tracing examples"
        status, _, error = command("run", "fish", "photos", "-o", "ran", "--features", "classic")
        assert status == 1 and "Another toonfit run" in error
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        toonfit.run(write_fish_drawings(Path("fish")), "photos", "ran", features="classic", progress=intrude)
    assert not Path("ran").exists()


@pytest.mark.parametrize("step", ["replace", "add", "go back"])
def test_a_crash_at_any_rename_leaves_the_old_results_or_the_new(localize, fish_file, monkeypatch, step):
    def act(out):
        if step == "go back":
            go_back(out, None)
        else:
            toonfit.localize("photos", fish_file, out, fast=step == "add", min_score=0.1 * (step == "replace") or 0.5)

    def state(out):
        opened = toonfit.open_results(out), toonfit.open_results(out / "previous")
        return [(one.manifest.settings, list(one), one.models()["fish"].negatives != ()) for one in opened]

    def crashing(self, target):
        renames.append(target)
        if len(renames) == last:
            raise KeyboardInterrupt
        return rename(self, target)

    localize("photos", "--fast")
    if step == "go back":
        toonfit.relearn(OUT, {"fish": {"0.jpg": toonfit.Advice(present=False)}})
    Path("photos/2.jpg").rename("photos/two.jpg")
    rename, renames, last, outcomes = Path.replace, [], 0, []
    monkeypatch.setattr(Path, "replace", crashing)
    act(done := shutil.copytree(OUT, Path("done")))
    for last in range(1, len(renames) + 1):
        renames.clear()
        with pytest.raises(KeyboardInterrupt):
            act(out := shutil.copytree(OUT, Path(f"out {last}")))
        outcomes.append([state(OUT), state(done)].index(state(out)))
    assert outcomes == sorted(outcomes) and set(outcomes) == {0, 1}
