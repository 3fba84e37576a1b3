"""The store on SQLite and PostgreSQL: big banks, and a step beside the commit of one row.

There is no HTTP here, so the baseline is as small as it can be. Run:
python -m tests.benchmarks.store
"""

import itertools
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack

import numpy as np
from sqlalchemy import Column, Integer, MetaData, Table, Text

from catsdk.store import Store
from tests.benchmarks.timing import cpu_seconds, print_head, print_row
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
    print_row(f"{size:,}", f"{saving:.2f}", f"{editing:.3f}", f"{loading:.2f}")


def time_steps(workers, design):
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
    medians = (np.median(times[kind], axis=0) * 1e6 for kind in ("row", 5, 50))
    print_row(design, len(workers), *(f"{wall:.0f} ({cpu:.0f})" for wall, cpu in medians))


def run(db):
    with Store(db) as store, Store(db) as second:
        backend = store.database.url.get_backend_name()
        with store.database.write() as connection:
            ROWS.create(connection)
        sizes = {f"bank{size}": size for size in (500, 100_000)}
        print_head(f"A bank in {backend}, in CPU seconds", "Items", "Save", "Edit one", "Load")
        for name, size in sizes.items():
            time_bank(store, name, size)
        print_head(
            f"A stored answer in {backend}: median µs of wall time (and of CPU time)",
            *("Bank", "Workers in turn", "Committing one row", "Step 5", "Step 50"),
        )
        for name in sizes:
            store.designs.save(name, name, {"selector": "fsi", "stop": {"max_items": LENGTH}})
            time_steps([store], name)
            time_steps([store, second], name)


if __name__ == "__main__":
    with ExitStack() as stack:
        run(f"{stack.enter_context(tempfile.TemporaryDirectory())}/store.db")
        if binaries():
            run(stack.enter_context(Server()).new_database())
