"""Finding the items whose estimates must not be delivered."""

from collections.abc import Mapping

import numpy as np

from catsdk.arrays import Bools, Floats
from catsdk.calibration.checks import ABSURD_THRESHOLD
from catsdk.calibration.em.blocks import FreeBlock
from catsdk.calibration.em.objective import Objective, Point
from catsdk.plugin.calibration import MISKEYED

_STEEPEST = 15  # slope × SD; a curve this steep is a step that the data could not bound
_SURE = 2  # standard errors
_ENOUGH_ANSWERS = 30
_UNBOUNDED = "its slope has no finite estimate; calibrate with priors, or gather more answers"
_OUT_OF_RANGE = "its score hardly depends on ability, so its difficulty is out of all range"


def unsound_items(
    block: FreeBlock, parameters: Mapping[str, Floats], objective: Objective, point: Point
) -> dict[str, Bools]:
    """The block's items by reason. An item's last reason is the one to give."""
    mean, sd = objective.layout.population(point.x)
    slope = parameters.get("a", np.zeros(len(block.items))) * sd
    thresholds = block.model.thresholds(block.rows(point.x[block.index][:, None])[:, 0])
    found = {_OUT_OF_RANGE: np.abs(thresholds - mean).max(axis=0) > ABSURD_THRESHOLD * sd}
    if block.categories == 2:  # with more scores, a falling one may be a reverse-keyed rating
        found[MISKEYED] = (slope < 0) | _falls_with_ability(block, objective, point)
    return found | {_UNBOUNDED: np.abs(slope) > _STEEPEST}


def _falls_with_ability(block: FreeBlock, objective: Objective, point: Point) -> Bools:
    """Whether those who got an item right are surely less able, by their other answers.

    A wrong key need not show in the slope: a prior, a guessing floor or the model holds that up.
    """
    z = objective.grid.z
    chances = block.chances(point.x, objective.theta(point.x)[0])
    counts = point.expected.counts[block.table_rows].reshape(chances.shape)
    takers, sizes = counts.sum(axis=1), counts.sum(axis=2)
    first, second = (takers @ z**power / sizes.sum(axis=1) for power in (1, 2))
    variance = np.maximum(second - first**2, 1e-6)
    # The answer itself moved each posterior, which makes up this share of the lead it predicts.
    own_share = np.minimum(np.mean(point.expected.posterior_sds**2) / variance, 1)
    lead = _lead_of_right(counts, z) - own_share * _lead_of_right(takers[:, None] * chances, z)
    error = np.sqrt(variance * (1 / sizes).sum(axis=1))
    return (lead < -_SURE * error) & (sizes.sum(axis=1).round() >= _ENOUGH_ANSWERS)


def _lead_of_right(counts: Floats, z: Floats) -> Floats:
    return np.diff(counts @ z / np.maximum(counts.sum(axis=2), 1e-100))[:, 0]
