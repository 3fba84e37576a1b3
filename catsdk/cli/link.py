"""`catsdk link`: the link that opens a stored design in the player, for one examinee."""

from contextlib import closing
from typing import Any

import click
from click.core import ParameterSource

from catsdk.cli.arguments import db_option
from catsdk.cli.extras import needing_service
from catsdk.cli.output import json_option, print_json
from catsdk.errors import CatError
from catsdk.schema import refusing


@click.command()
@click.argument("design", required=False)
@click.option("--session", metavar="ID", help="Instead, make a new link to this session.")
@click.option("--examinee", "examinee_id", help="Who will sit it. A retake then has other items.")
@click.option(
    "--url",
    default="http://127.0.0.1:8000",
    show_default=True,
    help="Where examinees reach `catsdk serve`.",
)
@click.option("--client", default="local", show_default=True, help="Whose keys see the session.")
@click.option(
    "--hours",
    type=click.FloatRange(0, 90 * 24, min_open=True),
    default=4,
    show_default=True,
    help="How long the link works.",
)
@click.option("--show-result/--hide-result", default=True, help="Show the examinee the result.")
@click.option("--time-factor", default=1.0, help="Stretch the time limit, such as 1.25.")
@click.option("--repeat-items", is_flag=True, help="Let a retake repeat items.")
@db_option
@json_option
def command(
    design: str | None,
    session: str | None,
    url: str,
    hours: float,
    show_result: bool,
    db: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Make a session of the stored DESIGN, and print the link that opens it in a browser."""
    if (design is None) == (session is None):
        raise click.UsageError("give either DESIGN or --session")
    source = click.get_current_context().get_parameter_source
    if session and any(source(name) == ParameterSource.COMMANDLINE for name in options):
        raise click.UsageError("--session takes no options for starting a session")
    with needing_service():
        from catsdk.service import Settings
        from catsdk.service.core import Service
        from catsdk.service.pages.links import LinkOptions, invite, invite_again

    with refusing(CatError, "link"):
        settings = Settings(db=db, public_url=url)
        terms = LinkOptions(expires_in=hours * 3600, show_result=show_result)
    with closing(Service(settings)) as service:
        if session is None:
            invitation = invite(service, url, str(design), terms=terms, **options)
        else:
            invitation = invite_again(service, url, session, terms)
    if as_json:
        print_json(invitation)
        return
    click.echo(f"The session is {invitation.session_id}.", err=True)
    click.echo(invitation.url)
