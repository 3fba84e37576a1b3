"""Training from files and stored banks."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from catsdk.api.banks import open_bank
from catsdk.bank import Bank
from catsdk.bank.responses import Responses
from catsdk.errors import DataError
from catsdk.formats import read_responses
from catsdk.formats.files import FilePath, concerning, replacing
from catsdk.plugin.trainer import Trained
from catsdk.studies.training import run_training


def train(
    selector: str,
    bank: Bank | FilePath,
    responses: Responses | FilePath | None = None,
    validation: Responses | FilePath | None = None,
    *,
    out: FilePath | None = None,
    reading: Mapping[str, Any] | None = None,
    db: FilePath | None = None,
    **settings: Any,
) -> Trained:
    """Train a selector for a bank, and write its `.weights` to the file `out`.

    A bank is a `Bank`, a file, or a stored name in `db`. `settings` are `simulate` (a number of
    examinees, in place of responses), `seed`, `options`, `device` and `progress`.
    `reading` holds options of `read_responses`.
    """
    opened = bank if isinstance(bank, Bank) else open_bank(bank, db)
    if out is not None and not Path(out).resolve().parent.is_dir():
        raise DataError(f"{out}: there is no such folder")  # now, not after minutes of training
    learn_from, stop_by = (
        read_responses(log, opened, **reading or {}) if isinstance(log, str | os.PathLike) else log
        for log in (responses, validation)
    )
    trained = run_training(selector, opened, learn_from, stop_by, **settings)
    if out is not None:
        with concerning(out, DataError), replacing(Path(out)) as scratch:
            scratch.write_bytes(trained.weights)
    return trained
