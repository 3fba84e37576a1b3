"""The names that `catsdk.plugin` offers."""

from catsdk.arrays import Bools, Floats, Ints
from catsdk.errors import listed
from catsdk.plugin.calibration import CalibrationTask, Convergence, Estimates, SelfCalibratingModel
from catsdk.plugin.compiled import kernel
from catsdk.plugin.format import BankFile, BankFormat, FormatOptions
from catsdk.plugin.grid.curves import TINY, ItemCurves
from catsdk.plugin.hooks import Offers, hookimpl
from catsdk.plugin.measurement import UNSCORED, Belief, Measurement, Precision, measure
from catsdk.plugin.model import ResponseModel, UnidimensionalModel, response_model
from catsdk.plugin.parametrisation import EstimableModel, Named, Parametrisation, SlopeIntercept
from catsdk.plugin.registry import installed
from catsdk.schema import Schema, refusing
