"""A response model and a selector for short tests."""

from catsdk.plugin import Offers, hookimpl


@hookimpl
def catsdk_models() -> Offers:
    return {"brief": "catsdk_brief.model:Brief"}


@hookimpl
def catsdk_selectors() -> Offers:
    return {"brief": "catsdk_brief.selector:VarianceReduction"}
