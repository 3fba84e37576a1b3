"""Scored responses of many examinees, held sparsely."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from catsdk import limits
from catsdk.bank.bank import Bank
from catsdk.errors import DataError, listed


@dataclass(frozen=True, eq=False)
class Responses:
    """One entry per answer, sorted by examinee, with at most one per examinee and item.

    `examinees` and `items` index `examinee_ids` and `item_ids`, which may also name examinees
    and items that have no answer. `raw`, where known, is each response as it was given.
    """

    examinee_ids: Sequence[str] = field(repr=False)
    item_ids: Sequence[str] = field(repr=False)
    examinees: NDArray[np.int32]
    items: NDArray[np.int32]
    scores: NDArray[np.int8]
    raw: NDArray[Any] | None = None

    def __len__(self) -> int:
        return len(self.scores)

    @classmethod
    def from_matrix(
        cls,
        matrix: ArrayLike,
        item_ids: Sequence[str] | None = None,
        examinee_ids: Sequence[str] | None = None,
    ) -> Self:
        """From examinees × items, where NaN or -1 means not given. Ids default to 1, 2, ..."""
        table = np.asarray(matrix)
        if table.ndim != 2 or table.dtype.kind not in "biuf":
            raise DataError("responses must be a table of numbers, examinees by items")
        examinee_ids, item_ids = (
            [str(id_) for id_ in (range(1, size + 1) if ids is None else ids)]
            for ids, size in zip((examinee_ids, item_ids), table.shape, strict=True)
        )
        if (len(set(examinee_ids)), len(set(item_ids))) != table.shape:
            raise DataError(f"a table of shape {table.shape} needs one id for each row and column")
        given = (table != -1) & ~np.isnan(table)
        scores = table[given]
        most = limits.ITEM_CATEGORIES.most - 1
        if (bad := scores[(scores < 0) | (scores > most) | (scores != scores.round())]).size:
            raise DataError(f"scores are whole numbers from 0 to {most}, not {bad[0]}")
        examinees = np.repeat(np.arange(len(table), dtype=np.int32), given.sum(axis=1))
        items = np.broadcast_to(np.arange(table.shape[1], dtype=np.int32), table.shape)[given]
        return cls(examinee_ids, item_ids, examinees, items, scores.astype(np.int8))

    @property
    def offsets(self) -> NDArray[np.int64]:
        """Examinee n's answers are the entries from `offsets[n]` up to `offsets[n + 1]`."""
        everyone = np.arange(len(self.examinee_ids) + 1, dtype=self.examinees.dtype)
        return np.searchsorted(self.examinees, everyone)

    def where(self, keep: NDArray[np.bool_]) -> Self:
        """Only the entries marked in `keep`. The lists of ids stay as they are."""
        raw = None if self.raw is None else self.raw[keep]
        entries = self.examinees[keep], self.items[keep], self.scores[keep]
        return type(self)(self.examinee_ids, self.item_ids, *entries, raw)

    def positions_in(self, bank: Bank) -> NDArray[np.int64]:
        """The bank position of each of `item_ids`."""
        if unknown := [item_id for item_id in self.item_ids if item_id not in bank]:
            raise DataError(f"the responses name items that the bank lacks: {listed(unknown)}")
        return np.array([bank.position(item_id) for item_id in self.item_ids], dtype=np.int64)
