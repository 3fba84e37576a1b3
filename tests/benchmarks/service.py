"""The HTTP service beside an empty endpoint, on one worker each, and what it takes to size it.

python -m tests.benchmarks.service          throughput, latency, memory and sizing
python -m tests.benchmarks.service kills    50 workers killed and 3 database crashes under load
"""

import asyncio
import math
import random
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field

import httpx
import numpy as np
import psutil
import uvloop

from catsdk.store import Store
from tests.benchmarks.timing import print_head, print_row
from tests.postgres import Server
from tests.service.kills import kill_run
from tests.service.load import share_out
from tests.service.support import bearer, new_key, served
from tests.store.support import keyed
from tests.support import random_bank

SIZES, OPEN, CONNECTIONS = (500, 100_000), 5_000, 32
SHORT, LONG = 600, 200  # sessions that are taken past step 5, and past step 50
STEADY_RATE = 300
EXAMINEES, HEADROOM = 100_000, 2
OPTIONS = "--client-rate=1e6", "--link-rate=1e6"


@dataclass
class Figures:
    seconds: float = 0
    cpu: float = 0
    database_cpu: float = 0
    latencies: list = field(default_factory=list)

    @property
    def rate(self):
        return len(self.latencies) / self.seconds

    @property
    def cpu_each(self):
        return self.cpu / len(self.latencies)

    @property
    def database_cpu_each(self):
        return self.database_cpu / len(self.latencies)

    @property
    def percentiles(self):
        return " / ".join(f"{ms:.1f}" for ms in 1000 * np.percentile(self.latencies, [50, 99]))


class Load:
    """Sends requests, and adds what they took to the `figures` of a name."""

    def __init__(self, secret, postgres):
        self.secret, self.postgres = secret, postgres
        self.figures, self.rng = defaultdict(Figures), random.Random(0)

    def send(self, server, request, jobs, name=None, rate=None):
        """As fast as replies come; or at a `rate`, timed from when each request was due."""
        figures = self.figures[name]
        gaps = np.random.default_rng(0).exponential(1 / (rate or 1), len(jobs))
        cpu, database_cpu = _cpu(server.workers()), _cpu(self._database_processes())
        started = time.perf_counter()

        async def timed(connection, timed_job):
            due, job = timed_job
            if rate:
                await asyncio.sleep(due - time.perf_counter())
            sent = min(due, time.perf_counter()) if rate else time.perf_counter()
            await request(connection, job)
            figures.latencies.append(time.perf_counter() - sent)

        timetable = zip(started + gaps.cumsum(), jobs, strict=True)
        uvloop.run(share_out(server.url, timetable, timed, CONNECTIONS))
        figures.seconds += time.perf_counter() - started
        figures.cpu += _cpu(server.workers()) - cpu
        figures.database_cpu += _cpu(self._database_processes()) - database_cpu

    async def empty(self, connection, _job):
        await self._post(connection, "/", self.secret, {})

    async def start(self, connection, session):
        session |= await self._post(connection, "/v1/sessions", self.secret, session)

    async def begin(self, connection, session):
        session |= await self._post(connection, "/v1/sitting/begin", session["link"]["token"], {})

    async def answer(self, connection, session):
        path, secret = f"/v1/sessions/{session['id']}/answers", self.secret
        if session["link"]:
            path, secret = "/v1/sitting/answers", session["link"]["token"]
        body = {"item_id": session["item"]["id"], "response": self.rng.choice("AB")}
        reply = await self._post(connection, path, secret, body)
        assert reply["answered"] == session["answered"] + 1
        session |= reply

    async def _post(self, connection, path, secret, body):
        status, reply = await connection.post(path, secret, body)
        assert status in (200, 201), reply
        return reply

    def _database_processes(self):
        main = self.postgres and psutil.Process(self.postgres.pid)
        return [main, *main.children()] if main else []


def _cpu(processes):
    total = 0
    for process in processes:
        try:
            total += sum(process.cpu_times()[:4])
        except psutil.NoSuchProcess:  # its parent's count has it
            continue
    return total


def _megabytes(server):
    return server.workers()[0].memory_info().rss / 1e6


def prepared(db, postgres, bank):
    with Store(db) as store:
        store.banks.save(bank, "b")
        store.designs.save("d", "b", {"stop": {"max_items": 60}})
        return Load(new_key(store), postgres)


def measure(db, postgres, bank):
    """The default selector and estimator, with authentication, metrics and the request log on."""
    load = prepared(db, postgres, bank)
    with ExitStack() as stack:
        ours = stack.enter_context(served(db, *OPTIONS))
        empty = stack.enter_context(served(db, program=["-m", "tests.benchmarks.empty_endpoint"]))
        sessions = [{"design": "d"} for _ in range(OPEN)]
        long, short, rest = sessions[:LONG], sessions[LONG : LONG + SHORT], sessions[LONG + SHORT :]
        load.send(ours, load.start, long)
        load.send(ours, load.answer, long)
        before = _megabytes(ours)
        load.send(ours, load.start, short + rest, "start")
        memory = before, _megabytes(ours)
        for group, steps in (long, 44), (short, 3):
            for _ in range(steps):
                load.send(ours, load.answer, group)
        load.send(empty, load.empty, range(200))
        for _ in range(3):  # steps 4 to 6, and 46 to 54
            load.send(empty, load.empty, range(SHORT), "empty")
            load.send(ours, load.answer, short, "step 5")
            load.send(ours, load.answer, long * 3, "step 50")
        load.send(empty, load.empty, range(1000), "empty, steady", STEADY_RATE)
        load.send(ours, load.answer, rest[:1000], "steady", STEADY_RATE)
        if len(bank) == SIZES[0]:
            measure_strangers(load, ours, stack.enter_context(served(db, *OPTIONS)))
    return load.figures, memory


def measure_strangers(load, first, second):
    """Behind a balancer, an answer may reach a worker that is behind on it, or never saw it."""
    sessions = [{"design": "d", "link": {}} for _ in range(LONG * 2)]
    load.send(second, load.start, warm := [{"design": "d"} for _ in range(CONNECTIONS)])
    for _ in range(25):
        load.send(second, load.answer, warm)
    load.send(first, load.start, sessions, "make a link")
    load.send(first, load.begin, sessions, "begin")
    for step in range(1, 20):
        load.send(first, load.answer, sessions, "at home" if step > 15 else None)
    load.send(second, load.answer, sessions, "never seen")
    for server in first, second:
        load.send(server, load.answer, sessions, "behind")


def print_endurance(db, bank):
    """Answers beside a design whose selector is never idle; and memory as sessions pile up."""

    def keep_busy():
        while not done:
            platform.post("/v1/sessions", json={"design": "busy"}).raise_for_status()

    load, done = prepared(db, None, bank), False
    with (
        served(db, *OPTIONS, program=["-m", "tests.benchmarks.busy_selector"]) as server,
        httpx.Client(base_url=server.url, headers=bearer(load.secret), timeout=600) as platform,
        ThreadPoolExecutor() as pool,
    ):
        design = {"bank": "b", "keys": {"selector": "busy"}}
        platform.put("/v1/designs/busy", json=design).raise_for_status()
        load.send(server, load.start, sessions := [{"design": "d"} for _ in range(100)])
        load.send(server, load.answer, sessions)
        load.send(server, load.answer, sessions, "alone", 50)
        callers = [pool.submit(keep_busy) for _ in range(4)]
        time.sleep(2)
        load.send(server, load.answer, sessions, "beside a busy selector", 25)
        done = True
        for caller in callers:
            caller.result()
        print_head("A selector that computes 0.25 s a pick, on SQLite", "Answers", "p50 / p99 ms")
        for name in "alone", "beside a busy selector":
            print_row(name, load.figures[name].percentiles)
        print_head("One worker's memory", "Sessions started and left open", "MB")
        for thousands in range(5, 21, 5):
            load.send(server, load.start, [{"design": "d"} for _ in range(5_000)])
            print_row(f"{thousands},000", f"{_megabytes(server):.0f}")


def print_tables(results):
    print_head(
        f"Answer and next: one worker, {OPEN:,} open sessions, {CONNECTIONS} connections",
        "Database", "Items", "Request", "A second", "Of the empty endpoint's", "Worker CPU µs",
        "PostgreSQL CPU µs", "p50 / p99 ms",
    )  # fmt: skip
    for (kind, size), (figures, _) in results.items():
        for name in "empty", "step 5", "step 50", "start":
            each = figures[name]
            share = f"{each.rate / figures['empty'].rate:.0%}"
            row = f"{each.rate:,.0f}", share, *_microseconds(each), each.percentiles
            print_row(kind, f"{size:,}", name, *row)
    print_head(
        f"At a steady {STEADY_RATE} requests a second, and the worker's memory",
        "Database", "Items", "p50 / p99 ms", "Empty endpoint", f"MB with {LONG} sessions",
        f"MB with {OPEN:,}",
    )  # fmt: skip
    for (kind, size), (figures, memory) in results.items():
        latencies = figures["steady"].percentiles, figures["empty, steady"].percentiles
        print_row(kind, f"{size:,}", *latencies, *(f"{mb:.0f}" for mb in memory))
    title = f"Examinees with links near step 20, on {SIZES[0]} items"
    print_head(title, "Database", "Request", "A second", "Worker CPU µs", "PostgreSQL CPU µs")
    for kind in "SQLite", "PostgreSQL":
        for name in "make a link", "begin", "at home", "behind", "never seen":
            each = results[kind, SIZES[0]][0][name]
            print_row(kind, name, f"{each.rate:,.0f}", *_microseconds(each))
    print_sizing(results["PostgreSQL", SIZES[0]][0])


def print_sizing(figures):
    title = f"Cores for {EXAMINEES:,} examinees on PostgreSQL, each 1/{HEADROOM} busy"
    print_head(title, "Load", "Requests a second", "Request", "Workers", "PostgreSQL cores")
    loads = [
        (f"An answer every {s} s", s, n) for s in (60, 30, 10) for n in ("at home", "never seen")
    ]
    for title, seconds, name in [*loads, ("All begin within 5 minutes", 300, "begin")]:
        rate, each = EXAMINEES / seconds, figures[name]
        cores = (
            math.ceil(HEADROOM * rate * cpu) for cpu in (each.cpu_each, each.database_cpu_each)
        )
        print_row(title, f"{rate:,.0f}", name, *cores)


def _microseconds(figures):
    return (
        f"{cpu * 1e6:,.0f}" if cpu else "" for cpu in (figures.cpu_each, figures.database_cpu_each)
    )


def main():
    with Server() as postgres, tempfile.TemporaryDirectory() as folder:
        if sys.argv[1:] == ["kills"]:
            counts = kill_run(postgres, kills=50, restarts=3)
            print_head("Two workers on PostgreSQL, under load", "Event", "Count")
            for name, count in counts.items():
                print_row(name, f"{count:,}")
            return
        results = {}
        for size in SIZES:
            bank = keyed(random_bank(size))
            results["SQLite", size] = measure(f"{folder}/{size}.db", None, bank)
            results["PostgreSQL", size] = measure(postgres.new_database(), postgres, bank)
        print_tables(results)
        print_endurance(f"{folder}/endurance.db", keyed(random_bank(SIZES[0])))


if __name__ == "__main__":
    main()
