"""Right-or-wrong items on several normal traits, with a belief that is normal about its mode."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.special import expit, log_expit

from catsdk.arrays import Floats, Ints
from catsdk.bank import Bank, Prior
from catsdk.plugin.measurement import Belief, Measurement, Precision

_TOLERANCE = 1e-4
_ROUNDS = 60


class LogitMeasurement(Measurement):
    """In the bank's population the traits have mean 0 and this `covariance`.

    The overall score is their sum with these `weights`, scaled to the population's mean and SD.
    """

    def __init__(
        self, bank: Bank, precision: Precision, covariance: Floats, weights: Floats
    ) -> None:
        super().__init__(bank, precision)
        self.dimensions = len(weights)
        self.categories = np.full(len(bank), 2)
        self.covariance = covariance
        self.weights: Floats = (
            weights * bank.population.sd / np.sqrt(weights @ covariance @ weights)
        )
        self._per_point = covariance @ self.weights / bank.population.sd**2
        self._outsets: dict[Prior, tuple[Floats, Floats, Floats]] = {}

    @abstractmethod
    def logits(self, traits: Floats, items: Ints) -> tuple[Floats, Floats]:
        """The log odds of a right answer [N, K], and their derivatives [N or 1, K, D]."""

    def probabilities(self, traits: Floats, items: Ints) -> Floats:
        return _chances(self.logits(traits, items)[0])

    def gradients(self, traits: Floats, items: Ints) -> tuple[Floats, Floats]:
        logits, slopes = self.logits(traits, items)
        chances = _chances(logits)
        rises = (chances[..., 0] * chances[..., 1])[..., None] * [-1, 1]
        return chances, rises[..., None] * slopes[:, :, None]

    def start(self, examinees: int, prior: Prior) -> "LaplaceBelief":
        return LaplaceBelief(self, examinees, prior)

    def traits_at(self, theta: Floats, noise: Floats) -> Floats:
        drawn = noise @ np.linalg.cholesky(self.covariance).T
        lacking = theta - self.bank.population.mean - drawn @ self.weights
        return drawn + lacking[:, None] * self._per_point

    def outset(self, prior: Prior) -> tuple[Floats, Floats, Floats]:
        """The traits' mean, covariance and its inverse, given a prior for the overall score."""
        if (found := self._outsets.get(prior)) is None:
            population, along = self.bank.population, self._per_point
            covariance = self.covariance + np.outer(along, along) * (prior.sd**2 - population.sd**2)
            found = along * (prior.mean - population.mean), covariance, np.linalg.inv(covariance)
            self._outsets = {prior: found}
        return found


class LaplaceBelief(Belief):
    """`traits` is the posterior's mode, and `covariance` the inverse of the information there.

    Each search starts from the prior, so that with several modes the same one is always found.
    """

    per_examinee = ("theta", "se", "_mode", "_roots")
    measurement: LogitMeasurement

    def __init__(self, measurement: LogitMeasurement, examinees: int, prior: Prior) -> None:
        super().__init__(measurement, examinees, prior)
        self._centre, self._spread, self._precision = measurement.outset(prior)
        self._mode: Floats = np.tile(self._centre, (examinees, 1))
        self._roots: Floats = np.empty((examinees, 0, measurement.dimensions))
        """[N, length, D]: the answers' information is `roots`ᵀ `roots`."""
        self.theta = np.full(examinees, float(prior.mean))
        self.se = np.full(examinees, float(prior.sd))

    @property
    def traits(self) -> Floats:
        return self._mode

    @property
    def covariance(self) -> Floats:
        return self._times_covariance(self._roots, None)

    def absorb(self, start: int) -> None:
        rows = np.arange(len(self))
        mode = np.tile(self._centre, (len(self), 1))
        height, _, scoring, roots = self._survey(rows, mode)
        step = scoring.copy()
        for _ in range(_ROUNDS):  # Fisher scoring; a step that does not climb is halved
            taken = step[rows]
            new_height, ascent, new_scoring, new_roots = self._survey(rows, mode[rows] + taken)
            climbs = new_height >= height[rows] - 1e-12
            onward = _mixed(taken, scoring[rows], new_scoring, ascent)
            step[rows] = np.where(climbs[:, None], onward, taken / 2)
            moved = rows[climbs]
            mode[moved] += taken[climbs]
            height[moved], scoring[moved] = new_height[climbs], new_scoring[climbs]
            roots[moved] = new_roots[climbs]
            if not len(rows := rows[np.abs(taken).max(axis=1) > _TOLERANCE]):
                break
        weights = self.measurement.weights
        self._mode, self._roots = mode, roots
        self.theta = self.measurement.bank.population.mean + mode @ weights
        self.se = np.sqrt(self._times_covariance(roots, np.tile(weights, (len(self), 1))) @ weights)

    def predict(self, items: Ints) -> Floats:
        logits, slopes = self.measurement.logits(self._mode, items)
        variances = np.vecdot(slopes @ self.covariance, slopes)
        return _chances(logits / np.sqrt(1 + np.pi / 8 * variances))

    def details(self) -> dict[str, Any]:
        chances = self.predict(np.flatnonzero(self.measurement.live)[None])
        return {
            "traits": self._mode[0].tolist(),
            "covariance": self.covariance[0].tolist(),
            "expected_total": float(chances[..., 1].sum()),
        }

    def _survey(self, rows: Ints, traits: Floats) -> tuple[Floats, ...]:
        """The log posterior at these traits, its gradient, the scoring step, and the roots."""
        scores = self.scores[rows]
        logits, slopes = self.measurement.logits(traits, self.items[rows])
        signs = (scores == 1) - (scores == 0).astype(float)
        missed = expit(-signs * logits)
        distance = traits - self._centre
        pull = distance @ self._precision
        height = np.vecdot(log_expit(signs * logits), signs**2) - np.vecdot(pull, distance) / 2
        ascent = ((signs * missed)[:, None] @ slopes)[:, 0] - pull
        roots = (signs * np.sqrt(missed * (1 - missed)))[..., None] * slopes
        return height, ascent, self._times_covariance(roots, ascent), roots

    def _times_covariance(self, roots: Floats, vectors: Floats | None) -> Floats:
        """For `vectors` [N, D], or None for the covariance itself. It solves a system as large as
        the answers or the traits, whichever are fewer."""
        _, answers, traits = roots.shape
        if answers >= traits:
            information = self._precision + roots.mT @ roots
            if vectors is None:
                return np.linalg.inv(information)
            return np.linalg.solve(information, vectors[..., None])[..., 0]
        reach = (roots.reshape(-1, traits) @ self._spread).reshape(roots.shape)
        inner = reach @ roots.mT + np.eye(answers)
        if vectors is None:
            return self._spread - reach.mT @ np.linalg.solve(inner, reach)
        shares = np.linalg.solve(inner, reach @ vectors[..., None])
        return vectors @ self._spread - (shares.mT @ reach)[:, 0]


def _mixed(taken: Floats, before: Floats, after: Floats, ascent: Floats) -> Floats:
    """The scoring step `after`, with Anderson's correction where steps are shrinking slowly.

    That happens when the logits curve, which the information leaves out.
    """
    change = after - before
    share = np.vecdot(change, after) / np.maximum(np.vecdot(change, change), 1e-300)
    mixed = after - np.clip(share, -3, 1)[:, None] * (taken + change)
    slow = np.vecdot(after, after) > 0.04 * np.vecdot(before, before)
    return np.where((slow & (np.vecdot(mixed, ascent) > 0))[:, None], mixed, after)


def _chances(logits: Floats) -> Floats:
    return expit(logits[..., None] * [-1, 1])


def traits_per_point(measurement: Measurement) -> Floats:
    """[D]: how far the traits typically move when the overall score rises by 1."""
    low, high = measurement.traits_at(np.array([0.0, 1.0]), np.zeros((2, measurement.dimensions)))
    return high - low
