"""Finding the items that the answers cannot determine."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from catsdk.arrays import Bools, Ints
from catsdk.bank import Item
from catsdk.bank.responses import Responses
from catsdk.calibration.choice import ModelChoice
from catsdk.errors import DataError, listed
from catsdk.plugin.compiled import kernel
from catsdk.plugin.model import response_model


@dataclass(frozen=True)
class Screening:
    """Arrays and lists follow the responses' `item_ids`."""

    counts: Ints
    categories: Ints
    models: list[str]
    problems: dict[str, str]
    keep: Bools
    responses: Responses
    """To the items in `keep`."""
    warnings: tuple[str, ...]


def screen(
    responses: Responses, items: Sequence[Item], fixed: Bools, choice: ModelChoice, fewest: int
) -> Screening:
    counts = score_counts(responses)
    categories, stated = _categories(items, counts)
    counts = np.pad(counts, [(0, 0), (0, max(0, categories.max() - counts.shape[1]))])
    chosen = iter(choice.choose(list(compress(items, ~fixed)), categories[~fixed].tolist()))
    models = [
        item.model or "" if fix else next(chosen) for item, fix in zip(items, fixed, strict=True)
    ]

    pooled = {}
    for name in filter(choice.pools_categories, set(compress(models, ~fixed))):
        members = np.array(models) == name
        categories[members & ~stated] = categories[members].max()
        for size in set(categories[members].tolist()):
            pooled[name, size] = counts[members & (categories == size), :size].sum(axis=0).tolist()
    problems, keep = {}, counts.sum(axis=1) > 0
    for place, (row, size) in enumerate(zip(counts.tolist(), categories.tolist(), strict=True)):
        if not fixed[place] and (
            flaw := _flaw(row[:size], fewest, pooled.get((models[place], size)))
        ):
            problems[items[place].id], keep[place] = flaw, False

    responses, warnings = _restricted(responses, keep), []
    labels = linked_sets(responses)
    if (fixed & keep).any():
        if not (linked := np.isin(labels, labels[fixed[keep]])).all():
            unlinked = compress(responses.item_ids, ~linked)
            problems |= dict.fromkeys(unlinked, "no chain of examinees links it to a fixed item")
            responses = _restricted(responses, linked)
            keep[keep.copy()] = linked
    elif (sets := len(np.unique(labels))) > 1:
        warnings.append(
            f"The items fall into {sets:,} sets with no examinee in common. They are on one scale "
            "only if the examinees of every set come from the same population."
        )
    return Screening(counts, categories, models, problems, keep, responses, tuple(warnings))


def score_counts(responses: Responses) -> Ints:
    """[J, C]: how often each item got each score."""
    width = max(2, int(responses.scores.max(initial=0)) + 1)
    return _tally(responses.items, responses.scores, len(responses.item_ids), width)


def _categories(items: Sequence[Item], counts: Ints) -> tuple[Ints, Bools]:
    """How many scores each item has, and whether its key or parameters say so, not the answers."""
    seen = (np.arange(1, counts.shape[1] + 1) * (counts > 0)).max(axis=1)
    stated = np.array([_stated_categories(item) for item in items], dtype=np.int64)
    beyond = np.flatnonzero((stated > 0) & (seen > stated)).tolist()
    if beyond:
        cases = (f"{items[j].id} has {seen[j] - 1}, not 0 to {stated[j] - 1}" for j in beyond)
        raise DataError(f"some scores are beyond their item's range: {listed(cases)}")
    return np.where(stated > 0, stated, np.maximum(seen, 2)), stated > 0


def _flaw(counts: list[int], fewest: int, pooled: list[int] | None) -> str | None:
    """Why an item cannot be estimated. `pooled` are the counts of all that share its steps."""
    total = sum(counts)
    if total < fewest:
        return f"too few answers (under {fewest})" if total else "no answers"
    if total == counts[0]:
        return "all wrong" if len(counts) == 2 else "every answer scored 0"
    if total == counts[-1]:
        return "all right" if len(counts) == 2 else f"every answer scored {len(counts) - 1}"
    if 0 in (used := pooled or counts):
        empty = (score for score, count in enumerate(used) if not count)
        return f"an empty category: no answer scored {listed(empty)}"
    return None


def linked_sets(responses: Responses) -> Ints:
    """A label for each item. Items have the same where a chain of examinees joins them."""
    return _join(responses.examinees, responses.items, len(responses.item_ids))


def _restricted(responses: Responses, keep: Bools) -> Responses:
    """The answers to the items marked in `keep`, without the examinees who are left with none."""
    if not keep.all():
        responses = responses.where(keep[responses.items])
    items, examinees = responses.items, responses.examinees
    item_ids, examinee_ids = responses.item_ids, responses.examinee_ids
    if not keep.all():
        items = (keep.cumsum(dtype=np.int32) - 1)[items]
        item_ids = list(compress(item_ids, keep))
    if not (lengths := np.diff(responses.offsets)).all():
        examinee_ids = list(compress(examinee_ids, lengths))
        examinees = np.arange(len(examinee_ids), dtype=np.int32).repeat(lengths[lengths > 0])
    return Responses(examinee_ids, item_ids, examinees, items, responses.scores, responses.raw)


def _stated_categories(item: Item) -> int:
    if item.parameters and item.model:
        model = response_model(item.model)
        return model.categories(model.parse(item.parameters))
    return 0 if (top := item.top_score) is None else max(top + 1, 2)


@kernel
def _tally(items: Any, scores: Any, item_count: int, width: int) -> Ints:
    counts = np.zeros((item_count, width), np.int64)
    for answer in range(len(items)):
        counts[items[answer], scores[answer]] += 1
    return counts


@kernel
def _root(parents: Ints, item: int) -> int:
    while parents[item] != item:
        parents[item] = item = parents[parents[item]]
    return item


@kernel
def _join(examinees: Any, items: Any, item_count: int) -> Ints:
    parents = np.arange(item_count)
    for answer in range(1, len(items)):
        first, second = parents[items[answer - 1]], parents[items[answer]]
        if first != second and examinees[answer - 1] == examinees[answer]:
            first, second = _root(parents, first), _root(parents, second)
            root = min(first, second)
            parents[first] = parents[second] = root
            parents[items[answer - 1]] = parents[items[answer]] = root
    return np.array([_root(parents, item) for item in range(item_count)])
