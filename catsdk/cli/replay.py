"""`catsdk replay`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from catsdk.cli.arguments import db_option, existing_file, report_option
from catsdk.cli.output import json_option, print_json, print_table, printable, progress_bar
from catsdk.cli.reading import read_option

if TYPE_CHECKING:
    from catsdk import Replay

_OTHERS = {
    "accuracy": "Accuracy",
    "log_loss": "Log loss",
    "total_error": "Total error",
    "coverage": "Coverage",
}


@click.command("replay")
@click.argument("responses", type=existing_file)
@click.option("--items", metavar="BANK", help="The items' concepts. Parameters are not used.")
@click.option(
    "--method",
    "methods",
    multiple=True,
    metavar="MODEL[,KEY=VALUE...]:SELECTOR[,KEY=VALUE...]",
    help="Repeat it to compare. The selector oracle knows all the answers. "
    "Default: 2pl:mepv and 2pl:random.",
)
@click.option(
    "--baseline", metavar="METHOD", help="Default: the first with fsi or mepv, or the first."
)
@click.option("--steps", "--max-items", type=int, help="The length of the test. Default: 20.")
@click.option("--seeds", type=int, help="How many splits to average. Default: 5.")
@click.option("--seed", type=int, help="That of the first split. Default: 0.")
@click.option("--test", type=float, help="The share of examinees to test. Default: 0.2.")
@click.option("--validation", type=float, help="The share to validate on. Default: 0.1.")
@click.option("--hidden", type=float, help="The share of their answers to hide. Default: 0.2.")
@click.option("--min-item-responses", type=int, help="Drop items with fewer. Default: 30.")
@click.option("--min-examinee-responses", type=int, help="Test none with fewer. Default: 40.")
@click.option("--max-tested", type=int, help="Test no more examinees than this under each seed.")
@click.option("--workers", type=int, help="Local processes.")
@click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler.")
@read_option
@report_option
@db_option
@json_option
def command(responses: Path, report: Path | None, as_json: bool, **settings: Any) -> None:
    """Compare methods on a log, by how well their tests predict hidden answers."""
    from catsdk.api.replay import replay

    given = {key: value for key, value in settings.items() if value not in (None, ())}
    with progress_bar("Replaying") as progress:
        result = replay(responses, progress=progress, **given)
    if as_json:
        print_json(result.summary())
    else:
        _print(result)
    if report:
        from catsdk.formats.files import write_text
        from catsdk.reports.replay import replay_report

        write_text(replay_report(result), report)
        click.echo(f"Report: {report}", err=as_json)


def _print(result: "Replay") -> None:
    last, leads, others = result.protocol.steps, [], []
    for method, about in result.summary()["methods"].items():
        aucs = [f"{about['auc']['mean'][step]:.4f}" for step in result.landmarks]
        needed = "more" if about["items_needed"] is None else f"{about['items_needed']:.1f}"
        leads.append([method, *aucs, result.lead(method, "auc", last), needed])
        finals = [about[metric]["mean"][last] for metric in _OTHERS]
        others.append([method, *finals, about["seconds_per_pick"] * 1e3])
    aucs = [f"AUC at {step}" for step in result.landmarks]
    print_table(["Method", *aucs, "Lead", "Items needed"], leads, result.headline)
    print_table(["Method", *_OTHERS.values(), "ms a pick"], others, f"At {last} items")
    click.echo(
        printable(
            f"Lead: AUC at {last} items minus that of {result.baseline}, with its paired 95% "
            f"interval. Items needed: to reach that AUC. {result.caution}"
        )
    )
