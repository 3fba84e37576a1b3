"""Which items are estimated, what the bank keeps, and what is refused."""

import os
import subprocess
import sys

import numpy as np
import pytest

import catsdk
from catsdk import Bank, DataError, DesignError, Item, PluginError, Stimulus
from tests.calibration.truth import answers_to, as_responses, matrix_of, true_bank
from tests.support import ROOT, random_bank


def with_columns(*columns):
    """Five good items, then these, each padded with blanks."""
    matrix = matrix_of(true_bank("2pl", 5), 200)
    extra = [np.pad(column, (0, 200 - len(column)), constant_values=-1) for column in columns]
    return np.column_stack([matrix, *extra])


def test_inestimable_items_are_named_and_kept_out_of_delivery():
    result = catsdk.calibrate(
        as_responses(with_columns([1] * 50, [0] * 50, [0, 1], [0, 2] * 20, []))
    )
    assert result.problems == {
        "q5": "all right",
        "q6": "all wrong",
        "q7": "too few answers (under 5)",
        "q8": "an empty category: no answer scored 1",
        "q9": "no answers",
    }
    for id_ in result.problems:
        assert (result.bank[id_].status, result.bank[id_].parameters) == ("draft", {})
    test = catsdk.AdaptiveTest(result.bank, stop={"max_items": 5})
    given = catsdk.simulate(test, examinees=20, seed=1).exposure
    assert {id_ for id_, rate in given.items() if rate} == {f"q{number}" for number in range(5)}


def test_a_top_score_that_nobody_earned_is_an_empty_category():
    described = Bank(items=[Item(id="q5", options=["x", "y", "z"], scores={"B": 1, "C": 2})])
    result = catsdk.calibrate(as_responses(with_columns([0, 1] * 50)), items=described)
    assert result.problems == {"q5": "an empty category: no answer scored 2"}


def test_a_rating_scale_item_may_leave_a_score_unused():
    matrix = matrix_of(true_bank("rsm", 6), 300)
    matrix[:, 0] = np.minimum(matrix[:, 0], 2)
    result = catsdk.calibrate(as_responses(matrix), "rsm")
    assert not result.problems
    assert result.bank["q0"].parameters["tau3"] == result.bank["q1"].parameters["tau3"]


def test_blanks_are_not_answers():
    matrix = with_columns([1, 1, 0])
    result = catsdk.calibrate(as_responses(matrix), min_responses=3)
    assert (result.items["q5"].responses, result.items["q5"].mean_score) == (3, 2 / 3)
    padded = catsdk.calibrate(
        as_responses(np.insert(matrix, [0, 7, 7, 200], -1, 0)), min_responses=3
    )
    assert padded.bank == result.bank
    assert padded.examinees == 200


def test_the_result_does_not_depend_on_hashing():
    script = (
        "import catsdk; from tests.calibration.truth import answers_to\n"
        "from tests.support import random_bank\n"
        "bank = random_bank(12, '2pl 3pl grm gpcm')\n"
        "result = catsdk.calibrate(answers_to(bank, 500), items=bank, priors=['a', 'b', 'c'])\n"
        "print(result.bank.model_dump_json(), result.summary())"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second
    assert b"scale-" in first


def test_other_data_or_another_model_make_another_scale():
    bank = true_bank("2pl", 5)
    runs = (0, "2pl"), (0, "2pl"), (1, "2pl"), (0, "rasch")
    scales = [
        catsdk.calibrate(answers_to(bank, 200, seed=s), model).bank.scale for s, model in runs
    ]
    assert scales[0] == scales[1]
    assert len(set(scales)) == 3


def test_descriptions_are_kept_and_the_old_scale_is_not():
    old = {"model": "3pl", "parameters": {"a": 1, "b": 9, "c": 0.2}}
    described = Bank(
        items=[
            Item(id="q1", stem="Why?", concepts="logic", stimulus_id="s", **old),
            Item(id="unasked", **old),
            Item(id="q0", status="retired"),
            Item(id="q2", status="pretest"),
        ],
        stimuli=[Stimulus(id="s", text="Read this.")],
        scale="old",
        population={"mean": 9},
        shared={"other": 1},
    )
    result = catsdk.calibrate(answers_to(true_bank("2pl", 4), 300), "2pl", described)
    bank = result.bank
    assert [(item.id, item.status) for item in bank] == [
        ("q1", "live"),
        ("unasked", "draft"),
        ("q0", "retired"),
        ("q2", "pretest"),
        ("q3", "live"),
    ]
    assert (bank["q1"].stem, bank["q1"].concepts, bank.stimuli) == (
        "Why?",
        ("logic",),
        described.stimuli,
    )
    assert (set(bank["q1"].parameters), bank["unasked"].parameters) == ({"a", "b"}, {})
    assert (bank.scale != "old", bank.population.mean, bank.shared) == (True, 0, {})
    assert "no text: q3" in result.warnings[0]


def test_sets_of_items_without_a_common_examinee_are_warned_of():
    matrix = matrix_of(true_bank("2pl", 8), 400)
    matrix[:200, ::2] = matrix[200:, 1::2] = -1
    assert "fall into 2 sets" in catsdk.calibrate(as_responses(matrix)).warnings[0]
    matrix[399, 1] = 0
    assert not catsdk.calibrate(as_responses(matrix)).warnings


@pytest.mark.parametrize(
    ("change", "settings", "error", "cause"),
    [
        (lambda m: m * 0 - 1, {}, DataError, "no responses"),
        (lambda m: m + 1, {"model": "grm"}, DataError, "scores start from 0"),
        (lambda m: m, {"model": "2pl"}, DataError, "scores above 1.*q1, q3.*2pl\\+gpcm"),
        (lambda m: m, {"items": random_bank(4)}, DataError, "q1 has 4, not 0 to 1"),
        (lambda m: m, {"model": "2pl+3pl"}, DesignError, "must join one model"),
        (lambda m: m, {"model": "9pl"}, PluginError, "no model '9pl'"),
        (lambda m: m, {"options": {"rounds": 3}}, DesignError, "rounds: is not known"),
        (lambda m: m, {"priors": ["c"]}, DesignError, "no prior for c"),
        (lambda m: m, {"min_responses": 0}, DesignError, "min_responses"),
    ],
)
def test_refusals_name_the_cause(change, settings, error, cause):
    matrix = change(matrix_of(random_bank(4, "2pl grm"), 300))
    with pytest.raises(error, match=cause):
        catsdk.calibrate(as_responses(matrix), **settings)
