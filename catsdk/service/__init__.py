"""The HTTP service. `create_app` makes the ASGI application that `catsdk serve` runs."""

from catsdk.service.app import create_app
from catsdk.service.settings import Settings

__all__ = ["Settings", "create_app"]
