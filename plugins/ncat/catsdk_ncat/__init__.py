"""NCAT: neural computerized adaptive testing (Zhuang et al., 2022)."""

from catsdk.plugin import Offers, hookimpl


@hookimpl
def catsdk_selectors() -> Offers:
    return {"ncat": "catsdk_ncat.selector:Ncat"}


@hookimpl
def catsdk_trainers() -> Offers:
    return {"ncat": "catsdk_ncat.trainer:NcatTrainer"}
