"""The networks' outputs are kept on disk while learning, within a limit, and never change a result."""

import os

import numpy as np
import pytest

from toonfit.features import output_cache as module
from toonfit.features.output_cache import output_cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "cache_directory", lambda: tmp_path)
    return tmp_path / "features"


def thirds(number, graph="graph", shape=(1000,)):
    """Fetch a third of each input, and say whether that had to be computed."""
    values, computed = np.full(shape, number, np.float32), []
    [output] = output_cache.fetch(graph, {"values": values}, lambda: computed.append(True) or [values / 3])
    assert np.array_equal(output, (values / 3).astype(np.float16)) and output.dtype == np.float32
    return bool(computed)


def test_outputs_are_kept_only_while_recording_and_serve_only_their_own_inputs(folder):
    assert thirds(1) and thirds(1) and not folder.exists()
    with output_cache.recording():
        assert thirds(1)
    assert not thirds(1)
    assert thirds(2) and thirds(1, graph="other") and thirds(1, shape=(10, 100))


@pytest.mark.parametrize("damage", [lambda _: b"", lambda own: own[:900], lambda own: own[:900] + b"xx" + own[902:]])
def test_a_damaged_file_is_computed_again(folder, damage):
    with output_cache.recording():
        thirds(1)
        [path] = folder.iterdir()
        path.write_bytes(damage(path.read_bytes()))
        assert thirds(1) and not thirds(1)


def test_the_least_recently_used_go_first(folder, monkeypatch):
    monkeypatch.setattr(module, "KEPT_BYTES", 5000)  # two outputs
    with output_cache.recording():
        assert thirds(1) and thirds(2)
    for path in folder.iterdir():
        os.utime(path, (path.stat().st_mtime - 60,) * 2)
    with output_cache.recording():
        assert not thirds(1) and thirds(3)
    assert [thirds(number) for number in (1, 2, 3)] == [False, True, False]


def test_one_long_run_stops_writing_at_the_limit(folder, monkeypatch):
    monkeypatch.setattr(module, "KEPT_BYTES", 5000)
    with output_cache.recording():
        assert all(map(thirds, range(20)))
        assert len(list(folder.iterdir())) == 3
