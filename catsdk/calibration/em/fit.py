"""One calibration of one-dimensional items, from the starting values to the standard errors."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from catsdk.arrays import Floats, Ints
from catsdk.bank import Prior
from catsdk.calibration.em.blocks import FreeBlock, differences, nudged
from catsdk.calibration.em.layout import Layout
from catsdk.calibration.em.objective import Objective, Point
from catsdk.calibration.em.search import maximise
from catsdk.calibration.em.unsound import unsound_items
from catsdk.errors import DataError, listed
from catsdk.plugin.calibration import CalibrationTask, Estimates

_FLATTEST = 0.3
_ITEM_BY_ITEM = (
    "Each item's standard errors take the other items and the scale as known, because the whole "
    "information matrix is too large, or cannot be inverted."
)


def fit(
    task: CalibrationTask, models: Sequence[str], counts: Ints, priors: bool | Collection[str]
) -> Estimates:
    """`models` and `counts`, [J, C], follow the task's items."""
    layout = Layout(task, models, counts, priors)
    with np.errstate(all="ignore"):  # a trial step may overflow; it is then shortened
        objective, point, convergence = maximise(
            layout, layout.answers(task), task.options, task.progress
        )
    mean, sd = layout.population(point.x)
    if not 0.02 < sd / layout.reference.sd < 50:
        raise DataError(
            f"the spread of these examinees cannot be estimated (its SD went to {sd:.2g}): "
            "they answered too few items, or the items measure nothing in common"
        )
    parameters: dict[str, dict[str, float]] = {}
    problems: dict[str, str] = {}
    for block in layout.blocks:
        if isinstance(block, FreeBlock):
            found = block.parameters(point.x[block.index])
            parameters |= _by_item(task, block, found)
            for why, items in unsound_items(block, found, objective, point).items():
                problems |= {task.items[item].id: why for item in block.items[items].tolist()}

    estimates = Estimates(
        parameters,
        convergence,
        population=Prior(mean=mean, sd=sd),
        problems=problems,
        warnings=_doubts({k: v for k, v in parameters.items() if k not in problems}, sd),
    )
    return _with_errors(estimates, task, objective, point) if task.standard_errors else estimates


def _with_errors(
    estimates: Estimates, task: CalibrationTask, objective: Objective, point: Point
) -> Estimates:
    from catsdk.calibration.em.errors import item_covariances, joint_covariance

    layout = objective.layout
    if (joint := joint_covariance(objective, point)) is not None:
        indexes = (block.index.T for block in layout.blocks)
        covariances = [joint[index[..., None], index[:, None]] for index in indexes]
        mean, sd = np.sqrt(joint.diagonal()[:2]) * (layout.reference.sd, estimates.population.sd)
        estimates = replace(estimates, population_errors=_known({"mean": mean, "sd": sd}))
    else:
        covariances = item_covariances(objective, point)
        estimates = replace(estimates, warnings=(*estimates.warnings, _ITEM_BY_ITEM))
    errors: dict[str, dict[str, float]] = {}
    for block, covariance in zip(layout.blocks, covariances, strict=True):
        if isinstance(block, FreeBlock):
            found = _by_item(task, block, _carried(block, point.x, covariance))
            errors |= {id_: _known(values) for id_, values in found.items()}
    return replace(estimates, standard_errors=errors)


def _carried(block: FreeBlock, x: Floats, covariance: Floats) -> dict[str, Floats]:
    """The standard errors of the flat parameters, by the delta method."""
    versions = block.parameters(nudged(x[block.index]))
    slopes = differences(np.array(list(versions.values())))
    variances = (slopes * (covariance @ slopes)).sum(axis=1)
    return dict(zip(versions, np.sqrt(np.maximum(variances, 0)).T, strict=True))


def _by_item(
    task: CalibrationTask, block: FreeBlock, columns: Mapping[str, Floats]
) -> dict[str, dict[str, float]]:
    rows = np.array(list(columns.values()), dtype=float).T.tolist()
    ids = (task.items[item].id for item in block.items.tolist())
    return {id_: dict(zip(columns, row, strict=True)) for id_, row in zip(ids, rows, strict=True)}


def _known(errors: dict[str, float]) -> dict[str, float]:
    """Without those that are 0, for a fixed parameter, or NaN."""
    return {name: float(error) for name, error in errors.items() if 0 < error < np.inf}


def _doubts(parameters: dict[str, dict[str, float]], sd: float) -> tuple[str, ...]:
    slopes = {id_: found["a"] * sd for id_, found in parameters.items() if "a" in found}
    doubts = {
        "Higher scores go with lower ability, as if reverse-keyed, in": [
            id_ for id_, slope in slopes.items() if slope <= -_FLATTEST
        ],
        "Scores hardly depend on ability in": [
            id_ for id_, slope in slopes.items() if abs(slope) < _FLATTEST
        ],
    }
    return tuple(f"{doubt} these items: {listed(ids)}." for doubt, ids in doubts.items() if ids)
