"""The edge network gives the publisher's masks. reference/make_sam2.py wrote those."""

import functools
from pathlib import Path

import numpy as np
import pytest
import skimage.data

from toonfit.features.sam2 import Sam2

REFERENCE = dict(np.load(Path(__file__).parent / "reference" / "sam2.npz"))
PROMPTS = ["box", "points", "mask"]


@functools.cache
def encoded(quantized):
    network = Sam2(quantized=quantized)
    return network, network.encode(skimage.data.astronaut()[:448, :448])


def answers(prompt, quantized):
    """The publisher's implementation gives the last three."""
    network, embedding = encoded(quantized)
    mask = REFERENCE["start"] if prompt == "mask" else None
    logits, predicted = network.decode(embedding, REFERENCE[f"{prompt}_points"], REFERENCE[f"{prompt}_labels"], mask)
    return logits[1:, ::2, ::2], predicted[1:]


@pytest.mark.parametrize("prompt", PROMPTS)
def test_masks_are_the_publishers(prompt):
    logits, predicted = answers(prompt, quantized=False)
    np.testing.assert_allclose(logits, REFERENCE[f"{prompt}_logits"], rtol=2e-3, atol=5e-3)  # the reference has 16 bits
    np.testing.assert_allclose(predicted, REFERENCE[f"{prompt}_iou"], atol=1e-4)


@pytest.mark.parametrize("prompt", PROMPTS)
def test_eight_bits_keep_the_surest_mask(prompt):
    surest = REFERENCE[f"{prompt}_iou"].argmax()
    found, true = answers(prompt, quantized=True)[0][surest] > 0, REFERENCE[f"{prompt}_logits"][surest] > 0
    assert (found & true).sum() / (found | true).sum() > 0.96


def test_a_size_that_would_need_padding_is_refused():
    with pytest.raises(ValueError, match="multiples of 224"):
        encoded(True)[0].encode(np.zeros((224, 256, 3), np.uint8))
