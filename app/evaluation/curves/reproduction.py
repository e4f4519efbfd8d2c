"""The experiments over several classes, and on Caltech-101 as it is distributed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from toonfit.base.errors import ToonfitError
from toonfit.evaluation.curves.measuring import curve
from toonfit.evaluation.curves.report import CURVES_KIND, publish_curves
from toonfit.io.arguments import one_or_many, path_argument
from toonfit.io.files import check_output_folder
from toonfit.io.listing import find_photos, is_ignored
from toonfit.io.paths import StrPath
from toonfit.transfer.experiments.curves import Curve

PHOTOS_FOLDER, OUTLINES_FOLDER = "101_ObjectCategories", "Annotations"
SPLIT = 15  # photos in the pool, and as many in the test: the smallest class has 31


@dataclass(frozen=True)
class ClassData:
    """One class's files."""

    drawings: Path
    pool: Sequence[Path]
    outlines: Path
    test: Sequence[Path]
    truth: Path


def reproduce(
    caltech: StrPath,
    output: StrPath | None = None,
    *,
    drawings: StrPath | None = None,
    classes: Sequence[str] = (),
    experiments: str | Iterable[str] = "all",
    **options: Any,
) -> dict[str, Curve]:
    """Run `curve` on each class of Caltech-101 that has drawings, and join the classes' curves.

    Parameters
    ----------
    caltech : path
        The folder with the data set's 101_ObjectCategories and Annotations.
    output : path, optional
        A folder to write each curve to, as CSV, PNG and SVG.
    drawings : path, optional
        A folder with a subfolder for each class. The default is the cartoons that come with toonfit.
    classes : list of str
        The classes to run. The default is all that are drawn.
    experiments : str or list of str
        As for `curve`.
    **options
        Passed on to `curve`.

    Returns
    -------
    dict of str to Curve
        Each experiment's curve, as the mean over the classes.

    Raises
    ------
    ToonfitError
        If the data set is not there, or a class lacks drawings, photos or outlines.

    Examples
    --------
    A stand-in for the data set, with a pool of one photo and a test of another:

    >>> import shutil, scipy.io, toonfit
    >>> from pathlib import Path
    >>> photos, outlines = Path("caltech/101_ObjectCategories/cup"), Path("caltech/Annotations/cup")
    >>> photos.mkdir(parents=True)
    >>> outlines.mkdir(parents=True)
    >>> _ = shutil.copy("photos/chelsea.png", photos / "image_0001.png")
    >>> _ = shutil.copy("photos/coffee.png", photos / "image_0002.png")
    >>> truth = {"box_coord": [[20, 290, 170, 410]], "obj_contour": [[0, 240, 240, 0], [0, 0, 270, 270]]}
    >>> scipy.io.savemat(outlines / "annotation_0002.mat", truth)
    >>> quick = {"experiments": "transfer", "points": [0], "draws": 2, "features": "classic"}
    >>> list(toonfit.reproduce("caltech", drawings="drawings", classes=["cup"], **quick))
    ['transfer']
    """
    if output is not None:
        check_output_folder(output, CURVES_KIND)
    drawn = _subfolders(path_argument(drawings or str(files("toonfit.data") / "cartoons"), "drawings"))
    classes = [str(name) for name in one_or_many(classes)]
    if not drawn or set(classes) - drawn.keys():
        raise ToonfitError(f"The drawings have a folder for these classes only: {', '.join(drawn) or 'none'}.")
    classes_data = caltech_classes(path_argument(caltech, "caltech"), drawn, classes or list(drawn))
    experiments = one_or_many(experiments)
    each = [
        curves_of(classes_data, name, experiments=experiments, **options) for name in dict.fromkeys(classes or drawn)
    ]
    curves = {name: joined([one[name] for one in each]) for name in each[0]}
    if output is not None:
        publish_curves(Path(output), list(curves.values()))
    return curves


def curves_of(
    classes_data: Mapping[str, ClassData], name: str, start: StrPath | None = None, **options: Any
) -> dict[str, Curve]:
    """One class's curves. The others' pools are its wrong photos, and the next one's drawings its other start."""
    names, data = list(classes_data), classes_data[name]
    index = names.index(name)
    others = [classes_data[other] for other in names[index + 1 :] + names[:index]]
    wrong = {f"{other.drawings.name}/{path.name}": path for other in others for path in other.pool}
    return curve(
        data.drawings,
        data.pool,
        data.test,
        data.truth,
        outlines=data.outlines,
        start=start or (others[0].drawings if others else None),
        wrong_photos=wrong or None,
        **options,
    )


def joined(curves: Sequence[Curve]) -> Curve:
    return replace(curves[0], measurements=[one for curve in curves for one in curve.measurements])


def caltech_classes(root: Path, drawings: Mapping[str, Path], required: Sequence[str]) -> dict[str, ClassData]:
    """Split each drawn class of Caltech-101: its first photos are the pool, and the next the test."""
    pictured, outlined = (_subfolders(_unpacked(root, name)) for name in (PHOTOS_FOLDER, OUTLINES_FOLDER))
    outlines, classes_data = _outline_folders(pictured, outlined), {}
    for name, folder in drawings.items():
        found = [one for one in outlines if one.casefold() in (name.casefold(), f"{name.casefold()}s")]
        if found:
            photos = [photo.path for photo in find_photos(pictured[found[0]])]
            if len(photos) < 2:
                raise ToonfitError(f"{pictured[found[0]]} has too few photos for a pool and a test.")
            split, truth = min(SPLIT, len(photos) // 2), outlines[found[0]]
            classes_data[name] = ClassData(folder, photos[:split], truth, photos[split : 2 * split], truth)
        elif name in required:
            raise ToonfitError(f"{root} has no class {name} with both photos and outlines.")
    return classes_data


def _unpacked(root: Path, name: str) -> Path:
    """Find a folder of the data set, which archives may unpack a level or two below `root`."""
    for pattern in (name, f"*/{name}", f"*/*/{name}"):
        if found := sorted(path for path in root.glob(pattern) if path.is_dir() and not is_ignored(path.parent)):
            return found[0] / name if (found[0] / name).is_dir() else found[0]
    raise ToonfitError(f"{root} has no folder {name}. Unpack Caltech-101 there, and the two archives inside it.")


def _outline_folders(pictured: Mapping[str, Path], outlined: Mapping[str, Path]) -> dict[str, Path]:
    """Pair each class with its folder of outlines.

    A few go by other names, as Faces and Faces_easy by Faces_2 and Faces_3. Those keep their first word and order.
    """
    paired = {name: outlined[name] for name in pictured if name in outlined}
    spare = [name for name in outlined if name not in pictured]
    for name in pictured:
        alike = [one for one in spare if one.casefold().split("_")[0] == name.casefold().split("_")[0]]
        if alike and name not in paired:
            paired[name] = outlined[alike[0]]
            spare.remove(alike[0])
    return paired


def _subfolders(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise ToonfitError(f"There is no folder {folder}.")
    return {path.name: path for path in sorted(folder.iterdir()) if path.is_dir() and not is_ignored(path)}
