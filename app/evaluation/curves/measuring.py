"""Measuring how much drawings, photos and labels are worth."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from toonfit.base.errors import ToonfitError
from toonfit.evaluation.curves.choices import choices_in, counts_in, experiments_in
from toonfit.evaluation.curves.inputs import ExperimentReader, agreement, read_test_photos, true_objects
from toonfit.evaluation.curves.landmark_curves import measure_landmarks, read_study
from toonfit.evaluation.curves.report import CURVES_KIND, publish_curves
from toonfit.features.maps import FeatureKind
from toonfit.io.arguments import path_argument, real_number, whole_number
from toonfit.io.files import check_output_folder
from toonfit.io.inputs import MAX_DRAWINGS, Sources, named
from toonfit.io.landmark_files import Marks
from toonfit.io.listing import find_drawings, find_photos
from toonfit.io.paths import DRAWING_SUFFIXES, StrPath
from toonfit.landmarks.model import Freedom, Model
from toonfit.parallel import workers
from toonfit.pipeline.annotations import outlined_in
from toonfit.pipeline.examples import Annotations, read_examples
from toonfit.pipeline.learner import extractor_for
from toonfit.pipeline.learning import label_for, learn
from toonfit.pipeline.pool import accepted_in
from toonfit.pipeline.resources import Resources
from toonfit.progress import Notify, Progress, counted, log_note, silent, tracked
from toonfit.transfer.experiments.curves import Curve, Measurement
from toonfit.transfer.experiments.designs import EXPERIMENTS, MOST_EXAMPLES, SELECTIONS, Grid, Replicate
from toonfit.transfer.experiments.trials import Material, run_trials
from toonfit.transfer.retrain import POOL_LIMIT

DRAWS = 5
MAX_DRAWS = 100
MAX_ROUNDS = 20
POINTS = (0, 1, 2, 3, 5, 7, 10)  # closer where the curves bend
ROUNDS = (0, 1, 2, 3, 4, 5)
WRONG_PERCENTS = (0, 25, 50, 75)
AGREEMENT = "agreement of two truths"


def curve(
    drawings: Sources,
    photos: Sources | None,
    test: Sources,
    truth: StrPath,
    output: StrPath | None = None,
    *,
    experiments: str | Iterable[str] | None = None,
    landmarks: StrPath | Marks | None = None,
    selection: str | Iterable[str] = "auto",
    outlines: StrPath | None = None,
    accepted: StrPath | Sequence[str] | None = None,
    second_truth: StrPath | None = None,
    start: StrPath | Model | None = None,
    wrong_photos: Sources | None = None,
    points: Iterable[int] | None = None,
    rounds: Iterable[int] = ROUNDS,
    wrong_percents: Iterable[int] = WRONG_PERCENTS,
    draws: int = DRAWS,
    category: str | None = None,
    min_score: float = 0,
    features: FeatureKind = "deep",
    upright: bool = False,
    mirror: bool = True,
    weights: StrPath | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = log_note,
) -> dict[str, Curve]:
    """Measure learning curves: learn from drawings and draws of pool photos, and score each model on test photos.

    Parameters
    ----------
    drawings : path, image, or a list or mapping of them
        Drawings of the thing. With `landmarks`, any examples that `learn` takes.
    photos, test : path, image, or a list or mapping of them
        The pool to learn from, and other photos to score on. With `landmarks` the pool may be None.
    truth : path
        The test photos' outlines, or with `landmarks` their landmarks, in any form that `evaluate` reads.
    output : path, optional
        A folder to write each curve to, as CSV, PNG and SVG.
    experiments : str or list of str, optional
        Any of "transfer", "appearance", "selection", "source", "class-to-class", "rounds" and "wrong-photos";
        "self-training" for the last two; or "all". Those that are run together share their trials.
        With `landmarks` they are "landmarked" and "unlabelled" instead. The default is the first.
    landmarks : path or dict, optional
        The examples' named points, as for `learn`. The curves then show landmark error and not overlap.
    selection : str or list of str
        Learn from the photos that score best ("auto"), or that a person chose ("picked") or outlined ("hand").
    outlines : path, optional
        The pool's true outlines, for "hand", "picked" and "source".
    accepted : path or list of str, optional
        The photos that "picked" takes, instead of choosing by the truth.
    second_truth : path, optional
        Other outlines or landmarks of the test photos, for a line of the two truths' agreement.
    start : path or Model, optional
        Another class's model or drawings, for "class-to-class".
    wrong_photos : path, image, or a list or mapping of them, optional
        Photos of other things, for "wrong-photos".
    points : list of int, optional
        The numbers of photos to measure at. The default goes from 0 to 10, or as far as the pool allows.
        With `landmarks` it goes up to 50 examples or 20 unlabelled photos.
    rounds, wrong_percents : list of int
        The numbers of rounds for "rounds", and the percentages of the pool for "wrong-photos".
    draws : int
        Seeded draws from the pool for each point, at least 2.
    category : str, optional
        The class of the truth that is drawn.
    min_score : float
        The score below which an instance counts as not found.
    features : {"deep", "classic"}
        The features of every model.
    upright, mirror : bool
        As for `learn`.
    weights : path, optional
        A folder that holds the network's weights, in place of a download.
    seed : int
        Seeds the draws.
    jobs : int, optional
        The number of threads. The default is one for each core.
    progress : callable, optional
        Called as ``progress(stage, done, total)``.
    notify : callable, optional
        Called with each `Note`, such as that of an unreadable file. The default logs a warning.

    Returns
    -------
    dict of str to Curve
        Each experiment's curve. Its `points` hold a `value` and a confidence band. The value is the mean
        `overlap` (IoU), or with `landmarks` the median error as a share of length.

    Raises
    ------
    ToonfitError
        If an experiment lacks an input that it needs, the pool is too small for a point, or no test photo has truth.

    Examples
    --------
    >>> from pathlib import Path
    >>> import numpy as np, toonfit
    >>> from PIL import Image
    >>> Path("truth").mkdir()
    >>> y, x = np.indices((400, 600))
    >>> Image.fromarray(np.hypot(x - 290, y - 150) < 130).save("truth/coffee.png")  # a rough mask of the cup
    >>> inputs = "drawings/cup/espresso.svg", "photos/chelsea.png", "photos/coffee.png", "truth"
    >>> curves = toonfit.curve(*inputs, points=[0], draws=2, features="classic")
    >>> curves["transfer"].points[0].overlap > 0
    True
    """
    chosen = experiments_in(experiments, landmarks=landmarks is not None)
    draws, seed = whole_number(draws, "draws"), whole_number(seed, "seed")
    min_score = real_number(min_score, "min_score", 0, 1)
    if not isinstance(category, str | None):
        raise ToonfitError(f"category must be text, not {category!r}.")
    most = POOL_LIMIT if landmarks is None else MAX_DRAWINGS
    grid = Grid(
        counts_in("points", POINTS if points is None else points, most),
        counts_in("rounds", rounds, MAX_ROUNDS),
        counts_in("wrong percents", wrong_percents, 100),
        choices_in("selection", selection, {one: (one,) for one in SELECTIONS}),  # type: ignore[arg-type]
    )
    if landmarks is None and photos is None:
        raise ToonfitError("Curves of overlap need a pool of photos to learn from (--photos).")
    if landmarks is not None and (
        any((outlines, accepted, start, wrong_photos is not None)) or grid.selections != ["auto"]
    ):
        raise ToonfitError(
            "Curves of landmark error take no --outlines, --accepted, --selection, --from or --wrong-photos."
        )
    outlined, picked = _labels_needed(chosen, grid, accepted is not None)
    _check_request(chosen, draws, outlined and outlines is None, start, wrong_photos)
    if output is not None:
        check_output_folder(output, CURVES_KIND)
    named_drawings = named(drawings, find_drawings, apart=[photos, test], notify=notify)
    pool = named(
        {} if photos is None else photos,
        find_photos,
        apart=[drawings, test, truth, outlines, second_truth, wrong_photos],
        notify=notify,
    )
    test_photos = named(
        test, find_photos, apart=[drawings, photos, truth, outlines, second_truth, wrong_photos], notify=notify
    )
    label = label_for(category, None, drawings, named_drawings)
    if landmarks is not None:
        resources = Resources(weights, seed, jobs, None, progress, notify)
        study = read_study(
            label, named_drawings, landmarks, pool, test_photos, (truth, second_truth), category, resources
        )
        # What learning has to say of one trial among dozens would only mislead.
        learner = partial(
            learn,
            name=label,
            seed=seed,
            features=features,
            upright=upright,
            mirror=mirror,
            weights=weights,
            jobs=jobs,
            notify=lambda _: None,
        )
        errors = measure_landmarks(
            study, chosen, None if points is None else grid.photos, draws, learner, min_score, resources
        )
        return _published({name: Curve(name, features, own, "error") for name, own in errors.items()}, output)
    extractor = extractor_for(features, weights)
    other = _other_class_model(start, features, weights, jobs, notify) if "class-to-class" in chosen and start else None

    with workers(jobs) as map_fn:
        reader = ExperimentReader(extractor, seed, map_fn, notify)
        pictures = read_test_photos(test_photos, map_fn, notify)
        objects = true_objects(truth, test_photos, pictures, label, category)
        truth_agreement = second_truth and agreement(
            objects, true_objects(second_truth, test_photos, pictures, label, category)
        )
        resources = Resources(weights, seed, jobs, None, progress, notify)
        figures = {one.name: one for one in read_examples(named_drawings, Annotations(), features, map_fn, resources)}
        material = Material(label, extractor, figures, reader.pool(pool, pictures)[0], other=other)
        material = replace(material, freedom=Freedom(turns=not upright, mirrors=bool(mirror)))
        if outlined and outlines is not None:
            marked, masks = reader.pool(pool, pictures, outlined_in(outlines, label, pool, seed, notify))
            material = replace(material, marked={name: marked[name] for name in masks}, outlines=masks)
        if picked and accepted is not None:
            marked, _ = reader.pool(pool, pictures, accepted_in(accepted, pool))
            material = replace(material, marked={**marked, **material.marked}, accepted=list(marked))
        if "wrong-photos" in chosen and wrong_photos is not None:
            others = named(wrong_photos, find_photos, apart=[drawings, photos, test], notify=notify)
            renamed = named({f"/{name}": others.source(name) for name in others.names}, find_photos)
            material = replace(material, wrong=reader.pool(renamed, pictures)[0])

        grid = _limited_to_pool(grid, chosen, material, outlined, picked, shorten=points is None)
        designs = {
            name: [
                (line, x, number, trial)
                for number in range(1, draws + 1)
                for line, x, trial in EXPERIMENTS[name].design(Replicate(material, grid, seed, number))
            ]
            for name in chosen
        }
        trials = list(dict.fromkeys(trial for design in designs.values() for *_, trial in design))
        scores = run_trials(trials, material, reader.questions(pictures, objects), min_score, map_fn)
        overlaps = dict(zip(trials, tracked(scores, progress, f"Trials on {label}", len(trials)), strict=True))

    curves = {}
    for name, design in designs.items():
        measured = [Measurement(label, line, x, number, overlaps[trial]) for line, x, number, trial in design]
        if isinstance(truth_agreement, float):
            positions = dict.fromkeys((one.x, one.draw) for one in measured)
            measured += [Measurement(label, AGREEMENT, x, number, truth_agreement) for x, number in positions]
        curves[name] = Curve(name, features, measured)
    return _published(curves, output)


def _published(curves: dict[str, Curve], output: StrPath | None) -> dict[str, Curve]:
    if output is not None:
        publish_curves(Path(output), list(curves.values()))
    return curves


def _labels_needed(chosen: Sequence[str], grid: Grid, listed: bool) -> tuple[bool, bool]:
    """Whether any line uses the pool's true outlines, and whether any uses the list of accepted photos."""
    used = set(grid.selections if set(chosen) - {"source", "wrong-photos"} else ())
    used |= set(SELECTIONS if "selection" in chosen else ())
    return "source" in chosen or "hand" in used or ("picked" in used and not listed), "picked" in used and listed


def _check_request(chosen: Sequence[str], draws: int, lacks_outlines: bool, start: object, wrong: object) -> None:
    if not 2 <= draws <= MAX_DRAWS:
        raise ToonfitError(f"A confidence band needs 2 to {MAX_DRAWS} draws, not {draws}.")
    if lacks_outlines:
        raise ToonfitError("HAND, PICKED and the source of shape need true outlines of the pool's photos (--outlines).")
    if "class-to-class" in chosen and not start:
        raise ToonfitError("class-to-class needs another class's model or drawings (--from).")
    if "wrong-photos" in chosen and wrong is None:
        raise ToonfitError(
            "wrong-photos needs photos of other things (--wrong-photos). The experiment rounds does not."
        )


def _other_class_model(
    start: StrPath | Model, features: FeatureKind, weights: StrPath | None, jobs: int | None, notify: Notify
) -> Model:
    if isinstance(start, Model) or not (
        path_argument(start, "start").is_dir() or Path(start).suffix.lower() in DRAWING_SUFFIXES
    ):
        return learn(start=start, features=features, weights=weights, jobs=jobs, notify=notify)
    return learn(start, features=features, weights=weights, jobs=jobs, notify=notify)


def _limited_to_pool(
    grid: Grid, chosen: Sequence[str], material: Material, outlined: bool, picked: bool, *, shorten: bool
) -> Grid:
    """Cut the default points to the pool's size, and refuse points that were asked for and exceed it."""
    available = {"readable photos that are not test photos": len(material.pool)}
    available |= {"photos with a true outline": len(material.outlines)} if outlined else {}
    available |= {"accepted photos": len(material.accepted)} if picked else {}
    for what, size in available.items():
        if not size or (size < max(grid.photos) and not shorten):
            raise ToonfitError(f"The pool has {size} {what}, too few for a point at {max(*grid.photos, 1)}.")
    grid = replace(grid, photos=sorted({min(count, *available.values()) for count in grid.photos}))
    if "source" in chosen and not any(1 <= count <= MOST_EXAMPLES for count in grid.photos):
        raise ToonfitError(f"The source of shape needs a point from 1 to {MOST_EXAMPLES}.")
    if {"rounds", "wrong-photos"} & set(chosen) and not max(grid.photos):
        raise ToonfitError("Self-training keeps as many photos as the last point, so that must be above 0.")
    wanted = round(Replicate(material, grid, 0, 0).size(max(grid.photos)) * max(grid.wrong_percents) / 100)
    if "wrong-photos" in chosen and len(material.wrong) < wanted:
        raise ToonfitError(
            f"{max(grid.wrong_percents)}% takes {counted(wanted, 'wrong photo')}, not {len(material.wrong)}."
        )
    return grid
