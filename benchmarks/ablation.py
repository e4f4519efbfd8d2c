"""`toonfit learn` and `toonfit localize` with one part of the method taken out, for a scorer that drives them.

    python benchmarks/ablation.py PART learn DRAWINGS [--photos PHOTOS] -o MODEL
    python benchmarks/ablation.py PART localize PHOTOS -m MODEL -o OUT

Parts: pairwise (the MRF has no pairwise terms), photos (no phase II), appearance (no foreground template, no regression
on the view and no colours: the outline comes from the landmarks and the picture's edges), refinement (the outline is
the polygon through the registered landmarks). A model file holds no settings, so give both commands the same part.
"""

import argparse
from dataclasses import replace

import toonfit

CHANGES = {
    "pairwise": {"pair_weight": 0.0, "keypoint_pair_weight": 0.0},
    "photos": {},
    "appearance": {"foreground_weight": 0.0, "colour_weight": 0.0},
    "refinement": {"refines_outline": False},
}


def without(part: str, model: toonfit.Model) -> toonfit.Model:
    return replace(model, custom_settings=replace(model.settings, **CHANGES[part]))


def learn(given: argparse.Namespace) -> None:
    model = toonfit.learn(given.drawings, name=given.name, landmarks=given.landmarks, features=given.features)
    if given.photos and given.part != "photos":
        model = toonfit.learn(photos=given.photos, start=without(given.part, model))
    toonfit.save_model(model, given.output)


def localize(given: argparse.Namespace) -> None:
    models = [without(given.part, toonfit.load_model(path)) for path in given.model]
    toonfit.localize(given.photos, models, given.output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=CHANGES)
    commands = parser.add_subparsers(required=True)
    learning, localizing = commands.add_parser("learn"), commands.add_parser("localize")
    learning.add_argument("drawings")
    for option in ("--photos", "--name", "--landmarks", "--features"):
        learning.add_argument(option)
    localizing.add_argument("photos")
    localizing.add_argument("-m", "--model", action="append", required=True)
    for command, action in ((learning, learn), (localizing, localize)):
        command.add_argument("-o", "--output", required=True)
        command.set_defaults(action=action)
    given = parser.parse_args()
    given.action(given)


if __name__ == "__main__":
    main()
