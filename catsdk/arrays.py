"""Array types. Shapes in docstrings use N examinees, J items of the bank, K items asked about,
C score categories, D traits and G grid points."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
