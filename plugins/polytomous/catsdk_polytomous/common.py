"""What several of the models share."""

from typing import Any

import numpy as np
from pydantic import Field

from catsdk.plugin import Floats, Schema, UnidimensionalModel


class Steps(Schema):
    a: float
    b: list[float] = Field(min_length=1)


class SteppedModel(UnidimensionalModel):
    """A slope, then one threshold for each score above 0."""

    Parameters: Any = Steps

    def row(self, parameters: Any) -> list[float]:
        return [parameters.a, *parameters.b]

    def categories(self, parameters: Any) -> int:
        return len(self.row(parameters))

    def thresholds(self, rows: Floats) -> Floats:
        return rows[1:]


def aligned(rows: Floats, theta: Floats) -> Floats:
    """`rows` with enough axes that `theta` cannot broadcast against the first."""
    missing = np.ndim(theta) + 1 - rows.ndim
    return rows[(slice(None), *(None,) * missing)] if missing > 0 else rows


def softmax_curves(slopes: Floats, intercepts: Floats, theta: Floats, order: int) -> Floats:
    """The curves where score u has a chance ∝ exp(slopes[u] θ + intercepts[u])."""
    logits = slopes * theta
    logits += intercepts
    logits -= logits.max(axis=0)
    curves = np.empty((order + 1, *logits.shape))
    chance = np.exp(logits, out=curves[0])
    chance /= chance.sum(axis=0)
    if order >= 1:
        lead = np.subtract(slopes, (chance * slopes).sum(axis=0), out=logits)
        # Where one score is almost certain, its lead has cancelled to nothing. This restores it.
        lead -= (chance * lead).sum(axis=0)
        np.multiply(chance, lead, out=curves[1])
    if order >= 2:
        np.multiply(curves[1], lead, out=curves[2])
        curves[2] -= chance * curves[2].sum(axis=0)
    return curves
