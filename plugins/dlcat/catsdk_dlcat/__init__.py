"""DL-CAT: computerized adaptive testing with a decoupled learning selector."""

from catsdk.plugin import Offers, hookimpl


@hookimpl
def catsdk_selectors() -> Offers:
    return {"dlcat": "catsdk_dlcat.selector:Dlcat"}


@hookimpl
def catsdk_trainers() -> Offers:
    return {"dlcat": "catsdk_dlcat.trainer:DlcatTrainer"}
