"""BOBCAT: bilevel optimisation-based computerized adaptive testing (Ghosh and Lan, 2021)."""

from catsdk.plugin import Offers, hookimpl


@hookimpl
def catsdk_selectors() -> Offers:
    return {"bobcat": "catsdk_bobcat.selector:Bobcat"}


@hookimpl
def catsdk_trainers() -> Offers:
    return {"bobcat": "catsdk_bobcat.trainer:BobcatTrainer"}
