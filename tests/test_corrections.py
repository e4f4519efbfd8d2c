import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from made_results import NAMES, instance, model, photo, refusals, write_results
from msgspec.structs import replace
from PIL import Image

from toonfit import ToonfitError, open_results
from toonfit.exports.exporting import export
from toonfit.io.identity import identify
from toonfit.store.corrections import CORRECTIONS_FILE, HIDDEN, Corrections

BOX, MOVED, FIXED = (10, 20, 50, 60), (12, 22, 52, 62), (8, 18, 54, 60)
A, B = photo("a.png", instance(BOX)), photo("é.png", instance(BOX))


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Localize, or localize again, and open the corrections."""
    return lambda photos=(A, B), models=None: Corrections(
        open_results(write_results(tmp_path, monkeypatch, photos, models))
    )


def verdicts(corrections):
    return [reviewed.verdict for reviewed in corrections]


def test_what_a_person_saw_outlasts_a_new_result(run):
    run().record(A, "accepted")
    run().record(B, "corrected", [replace(instance(FIXED), box=(0, 0, 1, 1))])
    first, second = run([photo(one.image, instance(MOVED)) for one in (A, B)])
    assert (first.verdict, first.result.instances) == ("accepted", A.instances)
    assert (second.verdict, second.result.instances) == ("corrected", [instance(FIXED)])


def test_accepting_that_nothing_is_there_means_absent(run):
    run().record(photo(A.image), "accepted")
    assert [(one.verdict, one.result.instances) for one in run()] == [("absent", []), (None, B.instances)]


def test_undo_walks_back_through_every_step_also_after_reopening(run):
    corrections = run()
    corrections.record(A, "accepted")
    corrections.record(B, "rejected")
    corrections.record(A, "absent")
    corrections.clear(B)
    assert verdicts(corrections) == ["absent", None]
    states = [((run().undo() or [None])[0], verdicts(corrections)) for _ in range(5)]
    assert states == [
        (B.image, ["absent", "rejected"]),
        (A.image, ["accepted", "rejected"]),
        (B.image, ["accepted", None]),
        (A.image, [None, None]),
        (None, [None, None]),
    ]


def test_a_crash_at_any_byte_loses_only_the_unfinished_step(run):
    corrections = run()
    path = corrections.results.folder / CORRECTIONS_FILE
    corrections.record(A, "accepted")
    saved = path.stat().st_size
    corrections.record(B, "corrected", [instance(FIXED)])
    whole = path.read_bytes()
    for end in range(saved, len(whole)):
        path.write_bytes(whole[:end] + b"\0" * (end % 2))
        assert verdicts(Corrections(corrections.results)) == ["accepted", None]
    run().record(B, "absent")
    assert verdicts(run()) == ["accepted", "absent"]


def test_two_reviewers_at_once_lose_nothing(run):
    photos = [photo(f"{number}.png") for number in range(20)]
    reviewers = run(photos), run(photos)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: reviewers[number % 2].record(photos[number], "absent"), range(20)))
    assert verdicts(reviewers[0]) == ["absent"] * 20


def test_a_changed_photo_is_noticed_but_a_copied_or_missing_one_is_not(run, tmp_path):
    corrections, path = run(), tmp_path / "photos" / A.image
    seen = replace(A, **identify(path)._asdict())
    corrections.record(seen, "absent")
    os.utime(path, (1, 1))
    assert corrections.apply(seen).verdict == "absent"
    Image.open(path).rotate(180).save(path)
    assert (corrections.apply(seen).outdated, corrections.apply(seen).result) == (True, seen)
    path.unlink()
    assert corrections.apply(seen).verdict == "absent"


def test_a_landmark_named_later_joins_a_corrected_instance(run):
    dragged = instance(FIXED, names=NAMES[:6], changes={"nose": (1, 2, 1)})
    run(models=[model("kite", NAMES[:6])]).record(A, "corrected", [dragged])
    [kept] = run().apply(A).result.instances
    assert kept.landmarks == [*dragged.landmarks, A.instances[0].landmarks[6]]


def test_numbered_landmarks_of_other_drawings_are_not_mixed_in(run):
    run().record(A, "corrected", [instance(FIXED)])
    relearned = run(models=[model("kite", layout="another")])
    [kept] = relearned.apply(A).result.instances
    assert kept.outline == instance(FIXED).outline
    assert kept.landmarks == A.instances[0].landmarks[:4] + instance(FIXED).landmarks[4:]
    assert relearned.apply(photo(A.image)).result.instances[0].landmarks == instance(FIXED).landmarks[4:]


def test_a_verdict_says_nothing_of_a_model_added_later(run):
    run().record(A, "absent")
    gull = instance(BOX, label="gull")
    assert run(models=[model("kite"), model("gull")]).apply(photo(A.image, instance(BOX), gull)).result.instances == [
        gull
    ]
    assert run(models=[model("gull")]).apply(photo(A.image, gull)).outdated


@pytest.mark.parametrize(
    "wrong",
    [
        instance(BOX, label="cup"),
        instance(BOX, changes={"wing": (1, 2, 1)}),
        instance(BOX, changes={"nose": (float("nan"), 2, 1)}),
        replace(instance(BOX), outline=[[(0, 0), (1, 1)]]),
    ],
)
def test_a_correction_that_makes_no_sense_is_not_saved(run, wrong):
    with pytest.raises(ToonfitError):
        run().record(A, "corrected", [wrong])
    assert verdicts(run()) == [None, None]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_damaged_corrections_get_one_line(run):
    corrections = run()
    corrections.record(A, "accepted")
    corrections.record(A, "rejected")
    corrections.undo()
    out = corrections.results.folder
    assert refusals(out / CORRECTIONS_FILE, lambda: export(out, "csv")) > 50


def test_the_first_version_still_opens_and_a_newer_one_is_refused(run, tmp_path):
    run(models=[model("kite", layout="53aa41febd3274e0")])
    shutil.rmtree(tmp_path / "photos")  # another Pillow may write other bytes
    path = shutil.copy(Path(__file__).parent / "stored" / "corrections-1.jsonl", tmp_path / "out" / CORRECTIONS_FILE)
    first, second = Corrections(open_results(tmp_path / "out"))
    assert (first.verdict, first.result.instances, second.verdict) == ("corrected", [instance(FIXED)], "absent")
    path.write_text('{"version": 99}')
    with pytest.raises(ToonfitError, match="newer toonfit"):
        run()


def test_any_edits_undone_and_redone_read_back_as_they_were_saved(run):
    random, corrections = np.random.default_rng(0), run()
    hidden = [instance((x, 0, x + 3, 9), changes={"eye": (x, 1, HIDDEN)}) for x in range(60, 116, 4)]
    spare = [*(instance((x, 0, x + 3, 9)) for x in range(0, 60, 4)), *hidden]
    states, undone = [A.instances], []
    for step in random.choice(["edit", "undo", "redo"], 120, p=[0.6, 0.25, 0.15]):
        if step == "edit":
            start, stop = sorted(random.integers(len(states[-1]) + 1, size=2))
            new = [spare[at] for at in random.integers(len(spare), size=random.integers(1, 4))]
            states, undone = [*states, states[-1][:start] + new + states[-1][min(stop, start + 2) :]], []
            corrections.record(A, "corrected", states[-1])
        elif step == "undo" and corrections.undo():
            undone.append(states.pop())
        elif step == "redo" and corrections.redo():
            states.append(undone.pop())
        kept, reopened = corrections.editable(A), Corrections(corrections.results).editable(A)
        assert kept == reopened and kept.result.instances == states[-1]


def test_an_edit_of_a_tray_stores_only_its_own_object(run):
    tray = photo("a.png", *(instance((x, y, x + 2, y + 2)) for x in range(0, 120, 3) for y in range(0, 75, 3)))
    corrections, left = run([tray]), list(tray.instances)
    path = corrections.results.folder / CORRECTIONS_FILE
    corrections.record(tray, "accepted")
    for index in range(900, 0, -30):
        before, _ = path.stat().st_size, left.pop(index)
        corrections.record(tray, "corrected", left)
        assert path.stat().st_size - before < 500
    [reopened] = run([tray])
    assert (reopened.result.instances, len(reopened.dismissed)) == (left, 30)


def test_a_journal_that_was_deleted_is_not_remembered(run):
    corrections = run()
    for box in (MOVED, FIXED):
        corrections.record(A, "corrected", [instance(box)])
        assert corrections.apply(A).result.instances == [instance(box)]
        (corrections.results.folder / CORRECTIONS_FILE).unlink()
