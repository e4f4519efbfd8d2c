"""The estimate of a photo's unlabelled objects."""

from itertools import product

import numpy as np
import pytest
import shapely
from made_results import instance, photo
from msgspec.structs import replace

from toonfit.store.corrections import Reviewed, box_of
from toonfit.store.unlabelled import unlabelled_in

BOX, OTHER = (10, 20, 50, 60), (70, 10, 110, 80)


def test_the_probability_and_expected_count_are_those_of_every_outcome_summed():
    scores = np.array([0.45, 0.3, 0.2])
    found = unlabelled_in(Reviewed(photo("a", instance(BOX), doubtful=[instance(OTHER, score=s) for s in scores])))
    chances = {real: np.where(real, scores, 1 - scores).prod() for real in product((0, 1), repeat=3)}
    assert found.probability == pytest.approx(sum(chance for real, chance in chances.items() if any(real)))
    assert found.expected == pytest.approx(sum(chance * sum(real) for real, chance in chances.items()))
    assert found.share == pytest.approx(0.95 / 1.95)
    nothing = unlabelled_in(Reviewed(photo("a")))
    assert (nothing.probability, nothing.share) == (0, 0)


def test_a_verdict_settles_only_the_classes_that_it_is_on():
    doubts = [instance(OTHER, score=0.4), instance(OTHER, label="gull", score=0.3), instance(BOX, label="gull")]
    result = photo("a", instance(BOX, score=0.6), doubtful=doubts)
    assert unlabelled_in(Reviewed(result, "accepted", frozenset({"kite"})), 0.8).candidates == [doubts[1]]
    assert unlabelled_in(Reviewed(result, "accepted", frozenset({"kite", "gull"}))).probability == 0
    assert [one.score for one in unlabelled_in(Reviewed(result), 0.8).candidates] == [0.9, 0.6, 0.4, 0.3]


def test_a_candidate_counts_unless_labels_cover_most_of_its_area():
    random, seen = np.random.default_rng(0), set()
    for _ in range(100):
        discs = [shapely.Point(random.uniform(30, 60, 2)).buffer(random.uniform(5, 25)) for _ in range(4)]
        outlines = [[list(disc.exterior.coords)] for disc in discs]
        doubt, *labels = (replace(instance(BOX), outline=one, box=box_of(one)) for one in outlines)
        covered = discs[0].intersection(shapely.union_all(discs[1:])).area / discs[0].area
        if abs(covered - 0.5) > 0.03:
            seen.add(counts := bool(unlabelled_in(Reviewed(photo("a", *labels, doubtful=[doubt]))).candidates))
            assert counts == (covered < 0.5)
    assert seen == {True, False}
