"""Options that several commands share."""

from pathlib import Path

import click

existing_file = click.Path(exists=True, dir_okay=False, path_type=Path)
output_file = click.Path(dir_okay=False, writable=True, path_type=Path)

db_option = click.option(
    "--db",
    envvar="CATSDK_DB",
    metavar="URL",
    help="The database: a URL or a SQLite file. Default: CATSDK_DB, or one in your data folder.",
)
report_option = click.option("--report", type=output_file, help="Write an HTML report.")
