"""NeuralCDM: a monotone network over mastery of concepts."""

from catsdk.plugin import Offers, hookimpl


@hookimpl
def catsdk_models() -> Offers:
    return {"neuralcdm": "catsdk_neuralcdm.model:NeuralCdm"}
