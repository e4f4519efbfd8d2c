"""The companions, evaluate and curve take pictures and numbers of any usual type, and refuse others clearly."""

import inspect
from contextlib import suppress

import numpy as np
import pytest
from doodles import doodle
from PIL import Image
from toy_network import COLOURS, save, stripes, write_network

import toonfit
from toonfit import ToonfitError, classify, regions, search, sketch


class Tensor:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


def boxed():
    picture = np.full((60, 60, 3), 255, np.uint8)
    picture[10:50, 15:40] = 0
    return picture


def answers(folder, picture, number):
    """What each function gives when its pictures and numbers are of these types."""
    toy, pictures = write_network(folder), {colour: picture(stripes(colour)) for colour in COLOURS}
    classify.train(pictures, folder / "model", network=toy, seed=number(3), augment=number(1) == 1, jobs=number(1))
    search.index(pictures, folder / "index", network=toy)
    sketch.add(folder / "library", picture(boxed()), "box", network=toy)
    sketch.add(folder / "library", [[list(map(number, axis)) for axis in ([0, 5, 9], [9, 0, 9])]], "roof")
    return (
        classify.predict(pictures["red"], folder / "model"),
        classify.evaluate(pictures, folder / "model"),
        search.query(folder / "index", pictures["red"], top=number(2)),
        search.query(folder / "index", list(pictures.values())),
        sketch.query(folder / "library", [picture(boxed())] * 2, top=number(1)),
        regions.write(pictures["red"], folder / "regions", count=number(2), network=toy),
    )


@pytest.mark.parametrize(("picture", "number"), [(Image.fromarray, np.int64), (Tensor, np.uint8)])
def test_other_types_give_the_same_answers(tmp_path, picture, number):
    assert answers(tmp_path / "other", picture, number) == answers(tmp_path / "plain", np.asarray, int)


def test_numbers_as_labels_give_a_classifier_that_opens(tmp_path):
    examples = {0: stripes("red"), np.int64(1): stripes("blue")}
    classify.train(examples, tmp_path / "model", network=write_network(tmp_path))
    assert classify.predict(stripes("blue"), tmp_path / "model")[0].labels == ("1",)


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """For each function, the arguments of a cheap call."""
    monkeypatch.chdir(tmp_path)
    for name in ("plain/red/1", "plain/red/2", "plain/blue/1", "other/red/1", "other/red/2", "other/blue/1"):
        save(tmp_path / f"{name}.png", stripes(name.split("/")[1]))
    toy = {"network": write_network(tmp_path)}
    classify.train("plain", "model", **toy)
    search.index("plain", "index", **toy)
    sketch.add("library", doodle("star"), "star", **toy)
    # The last ones stop at a missing input, once they have checked the rest: running them would take long.
    return {
        classify.train: {"examples": "plain", **toy},
        classify.predict: {"photos": "plain", "model": "model"},
        classify.evaluate: {"examples": "plain", "model": "model"},
        classify.styles: {"folders": ["plain", "other"], **toy},
        classify.load: {"path": "model"},
        search.index: {"photos": "plain", "output": "index"},
        search.query: {"index": "index", "queries": stripes("red")},
        sketch.add: {"library": "library", "sketches": doodle("star"), "album": "star"},
        sketch.confirm: {"library": "library", "sketch": doodle("star"), "album": "star"},
        sketch.query: {"library": "library", "sketches": doodle("star")},
        sketch.load: {"path": "library"},
        regions.propose: {"photo": "missing.png", **toy},
        regions.write: {"photos": np.zeros(3), "output": "regions", **toy},
        toonfit.evaluate: {"results": "missing", "truth": "plain"},
        toonfit.curve: {
            "drawings": "plain",
            "photos": "plain",
            "test": "other",
            "truth": "missing",
            "features": "classic",
        },
        toonfit.reproduce: {"caltech": "missing"},
    }


def test_a_wrong_argument_raises_only_toonfit_errors(calls):
    escaped = []
    for function, arguments in calls.items():
        for name in inspect.signature(function).parameters.keys() - {"progress", "notify", "options"}:
            for wrong in (None, -1, 2.5, object(), [None], {"a": 1}):
                try:
                    with suppress(ToonfitError):
                        function(**arguments | {name: wrong})
                except Exception as error:
                    escaped.append(f"{function.__module__}.{function.__name__}({name}={wrong!r}): {error!r}")
    assert not escaped, "\n".join(escaped)
