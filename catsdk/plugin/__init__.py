"""The public API for plugins. Names load on first use, so an entry module imports quickly."""

from typing import TYPE_CHECKING

from catsdk._lazy import lazy_names

if TYPE_CHECKING:
    from catsdk.plugin._exports import *  # noqa: F403
else:
    __getattr__, __all__ = lazy_names(globals())
