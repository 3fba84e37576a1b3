"""Response files, long (a row for each answer) or wide (a column for each item)."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field, field_validator

from catsdk import limits
from catsdk.bank import Bank
from catsdk.bank.responses import Responses
from catsdk.errors import DataError, listed
from catsdk.formats.answers import ABSENT, Coded, Entries, coded, is_score, scored
from catsdk.formats.files import FilePath, concerning, read_bytes
from catsdk.formats.tables.header import column_key
from catsdk.formats.tables.table import MISSING, ROW_NAMES, Table, parse_table, write_table
from catsdk.schema import Schema, refusing

_HEADERS = {
    "examinee_id": "examinee student_id student user_id user person_id person respondent_id "
    "respondent participant_id participant candidate_id candidate subject_id session_id id",
    "item_id": "item question_id question problem_id",
    "score": "correct is_correct resp",
    "response": "answer",
}
_CELLS_AT_ONCE = 4_000_000


class ResponseOptions(Schema):
    repeats: Literal["first", "last", "refuse"] | None = None
    values: Literal["scores", "responses"] | None = None
    missing: tuple[str, ...] = ()
    lowest_score: int = 0
    columns: dict[str, str] = Field(default_factory=dict)
    ignore: tuple[str, ...] = ()
    sheet: str | None = None
    encoding: str | None = None

    @field_validator("missing", "ignore", mode="before")
    @classmethod
    def _as_texts(cls, value: Any) -> list[str]:
        return [str(each) for each in (value if isinstance(value, list | tuple) else [value])]

    @property
    def absent(self) -> tuple[str, ...]:
        return (*MISSING, ".", *self.missing)


def read_responses(path: FilePath, bank: Bank | None = None, **options: Any) -> Responses:
    """Examinees and items keep the order in which they first appear.

    With a bank, raw responses are scored by its keys and kept in `raw`. The options are the
    fields of `ResponseOptions`.
    """
    with concerning(path, DataError):
        with refusing(DataError, "options"):
            chosen = ResponseOptions(**{k: v for k, v in options.items() if v is not None})
        table = parse_table(read_bytes(Path(path)), chosen.sheet, chosen.encoding)
        roles = _roles(table.frame.columns, chosen)
        if is_long := "item_id" in roles:
            entries = _long_entries(table, roles, chosen)
        else:
            entries = _wide_entries(table, roles.get("examinee_id"), bank, chosen)
        del table
        scores = scored(entries, bank, chosen.lowest_score)
        return _in_order(entries, scores, chosen.repeats or ("first" if is_long else "refuse"))


def _roles(headers: list[str], options: ResponseOptions) -> dict[str, str]:
    """The header that holds each of `_HEADERS`."""
    if absent := [name for name in (*options.columns, *options.ignore) if name not in headers]:
        raise DataError(f"there is no column {listed(absent)}; there are: {listed(headers)}")
    if unknown := [name for name in options.columns.values() if name not in _HEADERS]:
        raise DataError(f"columns can be renamed to {listed(_HEADERS)}, not {listed(unknown)}")
    free = [name for name in headers if name not in (*options.ignore, *options.columns)]
    by_key = {column_key(name).replace("_", ""): name for name in reversed(free)}
    roles = {role: header for header, role in options.columns.items()}
    for role, others in _HEADERS.items():
        keys = f"{role} {others}".replace("_", "").split()
        if header := next((by_key[key] for key in keys if key in by_key), None):
            roles.setdefault(role, header)
    return roles


def _long_entries(table: Table, roles: dict[str, str], options: ResponseOptions) -> Entries:
    if options.values == "responses" and (score := roles.pop("score", None)):
        roles.setdefault("response", score)
    if "examinee_id" not in roles or not roles.keys() & {"score", "response"}:
        raise DataError(
            "a long file needs the columns examinee_id, item_id, and score or response; "
            f"there are: {listed(table.frame.columns)}. The option columns renames them"
        )
    limits.FILE_RESPONSES.check(table.frame.height)
    examinees, items = (coded(table.frame[roles[role]]) for role in ("examinee_id", "item_id"))
    scores, raw = (
        coded(table.frame[roles[role]], options.absent) if role in roles else None
        for role in ("score", "response")
    )
    return Entries(examinees, items, scores, raw, table.row_numbers.to_numpy())


class _Cells(NamedTuple):
    rows: NDArray[np.int32]
    columns: NDArray[np.int32]
    values: Coded


def _wide_entries(
    table: Table, id_column: str | None, bank: Bank | None, options: ResponseOptions
) -> Entries:
    frame = table.frame
    names = [name for name in frame.columns if name not in options.ignore]
    if id_column is None and names and _holds_ids(frame[names[0]], bank):
        id_column = names[0]
    names = [name for name in names if name not in (id_column, ROW_NAMES)]
    if not names:
        raise DataError("there is no column of answers")
    cells = _filled_cells([frame[name] for name in names], options.absent)
    if id_column is None:
        numbers = np.arange(frame.height, dtype=np.int32)
        used = np.zeros(frame.height, bool)
        for column in frame:
            used |= (column.str.strip_chars() != "").fill_null(False).to_numpy()
        people = Coded([str(n) for n in range(1, used.sum() + 1)], (used.cumsum() - 1)[numbers])
    else:
        people = coded(frame[id_column])
    examinees = Coded(people.labels, people.codes[cells.rows].astype(np.int32))
    items = Coded(_as_in_bank(names, bank), cells.columns)
    is_raw = options.values == "responses" or (options.values is None and _are_raw(cells.values))
    scores, raw = (None, cells.values) if is_raw else (cells.values, None)
    return Entries(examinees, items, scores, raw, table.row_numbers.to_numpy()[cells.rows])


def _filled_cells(columns: list[pl.Series], absent: tuple[str, ...]) -> _Cells:
    """Row by row, a block at a time, so that memory follows the answers and not the blanks."""
    labels: dict[str, int] = {}
    parts: list[tuple[NDArray[np.int32], ...]] = [(np.empty(0, np.int32),) * 3]
    height, count = max(1, _CELLS_AT_ONCE // len(columns)), 0
    for start in range(0, len(columns[0]), height):
        block = coded(pl.concat([column.slice(start, height) for column in columns]), absent)
        grid = block.codes.reshape(len(columns), -1).T
        rows, places = np.nonzero(grid != ABSENT)
        limits.FILE_RESPONSES.check(count := count + len(rows))
        known = np.array([labels.setdefault(text, len(labels)) for text in block.labels])
        found = rows + start, places, known[grid[rows, places]]
        parts.append(tuple(array.astype(np.int32) for array in found))
    in_rows, in_columns, codes = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return _Cells(in_rows, in_columns, Coded(list(labels), codes))


def _holds_ids(column: pl.Series, bank: Bank | None) -> bool:
    """Whether a first column with an unknown header names the examinees."""
    if column.name == ROW_NAMES:
        return True
    if bank is not None:
        return _as_in_bank([column.name], bank)[0] not in bank
    labels, codes = coded(column, MISSING)
    distinct = len(labels) == np.count_nonzero(codes != ABSENT)
    return distinct and (len(labels) > 10 or not all(map(is_score, labels)))


def _as_in_bank(names: list[str], bank: Bank | None) -> list[str]:
    """Headers spelled as the bank spells them, where that leaves no doubt."""
    if bank is None or all(name in bank for name in names):
        return names
    ids: dict[str, list[str]] = {}
    for item in bank:
        ids.setdefault(column_key(item.id), []).append(item.id)
    matches = [ids.get(column_key(name), []) for name in names]
    spelled = [ids[0] if len(ids) == 1 else name for name, ids in zip(names, matches, strict=True)]
    return spelled if len(set(spelled)) == len(names) else names


def _are_raw(values: Coded) -> bool:
    """Most cells must be no score, so that a typing error does not change how the rest are read."""
    counts = np.bincount(values.codes, minlength=len(values.labels))
    others = np.array([not is_score(label) for label in values.labels], dtype=bool)
    return 2 * counts[others].sum() > counts.sum()


def _in_order(entries: Entries, scores: NDArray[np.int8], repeats: str) -> Responses:
    """Sorted by examinee, in the file's order within each, with one answer for each item."""
    people, items = entries.examinees, entries.items
    kept: Any = slice(None) if (given := scores != ABSENT).all() else np.flatnonzero(given)
    pairs = people.codes[kept].astype(np.int64) * len(items.labels) + items.codes[kept]
    ordered = np.sort(pairs)
    if (ordered[1:] == ordered[:-1]).any():
        series = pl.Series(pairs)
        single = series.is_last_distinct() if repeats == "last" else series.is_first_distinct()
        if repeats == "refuse":
            again = np.flatnonzero(given)[(~single).arg_true()[0]]
            raise DataError(
                f"{entries.place(again)}: {people.labels[people.codes[again]]!r} has answered "
                "this item before. Give the option repeats: first or last"
            )
        kept = np.flatnonzero(given)[single.to_numpy()]
    del pairs, ordered
    examinees = people.codes[kept]
    if (examinees[1:] < examinees[:-1]).any():
        kept = np.arange(len(scores))[kept][np.argsort(examinees, kind="stable")]
    raw = None
    if entries.raw is not None:
        raw = np.array([*entries.raw.labels, None], dtype=object)[entries.raw.codes[kept]]
    codes = people.codes[kept], items.codes[kept]
    return Responses(people.labels, items.labels, *codes, scores[kept], raw)


def write_responses(responses: Responses, path: FilePath) -> None:
    """A long file. An examinee or an item without answers gets a row with its id alone."""
    people = pl.Series(list(responses.examinee_ids), dtype=pl.String)
    items = pl.Series(list(responses.item_ids), dtype=pl.String)
    answers = pl.DataFrame(
        {
            "examinee_id": people.gather(responses.examinees),
            "item_id": items.gather(responses.items),
            "score": responses.scores,
        }
    )
    if responses.raw is not None:
        texts = ["|".join(r) if isinstance(r, list | tuple) else r for r in responses.raw.tolist()]
        answers = answers.with_columns(response=pl.Series(texts, dtype=pl.String, strict=False))
    silent = np.flatnonzero(np.diff(responses.offsets) == 0)
    if len(silent):
        rows = pl.concat([answers, people.gather(silent).to_frame("examinee_id")], how="diagonal")
        answers = rows[np.argsort(np.concatenate([responses.examinees, silent]), kind="stable")]
    unused = items.filter(np.bincount(responses.items, minlength=len(items)) == 0)
    write_table(pl.concat([answers, unused.to_frame("item_id")], how="diagonal"), path)
