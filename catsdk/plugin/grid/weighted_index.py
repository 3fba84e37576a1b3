"""Finding the best item without valuing the bank, for utilities bounded by a weighted sum."""

from collections.abc import Callable

import numpy as np

from catsdk.arrays import Floats, Ints
from catsdk.plugin import kernels
from catsdk.plugin.cohort import Cohort, Pool
from catsdk.plugin.grid.measurement import GridMeasurement
from catsdk.plugin.kernels import FAN, Singles

_ROUNDING = 1 + 1e-4  # covers sums in single precision
_SMALLEST = 1e-15  # products then stay clear of subnormal numbers, which are slow


class WeightedIndex:
    """A tree of similar curves, each node holding the upper envelope of those below it.

    `curves(items)` gives [K, width] values that are never negative.
    """

    def __init__(
        self, measurement: GridMeasurement, curves: Callable[[Ints], Floats], width: int
    ) -> None:
        items = np.flatnonzero(measurement.live)
        capacity = FAN
        while capacity < len(items):
            capacity *= FAN
        features = measurement.curves.difficulty, measurement.curves.steepness
        self._leaves = np.full(-(-len(items) // FAN) * FAN, -1)
        self._leaves[: len(items)] = _similar_together(items, features, capacity)

        # Row r of `branches` is a child of node r // FAN, and stands for node r + 1.
        first_leaf = (capacity - 1) // (FAN - 1) - 1
        self.width = -(-width // 32) * 32  # whole vectors
        branches = np.zeros((first_leaf + len(self._leaves), self.width), dtype=np.float32)
        for start in range(0, len(items), 1024):
            some = self._leaves[start : min(start + 1024, len(items))]
            place = first_leaf + start
            branches[place : place + len(some), :width] = curves(some) * _ROUNDING + _SMALLEST
        self._tree = branches.reshape(-1, FAN, self.width)
        for node in range(len(self._tree) - 1, 0, -1):
            branches[node - 1] = self._tree[node].max(axis=0)

    def padded(self, weights: Floats) -> Singles:
        """Weights in the form that `best` takes."""
        padded = np.zeros((len(weights), self.width), dtype=np.float32)
        padded[:, : weights.shape[1]] = weights + _SMALLEST
        return padded

    def best(
        self,
        cohort: Cohort,
        pool: Pool,
        weights: Singles,
        utilities: Callable[[Ints, Ints], Floats],
        tightness: float,
    ) -> Ints:
        """[N]: the eligible item of most utility, among those of the whole bank.

        `weights` is [N, `self.width`] and positive. `utilities(counts, items)` values
        `counts[n]` items for each examinee in turn, and must never exceed the weighted sum of
        the item's curve. `tightness` is the share of that sum that it usually reaches: a wrong
        guess costs only time.
        """
        arguments, floors = pool.arguments(cohort), np.full(len(cohort), _SMALLEST**3)
        tree = self._tree, self._leaves
        counts, items, bars = kernels.search_tree(arguments, weights, tightness, floors, *tree)
        picks, values = kernels.greatest(counts, items, utilities(counts, items))
        if (unsure := (values < bars) & (picks >= 0)).any():
            floors = np.where(unsure, np.maximum(values, floors), np.inf)
            counts, items, _ = kernels.search_tree(arguments, weights, 0.0, floors, *tree)
            picks[unsure] = kernels.greatest(counts, items, utilities(counts, items))[0][unsure]
        return picks


def _similar_together(items: Ints, features: tuple[Floats, Floats], capacity: int) -> Ints:
    """The order of a k-d tree: halve the items by each feature in turn."""
    places = np.arange(len(items))
    for turn, power in enumerate(range(capacity.bit_length() - 1, FAN.bit_length() - 1, -1)):
        items = items[np.lexsort((-features[(turn + 1) % 2][items], places >> power))]
    return items
