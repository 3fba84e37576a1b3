"""The decorator for the few hot loops."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with numba on first use, and keep the result on disk.

    numba's cache misses a change in a kernel of another file, so a kernel must take only
    arrays and scalars, and call only kernels of its own file. Sums may be reordered, so that
    they vectorise; infinity and NaN keep their meaning.
    """
    compiled = numba.njit(function, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
    try:
        compiled.enable_caching()
    except RuntimeError:  # no folder can be written: compile in every process
        return compiled
    return compiled
