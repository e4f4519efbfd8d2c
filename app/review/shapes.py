"""The mean shape of a model's objects in the photos, and the main ways in which they differ."""

import numpy as np
from msgspec import Struct

from toonfit.io.listing import sample
from toonfit.landmarks.shape.procrustes import align, centroid_size, main_modes
from toonfit.store.catalogue import Catalogue, UnknownError

MAX_PHOTOS = 20_000  # more points than this only blacken the plot


class ShapesView(Struct):
    sampled: bool
    names: list[str]
    on_contour: list[bool]
    named: list[bool]
    mean: list[list[float]] = []
    modes: list[list[list[float]]] = []  # each one standard deviation long
    shares: list[float] = []
    objects: list[tuple[str, int, list[float]]] = []  # the photo, the object's index in it, and its score on each mode
    distances: list[float] = []  # each object's Procrustes distance from the mean


def shapes_of(catalogue: Catalogue, label: str) -> ShapesView:
    """Run a Procrustes analysis of a label's objects after review. An object that lacks a landmark takes no part."""
    if label not in catalogue.models:
        raise UnknownError(f"No model of this run is called {label!r}.")
    model, objects, landmarks, mirrored = catalogue.models[label], [], [], []
    names = catalogue.showing_objects()
    for image in sample(names, MAX_PHOTOS, 0):
        result = catalogue.result(image)
        result = catalogue.corrections.apply(result).result if image in catalogue.verdicts else result
        for index, one in enumerate(result.instances):
            if one.label == label and len(one.landmarks) == len(model.names):
                points = np.array([(mark.x, mark.y) for mark in one.landmarks])
                if centroid_size(points) > 0:
                    objects.append((image, index))
                    landmarks.append(points)
                    mirrored.append(one.mirrored)
    view = ShapesView(len(names) > MAX_PHOTOS, list(model.names), model.on_contour.tolist(), model.named.tolist())
    if objects:
        alignment = align(np.array(landmarks), np.array(mirrored), model.shape.mean)
        variation = main_modes(alignment)
        view.mean, view.modes = alignment.mean.round(5).tolist(), variation.modes.round(6).tolist()
        view.distances = np.linalg.norm(alignment.shapes - alignment.mean, axis=(1, 2)).round(4).tolist()
        view.shares = variation.shares.tolist()
        view.objects = [(*at, scores) for at, scores in zip(objects, variation.scores.round(3).tolist(), strict=True)]
    return view
