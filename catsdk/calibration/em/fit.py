"""One calibration of one-dimensional items, from the starting values to the standard errors."""

from collections.abc import Collection, Mapping, Sequence
from itertools import islice

import numpy as np

from catsdk.arrays import Floats, Ints
from catsdk.bank import Prior
from catsdk.calibration.em.ascent import ascend
from catsdk.calibration.em.blocks import FreeBlock, differences, nudged
from catsdk.calibration.em.layout import Layout
from catsdk.calibration.em.objective import Objective, Point
from catsdk.calibration.em.posterior import Grid, weighted_median
from catsdk.errors import DataError
from catsdk.plugin.calibration import CalibrationTask, Convergence, Estimates

_TYPICAL_INFORMATION = 0.2  # of one answer; it only sets the first grid
_STEEPEST = 15  # slope × SD; a curve this steep is a step that the data could not bound
_PROGRESS_STEPS = 100


def fit(
    task: CalibrationTask, models: Sequence[str], counts: Ints, priors: bool | Collection[str]
) -> Estimates:
    """`models` and `counts`, [J, C], follow the task's items."""
    layout = Layout(task, models, counts, priors)
    with np.errstate(all="ignore"):  # a trial step may overflow; it is then shortened
        objective, point, convergence = _maximise(task, layout)
    mean, sd = layout.population(point.x)
    if not 0.02 < sd / layout.reference.sd < 50:
        raise DataError(
            f"the spread of these examinees cannot be estimated (its SD went to {sd:.2g}): "
            "they answered too few items, or the items measure nothing in common"
        )
    free = [block for block in layout.blocks if isinstance(block, FreeBlock)]
    parameters = {}
    for block in free:
        parameters |= _by_item(task, block, block.parameters(point.x[block.index]))

    errors: dict[str, dict[str, float]] = {}
    population_errors, warnings = {}, []
    if task.standard_errors:
        from catsdk.calibration.em.errors import item_covariances, joint_covariance

        if (joint := joint_covariance(objective, point)) is not None:
            covariances = [
                joint[block.index.T[..., None], block.index.T[:, None]] for block in free
            ]
            spreads = np.sqrt(joint.diagonal()[:2]) * (layout.reference.sd, sd)
            population_errors = _known(dict(zip(("mean", "sd"), spreads.tolist(), strict=True)))
        else:
            covariances = item_covariances(objective, point)[: len(free)]
            warnings.append(
                "Each item's standard errors take the other items and the scale as known, because "
                "the whole information matrix is too large, or cannot be inverted."
            )
        for block, covariance in zip(free, covariances, strict=True):
            found = _by_item(task, block, _carried(block, point.x, covariance))
            errors |= {item: _known(values) for item, values in found.items()}

    problems = {
        item: problem for item, values in parameters.items() if (problem := _unsound(values, sd))
    }
    return Estimates(
        parameters,
        convergence,
        standard_errors=errors,
        population=Prior(mean=mean, sd=sd),
        population_errors=population_errors,
        problems=problems,
        warnings=tuple(warnings),
    )


def _maximise(task: CalibrationTask, layout: Layout) -> tuple[Objective, Point, Convergence]:
    options, answers = task.options, layout.answers(task)
    typical = weighted_median(*[answers.lengths[:: 1 + answers.examinees // 1000]] * 2)
    information = _TYPICAL_INFORMATION * typical * np.sqrt(task.categories.mean() - 1)
    grid = Grid.of(options.points) if options.points else Grid.resolving((1 + information) ** -0.5)
    x, history, first_distance = layout.start, [], 0.0
    while True:
        objective = Objective(layout, answers, grid)
        for point, squared in islice(ascend(objective, x), options.max_iterations - len(history)):
            history.append(float(point.value))
            distance = np.sqrt(abs(squared) / len(x)) / options.tolerance
            first_distance = max(first_distance, distance, 2)
            done = 1 - np.log(max(distance, 1)) / np.log(first_distance)
            task.progress(int(_PROGRESS_STEPS * done), _PROGRESS_STEPS)
            # On a grid that is far too coarse the posteriors seem to have no width at all.
            spacing = grid.z[1] - grid.z[0]
            finer = Grid.resolving(max(point.expected.posterior_sd, spacing / 3))
            refine = not options.points and len(finer.z) > len(grid.z)
            if refine or distance <= 1:
                break
        if not refine or len(history) >= options.max_iterations:
            break
        x, grid = point.x, finer

    converged = bool(distance <= 1 and not refine)
    outcome = "Converged" if converged else "Did not converge"
    note = (
        f"{outcome} in {len(history)} iterations on {len(grid.z)} quadrature points: the estimates "
        f"are about {distance * options.tolerance:.1g} standard errors from the maximum."
    )
    log_likelihood = float(point.expected.log_likelihood)
    return objective, point, Convergence(converged, len(history), note, log_likelihood, (*history,))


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
    return {name: error for name, error in errors.items() if 0 < error < np.inf}


def _unsound(parameters: dict[str, float], sd: float) -> str | None:
    slope = parameters.get("a", parameters.get("a1", 0)) * sd
    if abs(slope) > _STEEPEST:
        return "its slope has no finite estimate; calibrate with priors, or gather more answers"
    if slope < 0 and "b" in parameters:
        return "abler examinees get it wrong more often; check its key"
    return None
