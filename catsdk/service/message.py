"""The base of what requests carry."""

from pydantic import ConfigDict

from catsdk.schema import Schema


class Message(Schema):
    """Built at once, as FastAPI warns of a parameter whose schema is deferred."""

    model_config = ConfigDict(defer_build=False)
