"""Exposure counts that hold across processes and restarts.

A pick is saved in its session's step, marked as uncounted, so saving it waits for no counter and
a crash loses none. Now and then a process moves the marked picks into the design's totals.
"""

import threading
import time
from collections import Counter

from sqlalchemy import select

from catsdk.engine.adaptive_test import AdaptiveTest
from catsdk.engine.tally import MemoryTally
from catsdk.plugin.usage import Usage
from catsdk.store.database import Database
from catsdk.store.series import Versioned
from catsdk.store.steps import read_pick
from catsdk.store.tables import steps, usage

REFRESH_SECONDS = 1.0
_TESTS = 0, ""


class SharedTally:
    """The database's counts, and on top of them this process's picks since it last looked."""

    def __init__(
        self, database: Database, designs: Versioned, design: str, test: AdaptiveTest
    ) -> None:
        assert test.loop.counter is not None
        self._database, self._designs, self._design = database, designs, design
        self._bank, self._bands, self._horizon = test.bank, test.bands, test.loop.counter.horizon
        self._refreshing = threading.Lock()
        self.refresh()

    def count_test(self) -> None:
        self._refresh_if_due()  # before counting: the new test is not in the database yet
        self._local.count_test()

    def count_item(self, band: int, item: int) -> None:
        self._local.count_item(band, item)

    def snapshot(self) -> Usage:
        self._refresh_if_due()
        return self._local.snapshot()

    def refresh(self) -> None:
        self._count_saved_picks()
        query = select(usage.c.band, usage.c.item_id, usage.c.given).filter_by(design=self._design)
        with self._database.connect() as connection:
            counts = {(band, item_id): given for band, item_id, given in connection.execute(query)}
        tests = counts.pop(_TESTS, 0)
        self._local = MemoryTally(Usage.of(self._bank, self._bands, tests, counts), self._horizon)
        self._due = time.monotonic() + REFRESH_SECONDS

    def _refresh_if_due(self) -> None:
        if time.monotonic() >= self._due and self._refreshing.acquire(blocking=False):
            try:
                self.refresh()
            finally:
                self._refreshing.release()

    def _count_saved_picks(self) -> None:
        claim = steps.update().filter_by(uncounted=self._design).values(uncounted=None)
        insert = self._database.upsert(usage)
        add = insert.on_conflict_do_update(
            index_elements=usage.primary_key, set_={"given": usage.c.given + insert.excluded.given}
        )
        with self._database.transaction() as connection:
            self._designs.lock(connection, self._design)  # two claims at once could deadlock
            claimed = connection.execute(claim.returning(steps.c.position, steps.c.pick)).all()
            picks = (read_pick(row.pick) for row in claimed)
            counts = Counter((pick.band, pick.item_id) for pick in picks)
            counts[_TESTS] = sum(row.position == 0 for row in claimed)
            rows = [
                {"design": self._design, "band": band, "item_id": item_id, "given": given}
                for (band, item_id), given in counts.items()
            ]
            connection.execute(add, rows)
