"""Scoring a classifier against true labels, and comparing styles of picture."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from toonfit.base.arrays import Floats
from toonfit.base.errors import ToonfitError
from toonfit.classify.labels import Examples, gather
from toonfit.classify.model import Classifier
from toonfit.classify.prediction import MULTILABEL_THRESHOLD, open_classifier, score_samples
from toonfit.classify.samples import Sample, embed_samples
from toonfit.classify.training import checked_seed, fit, open_encoder, within_limit
from toonfit.io.arguments import path_list
from toonfit.io.paths import StrPath, absolute, common_folder
from toonfit.progress import Note, Notify, Progress, log_note, silent, tracked
from toonfit.recognition.classifiers import Method
from toonfit.viz.sheets import check_picture, write_matrix

ALL_STYLES, OTHER_STYLES = "all styles", "the other styles"

_Pairs = list[tuple[Sample, Floats]]


@dataclass(frozen=True)
class ClassifierEvaluation:
    """A classifier's scores on labelled examples."""

    examples: int
    accuracy: float  # the share of examples whose labels are all right
    mean_average_precision: float
    average_precision: dict[str, float]  # of each true label; 0 for one that the classifier does not know
    confusion: dict[str, dict[str, int]]  # for each true label, how often each label was given


@dataclass(frozen=True)
class StyleMatrix:
    """Accuracy for each pair of a training style and a test style."""

    styles: list[str]
    accuracy: dict[str, list[float]]  # by what was trained on, for each of `styles` tested on


def evaluate(
    examples: Examples,
    model: Classifier | StrPath,
    *,
    labels: StrPath | None = None,
    picture: StrPath | None = None,
    network: str | None = None,
    weights: StrPath | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = log_note,
) -> ClassifierEvaluation:
    """Score a classifier on labelled examples.

    Parameters
    ----------
    examples : path, list of paths, or mapping
        Folders with a subfolder for each class, a folder of `localize`'s results, whose instances are then the
        examples, or a mapping of each label to its files or images.
    model : Classifier or path
        What `train` returned or wrote.
    labels : path, optional
        In place of subfolders, a CSV or a folder of VOC XML, which may give a picture several labels.
    picture : path, optional
        A PNG to draw the confusion matrix in.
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
    ClassifierEvaluation
        Accuracy, each label's average precision, and the confusion matrix.

    Raises
    ------
    ToonfitError
        If the model or the labels cannot be read, or no readable example has a label.

    Examples
    --------
    >>> from toonfit import classify
    >>> model = classify.train("drawings", network="dinov2-small")
    >>> classify.evaluate({"cup": "photos/coffee.png"}, model).confusion
    {'cup': {'cup': 1}}
    """
    check_picture(picture)
    classifier, encoder = open_classifier(model, network, weights)
    samples = gather(examples, labels, notify, classifier.multilabel)
    evaluation = _score(
        embed_samples(samples, encoder, classifier.augmented, jobs, progress, notify), classifier, notify
    )
    if unknown := sorted(evaluation.confusion.keys() - set(classifier.labels)):
        notify(Note(f"The classifier does not know {', '.join(unknown[:10])}; those examples count as wrong."))
    if picture is not None:
        rows = evaluation.confusion
        counts = np.array([[row.get(label, 0) for label in classifier.labels] for row in rows.values()])
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        write_matrix(picture, shares, list(rows), classifier.labels, "True label", "Share of the labels given")
    return evaluation


def styles(
    folders: Sequence[StrPath],
    *,
    picture: StrPath | None = None,
    classifier: Method = "svm",
    network: str | None = None,
    augment: bool = False,
    seed: int = 0,
    weights: StrPath | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = log_note,
) -> StyleMatrix:
    """Measure how well a classifier trained on one style of picture does on the others.

    It trains on half of each style, of all, and of all but one, and tests on the other half of each.

    Parameters
    ----------
    folders : list of paths
        A folder for each style, with a subfolder for each class.
    picture : path, optional
        A PNG to draw the matrix in.
    classifier : {"svm", "head"}
        A linear SVM, or a new fully connected head.
    network : str, optional
        The name of a built-in network, or the path of a JSON file that describes an ONNX file. The default is
        dinov2-base for the SVM, and vgg16-conv for the head.
    augment : bool
        Embed eight crops and rotations of each picture, with power normalisation.
    seed : int
        Seeds the split and the solver.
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
    StyleMatrix
        The accuracy on each style, by what was trained on.

    Raises
    ------
    ToonfitError
        If there are fewer than two folders, or one has too few classes or pictures to split.

    Examples
    --------
    >>> import shutil
    >>> from toonfit import classify
    >>> folders = ["drawings", shutil.copytree("drawings", "copies")]
    >>> list(classify.styles(folders, network="dinov2-small").accuracy)
    ['drawings', 'copies', 'the other styles', 'all styles']
    """
    check_picture(picture)
    paths, seed = [absolute(folder) for folder in path_list(folders, "folders")], checked_seed(seed)
    if len(set(paths)) < max(len(paths), 2):
        raise ToonfitError("Give two or more different folders, one for each style.")
    names = [path.relative_to(Path(common_folder(paths)).parent).as_posix().partition("/")[2] for path in paths]
    encoder = open_encoder(classifier, network, weights)
    listed = [gather(path, None, notify) for path in paths]
    total = sum(map(len, listed))
    halves = [
        _split(within_limit(embed_samples(samples, encoder, augment, jobs, progress, notify), total), path, seed)
        for samples, path in zip(listed, paths, strict=True)
    ]

    def accuracies(trained: Iterable[int], tested: Iterable[int]) -> list[float]:
        pairs = [pair for style in trained for pair in halves[style][0]]
        model = fit(pairs, encoder.spec, classifier, augment, shape=True, seed=seed)
        return [_score(halves[style][1], model, notify).accuracy for style in tested]

    every = range(len(paths))
    matrix = {names[one]: accuracies([one], every) for one in tracked(every, progress, "Training", len(paths))}
    matrix[OTHER_STYLES] = [accuracies((other for other in every if other != one), [one])[0] for one in every]
    matrix[ALL_STYLES] = accuracies(every, every)
    if picture is not None:
        write_matrix(picture, np.array(list(matrix.values())), list(matrix), names, "Trained on", "Accuracy on")
    return StyleMatrix(names, matrix)


def _split(pairs: _Pairs, folder: Path, seed: int) -> tuple[_Pairs, _Pairs]:
    """Split into training and test halves, stratified by class."""
    classes: dict[tuple[str, ...], _Pairs] = defaultdict(list)
    for index in np.random.default_rng(seed).permutation(len(pairs)):
        classes[pairs[index][0].labels].append(pairs[index])
    training, testing = ([pair for some in classes.values() for pair in some[half::2]] for half in (0, 1))
    if not testing or len(classes) < 2:
        raise ToonfitError(f"{folder} needs a subfolder for each of two classes or more, with two pictures or more.")
    return training, testing


def _score(pairs: Iterable[tuple[Sample, Floats]], model: Classifier, notify: Notify) -> ClassifierEvaluation:
    from sklearn.metrics import average_precision_score

    outcomes = list(score_samples(pairs, model, notify))
    true_labels = sorted({label for sample, _ in outcomes for label in sample.labels})
    if not true_labels:
        raise ToonfitError("No readable example has a label.")
    scores, known = np.array([row for _, row in outcomes]), np.array(model.labels)
    confusion: dict[str, dict[str, int]] = {label: {} for label in true_labels}
    right = 0
    for sample, row in outcomes:
        given = known[row >= MULTILABEL_THRESHOLD if model.multilabel else [row.argmax()]].tolist()
        right += set(given) == set(sample.labels)
        for label in sample.labels:
            for outcome in given:
                confusion[label][outcome] = confusion[label].get(outcome, 0) + 1
    precisions = dict.fromkeys(true_labels, 0.0)
    for label, column in zip(model.labels, scores.T, strict=True):
        if label in precisions:
            precisions[label] = float(average_precision_score([label in one.labels for one, _ in outcomes], column))
    mean = sum(precisions.values()) / len(precisions)
    return ClassifierEvaluation(len(outcomes), right / len(outcomes), mean, precisions, confusion)
