"""Models and folders that many tests share. Copy a folder before changing it."""

import shutil

import pytest
from scenery import fish_drawing, write_fish_photos

import toonfit
from toonfit.cli import main


@pytest.fixture(scope="session")
def demo_results(tmp_path_factory):
    """The demo's results, with deep models. Its folder also holds drawings/ and photos/."""
    return toonfit.demo(tmp_path_factory.mktemp("demo") / "out")


@pytest.fixture(scope="session")
def fish_file(tmp_path_factory):
    """A classic model file, quick to learn and to run, for tests that are not about accuracy."""
    path = tmp_path_factory.mktemp("model") / "fish.toonfit"
    toonfit.learn([fish_drawing(), fish_drawing(depth=70)], output=path, name="fish", features="classic")
    return path


@pytest.fixture(scope="session")
def fish_model(fish_file):
    return toonfit.load_model(fish_file)


@pytest.fixture
def fish_photos(tmp_path):
    """A folder of four small photos, 0.png to 3.png."""
    return write_fish_photos(tmp_path / "photos", 4)


@pytest.fixture
def command(capsys):
    """Run the command line in this process. Gives its exit status, standard output and standard error."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")  # Playwright holds an event loop, which must be gone before other tests need one
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
