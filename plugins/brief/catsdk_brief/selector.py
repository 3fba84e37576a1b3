"""The item whose answer is expected to settle the most about all the others."""

from typing import Any, cast

import numpy as np

from catsdk.plugin import Cohort, Floats, Ints, Selector, Setting
from catsdk_brief import kernels
from catsdk_brief.measurement import BriefBelief, BriefMeasurement


class VarianceReduction(Selector):
    """An answer moves the traits' mean along Sa, where S is their covariance. A move m lowers the
    expected log loss on the bank by about mᵀHm / 2, where H is the weighted mean information of
    the live items in the population. The utility is the expectation of mᵀHm.
    """

    needs = BriefMeasurement

    def __init__(self, setting: Setting, options: Any) -> None:
        super().__init__(setting, options)
        ogives = self.measurement.ogives
        weights, (chances, rises) = ogives.weights * self.measurement.live, ogives.in_population()
        information = weights * rises**2 / np.maximum(chances * (1 - chances), 1e-12)
        self._metric = (ogives.slopes.T * information) @ ogives.slopes / weights.sum()
        reach = np.vecdot(ogives.slopes @ self._metric, ogives.slopes)
        self._constants = np.column_stack([*ogives[1:4], ogives.variances(), reach])
        self._slopes = ogives.slopes.astype(np.float32)

    def utilities(self, cohort: Cohort, items: Ints) -> Floats:
        normals = cast(BriefBelief, cohort.belief).normals
        left, right = normals.left, normals.right
        # With S = I − LᵀR, aᵀSHSa = aᵀHa − (Ra) · (`across` a).
        bent = left @ self._metric
        across = 2 * bent - (bent @ left.mT) @ right
        rows = np.concatenate([normals.mean[:, None], left, right, across], 1, dtype=np.float32)
        products = rows @ self._slopes.take(items, axis=0).mT
        return kernels.expected_falls(self._constants, np.ascontiguousarray(items), products)
