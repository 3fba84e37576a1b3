"""A service to test against: in this process, or as `catsdk serve` on loopback."""

import json
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import httpx
import psutil

from catsdk.service import Settings, create_app
from catsdk.store.keys import Keys


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def new_key(store, client="school", *scopes):
    return Keys(store.database).create(client, scopes or ["deliver", "manage"])[1]


@contextmanager
def in_process(db, secret, **settings):
    from fastapi.testclient import TestClient

    with TestClient(create_app(Settings(db=db, **settings)), headers=bearer(secret)) as client:
        yield client


def ok(reply, status=None):
    assert reply.status_code == status if status else reply.is_success, reply.text
    return reply.json()


def start(client, design="d", **options):
    return ok(client.post("/v1/sessions", json={"design": design, **options}))


def answer(client, session, **given):
    body = {"item_id": session["item"]["id"], **given}
    return client.post(f"/v1/sessions/{session['id']}/answers", json=body)


@dataclass
class Served:
    url: str
    process: subprocess.Popen
    log: Path

    def workers(self):
        parent = psutil.Process(self.process.pid)
        spawned = [child for child in parent.children() if _is_worker(child)]
        return spawned or [parent]

    def log_lines(self):
        """Without the last, if it is being written."""
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]


def _is_worker(process):
    try:
        return "--multiprocessing-fork" in process.cmdline()
    except psutil.NoSuchProcess:
        return False


@contextmanager
def served(db, *options, program=("-c", "from catsdk.cli import main; main()")):
    """`catsdk serve` on a free port. `program` may run something first."""
    command = [sys.executable, *program, "serve", "--port=0", "--json", f"--db={db}"]
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen([*command, *map(str, options)], stdout=-1, stderr=log)
        try:
            line = process.stdout.readline()
            assert line, Path(log.name).read_text()
            server = Served(json.loads(line)["url"], process, Path(log.name))
            httpx.get(f"{server.url}/health", timeout=120).raise_for_status()
            yield server
        finally:
            process.send_signal(signal.SIGTERM)
            process.communicate(timeout=60)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)


def sit_through(client, session, *scores):
    """Answer to the end with these scores, over and over."""
    for score in cycle(scores):
        if session["finished"]:
            return session
        session = ok(answer(client, session, score=score))
    return None


def begin(client, session):
    """The examinee's view, once they have begun a session that has a link."""
    return ok(client.post("/v1/sitting/begin", headers=bearer(session["link"]["token"])))


def start_by_link(client, design="d", **options):
    session = start(client, design, **{"link": {}} | options)
    return session | begin(client, session)


def respond(client, token, item_id, **given):
    body = {"item_id": item_id, **given}
    return client.post("/v1/sitting/answers", json=body, headers=bearer(token))


def refusal(reply, status):
    """The message of an error."""
    body = ok(reply, status)
    assert body.keys() == {"status", "detail"} and body["status"] == status
    return body["detail"]
