"""Each part of a design beside the peer's own: `python -m tests.benchmarks.features [WORD ...]`.

With words, only the rows whose names have one of them. The sizes are ones nothing was tuned on.
"""

import sys
import warnings
from functools import partial

import numpy as np

import catsdk
from tests.benchmarks.timing import (
    cpu_seconds,
    peer_engine,
    peer_step_seconds,
    print_head,
    print_row,
    step_seconds,
)
from tests.families import mirt_bank
from tests.support import random_bank

SIZES = 120, 1200
BUDGET = 0.25  # CPU seconds for one measurement


def cases(size):
    """By name: the model, our design, and the peer's options."""
    from mirt.cat import ContentArea, ContentBlueprint

    areas = [ContentArea(f"c{k}", set(range(k, size, 3)), 6, 7) for k in range(3)]
    shares = {"shares": {"c0": 1, "c1": 1, "c2": 1}}
    found = {model: (model, {}, {}) for model in ("2pl", "3pl", "4pl", "grm", "gpcm")}
    for ours, theirs in ("mepv", "MEI"), ("kli", "KL"), ("closest", "Urry"), ("random", "random"):
        found[ours] = "2pl", {"selector": ours}, {"item_selection": theirs}
    for name in "map", "ml", "wle":
        found[name] = "2pl", {"estimator": name}, {"scoring_method": name.upper()}
    for name, value in ("randomesque", 5), ("progressive", 1):
        found[name] = "2pl", {"exposure": {name: value}}, {"exposure_control": name}
    return found | {
        "strata": ("2pl", {"exposure": {"strata": 3}}, {"item_selection": "a-stratified"}),
        "content": ("2pl", {"content": shares}, {"content_constraint": ContentBlueprint(areas)}),
        "stop on se": ("2pl", {"stop": {"se": 0.35, "max_items": 20}}, {"se_threshold": 0.35}),
        "mirt, dopt": ("mirt", {"selector": "dopt"}, {}),
        "mirt, aopt": ("mirt", {"selector": "aopt"}, {"item_selection": "A-optimality"}),
    }


def within_budget(measure, least, most):
    """`measure(count)`, at as large a count as the budget allows."""
    for _ in range(2):  # the first also warms up
        seconds, found = cpu_seconds(partial(measure, least), 1)
        if seconds > 10 * BUDGET:
            return found
    return measure(int(np.clip(least * BUDGET / seconds, least, most)))


def per_examinee(simulate, shape, count):
    thetas = np.random.default_rng(1).normal(size=(count, *shape))
    return cpu_seconds(partial(simulate, thetas), 1)[0] / count


def compare_design(size, model, keys, options):
    bank = mirt_bank(size) if model == "mirt" else random_bank(size, model, seed=size)
    test = catsdk.AdaptiveTest(bank, **{"selector": "fsi"} | keys)
    catsdk.simulate(test, examinees=2)  # compiles
    step = within_budget(partial(step_seconds, test), 2, 200)
    peer_step = within_budget(partial(peer_step_seconds, bank, repeats=1, **options), 1, 50)
    ours = partial(per_examinee, partial(catsdk.simulate, test, seed=1), ())
    batch = peer_engine(bank, **options).run_batch_simulation
    theirs = partial(per_examinee, batch, (3,) if model == "mirt" else ())
    simulee, peer_simulee = within_budget(ours, 100, 20_000), within_budget(theirs, 1, 20_000)
    return cell(step, peer_step), cell(simulee, peer_simulee)


def cell(ours, theirs):
    return f"{ours * 1e6:,.1f} ({theirs / ours:,.1f}×)"


def main(words):
    def wanted(name):
        return not words or any(word in name for word in words)

    works = [f"{work}, {size:,} items" for size in SIZES for work in ("Live step", "Simulee")]
    print_head("CPU µs, and the peer's time over ours", "Design", *works)
    for name in filter(wanted, cases(SIZES[0])):
        print_row(name, *(c for size in SIZES for c in compare_design(size, *cases(size)[name])))


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main(sys.argv[1:])
