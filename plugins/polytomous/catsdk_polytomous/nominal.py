"""The nominal response model, P(score u) ∝ exp(a_u θ + c_u), where a_0 = c_0 = 0."""

from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from catsdk.plugin import Floats, Schema, UnidimensionalModel
from catsdk_polytomous.common import aligned, softmax_curves


class Lines(Schema):
    a: list[float] = Field(min_length=1)
    c: list[float] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if len(self.a) != len(self.c):
            raise ValueError("each of the slopes a1, a2, ... needs its intercept c1, c2, ...")
        return self


class Nominal(UnidimensionalModel):
    Parameters = Lines

    def row(self, parameters: Any) -> list[float]:
        return [0, *parameters.a, 0, *parameters.c]

    def categories(self, parameters: Any) -> int:
        return len(parameters.a) + 1

    def curves(self, rows: Floats, theta: Floats, order: int) -> Floats:
        rows, count = aligned(rows, theta), len(rows) // 2
        return softmax_curves(rows[:count], rows[count:], theta, order)

    def thresholds(self, rows: Floats) -> Floats:
        """Where the slope of the likeliest score passes each of k evenly spread levels.

        Neighbouring lines may be almost parallel, so their own crossings can lie anywhere.
        """
        slopes, intercepts = np.split(rows, 2)
        with np.errstate(divide="ignore", invalid="ignore"):
            crossings = (intercepts[:, None] - intercepts) / (slopes - slopes[:, None])
        lowest, spread, count = slopes.min(axis=0), np.ptp(slopes, axis=0), len(slopes) - 1
        found = []
        for share in (np.arange(count) + 0.5) / count:
            steep = slopes > lowest + share * spread
            overtakes_all = np.where(steep[:, None], -np.inf, crossings).max(axis=0)
            found.append(np.where(steep, overtakes_all, np.inf).min(axis=0))
        return np.where(spread > 0, found, 0.0)
