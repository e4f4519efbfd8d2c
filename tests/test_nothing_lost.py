"""No command harms what a user has, and none needs the network or a place of its own to write."""

import os
import shutil
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from scenery import contents, python, write_fish_drawings

import toonfit
from toonfit import ToonfitError
from toonfit.features.dinov2 import CHECKPOINTS
from toonfit.io.files import owned_folder

NO_NETWORK = """
import os, sys
def forbid(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        os._exit(77)
sys.addaudithook(forbid)
from toonfit.cli import main
main()
"""


@pytest.mark.parametrize(
    "line",
    [
        "learn fish -o fish/slim.png",
        "learn fish -o photos/0.png",
        "learn fish -o notes.txt",
        "learn fish -o photos",
        "localize photos -m model -o photos",
        "localize photos -m model -o fish",
        "localize photos -m model -o .",
        "localize photos -m model -o notes.txt",
        "localize photos -m model -o exported",
        "localize photos -m model -o models",
        "run fish photos -o fish",
        "demo -o photos",
        "inspect model -o photos/0.png",
        "inspect model -o model",
    ],
)
def test_no_command_overwrites_what_it_did_not_make(fish_photos, fish_file, tmp_path, monkeypatch, command, line):
    write_fish_drawings(tmp_path / "fish")
    shutil.copy(fish_file, tmp_path / "model")
    shutil.copytree(fish_file.parent, tmp_path / "models")
    (tmp_path / "notes.txt").write_text("mine")
    with owned_folder(tmp_path / "exported", "export"):
        pass
    monkeypatch.chdir(tmp_path)
    before = contents(tmp_path)
    status, _, error = command(*line.split())
    assert status == 1 and error.count("\n") == 1
    assert contents(tmp_path) == before


def test_its_own_model_and_picture_are_replaced(fish_file, tmp_path, command):
    model = shutil.copy(fish_file, tmp_path / "model")
    for name in ("cod", "carp"):
        assert command("learn", "--from", model, "--name", name, "-o", model)[0] == 0
        assert command("inspect", model)[0] == 0
    assert toonfit.load_model(model).label == "carp"


def test_an_output_folder_among_the_photos_is_never_read_as_photos(fish_photos, fish_model):
    for name in ("out", "out", "another"):
        assert len(list(toonfit.localize(fish_photos, fish_model, fish_photos / name))) == 4


def test_a_failed_write_leaves_the_old_model_whole(fish_model, demo_results, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    toonfit.save_model(fish_model, tmp_path / "model")
    before = contents(tmp_path)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(ToonfitError, match="No space left"):
        toonfit.save_model(demo_results.models()["cup"], tmp_path / "model")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("mistake", [["-m", "missing"], ["--weights", "missing"], ["missing"], ["--min-score", "nan"]])
def test_a_mistyped_command_leaves_earlier_results_alone(demo_results, tmp_path, command, mistake):
    out = shutil.copytree(demo_results.folder, tmp_path / "out")
    before = contents(out)
    assert command("localize", out / "photos", "-m", out / "models/cup.toonfit", "-o", out, *mistake)[0] in (1, 2)
    assert contents(out) == before


def test_it_runs_offline_once_the_weights_are_there(demo_results, tmp_path):
    model, photo = demo_results.folder / "models/cup.toonfit", demo_results.photo_path("coffee.png")
    done = python(NO_NETWORK, "localize", photo, "-m", model, "-o", tmp_path / "out")
    assert done.returncode == 0, done.stderr


def test_it_writes_nothing_to_its_install_and_needs_no_home(demo_results, tmp_path):
    install = tmp_path / "site/toonfit"
    for folder in ("app", "base", "data", "features", "inference", "landmarks", "recognition", "transfer"):
        target = install if folder == "app" else install / folder
        shutil.copytree(Path(__file__).parents[1] / folder, target, ignore=shutil.ignore_patterns("__pycache__"))
    checkpoint = CHECKPOINTS["small"]
    weights = Path(hf_hub_download(checkpoint.repository, "model.safetensors", revision=checkpoint.revision)).parent
    # Permissions do not stop root, so the home is one that cannot exist and the install is compared.
    environment = {"HOME": f"{os.devnull}/home", "PYTHONPATH": str(install.parent), "PYTHONDONTWRITEBYTECODE": "1"}
    before = contents(install)
    model, photo = demo_results.folder / "models/cup.toonfit", demo_results.photo_path("coffee.png")
    code = f"import toonfit; assert toonfit.__file__.startswith({str(install)!r})\n{NO_NETWORK}"
    done = python(
        code, "localize", photo, "-m", model, "--weights", weights, "--fast", "-o", tmp_path / "out", env=environment
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "1 cup" in done.stdout
    assert contents(install) == before
