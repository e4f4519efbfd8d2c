"""Training a classifier."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from toonfit.base.arrays import Floats
from toonfit.base.errors import ToonfitError
from toonfit.classify.labels import Examples, gather
from toonfit.classify.model import Classifier
from toonfit.classify.model_file import CLASSIFIER_FILE
from toonfit.classify.samples import Sample, embed_samples, with_shape_features
from toonfit.io.arguments import whole_number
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
    """Train a classifier on a frozen network's embeddings of labelled pictures.

    Parameters
    ----------
    examples : path, list of paths, or mapping
        Folders with a subfolder for each class, a folder of `localize`'s results, whose instances are then the
        examples, or a mapping of each label to its files or images.
    output : path, optional
        The file to save the classifier in.
    labels : path, optional
        In place of subfolders, a CSV or a folder of VOC XML, which may give a picture several labels.
    classifier : {"svm", "head"}
        A linear SVM, or a new fully connected head.
    network : str, optional
        The name of a built-in network, or the path of a JSON file that describes an ONNX file. The default is
        dinov2-base for the SVM, and vgg16-conv for the head.
    augment : bool
        Embed eight crops and rotations of each picture, with power normalisation.
    shape : bool
        For found instances, also use their Procrustes-aligned landmarks as features.
    seed : int
        Seeds the solver.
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
    Classifier
        The trained classifier.

    Raises
    ------
    ToonfitError
        If there are fewer than two classes or too many examples, the labels are unusable, or `output` is another
        kind of file.

    Examples
    --------
    >>> from toonfit import classify
    >>> classify.train("drawings", "things.classifier", network="dinov2-small").labels
    ('cup', 'motorcycle')
    """
    seed = checked_seed(seed)
    if output is not None:
        CLASSIFIER_FILE.check_target(output)
    encoder = open_encoder(classifier, network, weights)
    samples = gather(examples, labels, notify)
    labels_of(samples)
    pairs = within_limit(embed_samples(samples, encoder, augment, jobs, progress, notify), len(samples))
    model = fit(pairs, encoder.spec, classifier, bool(augment), shape, seed)
    if output is not None:
        CLASSIFIER_FILE.save(model, output)
    return model


def checked_seed(seed: object) -> int:
    """Check a seed, and wrap it to the 32 bits that scikit-learn takes."""
    return whole_number(seed, "seed") % (1 << 32)


def open_encoder(classifier: Method, network: str | None, weights: StrPath | None) -> Encoder:
    if not isinstance(classifier, str) or classifier not in DEFAULT_NETWORKS:
        raise ToonfitError(f"The classifier is one of {', '.join(DEFAULT_NETWORKS)}, not {classifier!r}.")
    return Encoder(network or DEFAULT_NETWORKS[classifier], weights)


def within_limit(pairs: Iterable[tuple[Sample, Floats]], count: int) -> list[tuple[Sample, Floats]]:
    """Collect the embeddings of `count` samples, and refuse at the first if all would be over `MAX_VALUES`."""
    kept = []
    for sample, views in pairs:
        if count * views.size > MAX_VALUES:
            most = MAX_VALUES // views.size
            raise ToonfitError(f"There are {count:,} examples, over the limit of {most:,} with these settings.")
        kept.append((sample, views))
    return kept


def fit(
    pairs: Sequence[tuple[Sample, Floats]],
    network: NetworkSpec,
    method: Method,
    augmented: bool,
    shape: bool,
    seed: int,
) -> Classifier:
    """Fit a classifier to embedded samples. It is multi-label if any has no label or several."""
    samples = [sample for sample, _ in pairs]
    labels, multilabel = labels_of(samples), any(len(sample.labels) != 1 for sample in samples)
    spaces = _shape_spaces(samples) if shape else ()
    vectors = np.concatenate([with_shape_features(views, sample, spaces) for sample, views in pairs])
    truth = np.array([[label in sample.labels for label in labels] for sample in samples])
    with one_core_each:  # so that the result does not depend on the number of cores
        layers = classifiers.fit(vectors, truth.repeat(len(pairs[0][1]), axis=0), method, multilabel, seed)
    return Classifier(network, labels, multilabel, augmented, spaces, layers, len(pairs))


def labels_of(samples: Sequence[Sample]) -> tuple[str, ...]:
    """List the samples' labels, and refuse fewer than two classes."""
    labels = tuple(sorted({label for sample in samples for label in sample.labels}))
    if len({frozenset(sample.labels) for sample in samples}) < 2:
        found = f"every readable example is {' and '.join(labels)}" if labels else "no readable example has one"
        raise ToonfitError(
            f"Two classes or more are needed, but {found}. Give each class a subfolder, or use --labels."
        )
    return labels


def _shape_spaces(samples: Sequence[Sample]) -> tuple[ShapeSpace, ...]:
    groups = defaultdict(list)
    for sample in samples:
        if sample.found and sample.found.layout:
            groups[sample.found.layout].append(sample.found)
    return tuple(
        ShapeSpace.of(layout, np.array([one.landmarks for one in group]), np.array([one.mirrored for one in group]))
        for layout, group in groups.items()
    )
