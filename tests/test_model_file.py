"""A model file gives back the model, and anything else gives one clear line."""

import dataclasses
import json
import pickle
import random
import zipfile

import numpy as np
import pytest
from scenery import damaged

from toonfit import ToonfitError, load_model, save_model
from toonfit.store.archive import Archive
from toonfit.store.model_file import MODEL_FILE


def rewritten(source, target, **changes):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            change = changes.get(name.removesuffix(".json"))
            new.writestr(name, json.dumps(change(json.loads(old.read(name)))) if change else old.read(name))
    return target


def test_a_model_comes_back_exactly_and_saves_to_the_same_bytes(demo_results, tmp_path):
    model = demo_results.models()["cup"]
    noise = np.random.default_rng(0).integers(256, size=model.examples[0].figure.image.shape, dtype=np.uint8)
    example = dataclasses.replace(model.examples[0], figure=dataclasses.replace(model.examples[0].figure, image=noise))
    model = dataclasses.replace(model, label="чашка", examples=(example, *model.examples[1:]))
    save_model(model, tmp_path / "a")
    save_model(loaded := load_model(tmp_path / "a"), tmp_path / "b")
    np.testing.assert_equal(dataclasses.asdict(loaded), dataclasses.asdict(model))
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_damaged_bytes_give_the_model_or_one_line(fish_file, fish_model, tmp_path):
    for data in damaged(fish_file.read_bytes(), 80):
        (tmp_path / "bad").write_bytes(data)
        try:
            np.testing.assert_equal(dataclasses.asdict(load_model(tmp_path / "bad")), dataclasses.asdict(fish_model))
        except ToonfitError as error:
            assert str(tmp_path / "bad") in str(error) and "\n" not in str(error)


def test_any_wrong_field_gives_a_model_or_one_line(fish_file, tmp_path):
    rng, refused = random.Random(0), 0

    def spoil(content):
        node = content
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.8):
                node[key] = rng.choice([None, -1, 10**30, "", "O", "|u1", "arrays/1", [], [-1], [10**9] * 2, {}, 0.5])
                return content
            node = node[key]

    for _ in range(100):
        try:
            load_model(rewritten(fish_file, tmp_path / "bad", content=spoil))
        except ToonfitError:
            refused += 1
    assert refused > 80


def test_indices_past_the_landmarks_never_reach_a_kernel(fish_model, tmp_path):
    shape = dataclasses.replace(fish_model.shape, edges=fish_model.shape.edges + 1000)
    dataclasses.replace(MODEL_FILE, check=None).save(dataclasses.replace(fish_model, shape=shape), tmp_path / "bad")
    with pytest.raises(ToonfitError, match="damaged"):
        load_model(tmp_path / "bad")


@pytest.mark.parametrize(
    ("change", "words"),
    [({"version": MODEL_FILE.version + 1}, "newer toonfit"), ({"kind": "index"}, "is a toonfit index, not a model")],
)
def test_a_newer_or_foreign_file_gets_one_line(fish_file, tmp_path, command, change, words):
    status, _, error = command("inspect", rewritten(fish_file, tmp_path / "m", toonfit=lambda header: header | change))
    assert status == 1 and words in error and error.count("\n") == 1


def test_opening_a_pickle_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (tmp_path / "pickled").write_bytes(pickle.dumps(Trap()))
    np.savez(tmp_path / "arrays.npz", np.array([Trap()]))
    for name in ("pickled", "arrays.npz"):
        with pytest.raises(ToonfitError, match="is not a toonfit model"):
            load_model(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_a_model_over_the_limit_is_neither_read_nor_written(fish_file, fish_model, tmp_path):
    small = dataclasses.replace(MODEL_FILE, max_bytes=1 << 18)
    with pytest.raises(ToonfitError, match="over the limit"):
        small.load(fish_file)
    with pytest.raises(ToonfitError, match="over the limit"):
        small.save(fish_model, tmp_path / "m")
    assert not list(tmp_path.iterdir())


def test_an_older_version_is_upgraded_step_by_step(tmp_path):
    Archive("thing", 1, dict[str, int]).save({"n": 3}, tmp_path / "old")
    upgrades = {1: lambda old: {"n": old["n"] + 1}, 2: lambda old: {"count": old["n"] * 10}}
    assert Archive("thing", 3, dict[str, int], upgrades=upgrades).load(tmp_path / "old") == {"count": 40}
