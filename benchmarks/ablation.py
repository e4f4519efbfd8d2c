"""The toonfit command with one part of the method taken out, for any scorer that drives the command line.

    python benchmarks/ablation.py PART learn ...

Parts: pairwise (the MRF has no edges), photos (no phase II), appearance (no foreground template, no regression on the
view and no colours: the outline comes from the landmarks and the picture's edges), refinement (the outline is the
polygon through the registered landmarks).
"""

import sys
from dataclasses import replace

import numpy as np

from toonfit.base.geometry import fill
from toonfit.cli import main
from toonfit.features.maps import CELL
from toonfit.inference import candidate, outlining, proposal, registration
from toonfit.pipeline import learning


def without_pairwise() -> None:
    whole = registration.field_for
    registration.field_for = lambda responses, shape, *rest: whole(
        responses, replace(shape, edges=shape.edges[:0], edge_variance=shape.edge_variance[:0]), *rest
    )


def without_photos() -> None:
    learning.retrain = lambda model, *_, **__: model


def without_appearance() -> None:
    whole = proposal.respond

    def respond(view, templates):
        responses, foreground = whole(view, templates)
        return responses, np.zeros_like(foreground)

    proposal.respond = candidate.respond = respond
    candidate.foreground_logits = lambda model, _, responses, parts, points: outlining.shape_prior(
        model, points, responses, parts
    )
    outlining.colour_logits = lambda _, odds: np.zeros_like(odds)


def without_refinement() -> None:
    candidate.foreground_logits = lambda model, _, __, ___, points: points[model.on_contour]
    candidate.to_pixels = lambda pixels, ring, allowed, _: fill([ring * CELL], pixels.shape) & allowed
    candidate.snap = lambda points, *_: points


if __name__ == "__main__":
    parts = {
        "pairwise": without_pairwise,
        "photos": without_photos,
        "appearance": without_appearance,
        "refinement": without_refinement,
    }
    parts[sys.argv[1]]()
    main(sys.argv[2:])
