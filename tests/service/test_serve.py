"""`catsdk serve`, as real processes."""

import json
import signal
import socket
from urllib.parse import urlsplit

import httpx
import pytest
import uvicorn
from prometheus_client.parser import text_string_to_metric_families
from uvicorn.supervisors.multiprocess import Process

from catsdk.service.server import _Supervisor
from tests.service.kills import kill_run
from tests.service.support import bearer, ok, respond, served, start_by_link, wait_until
from tests.support import cli


def requests_counted(client, route):
    samples = (
        sample
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
    )
    counts = (s for s in samples if s.name == "catsdk_request_seconds_count")
    return sum(sample.value for sample in counts if sample.labels["route"] == route)


def test_one_worker_counts_requests_by_route(client):
    before = requests_counted(client, "/v1/sessions/{session_id}")
    client.get("/v1/sessions/none")
    assert requests_counted(client, "/v1/sessions/{session_id}") == before + 1


def test_workers_are_counted_together_log_no_secret_and_stop_cleanly(url, secret, store):
    def logged(**fields):
        return [line for line in server.log_lines() if fields.items() <= line.items()]

    def both_have_served():
        ok(client.get("/v1/designs"))
        asked.append(True)
        return len({line["process"] for line in logged(route="/v1/designs")}) == 2

    headers, asked = bearer(secret) | {"Connection": "close"}, []
    with served(url, "--workers=2") as server:
        address = urlsplit(server.url)
        assert address.hostname == "127.0.0.1"
        with httpx.Client(base_url=server.url, headers=headers, timeout=120) as client:
            wait_until(both_have_served, 180)
            wait_until(lambda: len(logged(route="/v1/designs")) == len(asked))
            assert requests_counted(client, "/v1/designs") == len(asked)
            session = start_by_link(client, examinee_id="Ann Lee")
            token = session["link"]["token"]
            view = ok(respond(client, token, session["item"]["id"], response="A"))
            client.get(f"/v1/sessions/{token}", params={"key": secret, "examinee_id": "Ann Lee"})

        body = json.dumps({"item_id": view["item"]["id"], "response": "B"})
        with socket.create_connection((address.hostname, address.port), 120) as begun:
            begun.sendall(
                f"POST /v1/sitting/answers HTTP/1.1\r\nHost: {address.netloc}\r\n"
                f"Authorization: Bearer {token}\r\nContent-Type: application/json\r\n"
                f"Content-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n".encode()
            )
            assert begun.recv(1000).startswith(b"HTTP/1.1 100")
            server.process.send_signal(signal.SIGTERM)
            wait_until(lambda: len(logged(message="Shutting down")) == 2)
            begun.sendall(body.encode())
            assert begun.recv(1000).startswith(b"HTTP/1.1 200")
        assert server.process.wait(60) == 0
        assert len(logged(client="school", session=session["id"], status=200)) == 3
        assert not logged(level="error")
        assert not any(each in server.log.read_text() for each in (secret, token, "Ann"))
    assert store.sessions.result(session["id"]).scores == [1, 0]


def test_killed_workers_and_a_crashed_database_lose_no_answer(postgres):
    counts = kill_run(postgres, kills=2, restarts=1)
    assert counts["Requests cut off"] and counts["Requests refused with 503"]
    assert counts["Sessions equal to the library's"] >= 24


def test_a_worker_that_dies_while_it_is_pinged_is_replaced_at_once(monkeypatch):
    def ping(worker, timeout):
        """The worker has gone, and its end of the pipe with it."""
        return not worker.parent_conn.poll(0)  # if there is nothing to read, a ping would wait

    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(Process, "is_alive", ping)
    for method in "start", "kill", "join":
        monkeypatch.setattr(Process, method, lambda _: None)
    supervisor = _Supervisor(uvicorn.Config("none", workers=1, log_config=None), sockets=[])
    supervisor.init_processes()
    [dead] = supervisor.processes
    supervisor.keep_subprocess_alive()
    assert supervisor.processes != [dead]


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        (f"--tls={__file__}", "certificate"),
        ("--public-url=example.org", "public_url"),
        ("--link-rate=0", "link_rate"),
        ("--allow-origin=lms.example", "allowed_origins"),
        (f"--db={__file__}/x.db", "does not exist"),
    ],
)
def test_serve_refuses_what_cannot_work(option, cause):
    assert cause in cli("serve", option, fails=True).output
