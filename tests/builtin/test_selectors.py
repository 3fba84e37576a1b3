from collections import Counter

import numpy as np
from scipy.stats import chisquare

import catsdk
from catsdk.plugin.contracts import SelectorContract
from tests.support import check_criterion, check_pruning, random_bank


class TestMepv(SelectorContract):
    selector = "mepv"

    def test_matches_van_der_lindens_criterion(self):
        check_criterion("mepv", "MEPV_predictive", lambda falls, case: case["se"] ** 2 - falls)

    def test_pruned_search_gives_the_plain_pick(self):
        check_pruning("mepv", examples=80)


class TestRandom(SelectorContract):
    selector = "random"

    def test_shortcut_gives_the_plain_pick(self):
        check_pruning("random")

    def test_every_order_is_equally_likely(self):
        test = catsdk.AdaptiveTest(random_bank(4), selector="random")
        items = catsdk.simulate(test, thetas=np.zeros(12_000), seed=1).items
        orders = Counter(map(tuple, items.tolist()))
        assert len(orders) == 24
        assert chisquare(list(orders.values())).pvalue > 0.001
