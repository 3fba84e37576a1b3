"""Ranking losses, [N] each, on lists that are sorted by the network's output.

`scores` [N, Q] fall along each row, a lower one of `errors` [N, Q] marks a better item, and
`listed` [N, Q] is false for the padding at a row's end.
"""

from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy

Penalty = Literal["1", "q-j", "k", "(q-j)k"]
_ABSENT = -1e4  # a score whose exponential is 0


def pairwise(
    scores: Tensor, errors: Tensor, listed: Tensor, penalty: Penalty, margin: float, by_gap: bool
) -> Tensor:
    """Eq. 8. It is as printed with `margin` 0, where a constant output minimises it, and without
    `by_gap`, which makes a pair count in proportion to the difference between its errors."""
    q = listed.sum(dim=1)[:, None, None]
    k = torch.arange(1, scores.shape[1] + 1, device=scores.device)
    j = k[:, None]
    weight = (j <= q) * (q - j if "q-j" in penalty else 1)
    weight = weight.to(scores.dtype) * ((k < q) * (k if "k" in penalty else 1)).to(scores.dtype)
    gaps = errors[:, :, None] - errors[:, None]
    order = gaps.sign()
    differs = order.abs()
    if by_gap:
        weight = weight * gaps.abs()
    leads = scores[:, :, None] - scores[:, None]
    return (weight * ((order + 1 - differs) * leads + margin * differs).relu()).sum(dim=(1, 2))


def listmle(scores: Tensor, errors: Tensor, listed: Tensor) -> Tensor:
    """Minus the log-probability of the true order, drawn best first by the softmax."""
    worst_first = errors.masked_fill(~listed, torch.inf).argsort(dim=1, descending=True)
    ordered = scores.masked_fill(~listed, _ABSENT).gather(1, worst_first)
    return ((ordered.logcumsumexp(dim=1) - ordered) * listed.gather(1, worst_first)).sum(dim=1)


def listnet(scores: Tensor, errors: Tensor, listed: Tensor) -> Tensor:
    """The cross-entropy between the chances of coming first, by the labels and by the scores."""
    target = _relevance(errors, listed).masked_fill(~listed, _ABSENT).softmax(dim=1)
    return -(target * scores.masked_fill(~listed, _ABSENT).log_softmax(dim=1)).sum(dim=1)


def setrank(scores: Tensor, errors: Tensor, listed: Tensor) -> Tensor:
    """The attention rank loss: the binary cross-entropy of each item's share of the attention,
    which by the labels goes only to the relevant items."""
    relevance = _relevance(errors, listed)
    target = relevance.where(listed & (relevance > 0), _ABSENT).softmax(dim=1) * listed
    shares = scores.masked_fill(~listed, _ABSENT).softmax(dim=1)
    return binary_cross_entropy(shares, target, reduction="none").sum(dim=1)


def _relevance(errors: Tensor, listed: Tensor) -> Tensor:
    """The errors of a list differ by thousandths, so its labels are their standard scores."""
    count = listed.sum(dim=1, keepdim=True)
    gains = ((errors * listed).sum(dim=1, keepdim=True) / count - errors) * listed
    return gains / (gains.square().sum(dim=1, keepdim=True) / count).sqrt().clamp(min=1e-6)


LISTWISE = {"listmle": listmle, "listnet": listnet, "setrank": setrank}
