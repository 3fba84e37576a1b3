"""Running the application in one process or several."""

import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from catsdk.service.app import create_app
from catsdk.service.settings import Settings

SHUTDOWN_SECONDS = 30
_SETTINGS = "CATSDK_SERVICE_SETTINGS"
_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "catsdk.service.telemetry.JsonLines"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"]},
    "loggers": {"catsdk": {"level": "INFO"}, "uvicorn": {"level": "INFO"}},
}


def serve(
    settings: Settings,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    announce: Callable[[str], object] = print,
    **options: Any,
) -> None:
    """Serve until SIGINT or SIGTERM, then finish the requests that have begun.

    `announce` gets the address once connections are taken; port 0 picks a free one. A worker
    that dies is replaced. `options` go to uvicorn.
    """
    os.environ[_SETTINGS] = settings.model_dump_json()
    config = uvicorn.Config(
        f"{__name__}:worker_app",
        factory=True,
        workers=workers,
        log_config=_LOGGING,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=75,  # longer than a proxy's, or it would write to closed connections
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=60,  # loading a big bank can keep a worker quiet for a while
        **options,
    )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=config.backlog)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises it again at the end
    with listener, TemporaryDirectory(prefix="catsdk-") as counts, suppress(KeyboardInterrupt):
        name = f"[{host}]" if ":" in host else host
        announce(f"{'https' if config.is_ssl else 'http'}://{name}:{listener.getsockname()[1]}")
        if workers == 1:
            uvicorn.Server(config).run([listener])
        else:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = counts
            Multiprocess(config, sockets=[listener]).run()


def worker_app() -> FastAPI:
    # Beside a selector that computes, a request waits this long at each of its calls to the system.
    sys.setswitchinterval(0.001)
    return create_app(Settings.model_validate_json(os.environ[_SETTINGS]))
