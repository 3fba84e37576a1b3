"""Between files and stored sessions: storing a test that is given as files, and exporting."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catsdk import formats
from catsdk.api.banks import find_stored, is_file
from catsdk.store import SessionRecord, Store, StoredDesign
from catsdk.store.series import name_from
from catsdk.store.steps import response_text

if TYPE_CHECKING:
    import polars as pl

_SESSION_COLUMNS = {"session_id": str, "examinee_id": str, "design": str, "bank": str}
_RESULT_FIELDS = {
    **{"theta": float, "se": float, "scaled": float, "scaled_se": float},
    **{"level": str, "level_probability": float, "complete": bool, "stop_reason": str},
}
_RESULT_COLUMNS = {
    **_SESSION_COLUMNS,
    **{"owner": str, "started": str, "finished": str, **_RESULT_FIELDS, "items": int},
    **{"flags": str, "original_theta": float, "original_level": str},
}
_ANSWER_COLUMNS = {
    **_SESSION_COLUMNS,
    **{"position": int, "item_id": str, "outcome": str, "response": str, "score": int},
    **{"original_score": int, "pretest": bool, "seconds": float},
}


def store_design(
    store: Store,
    bank: str,
    keys: Mapping[str, Any],
    folder: Path,
    name: str | None = None,
    note: str = "",
) -> StoredDesign:
    """Store a design, the files that it names in `folder`, and its bank if that is a file.

    What has no name is given one from its contents, so that it can never become the next version
    of something that examinees are sitting.
    """
    from catsdk.api.designs import files_in

    if is_file(bank):
        found = formats.read_bank(bank).replace(version=None)
        own_name = f"{name_from(Path(bank).stem)[:80]}-{found.fingerprint[:8]}"
        bank = store.banks.save(found, own_name, f"Imported {Path(bank).name}").name
    else:
        find_stored(store, bank)
    if name is None:
        contents = json.dumps([bank, keys], sort_keys=True, default=str)
        name = f"{bank.partition('@')[0][:90]}-{hashlib.sha256(contents.encode()).hexdigest()[:8]}"
    return store.designs.save(name, bank, keys, files_in(folder), note)


def results_table(records: Iterable[SessionRecord]) -> "pl.DataFrame":
    """A row for each session. An open one has no scores yet."""
    return _table(map(_result_row, records), _RESULT_COLUMNS)


def answers_table(store: Store, records: Iterable[SessionRecord]) -> "pl.DataFrame":
    """A row for each item given, whatever became of it."""
    return _table((row for each in records for row in _answer_rows(store, each)), _ANSWER_COLUMNS)


def _session_row(record: SessionRecord) -> dict[str, Any]:
    return {
        "session_id": record.id,
        "examinee_id": record.examinee_id,
        "design": record.design_label,
        "bank": record.bank_label,
    }


def _result_row(record: SessionRecord) -> dict[str, Any]:
    row = _session_row(record) | {"owner": record.owner, "started": record.started.isoformat()}
    if (result := record.result) and (original := record.original_result) and record.finished:
        row |= {name: getattr(result, name) for name in _RESULT_FIELDS}
        row |= {"items": len(result.item_ids), "flags": "|".join(result.flags) or None}
        row |= {"original_theta": original.theta, "original_level": original.level}
        row["finished"] = record.finished.isoformat()
    return row


def _answer_rows(store: Store, record: SessionRecord) -> Iterator[dict[str, Any]]:
    for position, step in enumerate(store.sessions.steps(record), 1):
        yield _session_row(record) | {
            "position": position,
            "item_id": step.item_id,
            "outcome": step.outcome,
            "response": response_text(step.response),
            "score": record.corrections.get(step.item_id, step.score),
            "original_score": step.score,
            "pretest": step.pretest,
            "seconds": step.answered_at and round(step.answered_at - step.asked_at, 3),
        }


def _table(rows: Iterable[dict[str, Any]], columns: Mapping[str, type]) -> "pl.DataFrame":
    import polars as pl

    return pl.DataFrame(
        ([row.get(name) for name in columns] for row in rows), columns, orient="row"
    )
