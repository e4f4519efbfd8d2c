"""Labelling pictures, or found instances, with a trained classifier."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from toonfit.base.arrays import Floats
from toonfit.base.errors import ToonfitError
from toonfit.classify.labels import is_results
from toonfit.classify.model import Classifier
from toonfit.classify.model_file import load
from toonfit.classify.samples import Sample, crops_of, embed_samples, instance_samples, with_shape_features
from toonfit.io.arguments import path_argument
from toonfit.io.files import check_output_file, owned_folder
from toonfit.io.inputs import Sources, named, paths_in
from toonfit.io.listing import find_drawings
from toonfit.io.paths import StrPath
from toonfit.io.tables import write_table
from toonfit.progress import Note, Notify, Progress, log_note, silent
from toonfit.recognition import classifiers
from toonfit.recognition.networks.encoders import Encoder
from toonfit.store.categories import record_categories
from toonfit.store.corrections import Corrections, Reviewed
from toonfit.store.results import RESULTS_KIND, InstanceResult, Results, open_results
from toonfit.viz.report import write_report
from toonfit.viz.sheets import MOST_COLUMNS, MOST_ROWS, TILE_SIDE, Tile, check_picture, write_sheet

MULTILABEL_THRESHOLD = 0.5  # the score from which one of several labels is given
_HEADER = ("image", "label", "score")


@dataclass(frozen=True)
class Prediction:
    """The labels given to one picture, or to one instance in it."""

    image: str
    instance: int | None  # its number among the photo's instances, from 1
    labels: tuple[str, ...]  # best first: one, or any number if the classifier was trained so
    scores: tuple[float, ...]  # of those labels


def predict(
    photos: Sources,
    model: Classifier | StrPath,
    output: StrPath | None = None,
    *,
    picture: StrPath | None = None,
    network: str | None = None,
    weights: StrPath | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = log_note,
) -> list[Prediction]:
    """Label pictures, or each instance in a results folder.

    Parameters
    ----------
    photos : path, image, or a list or mapping of them
        Files, folders or images. Given a folder of `localize`'s results, the labels are also recorded there.
    model : Classifier or path
        What `train` returned or wrote.
    output : path, optional
        The CSV to write.
    picture : path, optional
        A PNG to draw the lowest-scoring pictures of each label in.
    network : str, optional
        Where the ONNX file's description is now, if the classifier was made with one that has moved.
    weights : path, optional
        A folder that holds the network's weights, in place of a download.
    jobs : int, optional
        The number of threads. The default is one for each core.
    progress : callable, optional
        Called as ``progress(stage, done, total)``.
    notify : callable, optional
        Called with each `Note`, such as that of an unreadable file. The default logs a warning.

    Returns
    -------
    list of Prediction
        One for each readable picture or instance, in order.

    Raises
    ------
    ToonfitError
        If there is no picture, the model cannot be read, or `output` is not a table of predictions.

    Examples
    --------
    >>> from toonfit import classify
    >>> model = classify.train("drawings", network="dinov2-small")
    >>> classify.predict("photos/coffee.png", model)[0].labels
    ('cup',)
    """
    check_picture(picture)
    if output is not None:
        _check_table(output)
    classifier, encoder = open_classifier(model, network, weights)

    def label(samples: Sequence[Sample]) -> list[tuple[Sample, Prediction]]:
        pairs = embed_samples(samples, encoder, classifier.augmented, jobs, progress, notify)
        return [(one, _prediction(one, scores, classifier)) for one, scores in score_samples(pairs, classifier, notify)]

    paths = paths_in(photos)
    if of_instances := any(map(is_results, paths)):
        if len(paths) > 1:
            raise ToonfitError("Give a folder of results alone, with no other photos or folders.")
        with owned_folder(paths[0], RESULTS_KIND) as folder:
            results = open_results(folder)
            outcomes = label(list(instance_samples(results, Corrections(results), notify)))
            _record(results, [prediction for _, prediction in outcomes])
    else:
        listed = named(photos, find_drawings, apart=picture, notify=notify)
        outcomes = label([Sample(name, listed.source(name)) for name in listed.names])

    predictions = [prediction for _, prediction in outcomes]
    if output is not None:
        write_table(output, (*_HEADER, "instance") if of_instances else _HEADER, _rows(predictions))
    if picture is not None:
        _draw_least_sure(picture, outcomes)
    return predictions


def open_classifier(
    model: Classifier | StrPath, network: str | None, weights: StrPath | None
) -> tuple[Classifier, Encoder]:
    classifier, owner = (
        (model, "The classifier") if isinstance(model, Classifier) else (load(path_argument(model, "model")), model)
    )
    return classifier, Encoder.matching(classifier.network, owner, network, weights)


def score_samples(
    pairs: Iterable[tuple[Sample, Floats]], model: Classifier, notify: Notify
) -> Iterator[tuple[Sample, Floats]]:
    """Yield each sample with the score of each of the model's labels."""
    layouts, warned = {space.layout for space in model.shapes}, False
    for sample, views in pairs:
        if layouts and not warned and not (sample.found and sample.found.layout in layouts):
            notify(
                Note(f"Going by appearance alone where the classifier's landmarks are missing, as in {sample.name}.")
            )
            warned = True
        vectors = with_shape_features(views, sample, model.shapes)
        if vectors.shape[1] != len(model.layers[0].weight):
            raise ToonfitError(f"The classifier is damaged: it does not fit its network, {model.network.name}.")
        yield sample, classifiers.scores(model.layers, vectors, model.multilabel)


def _prediction(sample: Sample, scores: Floats, model: Classifier) -> Prediction:
    order = np.argsort(-scores, kind="stable")
    chosen = order[scores[order] >= MULTILABEL_THRESHOLD] if model.multilabel else order[:1]
    labels = tuple(model.labels[index] for index in chosen)
    number = sample.found.number if sample.found else None
    return Prediction(sample.name, number, labels, tuple(scores[chosen].round(4).tolist()))


def _check_table(path: StrPath) -> None:
    """Refuse to replace anything but a table of predictions, such as the user's own labels."""
    if check_output_file(path_argument(path, "output")).is_file():
        with Path(path).open("rb") as file:
            start = file.read(100).decode("utf-8-sig", "replace")
        if start and not start.startswith(",".join(_HEADER)):
            raise ToonfitError(f"{path} exists and is not a table of predictions. Choose another name.")


def _rows(predictions: Iterable[Prediction]) -> Iterator[tuple[object, ...]]:
    for one in predictions:
        for label, score in zip(one.labels or [""], one.scores or [None], strict=True):
            yield one.image, label, score, *([one.instance] if one.instance else [])


def _record(results: Results, predictions: Iterable[Prediction]) -> None:
    """Store each instance's predicted class with the results, where the report and the exports find it."""
    by_image: dict[str, dict[int | None, Prediction]] = defaultdict(dict)
    for prediction in predictions:
        by_image[prediction.image][prediction.instance] = prediction

    def classified(reviewed: Reviewed) -> list[InstanceResult]:
        own = by_image[reviewed.result.image]
        return [
            replace(instance, category="; ".join(one.labels), category_score=min(one.scores, default=0))
            for number, instance in reviewed.numbered()
            if (one := own.get(number))
        ]

    labelled = (reviewed for reviewed in Corrections(results) if reviewed.result.image in by_image)
    record_categories(results, ((reviewed.result, classified(reviewed)) for reviewed in labelled))
    write_report(results)


def _draw_least_sure(path: StrPath, outcomes: Sequence[tuple[Sample, Prediction]]) -> None:
    """Draw a row of the lowest-scoring samples for each predicted label."""
    rows: dict[tuple[str, ...], list[Tile]] = {}
    for sample, one in sorted(outcomes, key=lambda outcome: min(outcome[1].scores, default=0)):
        if (one.labels in rows or len(rows) < MOST_ROWS) and len(rows.setdefault(one.labels, [])) < MOST_COLUMNS:
            verdict = f"{', '.join(one.labels)} {min(one.scores):.2f}" if one.labels else "no label"
            rows[one.labels].append(Tile(crops_of([sample], TILE_SIDE)[0], f"{verdict}\n{one.image}"))
    write_sheet(path, [rows[labels] for labels in sorted(rows)])
