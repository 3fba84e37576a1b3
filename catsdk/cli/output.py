"""What commands print: one JSON document for programs, or tables and progress for people."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click
from pydantic_core import to_json
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")

_SECONDS_A_LINE = 20
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def print_json(document: Any) -> None:
    """Schemas, dataclasses and arrays are converted; NaN becomes null."""
    text = to_json(document, indent=2, inf_nan_mode="null", fallback=lambda array: array.tolist())
    click.echo(text)


def print_outcome(document: Any, text: str, as_json: bool) -> None:
    if as_json:
        print_json(document)
    else:
        click.echo(printable(text))


def printable(text: str) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return _CONTROL_CHARACTERS.sub("", text)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    table = Table(title=printable(title), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for column in columns:
        table.add_column(printable(column), overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 10_000  # a file or a pipe has no edge to wrap at
    console.print(table)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yields `report(done, total)`, which draws on standard error, or in a log writes a line now
    and then."""
    console, last_line = Console(stderr=True), time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal last_line
        bar.update(task, completed=done, total=total)
        if not console.is_terminal and time.monotonic() > last_line + _SECONDS_A_LINE:
            last_line = time.monotonic()
            click.echo(f"{title}: {done:,} of {total:,}", err=True)

    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=None)
        yield report


def _cell(value: object) -> str:
    if value is None or value != value:
        return ""
    return f"{value:z.3f}" if isinstance(value, float) else printable(str(value))
