"""The whole job on drawings that ship with toonfit and photos that ship with scikit-image."""

from importlib.resources import files
from pathlib import Path

from toonfit.features.maps import FeatureKind
from toonfit.io.files import owned_folder, write_bytes
from toonfit.io.paths import StrPath
from toonfit.pipeline.running import run
from toonfit.progress import Notify, Progress, log_note, silent
from toonfit.store.results import RESULTS_KIND, Results

# The last two show neither thing.
PHOTOS = ("motorcycle_left.png", "motorcycle_right.png", "coffee.png", "astronaut.png", "chelsea.png")


def demo(
    output: StrPath = "toonfit-demo",
    *,
    features: FeatureKind = "deep",
    weights: StrPath | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = log_note,
) -> Results:
    """Copy sample drawings and photos into a folder, and `run` on them.

    Parameters
    ----------
    output : path
        The folder, which gets ``drawings/``, ``photos/`` and the results.
    features, weights, jobs, progress, notify
        As for `run`.

    Returns
    -------
    Results
        The finished folder.

    Raises
    ------
    ToonfitError
        If `output` holds files that toonfit did not make, or the network's weights cannot be had.

    Examples
    --------
    >>> import toonfit
    >>> sorted(toonfit.demo("demo", features="classic").models())
    ['cup', 'motorcycle']
    """
    with owned_folder(output, RESULTS_KIND) as folder:
        drawings, photos = copy_samples(folder)
    return run(
        drawings, photos, folder, features=features, weights=weights, jobs=jobs, progress=progress, notify=notify
    )


def copy_samples(folder: Path) -> tuple[Path, Path]:
    """Fill the subfolders drawings and photos, and return them. A file that is there, perhaps edited, stays."""
    drawings, photos = folder / "drawings", folder / "photos"
    samples = {photos / name: files("skimage.data") / name for name in PHOTOS}
    for thing in (files("toonfit.data") / "demo").iterdir():
        if thing.is_dir():
            samples |= {drawings / thing.name / drawing.name: drawing for drawing in thing.iterdir()}
    for path, sample in samples.items():
        if not path.exists():
            write_bytes(path, sample.read_bytes(), durable=False)
    return drawings, photos
