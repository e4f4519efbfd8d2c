import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import skimage.data
from toy_network import FILTERS, write_network

from toonfit import ToonfitError, classify
from toonfit.base.geometry import unit
from toonfit.cli.options import NETWORKS
from toonfit.recognition.networks import encoders, vector_cache
from toonfit.recognition.networks.convnets import ConvNet
from toonfit.recognition.networks.encoders import Encoder
from toonfit.recognition.networks.vector_cache import VectorCache

REFERENCE = dict(np.load(Path(__file__).parent / "reference" / "convnets.npz"))
IMAGE = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)


@pytest.fixture(autouse=True)
def own_vector_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(vector_cache, "cache_directory", lambda: tmp_path)


@pytest.mark.parametrize("name", ["vgg16", "resnet18", "resnet50"])
def test_exact_values_are_the_publishers_and_eight_bits_stay_close(name):
    exact, rounded = ConvNet(name, quantized=False), ConvNet(name)
    values = exact(REFERENCE["image"])[0]
    values, expected = (values.ravel(), "vgg16-conv") if name == "vgg16" else (values.mean(axis=(1, 2)), name)
    np.testing.assert_allclose(values, REFERENCE[expected], rtol=2e-3, atol=2e-3)  # the reference has 16 bits
    for picture in (skimage.data.coffee(), np.dstack([skimage.data.horse() * np.uint8(255)] * 3)):
        square = cv2.resize(picture, (224, 224), interpolation=cv2.INTER_AREA)
        assert unit(exact(square)[0].mean(axis=(1, 2))) @ unit(rounded(square)[0].mean(axis=(1, 2))) > 0.97


@pytest.mark.parametrize("name", ["vgg16-conv", "vgg16-fc6", "vgg16-fc7", "resnet18", "resnet50"])
def test_an_encoder_gives_the_publishers_layer(name):
    assert Encoder(name)(REFERENCE["image"]) @ unit(REFERENCE[name].astype(np.float32)) > 0.97


def test_the_help_names_every_network():
    assert set(NETWORKS) == set(encoders.BUILT_IN)


@pytest.mark.parametrize("layer", ["means", "the last node"])
def test_an_onnx_file_is_fed_as_described(tmp_path, layer):
    path = write_network(tmp_path, layer=layer, white=255, mean=[10, 20, 30], std=[2, 3, 4], channels="bgr")
    patches = ((IMAGE[..., ::-1] - np.array([10, 20, 30])) / (2, 3, 4)).reshape(8, 4, 8, 4, 3)
    maps = np.einsum("yaxbc,fcab->fyx", patches, FILTERS).clip(0)
    np.testing.assert_allclose(Encoder(path)(IMAGE), unit(maps.mean(axis=(1, 2))), atol=1e-3)
    np.testing.assert_array_equal(Encoder(path).filters(), FILTERS[:, ::-1])


def test_an_inner_layer_of_an_onnx_file_has_maps(tmp_path):
    assert Encoder(write_network(tmp_path, layer="maps")).maps(IMAGE).shape == (len(FILTERS), 8, 8)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"layer": "fc7"}, "no layer 'fc7'.*means"),
        ({"file": "gone.onnx"}, "gone.onnx"),
        ({"file": "toy.json"}, "toy.json"),
        ({"size": 33}, "dimensions"),
        ({"std": [0, 1, 1]}, "std"),
        ({"means": [0, 0, 0]}, "means"),
    ],
)
def test_a_wrong_description_names_its_fault(tmp_path, change, cause):
    with pytest.raises(ToonfitError, match=cause) as error:
        Encoder(write_network(tmp_path, **change))(IMAGE)
    assert "\n" not in str(error.value)


def test_a_model_follows_its_onnx_file_and_refuses_another(tmp_path):
    path = write_network(tmp_path / "old")
    model = classify.train({"dark": [IMAGE // 4], "light": [255 - IMAGE // 4]}, network=path)
    (tmp_path / "old").rename(tmp_path / "new")
    moved = tmp_path / "new" / "toy.json"
    assert classify.predict(IMAGE // 4, model, network=str(moved))[0].labels == ("dark",)
    moved.write_text(json.dumps(json.loads(moved.read_text()) | {"white": 2}))
    for other in (str(moved), "resnet18"):
        with pytest.raises(ToonfitError, match="was made with the network"):
            classify.predict(IMAGE, model, network=other)


def test_the_cache_goes_by_content_and_network():
    calls = []

    def compute():
        calls.append(1)
        return np.full(3, 0.1 * len(calls))

    first = VectorCache("a").fetch(IMAGE, compute)
    np.testing.assert_array_equal(VectorCache("a").fetch(IMAGE.copy(), compute), first)
    assert len(calls) == 1
    assert VectorCache("b").fetch(IMAGE, compute)[0] == pytest.approx(0.2, abs=1e-3)
    assert VectorCache("a").fetch(IMAGE[::-1], compute)[0] == pytest.approx(0.3, abs=1e-3)


def test_the_cache_forgets_the_oldest_and_heals(monkeypatch):
    monkeypatch.setattr(vector_cache, "KEPT_BYTES", 4)
    cache = VectorCache("a")

    def fetch(image, value):
        return cache.fetch(IMAGE + image, lambda: np.array([value], float))[0]

    assert [fetch(0, 1), fetch(1, 2), fetch(2, 3), fetch(1, 9), fetch(0, 9)] == [1, 2, 3, 2, 9]
    cache.path.write_bytes(b"damaged" * 100)
    assert [fetch(1, 5), fetch(1, 6)] == [5, 5]
