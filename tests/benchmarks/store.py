"""The store on SQLite and PostgreSQL: big banks, and a step beside the commit of one row.

There is no HTTP here, so the baseline is as small as it can be. Run:
python -m tests.benchmarks.store
"""

import itertools
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from statistics import median

import numpy as np
from sqlalchemy import Column, Integer, MetaData, Table, Text

from catsdk.store import Store
from tests.benchmarks.timing import cpu_seconds
from tests.postgres import Server, binaries
from tests.support import random_bank

LENGTH, SESSIONS = 52, 40
ROWS = Table(
    "baseline",
    MetaData(),
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("text", Text),
)
row_ids = itertools.count()


def time_bank(store, name, size):
    bank = random_bank(size)
    saving, _ = cpu_seconds(lambda: store.banks.save(bank, name), 1)
    editing, _ = cpu_seconds(lambda: store.banks.set_status(name, ["q7"], "retired"), 1)
    loading, _ = cpu_seconds(lambda: store.banks.load(name), 1)
    print(f"  {size:,} items, CPU s: save {saving:.2f}, edit {editing:.3f}, load {loading:.2f}")


def time_steps(workers, design, title):
    """Sessions advance side by side, each answer on the next worker in turn."""
    rng, times, insert = np.random.default_rng(0), defaultdict(list), ROWS.insert()

    def timed(kind, work, *arguments):
        wall, cpu = time.perf_counter(), time.process_time()
        result = work(*arguments)
        times[kind].append((time.perf_counter() - wall, time.process_time() - cpu))
        return result

    def commit_one_row():
        with workers[0].database.engine.connect() as connection:
            connection.execute(insert, {"id": next(row_ids), "text": "an answer"})

    states = [workers[0].sessions.start(design, seed=seed) for seed in range(SESSIONS)]
    for step in range(1, LENGTH):
        answer = workers[step % len(workers)].sessions.answer
        for number, state in enumerate(states):
            states[number] = timed(step, answer, state.id, state.item.id, int(rng.integers(2)))
            timed("row", commit_one_row)
    shown = {"one row": times["row"], "step 5": times[5], "step 50": times[50]}
    cells = (
        f"{name} {median(w for w, _ in pairs) * 1e6:.0f} ({median(c for _, c in pairs) * 1e6:.0f})"
        for name, pairs in shown.items()
    )
    print(f"    {title}, median µs, wall (CPU): {', '.join(cells)}")


def run(db):
    with Store(db) as store, Store(db) as second:
        print(store.database.url.get_backend_name())
        with store.database.write() as connection:
            ROWS.create(connection)
        for size in 500, 100_000:
            time_bank(store, name := f"bank{size}", size)
            store.designs.save(name, name, {"selector": "fsi", "stop": {"max_items": LENGTH}})
            time_steps([store], name, "one worker")
            time_steps([store, second], name, "two in turn")


if __name__ == "__main__":
    with ExitStack() as stack:
        run(f"{stack.enter_context(tempfile.TemporaryDirectory())}/store.db")
        if binaries():
            run(stack.enter_context(Server()).new_database())
