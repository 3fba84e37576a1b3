"""The names that `catsdk.calibration` offers."""

from catsdk.calibration.result import Calibration, ItemEstimate
from catsdk.calibration.run import calibrate
