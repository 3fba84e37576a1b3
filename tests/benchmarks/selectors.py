"""A live step of every installed selector, in steps of the peer's FSI on as many items.

python -m tests.benchmarks.selectors [SIZE ...] [FAMILY ...] [SELECTOR ...]
"""

import sys
import time

import numpy as np

import catsdk
from catsdk.plugin import installed
from catsdk.studies.training import train
from tests.benchmarks.timing import peer_step_seconds, step_seconds
from tests.families import mirt_bank, neural_bank
from tests.learning import BRIEFLY
from tests.support import random_bank

SIZES = 1650, 27_613
FAMILIES = {
    "logistic": random_bank,
    "mirt": lambda size: mirt_bank(size, traits=8),
    "neuralcdm": lambda size: neural_bank(size, concepts=50, widths=(128, 64)),
}
PAPERS = {"maat": 1, "dlcat": 1, "bobcat": 1, "becat": 3, "ncat": 3}


def target(family, selector):
    return {"logistic": PAPERS[selector], "mirt": 10}.get(family) if selector in PAPERS else None


def build(bank, selector):
    """A step takes as long whatever the weights, so one round of training will do."""
    if selector not in installed().names("trainers"):
        return catsdk.AdaptiveTest(bank, selector=selector)
    simulees = max(50, len(bank) // 20)  # enough for every item to be answered
    options = {"rounds": 1} if selector == "maat" else BRIEFLY
    weights = train(selector, bank, simulate=simulees, options=options)
    choice = {"name": selector, "weights": "weights"}
    return catsdk.AdaptiveTest(bank, files={"weights": weights}, selector=choice)


def compare(size, families, selectors):
    peer_bank = random_bank(size)
    for family in families:
        bank = FAMILIES[family](size)
        for selector in selectors:
            try:
                test = build(bank, selector)
            except catsdk.DesignError as error:
                if "does not work with" not in str(error):
                    print(f"| {selector} | {family} | {size:,} | refused: {error} |")
                continue
            test.start().next_item()
            started = time.process_time()
            test.start().next_item()
            sessions = int(np.clip(0.01 / (time.process_time() - started), 1, 50))
            ours, unit = step_seconds(test, sessions), peer_step_seconds(peer_bank, sessions=2)
            print(
                f"| {selector} | {family} | {size:,} | {ours * 1e3:.3f} | {unit * 1e3:.2f} "
                f"| {ours / unit:.2f} | {target(family, selector) or ''} |",
                flush=True,
            )


def share_of_gain_kept(size, family, examinees=3):
    """How much of the exact gain BECAT's pick keeps when it covers a sample of the bank."""
    bank = FAMILIES[family](size)
    sampled, exact = (
        catsdk.AdaptiveTest(bank, selector={"name": "becat", "exact_up_to": limit})
        for limit in (0, size)
    )
    rng, shares, everything = np.random.default_rng(0), [], np.arange(size)[None]
    for seed in range(examinees):
        session = sampled.start(seed=seed)
        while item := session.next_item():
            if len(session.steps) in (2, 5, 10, 20):
                gains = exact.loop.selector.utilities(session.cohort, everything)[0]
                gains[session.cohort.belief.items[0]] = 0
                shares.append(gains[bank.position(item.id)] / gains.max())
            session.answer(item.id, score=int(rng.integers(2)))
    return np.mean(shares), min(shares)


if __name__ == "__main__":
    words, names = sys.argv[1:], installed().names("selectors")
    sizes = [int(word) for word in words if word.isdigit()] or SIZES
    families = [word for word in words if word in FAMILIES] or list(FAMILIES)
    selectors = [word for word in words if word in names] or names
    print(
        "| Selector | Model | Items | Ours, ms | Unit, ms | Units | Target |\n" + "|---" * 7 + "|"
    )
    for size in sizes:
        compare(size, families, selectors)
    for family in families if "becat" in selectors else ():
        mean, least = share_of_gain_kept(4000, family)
        print(f"becat, {family}, 4,000 items: keeps {mean:.1%} of the gain, {least:.1%} at worst")
