"""The file formats of the core."""

from catsdk.plugin import Offers, hookimpl


@hookimpl
def catsdk_formats() -> Offers:
    return {}
