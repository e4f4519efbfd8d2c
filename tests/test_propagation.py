import itertools
from dataclasses import replace

import numpy as np
import pytest
from pgmpy.inference import VariableElimination

from toonfit.inference.markov import to_markov_network
from toonfit.inference.propagation import Field, propagate, score_of


def random_field(rng, count, choices, edges, cap=4.0):
    edges = np.array(edges, int).reshape(-1, 2)
    return Field(
        candidates=rng.normal(size=(count, choices, 2)).astype(np.float32),
        unary=rng.normal(size=(count, choices)).astype(np.float32),
        edges=edges,
        offsets=rng.normal(size=(len(edges), 2)).astype(np.float32),
        stiffness=rng.random(len(edges), np.float32),
        cap=cap,
    )


def random_tree(rng, count):
    labels = rng.permutation(count)
    return [rng.permutation(labels[[child, rng.integers(child)]]) for child in range(1, count)]


def every_score(field):
    count, choices = field.unary.shape
    assignments = itertools.product(range(choices), repeat=count)
    return np.array([score_of(field, np.array(states)) for states in assignments]).reshape((choices,) * count)


def exact_states(field):
    network = to_markov_network(field)
    best = VariableElimination(network).map_query(list(network.nodes), show_progress=False)
    return [best[str(landmark)] for landmark in range(len(field.unary))]


def test_the_score_adds_unary_terms_and_capped_springs():
    field = Field(
        candidates=np.array([[[0.0, 0], [9, 9]], [[3, 1], [5, 0]]]),
        unary=np.array([[1.0, 2], [10, 20]]),
        edges=np.array([[0, 1]]),
        offsets=np.array([[2.0, 0]]),
        stiffness=np.array([0.5]),
        cap=6,
    )
    assert every_score(field).tolist() == [[11 - 1, 21 - 4.5], [12 - 6, 22 - 6]]


@pytest.mark.parametrize("seed", range(10))
def test_trees_get_pgmpys_exact_answer(seed):
    rng = np.random.default_rng(seed)
    field = random_field(rng, 8, 4, random_tree(rng, 8))
    assert propagate(field).states.tolist() == exact_states(field)


def test_small_loopy_graphs_nearly_always_get_pgmpys_exact_answer():
    rng = np.random.default_rng(0)
    pairs = list(itertools.combinations(range(6), 2))
    fields = [random_field(rng, 6, 4, rng.permutation(pairs)[:9]) for _ in range(40)]
    shortfalls = np.array([score_of(field, np.array(exact_states(field))) - propagate(field).score for field in fields])
    assert shortfalls.min() >= 0
    assert np.mean(shortfalls == 0) >= 0.9
    assert shortfalls.max() < 1


@pytest.mark.parametrize("cap", [0.0, 1.0, np.inf])
@pytest.mark.parametrize("edge_count", [0, 2, 4])
def test_beliefs_on_forests_are_the_max_marginals(cap, edge_count):
    rng = np.random.default_rng(edge_count)
    field = random_field(rng, 5, 3, random_tree(rng, 5)[:edge_count], cap)
    scores, solution = every_score(field), propagate(field)
    marginals = np.array([np.moveaxis(scores, landmark, 0).reshape(3, -1).max(axis=1) for landmark in range(5)])
    assert solution.score == scores.max()
    assert solution.beliefs == pytest.approx(marginals - scores.max(), abs=1e-4)


@pytest.mark.parametrize("choices", [1, 7, 16, 17, 40])
def test_a_long_chain_gets_the_score_of_dynamic_programming(choices):
    field = random_field(np.random.default_rng(choices), 100, choices, [(i, i + 1) for i in range(99)])
    best = field.unary[0].astype(float)
    for i in range(99):
        strain = field.candidates[i + 1][:, None] - field.candidates[i] - field.offsets[i]
        springs = np.minimum(field.stiffness[i] * (strain**2).sum(axis=2), field.cap)
        best = field.unary[i + 1] + (best - springs).max(axis=1)
    assert propagate(field, sweeps=1).score == pytest.approx(best.max(), abs=1e-3)


def test_two_equally_good_shapes_are_not_mixed():
    candidates = np.array([[[0.0, 0], [50, 0]], [[51, 0], [1, 0]], [[2, 0], [52, 0]]])
    field = Field(candidates, np.zeros((3, 2)), np.array([[0, 1], [1, 2]]), np.array([[1.0, 0]] * 2), np.ones(2), 9)
    assert propagate(field).score == 0


def test_a_shape_is_found_among_better_looking_clutter():
    rng = np.random.default_rng(0)
    edges = np.array([(i, (i + step) % 96) for i in range(96) for step in (1, 2, 7, 30)])
    shape, truth = rng.uniform(0, 100, (96, 2)), rng.integers(24, size=96)
    candidates, unary = rng.uniform(0, 300, (96, 24, 2)), rng.normal(size=(96, 24))
    candidates[np.arange(96), truth] = shape + 80 + rng.normal(0, 0.5, (96, 2))
    field = Field(candidates, unary, edges, shape[edges[:, 1]] - shape[edges[:, 0]], np.full(len(edges), 0.1), 3)
    solution = propagate(field)
    assert np.mean(unary.argmax(axis=1) == truth) < 0.2
    assert solution.score >= score_of(field, truth)
    assert np.mean(solution.states == truth) > 0.95
    assert solution.trace.max() == pytest.approx(solution.score, abs=1e-2)


def test_a_ruled_out_candidate_is_never_taken():
    field = random_field(np.random.default_rng(0), 5, 3, list(itertools.combinations(range(5), 2)))
    field.unary[np.arange(5), propagate(field).states] = -np.inf
    solution = propagate(field)
    assert np.isfinite(solution.score)
    assert not np.isnan(solution.beliefs).any()


def test_the_markov_network_has_the_fields_distribution():
    field = random_field(np.random.default_rng(0), 3, 4, [(0, 1), (1, 0), (2, 1), (0, 2)])
    names = ("nose", "ear", "tail")
    network = to_markov_network(field, names)
    joint = VariableElimination(network).query(list(names), show_progress=False)
    table = joint.values.transpose([joint.variables.index(name) for name in names])
    expected = np.exp(every_score(field))
    assert network.check_model()
    assert table / table.sum() == pytest.approx(expected / expected.sum())


@pytest.mark.parametrize(
    "fault",
    [
        {"edges": np.array([[0, 3]])},
        {"edges": np.array([[-1, 0]])},
        {"edges": np.array([[1, 1]])},
        {"stiffness": np.ones(2)},
        {"unary": np.ones((3, 5))},
    ],
)
def test_a_malformed_field_is_refused(fault):
    with pytest.raises(ValueError, match="field"):
        replace(random_field(np.random.default_rng(0), 3, 2, [(0, 1)]), **fault)
