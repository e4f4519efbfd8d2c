"""The decorator for hot loops."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

from toonfit.base.cache import cache_directory

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Compile a function with numba when it is first called, to run serially and without the GIL.

    Division by zero gives inf or nan, as in numpy. The machine code is kept in the user's cache folder, and is
    renewed when the function's own file changes: a kernel should call only kernels of the same file.
    """
    # numba reads this setting once, while it decorates, so other users of numba never see our value.
    config = vars(numba.config)
    previous = config["CACHE_DIR"]
    config["CACHE_DIR"] = previous or str(cache_directory() / "kernels")
    try:
        compile_lazily = numba.njit(nogil=True, cache=True, error_model="numpy")
        return cast(Callable[Parameters, Result], compile_lazily(function))
    finally:
        config["CACHE_DIR"] = previous
