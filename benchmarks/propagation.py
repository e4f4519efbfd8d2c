"""Time belief propagation against PGMax on stored registration problems (see fields.py), both warm, on one core.

PGMax needs an old jax, so give it an environment of its own:

    python -m venv pgmax && pgmax/bin/pip install . pgmax==0.6.1 jax==0.4.30 jaxlib==0.4.30
    pgmax/bin/python benchmarks/propagation.py FIELDS/*.npz

Times are CPU times. Ours is all of `propagate`, which stops once it no longer gains. PGMax's is all iterations of its
compiled message passing, and decoding, without building the factor graph and its tables.
"""

import argparse
import os
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from fields import load_field

from toonfit.base.arrays import Ints
from toonfit.inference.markov import pair_tables
from toonfit.inference.propagation import SWEEPS, Field, propagate, score_of

REPEATS = 5
SAME_SCORE = 1e-3


def prepare_pgmax(field: Field, iterations: int) -> Callable[[], Ints]:
    """A function that solves the field by PGMax's max-product, with its default damping."""
    import jax
    from pgmax import fgraph, fgroup, infer, vgroup

    count, choices = field.unary.shape
    variables = vgroup.NDVarArray(num_states=choices, shape=(count,))
    graph = fgraph.FactorGraph(variable_groups=variables)
    pairs = [[variables[first], variables[second]] for first, second in field.edges.tolist()]
    graph.add_factors(fgroup.PairwiseFactorGroup(variables_for_factors=pairs, log_potential_matrix=pair_tables(field)))
    solver = infer.build_inferer(graph.bp_state, backend="bp")
    arrays = solver.init(evidence_updates={variables: field.unary})

    @jax.jit
    def solve(arrays: infer.BPArrays) -> jax.Array:
        beliefs = solver.get_beliefs(solver.run(arrays, num_iters=iterations, temperature=0.0))
        return infer.decode_map_states(beliefs)[variables]

    return lambda: np.asarray(solve(arrays))


def warm_seconds(solve: Callable[[], object]) -> float:
    solve()
    return min(timeit.repeat(solve, timer=time.process_time, number=1, repeat=REPEATS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("fields", nargs="+", type=Path)
    parser.add_argument("--iterations", type=int, default=SWEEPS, help="PGMax's iterations, and our most sweeps")
    arguments = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    line = "{:<24.24} {:>9.3f} {:>9.3f} {:>7.1f} {:>11.3f} {:>11.3f}"
    print(f"{'field':<24} {'ours, ms':>9} {'PGMax, ms':>9} {'ratio':>7} {'our score':>11} {'PGMax score':>11}")
    rows = []
    for path in arguments.fields:
        field = load_field(path)
        ours, theirs = partial(propagate, field, arguments.iterations), prepare_pgmax(field, arguments.iterations)
        our_time, their_time = 1000 * warm_seconds(ours), 1000 * warm_seconds(theirs)
        rows.append((our_time, their_time, ours().score, score_of(field, theirs())))
        print(line.format(path.stem, our_time, their_time, their_time / our_time, *rows[-1][2:]), flush=True)
    our_time, their_time, *scores = np.mean(rows, axis=0)
    print(line.format("mean", our_time, their_time, their_time / our_time, *scores))
    print(f"Equal or better score on {sum(row[2] >= row[3] - SAME_SCORE for row in rows)} of {len(rows)} fields.")


if __name__ == "__main__":
    main()
