"""Array types. Shapes in docstrings use N examinees, J items of the bank, K items asked about,
C score categories, D traits and G grid points."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Singles = NDArray[np.float32]
Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]
