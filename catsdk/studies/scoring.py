"""Scoring answers that were given elsewhere."""

from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from catsdk.arrays import Ints
from catsdk.bank import Bank
from catsdk.bank.responses import Responses
from catsdk.engine.design import Design
from catsdk.engine.scorer import Scorer
from catsdk.errors import DataError, listed
from catsdk.plugin.compiled import kernel
from catsdk.plugin.draws import examinee_keys
from catsdk.plugin.measurement import UNSCORED

_ANSWERS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Scores:
    """A row for each examinee, in the order of the responses.

    `columns` holds `examinee_id`, `theta`, `se`, `items` and `flags`; with levels, `level` and
    `level_probability`; with a reporting scale, `scaled` and `scaled_se`. Whoever has no answers
    carries the prior, is flagged `no_answers`, and has no level.
    """

    columns: dict[str, Any] = field(repr=False)

    def __len__(self) -> int:
        return len(self.columns["theta"])

    def __getattr__(self, name: str) -> Any:
        if name == "columns" or name not in self.columns:
            raise AttributeError(name)
        return self.columns[name]


def score(bank: Bank, responses: Responses, **keys: Any) -> Scores:
    """Score everyone. `keys` are those of a design, such as `estimator` and `levels`.

    Answers to draft and pretest items do not count. Whoever has fewer answers than the design's
    `stop.min_items` is flagged `incomplete`, and has no level.
    """
    design = Design.checked({key: value for key, value in keys.items() if key != "selector"})
    counting = np.array([item.status in ("live", "retired") for item in bank])
    position_of = responses.positions_in(bank)
    if not counting[position_of].all():
        responses = responses.where(counting[position_of][responses.items])
    offsets = responses.offsets
    lengths = np.diff(offsets)
    scorer = Scorer(bank, design, longest=max(1, int(lengths.max(initial=0))))
    categories = (scorer.measurement.categories * scorer.measurement.calibrated)[position_of]
    answers = offsets, responses.items, responses.scores, position_of, categories

    count = len(lengths)
    theta, se, chance = np.empty((3, count))
    level, raised = np.zeros((2, count), dtype=np.int64)
    names: list[str] = []
    for rows in _batches(lengths):
        items, scores = np.empty((2, len(rows), lengths[rows[0]]), dtype=np.int32)
        if not _tabulate(items, scores, rows, *answers):
            _refuse(responses, categories)
        cohort = scorer.cohort(examinee_keys(0, len(rows)))
        cohort.belief.extend(items, scores)
        theta[rows], se[rows] = cohort.theta, cohort.se = scorer.estimator.estimate(cohort)
        flags = scorer.flags(cohort) | {"incomplete": lengths[rows] < (design.stop.min_items or 0)}
        names = list(flags)
        raised[rows] = sum(flag << bit for bit, flag in enumerate(flags.values()))
        if design.levels:
            level[rows], chance[rows] = scorer.levels(cohort)

    theta[lengths == 0], se[lengths == 0] = scorer.prior.mean, scorer.prior.sd
    texts = [
        "|".join(n for bit, n in enumerate(names) if code >> bit & 1)
        for code in range(1 << len(names))
    ]
    table = {
        "examinee_id": list(responses.examinee_ids),
        "theta": theta,
        "se": se,
        "items": lengths,
        "flags": np.array(texts, dtype=object)[raised].tolist(),
    }
    if design.levels:
        placed = lengths >= (design.stop.min_items or 1)
        named = np.array([*design.levels.names, None])
        table["level"] = named[np.where(placed, level, -1)].tolist()
        table["level_probability"] = np.where(placed, chance, np.nan)
    if design.reporting:
        table["scaled"], table["scaled_se"] = design.reporting.convert(theta, se)
    return Scores(table)


@kernel
def _tabulate(
    item_table: Ints,
    score_table: Ints,
    rows: Ints,
    offsets: Ints,
    items: Ints,
    scores: Ints,
    position_of: Ints,
    categories: Ints,
) -> bool:
    """Lay these examinees' answers out in rows. False if a score is out of range."""
    valid = True
    for row, examinee in enumerate(rows):
        own = slice(offsets[examinee], offsets[examinee + 1])
        asked, given = items[own], scores[own]
        for column in range(len(asked)):
            item = np.uint32(asked[column])
            item_table[row, column], score_table[row, column] = position_of[item], given[column]
            valid &= given[column] < categories[item]
        for column in range(len(asked), item_table.shape[1]):
            item_table[row, column], score_table[row, column] = item_table[0, 0], UNSCORED
    return valid


def _refuse(responses: Responses, categories: Ints) -> NoReturn:
    wrong = np.flatnonzero(responses.scores >= categories[responses.items])
    items = np.unique(responses.items[wrong])
    if bare := [responses.item_ids[item] for item in items if not categories[item]]:
        raise DataError(f"these items were answered but have no parameters: {listed(bare)}")
    entry, item = wrong[0], responses.items[wrong[0]]
    examinee = responses.examinee_ids[responses.examinees[entry]]
    raise DataError(
        f"examinee {examinee} has {responses.scores[entry]} on item {responses.item_ids[item]}, "
        f"which is scored from 0 to {categories[item] - 1}; scores are out of range on "
        f"{listed(responses.item_ids[each] for each in items)}"
    )


def _batches(lengths: Ints) -> list[Ints]:
    """Examinees with similar numbers of answers, the longest of each batch first."""
    order, start, batches = np.argsort(-lengths, kind="stable"), 0, []
    while start < len(order):
        size = min(2048, max(1, _ANSWERS_AT_ONCE // max(1, lengths[order[start]])))
        batches.append(order[start : start + size])
        start += size
    return batches
