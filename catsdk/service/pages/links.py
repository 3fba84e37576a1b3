"""Links to the pages for someone who holds the database, and so needs no key of their own."""

import time
from datetime import datetime
from typing import Any

from catsdk.schema import Schema
from catsdk.service.core import Service
from catsdk.service.playable import check_playable
from catsdk.store.keys import Key, Keys


class Invitation(Schema):
    """`seconds_left` is what remains of a time limit, which is already running."""

    url: str
    expires: datetime
    session_id: str
    seconds_left: float | None


def invite(
    service: Service,
    base_url: str,
    design: str,
    client: str,
    seconds: float,
    show_result: bool = True,
    **opening: Any,
) -> Invitation:
    """Start a session that belongs to `client`, and make the link that opens it in the player."""
    check_playable(service.store.designs.test(design))
    key = _key_of(service.keys, client, "deliver")
    state = service.store.sessions.start(design, owner=client, **opening)
    token, expires = service.link(state.id, key.id, seconds, show_result, client)
    return Invitation.model_validate(
        {
            "url": f"{base_url.rstrip('/')}/play#{token}",
            "expires": expires,
            "session_id": state.id,
            "seconds_left": state.seconds_left,
        }
    )


def console_link(service: Service, base_url: str, client: str, seconds: float) -> str:
    """It carries a token that expires, as an address ends up in the browser's history."""
    key = _key_of(service.keys, client, "manage")
    return f"{base_url}/console#{service.keys.grant(key.id, ['manage'], time.time() + seconds)}"


def _key_of(keys: Keys, client: str, scope: str) -> Key:
    """A link stands on a key. Where the client has none, one is made whose secret nobody holds."""
    standing = (key for key in keys.list() if key.client == client and not key.revoked)
    return (
        next((key for key in standing if scope in key.scopes), None)
        or keys.create(client, [scope])[0]
    )
