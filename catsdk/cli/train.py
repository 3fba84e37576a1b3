"""catsdk train"""

from pathlib import Path

import click

from catsdk.cli.arguments import db_option, existing_file, output_file
from catsdk.cli.design import parse_setting
from catsdk.cli.output import json_option, print_json, printable, progress_bar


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
@db_option
@json_option
def command(
    selector: str,
    responses: Path | None,
    bank: str,
    out: Path,
    simulate: int | None,
    validation: Path | None,
    seed: int,
    device: str,
    settings: tuple[str, ...],
    db: str | None,
    as_json: bool,
) -> None:
    """Train a selector, such as dlcat, bobcat or ncat, on RESPONSES or on the bank alone."""
    from catsdk.api.train import train

    with progress_bar(printable(f"Training {selector}")) as progress:
        trained = train(
            selector,
            bank,
            responses,
            validation,
            out=out,
            db=db,
            simulate=simulate,
            seed=seed,
            options=dict(map(parse_setting, settings)),
            device=device,
            progress=progress,
        )
    losses, at_random = trained.losses, trained.random_loss
    least = min(losses)
    if as_json:
        figures = {"loss": least, "random_loss": at_random, "losses": losses}
        print_json({"selector": selector, "weights": str(out), "seed": seed} | figures)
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
