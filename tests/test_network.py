import hashlib
import os
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import save

from toonfit.base.errors import ToonfitError
from toonfit.features import network
from toonfit.features.network import Network, quantize
from toonfit.features.weights import Checkpoint

WEIGHT = np.random.default_rng(0).normal(size=(5, 8)).astype(np.float32)
CONTENT = save({"weight": WEIGHT})
CHECKPOINT = Checkpoint("maker/tiny", "0" * 40, hashlib.sha256(CONTENT).hexdigest())


def build(graph, tensors, bias=0.0, quantized=False):
    values = graph.input("values", np.float32, ("count", 8))
    return [graph.linear(values, tensors["weight"], np.full(5, bias), quantized=quantized)]


def recovered_weight(folder, **settings):
    return Network(CHECKPOINT, folder, build, **settings)(values=np.eye(8, dtype=np.float32))[0].T


def run_python(code, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=inherited | environment, text=True).strip()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, and a hub that cannot be reached."""

    def fail(*args, **kwargs):
        raise ConnectionError("no route\nto host")

    folder = tmp_path / "cache"
    folder.mkdir()
    monkeypatch.setattr(network, "cache_directory", lambda: folder)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    monkeypatch.delenv("TOONFIT_WEIGHTS", raising=False)
    return folder


@pytest.fixture
def folder(tmp_path, cache):
    (tmp_path / "model.safetensors").write_bytes(CONTENT)
    return tmp_path


@pytest.mark.parametrize("place", ["", "tiny", "maker/tiny"])
def test_weights_come_from_the_users_folder(tmp_path, cache, place):
    (tmp_path / place).mkdir(parents=True, exist_ok=True)
    (tmp_path / place / "model.safetensors").write_bytes(CONTENT)
    assert np.array_equal(recovered_weight(tmp_path), WEIGHT)


def test_the_environment_may_name_the_folder(folder, monkeypatch):
    monkeypatch.setenv("TOONFIT_WEIGHTS", str(folder))
    assert np.array_equal(recovered_weight(None), WEIGHT)


def test_without_weights_one_line_names_the_ways_out(cache):
    with pytest.raises(ToonfitError, match=r"^[^\n]*huggingface\.co.*--weights.*--features classic.*$"):
        recovered_weight(None)


def test_a_download_is_announced(cache, caplog):
    with pytest.raises(ToonfitError):
        recovered_weight(None)
    assert "Downloading the network maker/tiny" in caplog.text


def test_weights_in_the_hubs_cache_need_no_request(folder, monkeypatch, caplog):
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: str(folder / "model.safetensors"))
    assert np.array_equal(recovered_weight(None), WEIGHT)
    assert not caplog.text


def test_a_wrong_folder_is_named_even_if_the_graph_is_cached(folder):
    recovered_weight(folder)
    with pytest.raises(ToonfitError, match=r"no model\.safetensors in .*typo"):
        recovered_weight(folder / "typo")


@pytest.mark.parametrize("content", [b"", CONTENT[:-4], save({"weight": -WEIGHT})], ids=["empty", "cut", "other"])
def test_other_weights_are_refused(folder, content):
    (folder / "model.safetensors").write_bytes(content)
    with pytest.raises(ToonfitError, match="incomplete or holds other weights"):
        recovered_weight(folder)


def test_a_cached_graph_needs_no_weights_and_serves_only_its_own_settings(folder):
    recovered_weight(folder, bias=1.0)
    assert np.array_equal(recovered_weight(None, bias=1.0), WEIGHT + 1)
    assert np.array_equal(recovered_weight(folder, bias=2.0), WEIGHT + 2)


def test_a_damaged_graph_is_built_again(folder, cache):
    recovered_weight(folder)
    (stored,) = cache.iterdir()
    whole = stored.read_bytes()
    stored.write_bytes(whole[: len(whole) // 2])
    assert np.array_equal(recovered_weight(folder), WEIGHT)
    assert stored.read_bytes() == whole


def test_a_graph_that_cannot_be_stored_still_runs(folder, cache):
    cache.rmdir()
    assert np.array_equal(recovered_weight(folder), WEIGHT)


def test_rounded_weights_are_close_and_cannot_saturate_16_bits(folder):
    assert recovered_weight(folder, quantized=True) == pytest.approx(WEIGHT, abs=float(np.abs(WEIGHT).max()) / 120)
    integers, _ = quantize(WEIGHT)
    assert 2 * 255 * np.abs(integers.astype(int)).max() <= np.iinfo(np.int16).max


def test_a_second_run_imports_neither_the_hub_nor_onnx():
    code = "import sys; from toonfit.features.dinov2 import Dinov2; import numpy; "
    code += "Dinov2()(numpy.zeros((14, 14, 3), 'u1')); print(*sys.modules)"
    run_python(code)
    assert {"huggingface_hub", "onnx", "onnxruntime"} & set(run_python(code).split()) == {"onnxruntime"}


@pytest.mark.skipif(sys.platform != "linux", reason="moves the cache with an XDG variable")
def test_a_cache_that_cannot_be_written_gives_way_to_a_temporary_one(tmp_path):
    (tmp_path / "file").touch()
    code = "from toonfit.base.cache import cache_directory as d; (d() / 'x').touch(); print(d())"
    used = Path(run_python(code, XDG_CACHE_HOME=str(tmp_path / "file"), TMPDIR=str(tmp_path)))
    assert used.parent == tmp_path
    assert not used.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="moves the cache with an XDG variable")
def test_kernels_are_cached_for_the_user_and_leave_numbas_settings_alone(tmp_path):
    (tmp_path / "sums.py").write_text("from toonfit.base.compiled import kernel\n@kernel\ndef f(x): return x + 1")
    code = "import numba; from sums import f; print(f(1), len(f.stats.cache_hits), repr(numba.config.CACHE_DIR))"
    runs = [run_python(code, XDG_CACHE_HOME=str(tmp_path), PYTHONPATH=str(tmp_path)) for _ in range(2)]
    assert runs == ["2 0 ''", "2 1 ''"]
    assert [path.relative_to(tmp_path).parts[0] for path in tmp_path.rglob("*.nbi")] == ["toonfit"]


def test_building_a_network_prunes_those_that_were_long_unused(folder, cache):
    recovered_weight(folder)
    [used] = cache.iterdir()
    for path in (used, cache / "old.onnx", cache / "other.txt"):
        path.touch()
        os.utime(path, (0, 0))
    recovered_weight(folder)
    recovered_weight(folder, bias=1.0)
    assert used.exists() and (cache / "other.txt").exists() and not (cache / "old.onnx").exists()
