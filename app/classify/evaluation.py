"""Scoring a classifier against true labels, and comparing styles of picture."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from toonfit.base.arrays import Floats
from toonfit.base.errors import ToonfitError
from toonfit.classify.labels import Examples, gather
from toonfit.classify.model import Classifier
from toonfit.classify.prediction import PRESENT, open_classifier, scored
from toonfit.classify.subjects import Sample, described
from toonfit.classify.training import fit, open_encoder, within_limit
from toonfit.io.paths import StrPath, absolute
from toonfit.progress import Note, Notify, Progress, log_note, silent, tracked
from toonfit.recognition.classifiers import Method
from toonfit.viz.sheets import check_picture, write_matrix

ALL_STYLES, OTHER_STYLES = "all styles", "the other styles"

_Pairs = list[tuple[Sample, Floats]]


@dataclass(frozen=True)
class ClassifierEvaluation:
    examples: int
    accuracy: float  # the share of examples whose labels are all right
    mean_average_precision: float
    average_precision: dict[str, float]  # of each true label; 0 for one that the classifier does not know
    confusion: dict[str, dict[str, int]]  # for each true label, how often each label was given


@dataclass(frozen=True)
class StyleMatrix:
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
    """Score a classifier on examples labelled as for `train`, and draw the confusion matrix in the PNG `picture`."""
    check_picture(picture)
    classifier, encoder = open_classifier(model, network, weights)
    subjects = gather(examples, labels, notify)
    evaluation = _score(described(subjects, encoder, classifier.augmented, jobs, progress, notify), classifier, notify)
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
    """Train on half of each folder, of all, and of all but one, and test on the other half of each.

    Each folder holds one style of picture, with a subfolder for each class.
    """
    check_picture(picture)
    paths = [] if isinstance(folders, str | os.PathLike) else [absolute(folder) for folder in folders]
    if len(set(paths)) < max(len(paths), 2):
        raise ToonfitError("Give two or more different folders, one for each style.")
    names = [path.relative_to(Path(os.path.commonpath(paths)).parent).as_posix().partition("/")[2] for path in paths]
    encoder = open_encoder(classifier, network, weights)
    listed = [gather(path, None, notify) for path in paths]
    total = sum(map(len, listed))
    halves = [
        _halves(within_limit(described(subjects, encoder, augment, jobs, progress, notify), total), path, seed)
        for subjects, path in zip(listed, paths, strict=True)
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


def _halves(pairs: _Pairs, folder: Path, seed: int) -> tuple[_Pairs, _Pairs]:
    """To train on and to test on, with each class in both if it has two examples."""
    classes: dict[tuple[str, ...], _Pairs] = defaultdict(list)
    for place in np.random.default_rng(seed).permutation(len(pairs)):
        classes[pairs[place][0].labels].append(pairs[place])
    training, testing = ([pair for some in classes.values() for pair in some[half::2]] for half in (0, 1))
    if not testing or len(classes) < 2:
        raise ToonfitError(f"{folder} needs a subfolder for each of two classes or more, with two pictures or more.")
    return training, testing


def _score(pairs: Iterable[tuple[Sample, Floats]], model: Classifier, notify: Notify) -> ClassifierEvaluation:
    from sklearn.metrics import average_precision_score

    answers = list(scored(pairs, model, notify))
    true_labels = sorted({label for subject, _ in answers for label in subject.labels})
    if not true_labels:
        raise ToonfitError("No readable example has a label.")
    scores, known = np.array([row for _, row in answers]), np.array(model.labels)
    confusion: dict[str, dict[str, int]] = {label: {} for label in true_labels}
    right = 0
    for subject, row in answers:
        given = known[row >= PRESENT if model.several else [row.argmax()]].tolist()
        right += set(given) == set(subject.labels)
        for label in subject.labels:
            for answer in given:
                confusion[label][answer] = confusion[label].get(answer, 0) + 1
    precisions = dict.fromkeys(true_labels, 0.0)
    for label, column in zip(model.labels, scores.T, strict=True):
        if label in precisions:
            precisions[label] = float(average_precision_score([label in one.labels for one, _ in answers], column))
    mean = sum(precisions.values()) / len(precisions)
    return ClassifierEvaluation(len(answers), right / len(answers), mean, precisions, confusion)
