"""A long run says how far it is, and keeps the models that it has learned."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest
from instant import search_instantly, write_photo
from scenery import write_fish_drawings

import toonfit
from toonfit.cli import console
from toonfit.pipeline.learner import Learner


def test_a_log_gets_a_line_now_and_then(monkeypatch, capsys):
    clock = iter(range(0, 1000, 10))
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with console.progress_bars() as progress:
        for done in range(1, 8):
            progress("Localizing", done, 2000)
    assert capsys.readouterr() == ("", "[0:00:30] Localizing: 3 of 2,000\n[0:01:00] Localizing: 6 of 2,000\n")


@pytest.mark.parametrize(("changes", "again"), [({}, ["eel"]), ({"upright": True}, ["cod", "eel"])])
def test_a_stopped_run_goes_on_from_the_models_that_it_learned(tmp_path, monkeypatch, fish_model, changes, again):
    def from_drawings(_, label, *__):
        learned.append(label)
        if stopping and label == "eel":
            raise KeyboardInterrupt
        return replace(fish_model, label=label)

    def run(**options):
        return toonfit.run(tmp_path / "drawings", photo, tmp_path / "out", features="classic", **options)

    def stop(stage, *_):
        if stage == "Localizing":
            raise KeyboardInterrupt

    search_instantly(monkeypatch)
    monkeypatch.setattr(Learner, "from_drawings", from_drawings)
    (tmp_path / "drawings").mkdir()
    shutil.copytree(write_fish_drawings(tmp_path / "drawings/cod"), tmp_path / "drawings/eel")
    photo, learned, stopping = write_photo(tmp_path / "photos/0.jpg", 0), [], True
    with pytest.raises(KeyboardInterrupt):
        run()
    learned, stopping = [], False
    with pytest.raises(KeyboardInterrupt):
        run(progress=stop, **changes)
    assert learned == again
    shutil.rmtree(tmp_path / "drawings/eel")
    assert list(run().models()) == ["cod"] and not (tmp_path / "out/.unfinished").exists()
