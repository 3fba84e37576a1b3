"""Decorators for the few hot loops."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import event

_REORDER_SUMS = {"reassoc", "contract", "nsz"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with numba on first use, and keep the result on disk.

    numba's cache misses a change in a kernel of another file, so a kernel must take only
    arrays and scalars, and call only kernels of its own file. Sums may be reordered, so that
    they vectorise; infinity and NaN keep their meaning.
    """
    compiled = numba.njit(function, error_model="numpy", fastmath=_REORDER_SUMS)
    with suppress(RuntimeError):  # no folder can be written, so each process compiles
        compiled.enable_caching()
    return compiled


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A piece of the kernels of the same file. It cannot allocate arrays."""
    # Without the runtime, numba does not count references to the arrays at every call.
    options: dict[str, Any] = {"error_model": "numpy", "forceinline": True, "_nrt": False}
    return numba.njit(function, **options)


class _CompileNotice(event.Listener):
    """Tells people, once, what they are waiting for."""

    told = False

    def on_start(self, happening: event.Event) -> None:
        ours = happening.data["dispatcher"].py_func.__module__.startswith("catsdk")
        if ours and not self.told:
            self.told = True
            logging.getLogger("catsdk").warning("catsdk is compiling, once (a few seconds)")

    def on_end(self, happening: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
