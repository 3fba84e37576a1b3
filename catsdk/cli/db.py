"""`catsdk db`: backing up and restoring."""

from pathlib import Path

import click

from catsdk.cli.arguments import db_option, existing_file, output_file
from catsdk.cli.output import json_option, print_outcome
from catsdk.store import Store, backup


@click.group()
def command() -> None:
    """Back up and restore the database."""


@command.command("backup")
@click.argument("file", type=output_file)
@db_option
@json_option
def back_up(file: Path, db: str | None, as_json: bool) -> None:
    """Copy the database to the new FILE. Tests may go on meanwhile."""
    with Store(db) as store:
        _report(backup.backup(store.database, file), store.database, file, as_json)


@command.command()
@click.argument("file", type=existing_file)
@db_option
@json_option
def restore(file: Path, db: str | None, as_json: bool) -> None:
    """Fill an empty database, of either kind, from the backup FILE."""
    with Store(db) as store:
        _report(backup.restore(store.database, file), file, store.database, as_json)


def _report(rows: dict[str, int], source: object, target: object, as_json: bool) -> None:
    print_outcome(
        {"source": str(source), "target": str(target), "rows": rows},
        f"Copied {sum(rows.values()):,} rows from {source} to {target}.",
        as_json,
    )
