"""The command line, with a selector that computes in plain Python for 0.25 s a pick."""

import time

from catsdk.cli import main
from catsdk.plugin import Selector, hookimpl, installed


class Busy(Selector):
    def utilities(self, cohort, items):
        end = time.thread_time() + 0.25
        while time.thread_time() < end:
            pass
        return items * 1.0


class Plugin:
    @hookimpl
    def catsdk_selectors(self):
        return {"busy": Busy}


installed().register(Plugin(), "benchmark")
main()
