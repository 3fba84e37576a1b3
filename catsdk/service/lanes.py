"""Blocking work leaves the event loop in named lanes, so that slow work holds up only its like."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from starlette.exceptions import HTTPException

from catsdk.service.problems import RETRY_SOON

T = TypeVar("T")

THREADS, WIDTH, WAITING = 64, 8, 2_000


class _Lane:
    def __init__(self, width: int) -> None:
        self.places = asyncio.Semaphore(width)
        self.waiting = 0


class Lanes:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(THREADS, "catsdk")
        self._lanes: WeakValueDictionary[str, _Lane] = WeakValueDictionary()

    async def run(self, name: str, work: Callable[..., T], *args: Any, width: int = WIDTH) -> T:
        lane = self._lanes.get(name) or self._lanes.setdefault(name, _Lane(width))
        if lane.waiting >= WAITING:
            raise HTTPException(503, "the service is too busy; send this again", RETRY_SOON)
        lane.waiting += 1
        try:
            async with lane.places:
                return await asyncio.get_running_loop().run_in_executor(self._threads, work, *args)
        finally:
            lane.waiting -= 1

    def close(self) -> None:
        """Waits for the work that has begun."""
        self._threads.shutdown()
