"""Names for the arrays that pass between layers.

Coordinates are x right, y down, in pixels from the top-left pixel's corner, so that pixel's centre is (0.5, 0.5).
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[np.uint8]  # (height, width, 3) RGB, or 4 where a function says RGBA
Mask: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Points: TypeAlias = Floats  # (n, 2) x and y
Affine: TypeAlias = Floats  # (2, 3)
