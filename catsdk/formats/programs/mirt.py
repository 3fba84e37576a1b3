"""`coef(fit, simplify = TRUE)$items` of R's mirt, with or without `IRTpars`."""

import re
from itertools import pairwise
from typing import Any, Literal

from pydantic import Field

from catsdk.bank import Bank, Item
from catsdk.errors import BankError
from catsdk.formats.cells import Cells
from catsdk.formats.faults import BadCells
from catsdk.formats.parameters import difficulties, logistic, nominal, number_in, stepped
from catsdk.formats.programs.frames import item_with, rows_with_ids
from catsdk.formats.rows import bank_from_rows, column_keys
from catsdk.formats.tables.header import column_key
from catsdk.formats.tables.table import ROW_NAMES
from catsdk.plugin.format import BankFile, BankFormat, FormatOptions

_PARAMETER = re.compile(r"(a|ak|b|c|d)\d*|[gu]|slope|intercept|logit\(.\)")
_SPELLED_OUT = {"slope": "a", "intercept": "d"}


class MirtOptions(FormatOptions):
    model: Literal["grm", "gpcm"] | None = Field(None, description="What b1, b2, ... belong to")


class Mirt(BankFormat):
    Options = MirtOptions

    def recognises(self, file: BankFile) -> bool:
        keys = set(column_keys(file))
        signs = {"a1", "d"}, {"a1", "d1"}, {"a", "b", "g", "u"}, {column_key(ROW_NAMES), "a", "b1"}
        return "model" not in keys and any(sign <= keys for sign in signs)

    def read(self, file: BankFile, options: MirtOptions) -> Bank:
        keys = set(column_keys(file))
        if not keys & {"a", "a1", "slope"}:
            raise BankError("a file of mirt has the columns a1, d, g, u or a, b, g, u")
        if {"a", "b1"} <= keys:
            options.require("model", because="mirt writes a, b1, b2, ... for both grm and gpcm")
        if keys & {"d", "d1", "intercept"}:
            file.note("Took a1 as the slope and d, d1, d2, ... as intercepts, so b = -d / a1.")
        else:
            file.note("Took a as the slope and b, b1, b2, ... as difficulties.")
        if keys & {"g", "u"}:
            file.note("Took g and u as the lower and upper asymptotes.")
        bank = bank_from_rows(rows_with_ids(file), lambda row: _item(row, options.model))
        if options.population_sd is None and all(i.parameters.get("a") == 1 for i in bank):
            file.note("A Rasch fit estimates the SD of ability: give it as population_sd.")
        return bank


def _item(row: Cells, model: str | None) -> Item:
    values = {}
    for header in list(row):
        if _PARAMETER.fullmatch(key := column_key(header)):
            values[_SPELLED_OUT.get(key, key)] = number_in(header, row.pop(header))
    fitted = _take_item(values, model) if values else {}
    if values:
        raise BadCells(*((key, "does not fit the row's other parameters") for key in values))
    return item_with(row, fitted)


def _take_item(values: dict[str, float], model: str | None) -> dict[str, Any]:
    """Removes from `values` what it uses."""
    if "c1" in values:
        return nominal(_take_series(values, "a", 1), _take_series(values, "c", 1))
    slopes = [values.pop("a")] if "a" in values else _take_series(values, "a", 1)
    if not slopes:
        raise BadCells(("a1", "is missing"))
    if any(slopes[1:]):
        raise BadCells(("a2", "only fits with one dimension can be read"))
    a = slopes[0]
    if "d" in values or "b" in values:
        b = values.pop("b") if "b" in values else difficulties(a, [values.pop("d")])[0]
        return logistic(a, b, values.pop("g", 0), values.pop("u", 1))
    if "d0" in values:
        intercepts, weights = _take_series(values, "d", 0), _take_series(values, "ak", 0)
        if weights and weights != list(range(len(intercepts))):
            return nominal([a * weight for weight in weights], intercepts)
        return stepped("gpcm", a, difficulties(a, (up - down for down, up in pairwise(intercepts))))
    if "d1" in values:
        return stepped("grm", a, difficulties(a, _take_series(values, "d", 1)))
    if "b1" in values and model:
        return stepped(model, a, _take_series(values, "b", 1))
    raise BadCells(("d", "is missing"))


def _take_series(values: dict[str, float], name: str, first: int) -> list[float]:
    series: list[float] = []
    while (key := f"{name}{first + len(series)}") in values:
        series.append(values.pop(key))
    return series
