"""`catsdk score`"""

from pathlib import Path

import click

from catsdk.cli.arguments import db_option, existing_file, output_file
from catsdk.cli.design import DesignRequest, design_options
from catsdk.cli.output import json_option, print_table

_SHOWN = 50


@click.command("score")
@click.argument("bank")
@click.argument("responses", type=existing_file)
@design_options
@click.option("--out", type=output_file, help="Write the scores as CSV, xlsx or Parquet.")
@db_option
@json_option
def command(
    bank: str,
    responses: Path,
    design: DesignRequest,
    out: Path | None,
    db: str | None,
    as_json: bool,
) -> None:
    """Score a file of responses, long or wide, with the items of BANK.

    Of a design, the estimator, levels, reporting scale, quadrature and minimum length apply.
    """
    import polars as pl

    import catsdk

    items = catsdk.open_bank(bank, db)
    _, keys, _ = next(iter(design.variants(bank).values()))
    scores = catsdk.score(items, catsdk.read_responses(responses, items), **keys)
    table = pl.DataFrame(scores.columns, nan_to_null=True)
    if out:
        catsdk.write_table(table, out)
    if as_json:
        click.echo(table.write_json())
    elif out:
        click.echo(f"Scored {len(scores):,} examinees into {out}")
    else:
        print_table(table.columns, table.head(_SHOWN).rows())
        if len(scores) > _SHOWN:
            click.echo(f"The first {_SHOWN} of {len(scores):,}. For all, add --out FILE or --json.")
