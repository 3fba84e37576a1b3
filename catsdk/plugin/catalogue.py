"""Our own plugin distributions, so that a missing one can be named before it is installed."""

from typing import NamedTuple


class Distribution(NamedTuple):
    offers: str
    needs: tuple[str, ...] = ()


OURS = {
    "becat": Distribution("becat"),
    "bobcat": Distribution("bobcat", needs=("learn",)),
    "brief": Distribution("brief"),
    "dlcat": Distribution("dlcat", needs=("learn",)),
    "fsi": Distribution("fsi closest"),
    "kli": Distribution("kli"),
    "learn": Distribution(""),
    "maat": Distribution("maat"),
    "mirt": Distribution("mirt dopt aopt"),
    "ncat": Distribution("ncat", needs=("learn",)),
    "neuralcdm": Distribution("neuralcdm"),
    "polytomous": Distribution("grm gpcm pcm rsm nrm"),
    "shadow": Distribution("blueprint"),
}


def distribution_offering(name: str) -> str | None:
    return next((plugin for plugin, ours in OURS.items() if name in ours.offers.split()), None)
