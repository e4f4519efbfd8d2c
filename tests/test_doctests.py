"""Every example in a docstring runs, in a scratch folder.

The folder holds the demo's `drawings/` and `photos/`, the classic model `cup.toonfit`, and its finished results `out`.
"""

import doctest
import importlib
import shutil
from pathlib import Path

import pytest

import toonfit
from toonfit.pipeline.demo import copy_samples

# Not pytest's --doctest-modules, which would import each source folder a second time under its own name.
PACKAGE = Path(toonfit.__file__).parent


def modules_with_examples(path, name):
    if path.is_dir():
        for child in sorted(path.iterdir()):
            yield from modules_with_examples(child, name if child.stem == "__init__" else f"{name}.{child.stem}")
    elif path.suffix == ".py" and ">>>" in path.read_text("utf-8"):
        yield importlib.import_module(name)


DOCTESTS = [
    test
    for module in modules_with_examples(PACKAGE, "toonfit")
    for test in doctest.DocTestFinder().find(module)
    if test.examples
]


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """The scratch folder's path and a copy to fill it from. It keeps one path, since results name their photos."""
    folder, copy = (tmp_path_factory.mktemp("doctests") / name for name in ("scratch", "copy"))
    drawings, photos = copy_samples(folder)
    model = toonfit.learn(drawings / "cup", output=folder / "cup.toonfit", features="classic")
    toonfit.localize(photos, model, folder / "out")
    return folder, shutil.copytree(folder, copy)


def test_examples_are_found():
    assert any(test.name.startswith("toonfit.transfer.") for test in DOCTESTS)


@pytest.mark.parametrize("test", DOCTESTS, ids=lambda test: test.name)
def test_example_runs(test, project, monkeypatch):
    folder, copy = project
    shutil.rmtree(folder)
    monkeypatch.chdir(shutil.copytree(copy, folder))
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    if runner.run(test, out=report.append).failed:
        pytest.fail("".join(report), pytrace=False)
