"""Aids to planning a test: a fixed form to compare it with, and where its bank falls short."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from catsdk.builtin.exposure import SympsonHetter
from catsdk.engine.adaptive_test import AdaptiveTest
from catsdk.errors import DesignError
from catsdk.studies.simulation import simulate
from catsdk.studies.study import Study

_TUNED = "tuned.json"
UNCONTROLLED = ", no exposure control"


def variant(
    test: AdaptiveTest, files: dict[str, bytes] | None = None, **changes: Any
) -> AdaptiveTest:
    """The test with these keys of its design replaced; None removes a control."""
    files = test.attachments | (files or {})
    return AdaptiveTest(test.bank, files=files, **test.portable_design | changes)


def best_fixed_form(test: AdaptiveTest, length: int | None = None) -> AdaptiveTest:
    """The most precise form for the bank's population that meets the test's content rules.

    It has the test's maximum length unless `length` is given.
    """
    stop = {"max_items": length or test.loop.setting.max_items}
    assembly = variant(test, selector="fixed", stop=stop, exposure=None, pretest=None)
    positions = simulate(assembly, thetas=[test.bank.population.mean], seed=0).items[0]
    form = [test.bank.items[position].id for position in positions]
    no_controls = dict.fromkeys(test.design.controls)
    return variant(test, selector={"name": "fixed", "items": form}, stop=stop, **no_controls)


def tune_sympson_hetter(
    test: AdaptiveTest,
    max_rate: float,
    examinees: int = 5000,
    rounds: int = 15,
    seed: int = 1,
    progress: Callable[[int, int], None] | None = None,
    **conditions: Any,
) -> tuple[SympsonHetter, Study]:
    """Sympson and Hetter's (1985) chances for this design, and a new simulation that uses them."""
    if not 0 < max_rate <= 1:
        raise DesignError(f"max_rate is a share between 0 and 1, not {max_rate}")
    others = test.portable_design.get("exposure", {})
    exposure = others | {"max_rate": None, "ranges": [], "sympson_hetter": _TUNED}
    chances = np.ones(len(test.bank))
    for done in range(rounds + 1):
        limited = {test.bank.items[j].id: chances[j] for j in np.flatnonzero(chances < 1)}
        tuned = SympsonHetter(max_rate=max_rate, chances=limited)
        trial = variant(test, {_TUNED: tuned.model_dump_json().encode()}, exposure=exposure)
        study = simulate(trial, examinees=examinees, seed=seed + done, **conditions)
        selected = study.counts / examinees / chances * test.measurement.live
        chances = np.clip(max_rate / np.maximum(selected, 1e-12), max_rate, 1)
        if progress:
            progress(done + 1, rounds + 1)
    return tuned, study


@dataclass(frozen=True)
class Need:
    """A range of ability where new items would help, and the errors there."""

    low: float
    high: float
    share_of_examinees: float
    mean_se: float
    wanted_se: float


def bank_needs(study: Study) -> list[Need]:
    """Where errors miss the design's target by 5%; without one, the median error by 25%."""
    rule = study.test.design.stop.rules.get("se")
    wanted = rule["target"] if rule else float(np.median(study.errors))
    bar = wanted * (1.05 if rule else 1.25)
    return [
        Need(band.low, band.high, band.examinees / len(study.thetas), band.mean_se, wanted)
        for band in study.by_ability()
        if band.mean_se > bar and band.examinees >= 5
    ]


def compare(
    tests: Mapping[str, AdaptiveTest],
    fixed_form: bool = False,
    progress: Callable[[int, int], None] | None = None,
    **conditions: Any,
) -> dict[str, Study]:
    """Simulate each test on the same examinees, with the same answers.

    A test that controls exposure is also run without, to show what that costs. `fixed_form` adds
    the best fixed form for the first test, at its mean length. `conditions` go to `simulate`.
    """
    plans = {}
    for label, test in tests.items():
        plans[label] = test
        if "exposure" in test.design.controls:
            plans[label + UNCONTROLLED] = variant(test, exposure=None)
    studies: dict[str, Study] = {}

    def run(label: str, test: AdaptiveTest) -> None:
        def report(done: int, total: int) -> None:
            if progress:
                progress(len(studies) * total + done, (len(plans) + fixed_form) * total)

        studies[label] = simulate(test, progress=progress and report, **conditions)
        conditions["seed"] = studies[label].seed

    for label, test in plans.items():
        run(label, test)
    if fixed_form:
        first = next(iter(studies.values()))
        length = None if first.test.loop.setting.fixed_length else round(first.mean_length)
        run("best fixed form", best_fixed_form(first.test, length))
    return studies
