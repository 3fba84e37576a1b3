"""Going through a session's log again: to check it, and to say why it went as it did."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from catsdk.engine.log import GIVEN_IN_TIME, SessionLog, Step
from catsdk.engine.result import Result
from catsdk.engine.session import ABANDONED, Session, notes_of

if TYPE_CHECKING:
    from catsdk.engine.adaptive_test import AdaptiveTest


@dataclass(frozen=True)
class Audit:
    """`differences` says where the log departs from what the test does with the same answers."""

    differences: list[str]
    result: Result

    @property
    def passed(self) -> bool:
        return not self.differences


@dataclass(frozen=True)
class Pick:
    """`theta` and `se` are the estimate before the item. `rank` is its place by utility among
    the items left, and `favourite` the selector's own first choice."""

    item_id: str
    theta: float
    se: float
    utility: float | None
    rank: int | None
    favourite: str | None
    reasons: list[str]


@dataclass(frozen=True)
class Explanation:
    picks: list[Pick]
    stop: str

    def __str__(self) -> str:
        lines = (
            f"{number}. {pick.item_id} at {pick.theta:.2f} ± {pick.se:.2f}: "
            + " ".join(pick.reasons)
            for number, pick in enumerate(self.picks, 1)
        )
        return "\n".join([*lines, self.stop])


def audit(test: "AdaptiveTest", log: str | SessionLog) -> Audit:
    """Pick and score again from the logged seed, exposure notes and answers."""
    log = test.own_log(log)
    session, differences = Session(test, log.opening), []
    for number, step in enumerate(_before_each_pick(session, log), 1):
        if number > 1 and (reason := session.due_stop()):
            differences.append(f"step {number}: the test should have ended ({reason})")
        pick = test.loop.pick(session.cohort).item()
        if pick != test.bank.position(step.item_id):
            picked = test.bank.items[pick].id if pick >= 0 else "nothing"
            differences.append(f"step {number}: {step.item_id} was given, but {picked} is picked")
    session.stop_reason = log.stop_reason
    rule = test.loop.rules.get(log.stop_reason or "")
    # Time that runs out between two items leaves no trace in the steps.
    untraced = rule and rule.interrupts and all(s.outcome in GIVEN_IN_TIME for s in log.steps)
    if log.stop_reason in test.loop.reasons[1:] and not untraced and session.due_stop() is None:
        differences.append(f"the test ended ({log.stop_reason}), but no rule is met")
    return Audit(differences, session.result)


def explain(test: "AdaptiveTest", log: SessionLog) -> Explanation:
    session = Session(test, log.opening)
    picks = [_explain_pick(session, step) for step in _before_each_pick(session, log)]
    session.stop_reason = log.stop_reason
    return Explanation(picks, _explain_stop(session))


def _before_each_pick(session: Session, log: SessionLog) -> Iterator[Step]:
    for number, step in enumerate(log.steps, 1):
        for name, control in session.test.loop.controls.items():
            control.recall(session.cohort, notes_of(name, log.steps[:number]))
        yield step
        session.restore(step)


def _explain_pick(session: Session, step: Step) -> Pick:
    test, cohort = session.test, session.cohort
    item = test.bank.position(step.item_id)
    utility = rank = favourite = None
    reasons = []
    if not step.pretest:
        items = cohort.pool.items()
        left = items[cohort.pool.eligible(cohort, items)]
        valued = np.append(left, item)
        utilities = test.loop.selector.utilities(cohort, valued[None])[0]
        utility = float(utilities[-1])
        rank = 1 + sum(u > utility and not math.isclose(u, utility) for u in utilities.tolist())
        favourite = test.bank.items[valued[utilities.argmax()]].id
        name = test.design.selector.name
        reasons.append(f"{name} ranks it {rank} of {len(left):,}, with utility {utility:.4g}.")
        if rank > 1:
            reasons.append(f"Its first choice was {favourite}.")
    reasons += filter(None, (c.explain(cohort, item) for c in test.loop.controls.values()))
    return Pick(
        step.item_id, cohort.theta.item(), cohort.se.item(), utility, rank, favourite, reasons
    )


def _explain_stop(session: Session) -> str:
    reason, result = session.stop_reason, session.result
    state = f"after {len(result.item_ids)} scored items, at {result.theta:.2f} ± {result.se:.2f}"
    if reason is None:
        return f"The test goes on {state}."
    causes = {
        "max_items": "it had reached its maximum length",
        "pool_exhausted": "no eligible item was left",
        ABANDONED: "it was abandoned",
    }
    if (rule := session.test.loop.rules.get(reason)) is not None:
        causes[reason] = f"the rule {reason} ({rule.options}) was met"
    return f"The test stopped {state}, because {causes.get(reason, reason)}."
