"""The review server: its three guards, its command, and that nothing a person did or had is lost."""

import json
import shutil
import signal
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
from made_results import instance, photo, rectangle
from PIL import Image
from reviewing import ODD_NAME, Client, copy_of, reviewed, run_folder
from scenery import contents, fish_drawing, python
from waitress.trigger import trigger

import toonfit
from toonfit.pipeline import learner
from toonfit.review.server import serving
from toonfit.store.catalogue import certainty
from toonfit.store.recording import Recording
from toonfit.store.results import thumbnail_of

STORED = Path(__file__).parent / "stored"
PAD = [[[0, 50], [100, 0], [200, 50], [100, 100], [0, 50]]]


@pytest.fixture(scope="module")
def original(tmp_path_factory, fish_model):
    return run_folder(tmp_path_factory.mktemp("review"), fish_model)


@pytest.fixture
def out(original, tmp_path):
    return copy_of(original, tmp_path)


@pytest.fixture
def address(out):
    with serving(out) as address:
        yield address


@pytest.fixture
def api(address):
    return Client(address)


@pytest.fixture
def feedback(monkeypatch):
    """Skip phase II, and note the pool and the hints that it would have had."""
    given = []

    def note(model, scenes, hints, **_):
        given.append(([scene.name for scene in scenes], hints))
        return model

    monkeypatch.setattr(learner, "retrain", note)
    return given


def test_it_listens_on_loopback_only(browser, out, monkeypatch):
    bound, bind = [], socket.socket.bind
    monkeypatch.setattr(socket.socket, "bind", lambda self, where: (bound.append(where[0]), bind(self, where))[1])
    with serving(out) as address:
        tab = browser.new_page()
        assert tab.goto(address).server_addr()["ipAddress"] == "127.0.0.1"
        tab.close()
    assert set(bound) == {"127.0.0.1"}


def test_another_sites_page_is_refused_even_if_it_knows_the_address(browser, address, api, out):
    class Elsewhere(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    api.edit("0.png", "judge", verdict="absent")
    attempts = """async (address) => {
        const picture = Object.assign(new Image(), { src: `${address}api/photo.jpg?image=0.png` });
        const tries = [fetch(`${address}api/photos`), picture.decode()];
        await fetch(`${address}api/photo/undo`, { method: "POST", mode: "no-cors" }).catch(() => {});
        return (await Promise.allSettled(tries)).map(({ status }) => status);
    }"""
    with ThreadingHTTPServer(("127.0.0.1", 0), Elsewhere) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        tab = browser.new_page()
        tab.goto(f"http://127.0.0.1:{site.server_port}/")
        assert tab.evaluate(attempts, address) == ["rejected", "rejected"]
        assert reviewed(out)["0.png"].verdict == "absent"
        with tab.expect_response(address) as followed:
            tab.evaluate("(address) => { location = address }", address)
        assert followed.value.status == 403
        site.shutdown()
    tab.close()
    tab = browser.new_page()
    tab.goto(address)  # the same script works from the page itself
    assert tab.evaluate(attempts, address) == ["fulfilled", "fulfilled"]
    assert reviewed(out)["0.png"].verdict is None
    tab.close()


def test_requests_need_the_key_and_our_own_host(api):
    for headers in ({"Host": "other.example"}, {"Host": "127.0.0.1.other.example"}, {"Origin": "null"}):
        assert api.send("api/photos", headers=headers)[0] == 403
    assert api.send("api/photos", headers={"Host": "localhost:9000", "Origin": "http://localhost:9000"})[0] == 200
    for path in ("/", "/api/photos", "/wrong/api/photos", api.root[:-1] + "x/"):
        status, content = api.send(path)
        assert status == 404 and api.root.strip("/").encode() not in content


def test_no_file_but_the_runs_own_is_served(browser, address, api, out):
    private = out.parent / "private.png"
    Image.new("RGB", (9, 9)).save(private)
    shutil.copy(private, out.parent / "photos" / "added later.png")
    thumbnail = out / thumbnail_of(reviewed(out)["1.png"].result)
    thumbnail.unlink()
    thumbnail.symlink_to(private)
    names = ["../private.png", str(private), "sub/../../private.png", "added later.png", "0.png\0"]
    routes = ["photo?image=", "photo.jpg?image=", "thumbnail.jpg?image=", "thumbnail.jpg?of=before&image="]
    paths = [f"api/{route}{quote(name)}" for route in [*routes, "drawing.jpg?label=fish&name="] for name in names]
    paths += ["api/thumbnail.jpg?image=1.png", "static/..%2Fserver.py", "manifest.json"]
    tab = browser.new_page()
    tab.goto(address)
    statuses = "(paths) => Promise.all(paths.map(async (path) => (await fetch(path)).status))"
    assert set(tab.evaluate(statuses, paths)) == {404}
    assert tab.evaluate(statuses, [f"api/{route}{quote(ODD_NAME)}" for route in routes[:3]]) == [200] * 3
    assert api.send("static/../server.py")[0] == 404
    tab.close()


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 0)], ids=["killed", "Ctrl+C"])
def test_a_correction_outlasts_the_server_and_a_rerun(out, fish_model, stop, status):
    # A shell makes its background jobs ignore Ctrl+C.
    code = "import signal, toonfit.cli; signal.signal(signal.SIGINT, signal.default_int_handler); toonfit.cli.main()"
    server = subprocess.Popen([sys.executable, "-c", code, "review", out, "--no-browser"], stdout=subprocess.PIPE)
    with server:
        try:
            api = Client(server.stdout.readline().decode().split()[-1])
            api.edit("0.png", "outline", object=0, outline=[rectangle(10, 20, 50, 80)])
            api.edit_drawings("point", drawing="1", name="eye", x=50, y=50)
        finally:
            server.send_signal(stop)
    assert server.returncode == status
    toonfit.localize(out.parent / "photos", fish_model, out, min_score=0.01, max_instances=1)
    with serving(out) as address:
        api = Client(address)
        assert api("photo", image="0.png")["result"]["instances"][0]["box"] == [10, 20, 40, 60]
        assert api("drawings", label="fish")["drawings"][0]["points"] == {"eye": [50, 50]}
        assert api("feedback")["new_drawings"] == ["fish"]


def test_it_stops_cleanly_when_its_loop_wakes_just_before_it_is_told_to(out, monkeypatch):
    def after_an_earlier_pull(self, thunk=None):
        pull(self, thunk)
        loop.join()
        pull(self)

    pull = trigger.pull_trigger
    with serving(out) as address:
        [loop] = [thread for thread in threading.enumerate() if thread.name == "toonfit-review"]
        monkeypatch.setattr(trigger, "pull_trigger", after_an_earlier_pull)
    socket.create_server(("127.0.0.1", Client(address).port)).close()  # the port is free again


def test_the_command_names_what_is_wrong(command, out, api, tmp_path):
    assert "not a folder of toonfit results" in command("review", tmp_path, "--no-browser")[2]
    assert f"port {api.port}" in command("review", out, "--port", api.port, "--no-browser")[2]
    done = python("import sys, toonfit.cli; sys.modules['flask'] = None; toonfit.cli.main()", "review", out)
    assert done.returncode == 1 and ".[review]" in done.stderr and done.stderr.count("\n") == 1


def test_certainty_is_least_near_the_threshold_and_with_doubtful_landmarks():
    box = 0, 0, 9, 9
    photos = [
        photo("barely missed", score=0.48),
        photo("one weak of two", instance(box, score=0.99), instance(box, score=0.55)),
        photo("doubtful", instance(box, score=0.9, changes={"nose": (1, 1, 0), "eye": (1, 1, 0)})),
        photo("sure", instance(box, score=0.9)),
        photo("surely empty", score=0.01),
    ]
    values = [certainty(one, 0.5) for one in photos]
    assert values == sorted(set(values))


def test_a_verdict_on_what_is_no_longer_shown_is_refused(api, out):
    seen = api("photo", image="0.png")["digest"]
    with serving(out) as other:
        Client(other).edit("0.png", "outline", object=0, outline=[rectangle(10, 20, 50, 80)])
    api("photo", {"image": "0.png", "seen": seen, "edit": {"type": "judge", "verdict": "absent"}}, status=409)
    assert api("feedback")["verdicts"] == {"corrected": 1}


def test_bad_edits_get_a_reason_and_change_nothing(api, out):
    api.edit_drawings("leave out", drawing="1", left_out=True)
    before, numbered = contents(out), toonfit.open_results(out).models()["fish"].names[0]
    refusals = {
        "no such object": api.edit("0.png", "remove", object=1, status=400),
        "no landmark": api.edit("0.png", "landmark", object=0, name="fin", x=1, y=1, status=400),
        "encloses nothing": api.edit("0.png", "add", label="fish", outline=[rectangle(400, 0, 500, 9)], status=400),
        "No model": api.edit("0.png", "add", label="cat", outline=[rectangle(0, 0, 9, 9)], status=400),
        "malformed": api.edit("0.png", "lasso", object=0, ring=[[1, 1]], add=True, status=400),
        "at least one": api.edit_drawings("leave out", drawing="2", left_out=True, status=400),
        "no shape": api.edit_drawings("draw", strokes=[[[5, 5]]], status=400),
        "characters": api.edit_drawings("point", drawing="2", name=" ", x=9, y=9, status=400),
        "its own landmarks": api.edit_drawings("point", drawing="2", name=numbered, x=9, y=9, status=400),
        "outside": api.edit_drawings("point", drawing="2", name="fin", x=-9, y=9, status=400),
    }
    assert [reason for reason, answer in refusals.items() if reason not in answer["error"]] == []
    assert contents(out) == before


def test_contour_landmarks_follow_a_changed_outline_unless_a_person_placed_them(api):
    [one] = api("photo", image="0.png")["result"]["instances"]
    pinned = next(mark["name"] for mark in one["landmarks"] if mark["on_contour"])
    api.edit("0.png", "landmark", object=0, name=pinned, x=150, y=100)
    [one] = api.edit("0.png", "lasso", object=0, ring=rectangle(0, 0, 300, 210), add=True)["result"]["instances"]
    marks = [mark for mark in one["landmarks"] if mark["on_contour"]]
    inside = [mark["name"] for mark in marks if min(mark["x"], mark["y"], 300 - mark["x"], 210 - mark["y"]) > 0.5]
    assert len(marks) > 3 and inside == [pinned]


def test_phase_two_gets_what_was_said(api, feedback):
    name = api("photo", image="1.png")["result"]["instances"][0]["landmarks"][3]["name"]
    api.edit("0.png", "judge", verdict="accepted")
    api.edit("1.png", "landmark", object=0, name=name, x=30, y=40)
    api.edit("1.png", "outline", object=0, outline=[rectangle(10, 20, 50, 80)])
    api.edit("2.png", "judge", verdict="rejected")
    api.edit("3.png", "judge", verdict="absent")
    assert api.relearn()["state"] == "done"
    [(pool, hints)] = feedback
    assert pool == ["0.png", "1.png", "2.png", "3.png", ODD_NAME]
    assert [hints[image].present for image in sorted(hints)] == [True, True, None, False]
    assert len(hints["2.png"].mistakes) == 1
    assert (hints["0.png"].landmarks, hints["1.png"].landmarks) == ({}, {name: (30, 40)})
    assert np.argwhere(hints["1.png"].mask)[[0, -1]].tolist() == [[20, 10], [79, 49]]


def test_what_changed_is_counted(api, out, feedback):
    """The earlier results are altered, and the same model then finds what it found before."""
    lines = [json.loads(line) for line in (out / "results.jsonl").read_text("utf-8").splitlines()]
    lines[0]["instances"] = []
    lines[1]["instances"] *= 2
    lines[2]["instances"][0]["outline"] = [rectangle(0, 0, 30, 30)]
    (out / "results.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    api.relearn()
    changed = {one["image"]: one["change"] for one in api("feedback")["changes"]["most_changed"]}
    assert changed == {"0.png": "found", "1.png": "lost", "2.png": "moved"}
    assert api.send("api/thumbnail.jpg?of=before&image=2.png")[0] == 200


@pytest.mark.parametrize("state", ["failed", "stopped"])
def test_relearning_that_does_not_finish_leaves_the_folder_as_it_was(api, out, feedback, monkeypatch, state):
    def interrupted(recording, *outcome):
        if state == "failed":
            raise OSError("No space left on device")
        api("relearn/stop", {})
        add(recording, *outcome)

    add = Recording.add
    monkeypatch.setattr(Recording, "add", interrupted)
    api.edit("0.png", "judge", verdict="accepted")
    before = contents(out)
    assert api.relearn()["state"] == state
    assert {name: data for name, data in contents(out).items() if name.parts[0] != ".unfinished"} == before


def test_edits_of_drawings_can_be_undone_after_they_were_learned(api, out, feedback):
    api.edit_drawings("draw", strokes=PAD)
    api.edit_drawings("point", drawing="2", name="eye", x=50, y=50)
    api.edit_drawings("leave out", drawing="1", left_out=True)
    assert api.relearn()["state"] == "done"
    assert api("feedback")["new_drawings"] == []
    for _ in range(3):
        api("drawings/undo", {})
    assert api.relearn()["state"] == "done"
    model = toonfit.open_results(out).models()["fish"]
    assert [(one.figure.name, one.used) for one in model.examples] == [("1", True), ("2", True)]
    assert not model.named.any()


def test_points_named_before_review_stay_when_the_drawings_change(out, feedback):

    marks = {"1": {"nose": (20, 80)}}
    model = toonfit.learn([fish_drawing(), fish_drawing(70)], name="fish", landmarks=marks, features="classic")
    toonfit.localize(out.parent / "photos" / "0.png", model, out)
    with serving(out) as address:
        Client(address).edit_drawings("leave out", drawing="1", left_out=True)
        assert Client(address).relearn()["state"] == "done"
    summary = toonfit.inspect(toonfit.open_results(out).models()["fish"])
    [place] = [place for place, mark in enumerate(summary.landmarks) if mark.name == "nose"]
    [used] = [drawing for drawing in summary.drawings if drawing.used]
    assert used.landmarks[place] == pytest.approx((20, 80), abs=6)


def test_the_files_of_version_1_open(api, out):
    shutil.copy(STORED / "drawing-edits-1.jsonl", out / "drawing-edits.jsonl")
    record = json.loads((STORED / "provenance-1.json").read_text())
    record["models"] = [toonfit.open_results(out).manifest.models[0].sha256]
    (out / "provenance.json").write_text(json.dumps(record))
    shutil.copytree(out, out / "previous")
    drawings = api("drawings", label="fish")["drawings"]
    shown = [(one["name"], one["left_out"], list(one["points"])) for one in drawings]
    assert shown == [("1", True, []), ("2", False, ["eye"]), ("pad 1", False, [])]
    assert api("feedback")["new_drawings"] == []
    assert api("feedback")["changes"]["new_landmarks"] == ["eye"]
