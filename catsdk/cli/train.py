"""catsdk train"""

from pathlib import Path
from typing import Any

import click

from catsdk.cli.arguments import db_option, existing_file, output_file
from catsdk.cli.design import parse_setting
from catsdk.cli.output import json_option, print_json, printable, progress_bar
from catsdk.cli.reading import read_option


@click.command("train")
@click.argument("selector")
@click.argument("responses", type=existing_file, required=False)
@click.option("--bank", required=True, metavar="BANK", help="A calibrated bank.")
@click.option("--out", required=True, type=output_file, help="The weights file to write.")
@click.option("--simulate", type=int, metavar="N", help="Train on N simulated examinees instead.")
@click.option("--validation", type=existing_file, help="Default: 15% of the examinees.")
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--device", default="cpu", show_default=True, help="As torch names it: cuda, mps.")
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="An option of the selector's trainer, such as rounds=50.",
)
@read_option
@db_option
@json_option
def command(
    selector: str, out: Path, settings: tuple[str, ...], as_json: bool, **rest: Any
) -> None:
    """Train a selector, such as dlcat, bobcat or ncat, on RESPONSES or on the bank alone."""
    from catsdk.api.train import train

    options = dict(map(parse_setting, settings))
    with progress_bar(printable(f"Training {selector}")) as progress:
        trained = train(selector, out=out, options=options, progress=progress, **rest)
    losses, at_random = trained.losses, trained.random_loss
    least = min(losses)
    if as_json:
        figures = {"loss": least, "random_loss": at_random, "losses": losses}
        print_json({"selector": selector, "weights": str(out), "seed": rest["seed"]} | figures)
        return
    lines = [
        f"Trained {selector} for {len(losses)} rounds, and kept round {losses.index(least) + 1}.",
        f"Validation loss: {least:.4f}.",
    ]
    if at_random is not None:
        verdict = "worse" if least < at_random else "as good: it has learned nothing of use"
        lines.append(f"Random picks give {at_random:.4f}, which is {verdict}.")
    lines.append(f"Use it with: --selector {selector},weights={out}")
    click.echo(printable("\n".join(lines)))
