"""Selection by Kullback-Leibler information."""

from catsdk.plugin import Offers, hookimpl


@hookimpl
def catsdk_selectors() -> Offers:
    return {"kli": "catsdk_kli.selector:KullbackLeibler"}
