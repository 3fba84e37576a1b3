"""Counting the items that a test gives, for exposure control."""

import threading
from collections.abc import Callable
from typing import Protocol

import numpy as np

from catsdk.plugin.usage import Usage


class Tally(Protocol):
    """Assign one to `test.tally` to keep the counts elsewhere, as a store does."""

    def count_test(self) -> None: ...

    def count_item(self, band: int, item: int) -> None: ...

    def snapshot(self) -> Usage:
        """Called at every pick. Return the same object until there is a fresher one."""


class MemoryTally:
    """Counts for one process. `horizon(tests)` says how stale a snapshot may become."""

    def __init__(self, usage: Usage, horizon: Callable[[int], int]) -> None:
        self._horizon = horizon
        self._lock = threading.Lock()
        self._snapshot = usage
        self._tests, self._given = usage.tests, np.array(usage.given)
        self._unseen = 0

    def count_test(self) -> None:
        with self._lock:
            self._tests += 1
            self._unseen += 1

    def count_item(self, band: int, item: int) -> None:
        with self._lock:
            self._given[band, item] += 1
            self._unseen += 1

    def snapshot(self) -> Usage:
        with self._lock:
            # Picks, not tests: a hall full of examinees may all be reaching for the same item.
            if self._unseen >= self._horizon(self._tests) / 2:
                self._snapshot, self._unseen = Usage(self._tests, self._given.copy()), 0
            return self._snapshot
