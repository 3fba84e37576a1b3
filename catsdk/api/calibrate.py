"""Calibration from files, stored banks and stored sessions."""

import os
from collections.abc import Collection
from typing import Any

from catsdk import calibration
from catsdk.api.banks import open_bank
from catsdk.bank import Bank
from catsdk.bank.responses import Responses
from catsdk.calibration.result import Calibration
from catsdk.errors import DataError

Reference = str | os.PathLike[str]


def calibrate(
    responses: Responses | Reference,
    model: str | None = None,
    items: Bank | Reference | None = None,
    standard_errors: bool = True,
    priors: bool | Collection[str] = True,
    *,
    anchors: Bank | Reference | None = None,
    db: Reference | None = None,
    **settings: Any,
) -> Calibration:
    """Estimate item parameters by marginal maximum likelihood. The result has the new `.bank`.

    `model` is a name such as `2pl`, `rasch` or `grm`, or a mixture such as `3pl+gpcm`. Left out,
    items keep their own, or else take `2pl+gpcm`. `items` adds text and concepts. `priors` may
    also name the parameters that get one. The live items of `anchors` stay fixed, and put the
    others on their scale. A bank is a `Bank`, a file, or a stored name in `db`.

    `settings` are `go_live`, `min_responses`, `options`, `seed` and `progress`.
    """
    described, anchored = (
        bank if bank is None or isinstance(bank, Bank) else open_bank(bank, db)
        for bank in (items, anchors)
    )
    if isinstance(responses, str | os.PathLike):
        from catsdk.formats import read_responses

        responses = read_responses(responses, anchored or described)
    if not isinstance(responses, Responses):
        raise DataError("responses must be a file or `Responses`; see `Responses.from_matrix`")
    return calibration.calibrate(
        responses, model, described, standard_errors, priors, anchors=anchored, **settings
    )
