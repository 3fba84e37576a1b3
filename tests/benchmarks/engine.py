"""Simulation and live steps beside the peer: `python -m tests.benchmarks.engine [SIZE ...]`."""

import sys
from functools import partial

import numpy as np

import catsdk
from tests.benchmarks.timing import cpu_seconds, peer_engine, peer_step_seconds, step_seconds
from tests.support import random_bank

LENGTH = 20
EXAMINEES = 30_000
PEER_EXAMINEES = {500: 5000, 10_000: 500, 100_000: 50}
TARGETS = {
    "fsi": {500: 15, 10_000: 200, 100_000: 1000},
    "mepv": {500: 4, 10_000: 40},
    "kli": {500: 4, 10_000: 40},
    "live fsi": {500: 20, 10_000: 40, 100_000: 200},
}


def row(work, size, ours, peer, target=None, note=""):
    goal = f"{target:,}×" if target else ""
    print(
        f"| {work} | {size:,} | {ours * 1e6:,.2f} | {peer * 1e6:,.1f} | {peer / ours:,.1f}× "
        f"| {goal} | {note} |",
        flush=True,
    )


def compare(size, selectors):
    bank = random_bank(size)
    thetas = np.random.default_rng(1).normal(size=EXAMINEES)
    few = thetas[: PEER_EXAMINEES.get(size, 200)]
    seconds, results = cpu_seconds(partial(peer_engine(bank).run_batch_simulation, few))
    peer = seconds / (len(few) * LENGTH)
    peer_rmse = np.sqrt(np.mean((np.ravel([result.theta for result in results]) - few) ** 2))
    peer_step = peer_step_seconds(bank, sessions=5 if size < 50_000 else 1)
    stop = {"max_items": LENGTH}
    selectors = selectors if size < 50_000 else selectors[:1]
    cases = [("2pl", selector) for selector in selectors] + [
        (m, s) for s in selectors for m in ("3pl", "grm")
    ]
    for model, selector in cases:
        own = bank if model == "2pl" else random_bank(size, model)
        build, test = cpu_seconds(
            partial(catsdk.AdaptiveTest, own, selector=selector, stop=stop), 1
        )
        seconds, study = cpu_seconds(partial(catsdk.simulate, test, thetas, seed=1))
        note = f"built in {build:.2f} s; RMSE {study.rmse:.3f}"
        if model == "2pl":
            note += f", the peer's {peer_rmse:.3f} on {len(few):,}"
        label = selector if model == "2pl" else f"{selector}, {model}"
        ours = seconds / (EXAMINEES * LENGTH)
        row(f"Simulation, {label}", size, ours, peer, TARGETS.get(label, {}).get(size), note)
        target = TARGETS.get(f"live {label}", {}).get(size)
        row(f"Live step, {label}", size, step_seconds(test), peer_step, target)


if __name__ == "__main__":
    selectors = [word for word in sys.argv[1:] if not word.isdigit()] or ["fsi", "mepv", "kli"]
    for selector in selectors:  # compile
        test = catsdk.AdaptiveTest(random_bank(50), selector=selector)
        catsdk.simulate(test, examinees=10)
    print("| Work | Items | Ours, µs | Peer's FSI, µs | Ratio | Target | |\n" + "|---" * 7 + "|")
    for size in [int(word) for word in sys.argv[1:] if word.isdigit()] or PEER_EXAMINEES:
        compare(size, selectors)
