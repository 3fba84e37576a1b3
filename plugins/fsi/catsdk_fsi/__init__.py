"""Selection by Fisher information, and by closest difficulty."""

from catsdk.plugin import Offers, hookimpl


@hookimpl
def catsdk_selectors() -> Offers:
    return {"fsi": "catsdk_fsi.information:Information", "closest": "catsdk_fsi.closest:Closest"}
