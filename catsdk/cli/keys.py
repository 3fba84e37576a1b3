"""`catsdk keys`: who may call the service."""

import click

from catsdk.cli.arguments import db_option
from catsdk.cli.output import json_option, print_json, print_outcome, print_table
from catsdk.store import Store
from catsdk.store.keys import SCOPES, Keys


@click.group()
def command() -> None:
    """Create, list and revoke keys to the service."""


@command.command()
@click.argument("client")
@click.option(
    "--scope",
    "scopes",
    type=click.Choice(SCOPES),
    multiple=True,
    default=["deliver"],
    help="deliver (the default) runs sessions; manage changes banks and designs, and includes "
    "configure (1EdTech sections) and monitor (metrics). Repeat it for several.",
)
@db_option
@json_option
def create(client: str, scopes: tuple[str, ...], db: str | None, as_json: bool) -> None:
    """Make a key for CLIENT, and print its secret. A client sees only its own sessions."""
    with Store(db) as store:
        key, secret = Keys(store.database).create(client, scopes)
    if as_json:
        print_json(key.model_dump() | {"secret": secret})
    else:
        click.echo(f"The key {key.id} of {client}. Keep it now; it is not shown again:", err=True)
        click.echo(secret)


@command.command("list")
@db_option
@json_option
def list_(db: str | None, as_json: bool) -> None:
    """List the keys, without their secrets."""
    with Store(db) as store:
        keys = Keys(store.database).list()
    if as_json:
        print_json(keys)
    else:
        rows = (
            (k.id, k.client, " ".join(k.scopes), k.created.date(), k.revoked and k.revoked.date())
            for k in keys
        )
        print_table(["id", "client", "scopes", "created", "revoked"], rows)


@command.command()
@click.argument("key_id", metavar="ID")
@db_option
@json_option
def revoke(key_id: str, db: str | None, as_json: bool) -> None:
    """End a key within a second, with its tokens and examinee links. Sessions are kept."""
    with Store(db) as store:
        key = Keys(store.database).revoke(key_id)
    print_outcome(key, f"The key {key.id} of {key.client} is revoked.", as_json)
