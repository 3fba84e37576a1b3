"""Blueprints, met by shadow tests (van der Linden and Reese 1998)."""

from catsdk.plugin import Offers, hookimpl


@hookimpl
def catsdk_controls() -> Offers:
    return {"blueprint": "catsdk_shadow.control:Blueprint"}
