"""A registration problem as a pgmpy Markov network, for exact inference and for study."""

from typing import TYPE_CHECKING

import numpy as np

from toonfit.base.arrays import Floats
from toonfit.inference.propagation import Field

if TYPE_CHECKING:
    from pgmpy.models import DiscreteMarkovNetwork


def to_markov_network(field: Field, names: tuple[str, ...] | None = None) -> "DiscreteMarkovNetwork":
    """Convert a field to a pgmpy Markov network with the same distribution.

    Parameters
    ----------
    field : Field
        A registration problem, such as `toonfit.inference.registration.field_for` builds.
    names : tuple of str, optional
        A name for each landmark, such as a model's `names`. By default "0", "1" and so on.

    Returns
    -------
    pgmpy.models.DiscreteMarkovNetwork
        It has a variable for each landmark, whose states are its candidates' indices. Each factor is scaled to a
        largest value of 1, which keeps the distribution and avoids overflow.

    Raises
    ------
    ValueError
        If there is not one distinct name for each landmark.

    Examples
    --------
    >>> candidates = np.array([[[0.0, 0], [1, 0]], [[4, 0], [9, 0]]])
    >>> field = Field(candidates, np.zeros((2, 2)), np.array([[0, 1]]), np.array([[4.0, 0]]), np.ones(1), cap=10.0)
    >>> list(to_markov_network(field, ("nose", "tail")).edges)
    [('nose', 'tail')]
    """
    from pgmpy.factors.discrete import DiscreteFactor
    from pgmpy.models import DiscreteMarkovNetwork

    names = names or tuple(str(landmark) for landmark in range(len(field.unary)))
    if len(set(names)) != len(names) or len(names) != len(field.unary):
        raise ValueError(f"expected {len(field.unary)} different names")
    tables = {(name,): unary.astype(np.float64) for name, unary in zip(names, field.unary, strict=True)}
    pairs: dict[tuple[str, ...], Floats] = {}
    for (first, second), table in zip(field.edges, pair_tables(field), strict=True):
        if first > second:
            first, second, table = second, first, table.T
        # pgmpy keeps factors in sets, where two equal springs between the same landmarks would count as one.
        pairs[names[first], names[second]] = pairs.get((names[first], names[second]), 0) + table

    network = DiscreteMarkovNetwork()
    network.add_nodes_from(names)
    network.add_edges_from(pairs)
    for scope, table in (*tables.items(), *pairs.items()):
        network.add_factors(DiscreteFactor(list(scope), table.shape, np.exp(table - table.max())))
    return network


def pair_tables(field: Field) -> Floats:
    """The log potential of each edge for every candidate of its first and of its second landmark, (E, K, K)."""
    first, second = field.candidates.astype(np.float64)[field.edges.T]
    strain = second[:, None] - first[:, :, None] - field.offsets[:, None, None]
    tables: Floats = -np.minimum(field.stiffness[:, None, None] * (strain**2).sum(axis=3), field.cap)
    return tables
