"""Multidimensional logistic items, and D- and A-optimal selection."""

from catsdk.plugin import Offers, hookimpl


@hookimpl
def catsdk_models() -> Offers:
    return {"mirt": "catsdk_mirt.model:Mirt"}


@hookimpl
def catsdk_selectors() -> Offers:
    return {"dopt": "catsdk_mirt.optimal:DOptimal", "aopt": "catsdk_mirt.optimal:AOptimal"}
