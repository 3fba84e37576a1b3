"""`catsdk serve`: the HTTP service."""

import json
import ssl
from pathlib import Path
from typing import Any

import click

from catsdk.cli.arguments import db_option, existing_file
from catsdk.cli.extras import needing_service
from catsdk.cli.output import json_option
from catsdk.errors import CatError
from catsdk.schema import refusing
from catsdk.store import Store
from catsdk.store.keys import Keys


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--workers", type=click.IntRange(1, 256), default=1, help="Processes; one a core.")
@click.option("--public-url", metavar="URL", help="Where examinees reach the service, for links.")
@click.option(
    "--allow-origin",
    "allowed_origins",
    metavar="ORIGIN",
    multiple=True,
    help="Let pages of this origin call it from a browser.",
)
@click.option("--client-rate", type=float, help="Requests a second from a client, to each worker.")
@click.option("--link-rate", type=float, help="Requests a second from an examinee, to each worker.")
@click.option("--log-requests/--no-log-requests", default=True, help="Log a line for each request.")
@click.option("--tls", type=existing_file, help="A PEM file with the certificate and its key.")
@db_option
@json_option
def command(
    host: str, port: int, workers: int, tls: Path | None, as_json: bool, **chosen: Any
) -> None:
    """Serve the stored banks and designs over HTTP. Clients need a key from `catsdk keys`."""
    with needing_service():
        from catsdk.service import Settings
        from catsdk.service.server import serve

    with refusing(CatError, "serve"):
        settings = Settings(**{name: value for name, value in chosen.items() if value is not None})
    if tls:
        _check_certificate(tls)
    with Store(settings.db) as store:
        if not Keys(store.database).list():
            hint = "catsdk keys create my-platform --scope deliver --scope manage"
            click.echo(f"There are no keys yet. Make one: {hint}", err=True)

    def announce(url: str) -> None:
        text = f"Serving at {url}, with the API described at {url}/openapi.json"
        click.echo(json.dumps({"url": url}) if as_json else text)

    serve(settings, host, port, workers, announce, ssl_certfile=tls)


def _check_certificate(path: Path) -> None:
    """Here, as workers that failed on it would be replaced without end."""
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(path, password="")
    except ssl.SSLError:
        raise CatError(f"{path} must hold a certificate and its unencrypted key, as PEM") from None
