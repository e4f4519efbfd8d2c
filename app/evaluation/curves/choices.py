"""Checking which experiments and points are asked for."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real

from toonfit.base.errors import ToonfitError
from toonfit.io.arguments import one_or_many
from toonfit.transfer.experiments.designs import EXPERIMENTS, LANDMARK_EXPERIMENTS

_GROUPS = {"self-training": ("rounds", "wrong-photos"), "all": tuple(EXPERIMENTS)}


def experiments_in(names: str | Iterable[str] | None, *, landmarks: bool = False) -> list[str]:
    """Expand names and groups of experiments, and refuse unknown ones. None stands for the first."""
    known = list(LANDMARK_EXPERIMENTS if landmarks else EXPERIMENTS)
    what = f"experiment, {'with' if landmarks else 'without'} --landmarks,"
    groups = {name: (name,) for name in known} | ({"all": tuple(known)} if landmarks else _GROUPS)
    return choices_in(what, known[0] if names is None else names, groups)


def choices_in(what: str, given: str | Iterable[str], known: Mapping[str, Sequence[str]]) -> list[str]:
    names = [str(name).lower() for name in one_or_many(given)]
    if not names or not known.keys() >= set(names):
        raise ToonfitError(f"The {what} must be one of {', '.join(known)}, not {', '.join(names) or 'none'}.")
    return list(dict.fromkeys(one for name in names for one in known[name]))


def counts_in(what: str, given: Iterable[int], most: int) -> list[int]:
    numbers = one_or_many(given)
    if not numbers or not all(isinstance(one, Real) and one in range(most + 1) for one in numbers):
        raise ToonfitError(f"The {what} must be whole numbers from 0 to {most}.")
    return sorted(set(map(int, numbers)))
