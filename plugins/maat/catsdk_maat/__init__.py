"""MAAT: informative items first, and among those, the one that covers the concepts best."""

from catsdk.plugin import Offers, hookimpl


@hookimpl
def catsdk_selectors() -> Offers:
    return {"maat": "catsdk_maat.selector:Maat"}


@hookimpl
def catsdk_trainers() -> Offers:
    return {"maat": "catsdk_maat.importance:Importance"}
