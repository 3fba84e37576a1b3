"""The logistic model, P = c + (d - c) / (1 + exp(-a (θ - b))), with one to four parameters."""

from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from catsdk.plugin import Floats, Schema, UnidimensionalModel


class Parameters4(Schema):
    a: float
    b: float
    c: float = Field(ge=0, lt=1)
    d: float = Field(gt=0, le=1)

    @model_validator(mode="after")
    def _check_asymptotes(self) -> Self:
        if self.c >= self.d:
            raise ValueError("the lower asymptote c must be below the upper asymptote d")
        return self


class Parameters3(Parameters4):
    d: float = Field(1, ge=1, le=1)


class Parameters2(Parameters3):
    c: float = Field(0, ge=0, le=0)


class Parameters1(Parameters2):
    a: float = 1


class Logistic4(UnidimensionalModel):
    Parameters = Parameters4

    def row(self, parameters: Any) -> list[float]:
        return [parameters.a, parameters.b, parameters.c, parameters.d]

    def curves(self, rows: Floats, theta: Floats, order: int) -> Floats:
        a, b, c, d = rows
        odds = np.exp(np.minimum(a * (b - theta), 700))
        high = 1 / (1 + odds)
        low = odds * high
        curves = np.empty((order + 1, 2, *odds.shape))
        rise = d - c
        np.add(1 - d, rise * low, out=curves[0, 0])
        np.add(c, rise * high, out=curves[0, 1])
        if order >= 1:
            np.multiply(rise * a * high, low, out=curves[1, 1])
        if order >= 2:
            np.multiply(curves[1, 1] * a, low - high, out=curves[2, 1])
        np.negative(curves[1:, 1], out=curves[1:, 0])
        return curves

    def thresholds(self, rows: Floats) -> Floats:
        return rows[1:2]


class Logistic3(Logistic4):
    Parameters = Parameters3


class Logistic2(Logistic4):
    Parameters = Parameters2


class Logistic1(Logistic4):
    Parameters = Parameters1
