"""Telling how to get the libraries of an extra."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import requires

from catsdk.errors import CatError


@contextmanager
def needing_service() -> Iterator[None]:
    """Around the imports of the service. The advice names its libraries, as no index has ours."""
    try:
        yield
    except ModuleNotFoundError as error:
        needs = (need.partition(";") for need in requires("catsdk") or ())
        libraries = [library for library, _, marker in needs if '"service"' in marker]
        command = shlex.join([sys.executable, "-m", "pip", "install", *libraries])
        raise CatError(f"the service needs {error.name}. Get its libraries:\n  {command}") from None
