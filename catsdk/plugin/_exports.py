"""The names that `catsdk.plugin` offers."""

from catsdk.arrays import Bools, Floats, Ints, Singles
from catsdk.errors import listed
from catsdk.plugin.calibration import (
    MISKEYED,
    CalibrationTask,
    Convergence,
    Estimates,
    SelfCalibratingModel,
)
from catsdk.plugin.cohort import Choose, Cohort, Pool, choose_for
from catsdk.plugin.compiled import inlined, kernel
from catsdk.plugin.draws import draw_scores, examinee_keys, normal, uniform
from catsdk.plugin.format import BankFile, BankFormat, FormatOptions
from catsdk.plugin.grid.belief import GridBelief
from catsdk.plugin.grid.curve_index import CurveIndex, information_index
from catsdk.plugin.grid.curves import TINY, ItemCurves
from catsdk.plugin.grid.measurement import GridMeasurement
from catsdk.plugin.grid.quadrature import Grid
from catsdk.plugin.grid.table import CurveTable
from catsdk.plugin.grid.weighted_index import WeightedIndex, value_pairs
from catsdk.plugin.hooks import Offers, hookimpl
from catsdk.plugin.kernels import NOTHING
from catsdk.plugin.laplace import LaplaceBelief, LogitMeasurement, traits_per_point
from catsdk.plugin.measurement import UNSCORED, Belief, Measurement, Precision, measure
from catsdk.plugin.model import ResponseModel, UnidimensionalModel, response_model
from catsdk.plugin.parametrisation import EstimableModel, Named, Parametrisation, SlopeIntercept
from catsdk.plugin.registry import installed
from catsdk.plugin.strategies import (
    Control,
    Estimator,
    EstimatorOptions,
    Selector,
    Setting,
    StoppingRule,
    checked_values,
    plain_search,
)
from catsdk.plugin.trainer import Trained, Trainer, TrainingTask
from catsdk.plugin.usage import Usage
from catsdk.schema import Schema, check_range, refusing
