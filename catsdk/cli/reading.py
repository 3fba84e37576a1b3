"""The option of every command that reads a file of responses."""

from collections.abc import Sequence
from typing import Any

import click

from catsdk.errors import DataError
from catsdk.notation import parse_setting
from catsdk.schema import refusing

_LISTS = "ignore", "missing"


def _gather(_context: click.Context, _option: click.Parameter, texts: Sequence[str]) -> dict:
    """Repeated `ignore`, `missing` and `columns.HEADER` add up, and keep their spelling."""
    options: dict[str, Any] = {}
    for text in texts:
        key, value = parse_setting(text)
        spelled = text.partition("=")[2]
        if key in _LISTS:
            options.setdefault(key, []).extend(value if isinstance(value, list) else [spelled])
        elif key.startswith("columns.") and isinstance(options.setdefault("columns", {}), dict):
            options["columns"][key.removeprefix("columns.")] = spelled
        elif key in options:
            raise click.BadParameter(f"{key} is given twice")
        else:
            options[key] = spelled if key in ("sheet", "encoding") else value
    if options:
        from catsdk.formats.answers import ResponseOptions

        with refusing(DataError, "options for reading"):
            ResponseOptions.model_validate(options)
    return options


read_option = click.option(
    "--read",
    "reading",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_gather,
    help="How to read the responses, such as missing=9, ignore=Class or lowest_score=1.",
)
