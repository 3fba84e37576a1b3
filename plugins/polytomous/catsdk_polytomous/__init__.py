"""Response models for items with more than two scores."""

from catsdk.plugin import Offers, hookimpl


@hookimpl
def catsdk_models() -> Offers:
    return {
        "grm": f"{__name__}.graded:Graded",
        "gpcm": f"{__name__}.credit:GeneralizedPartialCredit",
        "pcm": f"{__name__}.credit:PartialCredit",
        "rsm": f"{__name__}.credit:RatingScale",
        "nrm": f"{__name__}.nominal:Nominal",
    }
