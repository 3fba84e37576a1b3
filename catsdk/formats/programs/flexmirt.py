"""flexMIRT's -prm.txt file."""

import math
import re
from itertools import pairwise
from typing import Any

from pydantic import Field

from catsdk.bank import Bank, Item
from catsdk.errors import BankError, listed
from catsdk.formats.cells import checked_item
from catsdk.formats.faults import BadCells, Faults
from catsdk.formats.parameters import difficulties, logistic, nominal, number_in, stepped
from catsdk.formats.rows import bank_from_rows, numbered_lines
from catsdk.plugin.format import BankFile, BankFormat, FormatOptions

_ITEM_LINE = re.compile(r"\s*1\t[^\t\n]+\t\d+\t\d+\t[123]\t\d+\t *-?\d")
_REPORT = "flexMIRT(R) Engine"


class FlexMirtOptions(FormatOptions):
    group: int | None = Field(None, description="The number of the group to read")


class FlexMirt(BankFormat):
    Options = FlexMirtOptions

    def recognises(self, file: BankFile) -> bool:
        return bool(_ITEM_LINE.match(file.text)) or file.text.startswith(_REPORT)

    def read(self, file: BankFile, options: FlexMirtOptions) -> Bank:
        if file.text.startswith(_REPORT):
            raise BankError("this is flexMIRT's report; import the -prm.txt file that it saves")
        rows = [(place, _fields(line)) for place, line in numbered_lines(file.text)]
        for place, fields in rows:
            if len(fields) < 7 or fields[0] not in ("0", "1"):
                raise BankError(f"{place} is neither an item nor a group of a -prm.txt file")
        if len(groups := sorted({fields[2] for _, fields in rows})) > 1:
            options.require("group", because=f"the file holds the groups {listed(groups)}")
        rows = [row for row in rows if options.group is None or row[1][2] == str(options.group)]
        file.note("Took the parameters as the logit of guessing, intercepts, then the slope.")
        bank = bank_from_rows([row for row in rows if row[1][0] == "1"], _item)
        faults = Faults()
        for place, fields in (row for row in rows if row[1][0] == "0"):
            with faults.at(place):
                bank = bank.replace(population=_population(fields, file))
        faults.refuse()
        return bank


def _fields(line: str) -> list[str]:
    return [field.strip() for field in line.strip().split("\t" if "\t" in line else None)]


def _numbers(fields: list[str], start: int) -> list[float]:
    return [number_in(str(place), text) for place, text in enumerate(fields[start:], start + 1)]


def _population(fields: list[str], file: BankFile) -> dict[str, float]:
    has_histogram = fields[4] == "1"
    values = _numbers(fields, 7 if has_histogram else 5)
    if len(values) < 2 or values[1] <= 0:
        raise BadCells(("", "a group needs a mean and a positive variance"))
    file.note(f"Took the population from {fields[1]}: mean {values[0]:g}, variance {values[1]:g}.")
    if has_histogram:
        file.note("Took the population to be normal, in place of the file's histogram.")
    return {"mean": values[0], "sd": math.sqrt(values[1])}


def _item(fields: list[str]) -> Item:
    dimensions, model, categories, *values = _numbers(fields, 3)
    if dimensions != 1:
        raise BadCells(("4", "only calibrations with one dimension can be read"))
    expected = {1.0: 3, 2.0: categories, 3.0: 2 * categories + 1}.get(model)
    if expected is None:
        raise BadCells(("5", f"the models 1, 2 and 3 can be read, not {model:g}"))
    if len(values) != expected or categories < 2 or not categories.is_integer():
        raise BadCells(("", f"expected {expected:g} parameters, but there are {len(values)}"))
    if model == 1:
        logit, intercept, slope = values
        guessing = (1 + math.tanh(logit / 2)) / 2
        fitted = logistic(slope, difficulties(slope, [intercept])[0], guessing)
    elif model == 2:
        fitted = stepped("grm", values[-1], difficulties(values[-1], values[:-1]))
    else:
        fitted = _nominal(values, int(categories) - 1)
    return checked_item({"id": fields[1]} | fitted)


def _nominal(values: list[float], steps: int) -> dict[str, Any]:
    scoring, slope, contrasts = values[1 : steps + 1], values[steps + 1], values[steps + 3 :]
    if values[0] != 0 or values[steps + 2] != 0:
        raise BadCells(("", "only nominal items with trend contrasts can be read"))
    intercepts = _from_trend(contrasts)
    if scoring == [1] + [0] * (steps - 1):
        rises = (up - down for down, up in pairwise(intercepts))
        return stepped("gpcm", slope, difficulties(slope, rises))
    return nominal([slope * weight for weight in _from_trend(scoring)], intercepts)


def _from_trend(contrasts: list[float]) -> list[float]:
    """A value for each category, from a linear term and a Fourier series."""
    steps = len(contrasts)
    waves = list(enumerate(contrasts))[1:]
    return [
        k * contrasts[0] + sum(size * math.sin(math.pi * j * k / steps) for j, size in waves)
        for k in range(steps + 1)
    ]
