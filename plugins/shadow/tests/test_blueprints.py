from collections import Counter
from itertools import combinations, groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import catsdk
from catsdk import AdaptiveTest, DesignError
from catsdk.plugin.contracts import DesignContract
from tests.benchmarks.controls import blueprinted
from tests.blueprints import broken_rules, real_test
from tests.support import random_bank, sit


def tagged(size, seed=0, passages=0):
    rng = np.random.default_rng(seed)
    items = [
        item.model_copy(
            update={
                "attributes": {"Level": str(number % 4), "seconds": str(rng.integers(20, 90))},
                "stimulus_id": f"s{number % passages}" if passages and number % 5 else None,
            }
        )
        for number, item in enumerate(random_bank(size, seed=seed))
    ]
    return catsdk.Bank(items=items)


def forms(test, examinees=30):
    study = catsdk.simulate(test, examinees=examinees, seed=1)
    return [[test.bank.items[j] for j in row if j >= 0] for row in study.items]


class TestContract(DesignContract):
    def design(self):
        rules = [{"where": {"concepts": "c0"}, "min": 3}]
        return {"blueprint": {"rules": rules}, "exposure": {"randomesque": 2}}


@pytest.mark.parametrize("name", ["science", "reading", "fatigue"])
@pytest.mark.parametrize(("selector", "examinees"), [("fsi", 25), ("becat", 3), ("random", 3)])
def test_real_blueprints_are_met(name, selector, examinees, shared):
    study = catsdk.simulate(real_test(name, selector), examinees=examinees, seed=1)
    assert broken_rules(name, study) == {}
    assert study.findings == {"broken_rules": {}}


def test_the_checker_and_the_report_see_broken_rules(shared):
    test = real_test("reading")
    study = catsdk.simulate(AdaptiveTest(test.bank, stop={"max_items": 30}), examinees=20, seed=1)
    found = broken_rules("reading", study)
    assert found.pop("passages together, no item twice") == 20
    review = test.loop.controls["blueprint"].review(study.items)["broken_rules"]
    assert review == pytest.approx({rule: count / 20 for rule, count in found.items()})
    assert review["C2"] == 1


@given(st.integers(0, 10_000))
def test_the_shadow_test_is_the_best_of_all_tests(seed):
    bank = tagged(13, seed, passages=4)
    rules = [
        {"kind": "sum", "attribute": "seconds", "max": 230},
        {"per": "passage", "min": 2},
        {"kind": "enemy", "where": {"id": ["q1", "q2", "q10"]}},
        {"kind": "share", "where": "level >= 2", "min": 0.3, "max": 0.8},
    ]

    def allowed(form):
        passages = Counter(item.stimulus_id for item in form if item.stimulus_id)
        return (
            sum(int(item.attributes["seconds"]) for item in form) <= 230
            and 1 not in passages.values()
            and sum(item.id in ("q1", "q2", "q10") for item in form) <= 1
            and sum(int(item.attributes["Level"]) >= 2 for item in form) in (2, 3)
        )

    def information(form):
        a, b = np.array([list(item.parameters.values()) for item in form]).T
        return (a**2 * expit(a * b) * expit(-a * b)).sum()

    keys = {"selector": "fsi", "stop": {"max_items": 4}, "blueprint": {"rules": rules}}
    if not (possible := list(filter(allowed, combinations(bank, 4)))):
        with pytest.raises(DesignError, match="impossible"):
            AdaptiveTest(bank, **keys)
        return
    session = AdaptiveTest(bank, **keys).start()
    session.next_item()
    units = session.cohort.memory["blueprint.forms"][0].units
    shadow = [item for item, chosen in zip(bank, units, strict=False) if chosen]
    assert information(shadow) == pytest.approx(max(map(information, possible)), rel=1e-5)
    assert allowed([bank[id_] for id_ in sit(session, 1, 0).item_ids])


def test_a_test_stops_early_only_once_every_rule_holds():
    rules = [
        {"per": "concepts", "min": 3},
        {"kind": "include", "where": {"id": "q7"}},
        {"kind": "all_or_none", "where": 'id in ("q1", "q2", "q3")'},
        {"kind": "share", "where": {"level": [0, 1]}, "max": 0.5},
        {"kind": "exclude", "where": "a > 1.6"},
    ]
    test = AdaptiveTest(tagged(80), stop={"max_items": 20, "se": 0.7}, blueprint={"rules": rules})
    for form in (every := forms(test)):
        ids = {item.id for item in form}
        assert min(sum(f"c{n}" in item.concepts for item in form) for n in range(3)) >= 3
        assert "q7" in ids
        assert len(ids & {"q1", "q2", "q3"}) in (0, 3)
        assert 2 * sum(item.attributes["Level"] in "01" for item in form) <= len(form)
        assert max(item.parameters["a"] for item in form) <= 1.6
    assert min(map(len, every)) < 20


def test_passages_stay_together_in_order_and_pretest_items_keep_out_of_them():
    bank = tagged(60, passages=8)
    bank = bank.replace(
        items=[*bank, *(catsdk.Item(id=f"new{n}", status="pretest") for n in range(3))]
    )
    rules = [
        {"unit": "passage", "min": 3, "max": 3},
        {"per": "passage", "min": 3},
        {"kind": "order", "unit": "passage", "attribute": "level"},
    ]
    test = AdaptiveTest(bank, stop={"max_items": 12}, blueprint={"rules": rules}, pretest=2)
    for form in forms(test):
        runs = [
            (id_, list(run)) for id_, run in groupby(form, lambda item: item.stimulus_id) if id_
        ]
        assert [len(run) >= 3 for _, run in runs] == [True] * 3
        levels = [run[0].attributes["Level"] for _, run in runs]
        assert levels == sorted(levels)


def test_a_cap_holds_under_a_blueprint_and_yields_to_a_required_item():
    bank, blueprint, _ = blueprinted(200)
    blueprint["rules"] += [{"kind": "include", "where": {"id": "q0"}}]
    test = AdaptiveTest(bank, selector="fsi", blueprint=blueprint, exposure={"max_rate": 0.25})
    study = catsdk.simulate(test, examinees=500, seed=1)
    assert study.findings == {"broken_rules": {}, "over_cap": {"q0": 1}}
    assert sorted(study.exposure.values())[-2] <= 0.275
    sessions = [test.start(seed) for seed in range(25)]
    for session in sessions:
        first = sit(session, 1, 0)
    assert catsdk.audit(test, sessions[-1].dump()).passed
    assert "meets the blueprint" in str(sessions[-1].explain())
    retake = sit(test.start(excluded=first.item_ids), 1, 0)
    assert set(retake.item_ids) & set(first.item_ids) == {"q0"}


def test_the_best_fixed_form_meets_the_blueprint(shared):
    study = catsdk.simulate(catsdk.best_fixed_form(real_test("reading")), examinees=5, seed=1)
    assert (broken_rules("reading", study), study.overlap) == ({}, 1)


def test_an_impossible_blueprint_names_only_the_rules_in_conflict():
    rules = [
        {"id": "easy", "where": "level <= 1", "min": 6},
        {"id": "innocent", "per": "concepts", "min": 1},
        {"id": "hard", "where": "level > 1", "min": 5},
    ]
    with pytest.raises(
        DesignError, match=": the test's length of 10 items, easy, hard cannot be met"
    ):
        AdaptiveTest(tagged(40), stop={"max_items": 10}, blueprint={"rules": rules})
    test = AdaptiveTest(tagged(40), stop={"max_items": 11}, blueprint={"rules": rules})
    with pytest.raises(catsdk.SessionError, match=r"open to this examinee: .*hard"):
        test.start(available=[f"q{n}" for n in range(40) if n % 4 < 2]).next_item()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"where": "__import__('os').getcwd() == 1", "min": 1}, "cannot read"),
        ({"where": "level == 1 | level == 2", "min": 1}, "cannot read"),
        ({"where": "level == 1 &", "min": 1}, "cannot read"),
        ({"where": "levle == 1", "min": 1}, "no item has the attribute 'levle'; items have: Level"),
        ({"where": {"level": [1, 9]}, "max": 1}, "no item has level 9"),
        ({"where": "level > high", "min": 1}, "needs one number"),
        ({"min": 3, "max": 2}, "min is above max"),
        ({"kind": "share", "where": "level == 1", "min": 30}, "between 0 and 1"),
        ({"kind": "sum", "attribute": "concepts", "max": 9}, "concepts is not a number for q0"),
        ({"kind": "enemy"}, "needs a condition"),
        ({"unit": "passage", "min": 1}, "no item has a stimulus_id"),
    ],
)
def test_a_bad_rule_is_refused_with_the_cause(rule, message):
    with pytest.raises(DesignError, match=message):
        AdaptiveTest(tagged(40), blueprint={"rules": [rule]})


def test_a_table_as_a_spreadsheet_saves_it():
    table = (
        "\ufeffConstraint id;Type;What;Condition;LB;UB\r\n"
        "half;Share;Item;LEVEL == “0”;0,5;0,5\r\n;;;;;\r\n"
        "time;Sum;Item;seconds, level == 0;;200\r\n"
    )
    keys = {"stop": {"max_items": 10}, "blueprint": "t.csv"}
    for form in forms(AdaptiveTest(tagged(80), files={"t.csv": table.encode()}, **keys), 5):
        own = [int(item.attributes["seconds"]) for item in form if item.attributes["Level"] == "0"]
        assert (len(own), sum(own) <= 200) == (5, True)
    spoilt = table.replace("Share", "Shares").replace("200", "lots").encode()
    with pytest.raises(DesignError, match=r"half: kind: .*\ntime: max: .*'lots'"):
        AdaptiveTest(tagged(80), files={"t.csv": spoilt}, **keys)


@pytest.mark.filterwarnings("error")
def test_a_blueprint_may_use_up_the_bank_with_items_of_an_earlier_attempt():
    rules = [{"kind": "include", "where": {"id": "q0"}}]
    session = AdaptiveTest(tagged(2), blueprint={"rules": rules}).start(excluded=["q0"])
    assert sorted(sit(session, 1).item_ids) == ["q0", "q1"]
    assert len(session.explain().picks) == 2
