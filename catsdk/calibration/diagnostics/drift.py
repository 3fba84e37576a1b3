"""Drift: whether items have moved from their stored parameters."""

import numpy as np
import polars as pl
from scipy.special import ndtr

from catsdk.arrays import Floats, Ints
from catsdk.bank import Bank
from catsdk.bank.responses import Responses
from catsdk.calibration.diagnostics.evidence import LEAST_ANSWERS, Evidence, table
from catsdk.calibration.diagnostics.significance import discoveries
from catsdk.plugin.grid.curves import TINY

_SCORING_STEPS = 4
_PURIFYING_ROUNDS = 5
_MISLEADING_SHIFT = 0.1  # in standard deviations of the population


def drift(bank: Bank, responses: Responses) -> pl.DataFrame:
    """A row for each answered item: how far it has moved, judged against the other items.

    `shift` is the change in difficulty, positive where the item has become harder, and
    `slope_ratio` its slope now over the stored one, to first order. The tests are score tests on
    the marginal likelihood (Glas 2000), so they hold for adaptive data and need no recalibration.
    """
    return drift_of(Evidence(bank, responses))


def drift_of(evidence: Evidence) -> pl.DataFrame:
    """Items that have moved mislead about the examinees, and so about the other items. They are
    put where they now seem to be, and all is tested again."""
    found = _compare(evidence)
    stored = found["expected_score"]
    for _ in range(_PURIFYING_ROUNDS):
        shifts = _clear_shifts(found, evidence)
        if np.abs(shifts - evidence.shifts).max() < _MISLEADING_SHIFT * evidence.population.sd / 3:
            break
        evidence = Evidence(evidence.bank, evidence.responses, shifts=shifts)
        found = _compare(evidence)
    return found.with_columns(stored)


def _clear_shifts(found: pl.DataFrame, evidence: Evidence) -> Floats:
    """The clearest come first, as fainter ones may only be their echo. The rest are 0."""
    size = pl.col("shift").abs()
    large = size >= _MISLEADING_SHIFT * evidence.population.sd
    clear = discoveries(found["shift_p"], 0.05) & large
    z, moved = size / pl.col("shift_se"), pl.lit(evidence.shifts != 0)
    chosen = clear & (moved | (z >= z.filter(clear & ~moved).max() / 2))
    return found.select(pl.when(chosen).then("shift").otherwise(0)).to_series().to_numpy()


def _compare(evidence: Evidence) -> pl.DataFrame:
    size = len(evidence.bank)
    powers = evidence.z[:, None] ** np.arange(3)
    tested = evidence.modelled & (evidence.answers >= LEAST_ANSWERS)
    log_slope = np.zeros_like(evidence.chance)
    complete, squares = np.full((2, size, 3), np.nan)
    first_shift, expected_score = np.full((2, size), np.nan)
    for items, rows in evidence.blocks(tested):
        counts, chance = evidence.expected_counts[rows], evidence.chance[rows]
        takers = counts.sum(axis=1)
        log_slope[rows], information = _log_slopes(evidence, items, 0)
        complete[items] = (takers * information) @ powers
        squares[items] = (counts * log_slope[rows] ** 2).sum(axis=1) @ powers
        expected_score[items] = (takers * (np.arange(rows.shape[1]) @ chance)).sum(axis=1)
        first_shift[items] = _best_shift(evidence, items, counts)

    level, tilt = evidence.posterior_means(log_slope)
    score, tilt_score = evidence.per_item(level), evidence.per_item(tilt)
    # Louis's identity: what is unknown of the abilities takes from the complete information.
    seen = [evidence.per_item(x * y) for x, y in ((level, level), (level, tilt), (tilt, tilt))]
    on_shift, on_both, on_slope = (complete - squares).T + seen
    with np.errstate(divide="ignore", invalid="ignore"):
        centre = on_both / on_shift
        slope_score, on_slope = tilt_score - centre * score, on_slope - centre * on_both
        shift_se, slope_se = on_shift**-0.5, on_slope**-0.5
        # Posteriors from the stored curve hide the share of a shift that is missing information.
        shift = evidence.shifts + first_shift * complete[:, 0] * shift_se**2
    return table(
        item_id=evidence.item_ids,
        answers=evidence.answers,
        mean_score=evidence.mean_scores,
        expected_score=expected_score / evidence.answers,
        shift=shift,
        shift_se=shift_se,
        shift_p=2 * ndtr(-np.abs(evidence.shifts / shift_se - score * shift_se)),
        slope_ratio=1 + slope_score * slope_se**2 / evidence.population.sd,
        slope_p=2 * ndtr(-np.abs(slope_score * slope_se)),
    )


def _log_slopes(evidence: Evidence, items: Ints, shift: Floats | float) -> tuple[Floats, Floats]:
    """Each score's log-probability differentiated [K, C, G], and the information [K, G]."""
    theta = evidence.grid - (evidence.shifts[items] + shift)[:, None]
    chance, rise = evidence.curves(items[:, None], theta, 1)[:, : evidence.categories[items[0]]]
    log_slope = rise / np.maximum(chance, TINY)
    return log_slope.transpose(1, 0, 2), (log_slope * rise).sum(axis=0)


def _best_shift(evidence: Evidence, items: Ints, counts: Floats) -> Floats:
    """The shift of each item's curves that best fits its expected counts, by Fisher scoring."""
    shift, takers, stride = np.zeros(len(items)), counts.sum(axis=1), evidence.population.sd
    for _ in range(_SCORING_STEPS):
        log_slope, information = _log_slopes(evidence, items, shift)
        step = (counts * log_slope).sum(axis=(1, 2)) / ((takers * information).sum(axis=1) + TINY)
        shift -= step.clip(-stride, stride)
    return shift
