"""Examinees sit tests while the service's workers are killed and its PostgreSQL crashes."""

import asyncio
import itertools
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from catsdk import AdaptiveTest
from catsdk.store import Store
from tests.service.load import Connection, share_out
from tests.service.support import new_key, served, wait_until
from tests.store.support import keyed
from tests.support import random_bank

BANK = keyed(random_bank(200))
DESIGN = {"stop": {"max_items": 15, "se": 0.4}, "levels": {"names": ["low", "high"], "cuts": [0]}}
PATIENCE, ANSWERS_BETWEEN = 300, 200


class Examinees:
    """Each sends a request until it is acknowledged. Half of them use a link."""

    def __init__(self, url, secret):
        self.url, self.secret = url, secret
        self.sittings, self.counts = {}, Counter()

    async def sit(self, _, seed):
        rng, connection = random.Random(seed), Connection(self.url)  # so to any worker
        opening = {"design": "d", "seed": seed, "request_id": str(seed)}
        opening["link"] = {} if seed % 2 else None
        reply, _ = await self._send(connection, "/v1/sessions", self.secret, opening)
        _, answers = self.sittings[reply["id"]] = seed, []
        path, secret = f"/v1/sessions/{reply['id']}/answers", self.secret
        if reply["link"]:
            path, secret = "/v1/sitting/answers", reply["link"]["token"]
            reply, _ = await self._send(connection, "/v1/sitting/begin", secret, {})
        while not reply["finished"]:
            answer = {"item_id": reply["item"]["id"], "response": rng.choice("AB")}
            reply, sent_at = await self._send(connection, path, secret, answer)
            answers.append((answer["item_id"], answer["response"], sent_at, reply["result"]))
            assert reply["answered"] == len(answers)
            self.counts["Answers acknowledged"] += 1
        connection.close()

    async def _send(self, connection, path, secret, body):
        deadline = time.time() + PATIENCE
        while (sent_at := time.time()) < deadline:
            try:
                status, reply = await connection.post(path, secret, body)
            except (OSError, EOFError):
                self.counts["Requests cut off"] += 1
                continue
            if status != 503:
                assert status in (200, 201), reply
                return reply, sent_at
            self.counts["Requests refused with 503"] += 1
            await asyncio.sleep(0.2)
        raise TimeoutError("the service did not come back")


def kill_run(postgres, kills, restarts, workers=2):
    """Fails unless the store holds just what was acknowledged, with the library's results."""
    db = postgres.new_database()
    with Store(db) as store:
        store.banks.save(BANK, "b")
        store.designs.save("d", "b", DESIGN)
        secret = new_key(store)
    with (
        served(db, f"--workers={workers}", "--link-rate=1000") as server,
        ThreadPoolExecutor() as pool,
    ):
        examinees = Examinees(server.url, secret)
        stop = []
        seeds = itertools.takewhile(lambda _: not stop, itertools.count())
        load = pool.submit(asyncio.run, share_out(server.url, seeds, examinees.sit, 24))
        try:
            _wreck(server, postgres, kills, restarts, examinees.counts, load)
        finally:
            stop.append(True)
        load.result()
    with Store(db) as store:
        _check(store.sessions, examinees.sittings, examinees.counts)
    return examinees.counts


def _wreck(server, postgres, kills, restarts, counts, load):
    def await_answers():
        goal = counts["Answers acknowledged"] + ANSWERS_BETWEEN
        wait_until(lambda: load.done() or counts["Answers acknowledged"] >= goal, PATIENCE)

    def serving():
        """The workers that have just answered: to kill one that is starting would prove little."""
        with server.log.open("rb") as log:
            log.seek(max(0, server.log.stat().st_size - 10_000))
            last = log.read().split(b"\n")
        answers = b"".join(line for line in last if b'/answers", "status": 200' in line)
        return [each for each in server.workers() if b'"process": %d,' % each.pid in answers]

    rng = random.Random(0)
    crashes = set(rng.sample(range(kills), restarts))
    for kill in range(kills):
        await_answers()
        wait_until(lambda: load.done() or serving(), PATIENCE)
        if load.done():
            return
        victim = rng.choice(serving() or server.workers())
        time.sleep(rng.uniform(0, 0.1))
        victim.kill()
        counts["Workers killed"] += 1
        if kill in crashes:
            await_answers()
            postgres.stop()
            try:
                refused = counts["Requests refused with 503"]
                wait_until(lambda n=refused: counts["Requests refused with 503"] > n, PATIENCE)
            finally:
                postgres.start()
            counts["PostgreSQL crashes"] += 1
    await_answers()


def _check(sessions, sittings, counts):
    test, records = AdaptiveTest(BANK, **DESIGN), list(sessions.each())
    assert sorted(sittings) == [record.id for record in records]
    for record in records:
        seed, answers = sittings[record.id]
        steps, plain = sessions.steps(record), test.start(seed=seed)
        for step, (item_id, response, sent_at, _) in zip(steps, answers, strict=True):
            assert (step.item_id, step.response) == (item_id, response)
            assert plain.next_item().id == item_id
            plain.answer(item_id, response=response)
            counts["Answers stored by a try whose reply was lost"] += step.answered_at < sent_at
        assert plain.finished and record.result == plain.result, (record.result, plain.result)
        assert answers[-1][-1]["theta"] == plain.result.theta
        counts["Sessions equal to the library's"] += 1
