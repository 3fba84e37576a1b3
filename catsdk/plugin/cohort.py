"""Examinees who go through a test in step, and the items open to each of them."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from catsdk.arrays import Bools, Floats, Ints
from catsdk.plugin import kernels
from catsdk.plugin.measurement import Belief
from catsdk.plugin.usage import Usage

_NO_CHANCES = np.empty((0, 0))


class Pool(NamedTuple):
    """Which items each of N examinees may be given, besides that none is given twice.

    Examinees share the rows of `masks` and `chances`, so nothing here is examinees × bank.
    """

    masks: Bools
    """[M, J]: examinee n may have the items of `masks[mask_of[n]]`,"""
    mask_of: Ints
    barred: Ints
    """[N, B]: but not these (padded with -1),"""
    chances: Floats
    """[R, J]: and each with the chance in `chances[chance_of[n]]`, drawn once per examinee,"""
    chance_of: Ints
    candidates: Ints | None = None
    """[N, K]: and, if this is set, only these (padded with -1)."""

    @classmethod
    def of(cls, allowed: Bools, examinees: int, candidates: Ints | None = None) -> Self:
        first = np.zeros(examinees, dtype=np.int64)
        nothing = np.empty((examinees, 0), dtype=np.int64)
        return cls(allowed[None], first, nothing, _NO_CHANCES, first, candidates)

    def without(self, items: Ints) -> Self:
        """Bar these items, [N, B], as well."""
        return self._replace(barred=np.hstack([self.barred, items]))

    def without_chances(self) -> Self:
        return self._replace(chances=_NO_CHANCES)

    def take(self, rows: Ints) -> Self:
        return self._replace(
            mask_of=self.mask_of[rows],
            barred=self.barred[rows],
            chance_of=self.chance_of[rows],
            candidates=None if self.candidates is None else self.candidates[rows],
        )

    def items(self) -> Ints:
        """[N or 1, K]: items that include every eligible one. Check them with `eligible`."""
        if self.candidates is None:
            return np.flatnonzero(self.masks.any(axis=0))[None]
        # Padding becomes a real item, so that selectors need no special case for it.
        return np.where(self.candidates < 0, self.candidates.max(axis=1)[:, None], self.candidates)

    def eligible(self, cohort: "Cohort", items: Ints) -> Bools:
        """[N, K] for `items` [N or 1, K] drawn from `items()`; -1 is never eligible."""
        eligible = np.empty((len(cohort), items.shape[1]), dtype=np.bool_)
        kernels.fill_eligible(self.arguments(cohort), eligible, np.ascontiguousarray(items))
        return eligible

    def best(self, cohort: "Cohort", items: Ints, utilities: Floats) -> Ints:
        """[N]: the eligible item of most utility, or `NOTHING`. The first in the bank wins ties."""
        eligible = self.eligible(cohort, items)
        items = np.broadcast_to(items, eligible.shape)[eligible]
        values = np.broadcast_to(utilities, eligible.shape)[eligible].astype(float, copy=False)
        return kernels.greatest(eligible.sum(axis=1), items, values)

    def arguments(self, cohort: "Cohort") -> tuple[Any, ...]:
        belief = cohort.belief
        masks, mask_of, barred, chances, chance_of, _ = self
        given = belief.item_log
        return cohort.keys, given, belief.length, barred, masks, mask_of, chances, chance_of


class Cohort:
    """N examinees who have each had `step` items. A live session is a cohort of one.

    `theta` and `se` [N] are the estimator's. `keys` seed each examinee's random draws. `memory`
    is for plugins: arrays with a row for each examinee, which must be only a cache, since a
    resumed session starts with none.
    """

    theta: Floats
    se: Floats

    def __init__(self, belief: Belief, keys: kernels.Keys, pool: Pool) -> None:
        self.belief = belief
        self.keys = keys
        self.pool = pool
        self.theta, self.se = belief.theta, belief.se
        self.numbers: Ints = pool.mask_of  # replaced by a study, to tell its examinees apart
        self.seconds = 0.0
        self.usage: Usage | None = None
        self.memory: dict[str, Any] = {}

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def step(self) -> int:
        return self.belief.length

    @property
    def counted(self) -> Ints:
        """[N]: how many items count towards the length, which are the scored ones."""
        return (self.belief.scores >= 0).sum(axis=1)

    def take(self, rows: Ints) -> Self:
        """An independent cohort of these examinees."""
        part = copy.copy(self)
        part.belief, part.pool = self.belief.take(rows), self.pool.take(rows)
        part.keys, part.numbers = self.keys[rows], self.numbers[rows]
        part.theta, part.se = self.theta[rows], self.se[rows]
        part.memory = {name: values[rows] for name, values in self.memory.items()}
        return part


Choose = Callable[[Cohort, Pool], Ints]
"""Gives each examinee's next item, or `NOTHING`."""


def choose_for(picks: Ints, wanted: Bools, cohort: Cohort, pool: Pool, choose: Choose) -> Ints:
    """Fill in `picks` where `wanted`, by choosing for those examinees alone."""
    rows = np.flatnonzero(wanted)
    if len(rows) == len(cohort):
        picks[:] = choose(cohort, pool)
    elif len(rows):
        picks[rows] = choose(cohort.take(rows), pool.take(rows))
    return picks
