"""A bank's life through the command line: calibrate, pretest, calibrate again, deliver."""

import json

import numpy as np
import pytest

import catsdk
from catsdk import Bank, Item
from catsdk.formats import write_responses
from tests.calibration.truth import answers_to, chances, true_bank
from tests.support import cli

TRUTH = true_bank("2pl", 34)
OLD, NEW = TRUTH.items[:30], {item.id for item in TRUTH.items[30:]}


def sit(store, state, theta, rng):
    """Answer to the end. Returns the items that were shown, and the result."""
    shown = set()
    while state.item is not None:
        shown.add(state.item.id)
        right = rng.random() < chances(TRUTH[state.item.id], [theta])[0, 1]
        state = store.sessions.answer(state.id, state.item.id, score=int(right))
    return shown, state.result


def test_pretest_items_go_live_from_the_stored_sessions(tmp_path):
    rng = np.random.default_rng(0)
    write_responses(answers_to(Bank(items=OLD), 3000), tmp_path / "pilot.csv")
    cli("calibrate", tmp_path / "pilot.csv", "--model", "2pl", "--name", "maths")
    trial = Bank(items=[Item(id=id_, status="pretest") for id_ in sorted(NEW)])
    catsdk.write_bank(trial, tmp_path / "trial.csv")
    cli("bank", "add", "maths", tmp_path / "trial.csv")
    design = "--selector", "fsi", "--max-items", 8
    cli("designs", "save", "seeded", "maths", *design, "--set", "pretest.items=3")
    cli("designs", "save", "whole", "maths", "--max-items", 34)

    with catsdk.Store() as store:
        for seed, theta in enumerate(rng.normal(0.7, 1, 400)):
            shown, result = sit(store, store.sessions.start("seeded", seed=seed), theta, rng)
            assert (len(shown & NEW), len(result.item_ids)) == (3, 8)
        begun = store.sessions.start("whole", seed=0)

        report = json.loads(cli("calibrate", "--sessions", "maths", "--go-live", "--json").stdout)
        assert report["saved"] == ["maths@3"]
        assert report["population"]["mean"] == pytest.approx(0.7, abs=0.15)
        assert {item["id"] for item in report["items"]} == NEW
        for item in report["items"]:
            for name, error in item["standard_errors"].items():
                miss = item["parameters"][name] - TRUTH[item["id"]].parameters[name]
                assert abs(miss) < 3 * error < 1
        first, last = catsdk.open_bank("maths@1"), catsdk.open_bank("maths")
        assert (last.items[:30], last.scale) == (first.items, first.scale)

        assert sit(store, begun, 0, rng)[0] == {item.id for item in OLD}
        assert set(sit(store, store.sessions.start("whole", seed=1), 0, rng)[1].item_ids) >= NEW

    again = json.loads(cli("calibrate", "--sessions", "maths", "--new-scale", "--json").stdout)
    assert (again["anchors"], again["saved"], again["scale"] != first.scale) == (0, [], True)
