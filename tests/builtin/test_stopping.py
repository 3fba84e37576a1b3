"""Each rule ends a test at the first step where its definition, worked out here, holds."""

import math

import numpy as np
import pytest
from scipy.special import expit

import catsdk
from catsdk.plugin.contracts import StoppingRuleContract
from tests.support import random_bank

BANK = random_bank(150)
CUTS = [-0.6, 0.8]
LEVELS = {"names": ["low", "middle", "high"], "cuts": CUTS}


def chance(item, theta):
    return expit(item.parameters["a"] * (theta - item.parameters["b"]))


def little_to_gain(results):
    last = results[-1]
    most = max(
        item.parameters["a"] ** 2 * chance(item, last.theta) * (1 - chance(item, last.theta))
        for item in BANK
        if item.id not in last.item_ids
    )
    return last.se - (last.se**-2 + most) ** -0.5 < 0.015


def sprt_decided(results):
    last = results[-1]

    def log_likelihood(theta):
        chances = np.array([chance(BANK[id_], theta) for id_ in last.item_ids])
        return np.log(np.where(last.scores, chances, 1 - chances)).sum()

    ratios = [log_likelihood(cut + 0.3) - log_likelihood(cut - 0.3) for cut in CUTS]
    return all(
        ratio >= math.log(0.9 / 0.05) if last.theta >= cut else ratio <= math.log(0.1 / 0.95)
        for ratio, cut in zip(ratios, CUTS, strict=True)
    )


RULES = {
    "se": (0.4, lambda results: results[-1].se <= 0.4),
    "change": (0.1, lambda results: (abs(np.diff([r.theta for r in results[-3:]])) < 0.1).all()),
    "gain": (0.015, little_to_gain),
    "confidence": (0.9, lambda r: all(abs(r[-1].theta - c) > 1.644854 * r[-1].se for c in CUTS)),
    "sprt": ({"margin": 0.3, "beta": 0.1}, sprt_decided),
}


@pytest.mark.parametrize("name", RULES)
def test_a_rule_stops_as_soon_as_it_holds(name):
    options, holds = RULES[name]
    stop = {"min_items": 4, "max_items": 40, name: options}
    test, rng = catsdk.AdaptiveTest(BANK, stop=stop, levels=LEVELS), np.random.default_rng(1)
    reasons = set()
    for theta in np.linspace(-2, 2, 9):
        session, results = test.start(), []
        while item := session.next_item():
            session.answer(item.id, int(rng.random() < chance(item, theta)))
            results.append(session.result)
            longest = "max_items" if len(results) == 40 else None
            assert session.stop_reason == (
                name if len(results) >= 4 and holds(results) else longest
            )
        reasons.add(session.stop_reason)
    assert name in reasons


@pytest.mark.parametrize("name", RULES)
class TestContract(StoppingRuleContract):
    @pytest.fixture(autouse=True)
    def _name_the_rule(self, name):
        self.stop = {name: RULES[name][0]}

    def design(self):
        return super().design() | {"levels": LEVELS}
