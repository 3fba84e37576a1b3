"""The partial credit models, P(score u) ∝ exp Σ a (θ - b_v) over the steps v up to u."""

from typing import Any

import numpy as np
from pydantic import Field

from catsdk.plugin import Floats, Schema
from catsdk_polytomous.common import SteppedModel, Steps, aligned, softmax_curves


class RaschSteps(Steps):
    a: float = 1


class Rating(Schema):
    a: float = 1
    b: float
    tau: list[float] = Field(min_length=1)


class GeneralizedPartialCredit(SteppedModel):
    def curves(self, rows: Floats, theta: Floats, order: int) -> Floats:
        rows = aligned(rows, theta)
        intercepts = np.zeros(rows.shape)
        for score in range(1, len(rows)):  # cumsum is slow along a short first axis
            intercepts[score] = intercepts[score - 1] - rows[score]
        intercepts *= rows[0]
        slopes = np.multiply.outer(np.arange(float(len(rows))), rows[0])
        return softmax_curves(slopes, intercepts, theta, order)


class PartialCredit(GeneralizedPartialCredit):
    Parameters = RaschSteps


class RatingScale(GeneralizedPartialCredit):
    Parameters = Rating

    def row(self, parameters: Any) -> list[float]:
        return [parameters.a, *(parameters.b + tau for tau in parameters.tau)]
