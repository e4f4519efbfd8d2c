"""The noun classifier: its network against the publisher's, and its names for drawings and photos."""

from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from skimage import data

from toonfit.base.geometry import unit
from toonfit.features.nouns import open_nouns, read_nouns
from toonfit.features.siglip import Siglip


def test_the_embedding_is_the_publishers():
    image = np.random.default_rng(0).integers(256, size=(8, 7, 3), dtype=np.uint8).repeat(28, axis=0).repeat(32, axis=1)
    reference = np.load(Path(__file__).parent / "reference" / "siglip.npy")  # from make_siglip.py
    assert unit(Siglip()(image)) @ unit(reference) > 0.97


def test_each_noun_has_its_own_embedding():
    with (files("toonfit.data") / "nouns.npy").open("rb") as file:
        assert len(np.load(file)) == len(read_nouns()) == len(set(read_nouns()))


@pytest.mark.parametrize(("image", "noun"), [(data.chelsea(), "cat"), (data.stereo_motorcycle()[0], "motorcycle")])
def test_a_photo_is_named(image, noun):
    assert read_nouns()[open_nouns()(image).argmax()] == noun
