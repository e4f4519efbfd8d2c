"""What every feature set gives: a descriptor for each cell of a grid, and one for the whole picture."""

from dataclasses import dataclass
from typing import Literal, Protocol

from toonfit.base.arrays import Floats, Pixels

FeatureKind = Literal["deep", "classic"]

CELL = 14  # pixels on a cell's side: DINOv2's patch


@dataclass(frozen=True)
class FeatureMap:
    cells: Floats  # (rows, columns, depth), each of about unit length
    summary: Floats  # the global embedding, of unit length
    details: int = 0  # how many of each cell's first features are low-level, from an early layer

    @property
    def semantic(self) -> Floats:
        """The other features, as many as the summary has, which say what kind of object the cell lies on."""
        return self.cells[..., self.details :]


@dataclass(frozen=True)
class FeatureSpec:
    """All that decides a feature's value. Models made under different specs do not mix."""

    kind: FeatureKind
    network: str
    revision: str
    settings: str


class Extractor(Protocol):
    """Safe to call from several threads."""

    @property
    def spec(self) -> FeatureSpec: ...

    def __call__(self, image: Pixels) -> FeatureMap:
        """Describe an RGB image whose sides are multiples of CELL."""
