import numpy as np
import pytest

import catsdk
from catsdk.plugin.contracts import SelectorContract
from tests.support import bank_of, check_criterion, check_pruning, oracle, oracle_bank

SELECTORS = [
    "fsi",
    "closest",
    {"name": "fsi", "weight": "likelihood"},
    {"name": "fsi", "weight": "posterior"},
]


@pytest.mark.parametrize("selector", SELECTORS, ids=str)
class TestContract(SelectorContract):
    @pytest.fixture(autouse=True)
    def _name_the_selector(self, selector):
        self.selector = selector


@pytest.mark.parametrize("selector", SELECTORS, ids=str)
def test_pruned_search_gives_the_plain_pick(selector):
    check_pruning(selector)


@pytest.mark.parametrize(
    ("selector", "criterion", "convert"),
    [
        ("fsi", "MFI", lambda utilities, _: utilities),
        ("closest", "bOpt", lambda utilities, _: np.sqrt(-utilities)),
        (SELECTORS[2], "MLWI", None),
        (SELECTORS[3], "MPWI", None),
    ],
)
def test_criteria_match_catr(selector, criterion, convert):
    check_criterion(selector, criterion, convert)


@pytest.mark.parametrize("quadrature", [None, {"points": 201, "low": -8, "high": 8}])
@pytest.mark.parametrize(
    ("rule", "stop"), [("length_20", {"max_items": 20}), ("se_0.3", {"se": 0.3})]
)
def test_whole_sessions_match_catr(rule, stop, quadrature):
    reasons = {"length": "max_items", "se": "se", "bank_exhausted": "pool_exhausted"}
    for reference in oracle("sessions")["banks"].values():
        bank = oracle_bank(reference["items"])
        test = catsdk.AdaptiveTest(bank, selector="fsi", stop=stop, quadrature=quadrature)
        for case in reference["cases"]:
            session, path = test.start(), []
            while item := session.next_item():
                session.answer(item.id, score=case["responses"][item.id])
                path.append((session.result.theta, session.result.se))
            expected = case[rule]
            assert session.result.item_ids == expected["items"]
            assert session.result.stop_reason == reasons[expected["stop_reason"]]
            wanted = np.transpose([expected["theta"], expected["se"]])
            np.testing.assert_allclose(path, wanted, atol=1e-9 if quadrature else 1e-5, rtol=0)


def test_nearest_is_not_most_informative():
    bank = bank_of((0.5, 0), (2, 0.5))
    assert catsdk.AdaptiveTest(bank, selector="fsi").start().next_item().id == "q1"
    assert catsdk.AdaptiveTest(bank, selector="closest").start().next_item().id == "q0"
