"""The fixed-width .PAR files of BILOG-MG and PARSCALE."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from pydantic import Field

from catsdk.bank import Bank, Item
from catsdk.errors import BankError, listed
from catsdk.formats.cells import checked_item
from catsdk.formats.faults import BadCells
from catsdk.formats.parameters import logistic, number_in, stepped
from catsdk.formats.rows import bank_from_rows, numbered_lines
from catsdk.plugin.format import BankFile, BankFormat, FormatOptions

_WIDTH = 10
_FIELD = r"[ \d*-]{4}[.,*][\d*]{5}"  # Fortran's F10.5, which prints stars for what does not fit
_BILOG_ITEM = re.compile(rf"^.{{16}}({_FIELD}){{10}}", re.MULTILINE)
_PARSCALE_ITEM = re.compile(rf"^.{{8}}[ \d]{{4}}\d.{{4}}({_FIELD}){{6}} *$", re.MULTILINE)
_PARSCALE_TEST = re.compile(r".{8}([ \d]{4}\d)([ \d]{4}\d)([ \d]{4}\d)([ \d]{4}\d)*")


def _number(line: str, start: int, name: str) -> float:
    text = line[start : start + _WIDTH]
    if len(text) < _WIDTH:
        raise BadCells((name, "the line ends too early"))
    return number_in(name, text.strip())


class BilogOptions(FormatOptions):
    subtest: str | None = Field(None, description="The name of the subtest to read")


class Bilog(BankFormat):
    Options = BilogOptions

    def recognises(self, file: BankFile) -> bool:
        return _BILOG_ITEM.search(file.text[:5000]) is not None and not Parscale().recognises(file)

    def read(self, file: BankFile, options: BilogOptions) -> Bank:
        lines = numbered_lines(file.text)
        start = next((n for n, (_, line) in enumerate(lines) if _BILOG_ITEM.match(line)), None)
        if start is None:
            raise BankError("no line has the fixed columns of a BILOG-MG .PAR file")
        if start and len(lines[start - 1][1]) > 100:
            raise BankError(f"{lines[start - 1][0]} does not have the fixed columns of an item")
        options.require("metric", because="BILOG-MG uses D = 1.7, or 1 after LOGISTIC")
        lines = lines[start:]
        if len(subtests := dict.fromkeys(line[8:16].strip() for _, line in lines)) > 1:
            options.require("subtest", because=f"each has its own scale: {listed(subtests)}")
        file.note("Took the slope as a, the threshold as b and the asymptote as c.")
        chosen = [row for row in lines if options.subtest in (None, row[1][8:16].strip())]
        return bank_from_rows(chosen, _bilog_item)


def _bilog_item(line: str) -> Item:
    places = {"slope": 36, "threshold": 56, "asymptote": 96}
    a, b, c = (_number(line, start, name) for name, start in places.items())
    return checked_item({"id": line[:8].strip()} | (logistic(a, b, c) if a else {}))


class _ParscaleItem(NamedTuple):
    line: str
    categories: str


class Parscale(BankFormat):
    def recognises(self, file: BankFile) -> bool:
        return _PARSCALE_ITEM.search(file.text[:20_000]) is not None

    def read(self, file: BankFile, options: FormatOptions) -> Bank:
        lines = iter(numbered_lines(file.text))
        test = next(filter(None, (_PARSCALE_TEST.fullmatch(line) for _, line in lines)), None)
        if test is None or not all(field.strip().isdecimal() for field in test.groups()[:3]):
            raise BankError("no line gives the blocks, items and model of a PARSCALE .PAR file")
        blocks, items, code = map(int, test.groups()[:3])
        if code not in (1, 3, 5, 7):
            raise BankError(f"PARSCALE's model codes 1, 3, 5 and 7 can be read, not {code}")
        options.require("metric", because="PARSCALE uses D = 1.7 unless SCALE sets another")
        model = "grm" if code < 5 else "gpcm"
        file.note(f"Took each threshold of a {model} item as its location minus the category.")
        if code in (1, 5):
            file.note("The file is for the normal ogive, which the logistic only approximates.")
        sizes = _block_sizes(lines, blocks)
        if sum(sizes) != items:
            raise BankError(f"the blocks hold {sum(sizes)} items, but the file announces {items}")
        return bank_from_rows(_parscale_rows(lines, sizes), lambda row: _parscale_item(row, model))


def _block_sizes(lines: Iterator[tuple[str, str]], blocks: int) -> list[int]:
    sizes: list[int] = []
    for place, line in lines:
        if len(sizes) >= blocks:  # this line names the group
            break
        if not re.fullmatch(r"( +\d{1,5})+", line):
            raise BankError(f"{place} should give the sizes of the blocks")
        sizes += map(int, line.split())
    return sizes


def _parscale_rows(
    lines: Iterator[tuple[str, str]], sizes: list[int]
) -> Iterator[tuple[str, _ParscaleItem]]:
    for size in sizes:
        block = list(islice(lines, size + 2))  # the items, the categories and their errors
        if len(block) < size + 2:
            raise BankError("the file ends before its last block does")
        for place, line in block[:size]:
            yield place, _ParscaleItem(line, block[size][1])
    if more := next(lines, None):
        raise BankError(f"{more[0]} starts another group or test; save each in a file of its own")


def _parscale_item(row: _ParscaleItem, model: str) -> Item:
    if not _PARSCALE_ITEM.match(row.line):
        raise BadCells(("", "this does not have the fixed columns of an item"))
    count = int(number_in("categories", row.line[8:13]))
    places = {"slope": 17, "location": 37, "guessing": 57}
    a, location, guessing = (_number(row.line, start, name) for name, start in places.items())
    offsets = [_number(row.categories, _WIDTH * k, f"category {k + 1}") for k in range(count)]
    steps = [location - offset for offset in (offsets[:-1] if model == "grm" else offsets[1:])]
    if guessing and count != 2:
        raise BadCells(("guessing", f"a {model} item has no such parameter"))
    fitted = logistic(a, steps[0], guessing) if count == 2 else stepped(model, a, steps)
    return checked_item({"id": row.line[13:17].strip()} | (fitted if a else {}))
