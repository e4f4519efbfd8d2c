"""Sketches of a few things, as Quick, Draw! strokes."""

import numpy as np

_TURN = np.linspace(0, 2 * np.pi, 30)
_SPIKES = np.arange(11) * np.pi / 5
SHAPES = {
    "house": [
        [[0, 0, 100, 100, 0], [0, 80, 80, 0, 0]],
        [[-10, 50, 110], [0, -55, 0]],
        [[40, 40, 62, 62], [80, 35, 35, 80]],
    ],
    "star": [[np.sin(_SPIKES) * np.resize([90, 35], 11), -np.cos(_SPIKES) * np.resize([90, 35], 11)]],
    "fish": [[70 * np.cos(_TURN), 30 * np.sin(_TURN)], [[70, 110, 110, 70], [0, -30, 30, 0]], [[-45], [-8]]],
}


def doodle(name, seed=None):
    """A seed gives it other proportions and a shaky hand."""
    random = np.random.default_rng(seed)
    if seed is None:
        return [np.array(stroke, float).tolist() for stroke in SHAPES[name]]
    stretch = random.uniform(0.85, 1.15, (2, 1))
    return [(stroke * stretch + random.normal(0, 1.5, np.shape(stroke))).tolist() for stroke in SHAPES[name]]


def moved(strokes, seed):
    """At another size, place and angle, with the strokes in another order and direction."""
    random = np.random.default_rng(seed)
    factor = 10 ** random.uniform(-2, 2) * np.exp(2j * np.pi * random.random())
    lines = [(np.array(xs) + 1j * np.array(ys) + 500)[::-1] * factor for xs, ys in strokes]
    return [[lines[i].real.tolist(), lines[i].imag.tolist()] for i in random.permutation(len(lines))]
