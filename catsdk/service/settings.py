"""What an operator can choose."""

from typing import Annotated

from pydantic import Field

from catsdk.schema import Schema

Origin = Annotated[str, Field(pattern=r"^(https?://[\w.:\[\]-]+|\*)$")]


class Settings(Schema):
    """Rates are requests a second to one worker. `public_url` is where examinees reach it."""

    db: str | None = Field(None, repr=False)
    public_url: str | None = Field(None, pattern=r"^https?://[^\s?#]+$")
    allowed_origins: tuple[Origin, ...] = ()
    client_rate: float = Field(5_000, gt=0)
    link_rate: float = Field(10, gt=0)
    log_requests: bool = True
