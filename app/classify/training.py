"""Training a classifier."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from toonfit.base.arrays import Floats
from toonfit.base.errors import ToonfitError
from toonfit.classify.labels import Examples, gather
from toonfit.classify.model import CLASSIFIER_FILE, Classifier
from toonfit.classify.subjects import Sample, described, with_shape
from toonfit.io.paths import StrPath
from toonfit.parallel import one_core_each
from toonfit.progress import Notify, Progress, log_note, silent
from toonfit.recognition import classifiers
from toonfit.recognition.classifiers import Method
from toonfit.recognition.networks.encoders import Encoder, NetworkSpec
from toonfit.recognition.shapes import ShapeSpace

DEFAULT_NETWORKS = {"svm": "dinov2-base", "head": "vgg16-conv"}
MAX_VALUES = 100_000_000  # in all the training vectors: the SVM's copy takes 16 bytes for each


def train(
    examples: Examples,
    output: StrPath | None = None,
    *,
    labels: StrPath | None = None,
    classifier: Method = "svm",
    network: str | None = None,
    augment: bool = False,
    shape: bool = True,
    seed: int = 0,
    weights: StrPath | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = log_note,
) -> Classifier:
    """Learn classes from folders that have a subfolder for each, or from a mapping of labels to paths or arrays.

    `labels` is a CSV or a folder of VOC XML, which may give a picture any number of labels. A folder of `localize`'s
    results gives its instances as the examples, and with `shape` their landmarks count as well as their looks.
    """
    if output is not None:
        CLASSIFIER_FILE.check_target(output)
    encoder = open_encoder(classifier, network, weights)
    subjects = gather(examples, labels, notify)
    labels_of(subjects)
    pairs = within_limit(described(subjects, encoder, augment, jobs, progress, notify), len(subjects))
    model = fit(pairs, encoder.spec, classifier, augment, shape, seed)
    if output is not None:
        CLASSIFIER_FILE.save(model, output)
    return model


def open_encoder(classifier: Method, network: str | None, weights: StrPath | None) -> Encoder:
    if classifier not in DEFAULT_NETWORKS:
        raise ToonfitError(f"The classifier is one of {', '.join(DEFAULT_NETWORKS)}, not {classifier!r}.")
    return Encoder(network or DEFAULT_NETWORKS[classifier], weights)


def within_limit(pairs: Iterable[tuple[Sample, Floats]], count: int) -> list[tuple[Sample, Floats]]:
    kept = []
    for subject, views in pairs:
        if count * views.size > MAX_VALUES:
            most = MAX_VALUES // views.size
            raise ToonfitError(f"There are {count:,} examples, over the limit of {most:,} with these settings.")
        kept.append((subject, views))
    return kept


def fit(
    pairs: Sequence[tuple[Sample, Floats]],
    network: NetworkSpec,
    method: Method,
    augmented: bool,
    shape: bool,
    seed: int,
) -> Classifier:
    subjects = [subject for subject, _ in pairs]
    labels, several = labels_of(subjects), any(len(subject.labels) != 1 for subject in subjects)
    spaces = _shape_spaces(subjects) if shape else ()
    vectors = np.concatenate([with_shape(views, subject, spaces) for subject, views in pairs])
    truth = np.array([[label in subject.labels for label in labels] for subject in subjects])
    with one_core_each:  # so that the result does not depend on the number of cores
        layers = classifiers.fit(vectors, truth.repeat(len(pairs[0][1]), axis=0), method, several, seed)
    return Classifier(network, labels, several, augmented, spaces, layers, len(pairs))


def labels_of(subjects: Sequence[Sample]) -> tuple[str, ...]:
    labels = tuple(sorted({label for subject in subjects for label in subject.labels}))
    if len({frozenset(subject.labels) for subject in subjects}) < 2:
        found = f"every readable example is {' and '.join(labels)}" if labels else "no readable example has one"
        raise ToonfitError(
            f"Two classes or more are needed, but {found}. Give each class a subfolder, or use --labels."
        )
    return labels


def _shape_spaces(subjects: Sequence[Sample]) -> tuple[ShapeSpace, ...]:
    groups = defaultdict(list)
    for subject in subjects:
        if subject.found and subject.found.layout:
            groups[subject.found.layout].append(subject.found)
    return tuple(
        ShapeSpace.of(layout, np.array([one.landmarks for one in group]), np.array([one.mirrored for one in group]))
        for layout, group in groups.items()
    )
