"""Reading, exporting and erasing a client's own sessions."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Annotated, Literal

from fastapi import Query
from fastapi.responses import StreamingResponse
from pydantic import Field

from catsdk import formats
from catsdk.api.sessions import answers_table, results_table
from catsdk.engine.log import SessionLog
from catsdk.engine.result import Result
from catsdk.schema import Schema
from catsdk.service.guard import Call, guarded_router
from catsdk.service.message import Message
from catsdk.store import SessionRecord, Store
from catsdk.store.records import PAGE

router = guarded_router("deliver", "manage", prefix="/v1", tags=["results"])
erasing = guarded_router("manage", prefix="/v1", tags=["results"])


class Filters(Message):
    design: str | None = None
    bank: str | None = None
    examinee_id: str | None = None
    finished: bool | None = None


class Paging(Filters):
    after: str | None = Field(None, description="The `next` of the page before")
    limit: int = Field(100, ge=1, le=PAGE.most)
    newest_first: bool = False


class Summary(Schema):
    """`result` is null while the session is open."""

    id: str
    design: str
    design_version: int
    bank: str
    bank_version: int
    examinee_id: str | None
    started: datetime
    finished: datetime | None
    result: Result | None


class Page(Schema):
    sessions: list[Summary]
    next: str | None


class Erased(Schema):
    sessions: int


@router.get("/sessions")
async def sessions(call: Call, paging: Annotated[Paging, Query()]) -> Page:
    """Sessions with their results, in the order of starting."""
    service = call.service
    await service.run(service.store.check_filters, dict(paging))
    records = await service.run(service.store.sessions.list, owner=call.owner, **dict(paging))
    return Page(
        sessions=[Summary.model_validate(record, from_attributes=True) for record in records],
        next=records[-1].id if len(records) == paging.limit else None,
    )


@router.get("/sessions/{session_id}/result")
async def result(call: Call, session_id: str) -> Result:
    """The final result. While `stop_reason` is null it is a running estimate: do not show it."""
    return await call.service.call(call.service.store.sessions.result, session_id, call.owner)


@router.get("/sessions/{session_id}/log")
async def log(call: Call, session_id: str) -> SessionLog:
    """Every pick, response, score and time, as `AdaptiveTest.resume` takes them."""
    return await call.service.call(call.service.store.sessions.log, session_id, call.owner)


@router.get(
    "/exports/{rows}.csv",
    response_class=StreamingResponse,
    response_model=None,
    responses={200: {"content": {"text/csv": {}}}},
)
async def export(
    call: Call, rows: Literal["results", "answers"], filters: Annotated[Filters, Query()]
) -> StreamingResponse:
    """A row for each session, or for each item given."""
    store = call.service.store
    await call.service.run(store.check_filters, dict(filters))
    records = store.sessions.each(owner=call.owner, **dict(filters))
    file = await call.service.run_long(_exported, store, records, rows)
    return StreamingResponse(_chunks(file), media_type="text/csv")


@erasing.delete("/sessions")
async def erase(call: Call, examinee_id: str) -> Erased:
    """Delete an examinee's sessions, answers, results and links."""
    service = call.service
    return Erased(sessions=await service.run(service.store.sessions.erase, examinee_id, call.owner))


def _exported(store: Store, records: Iterator[SessionRecord], rows: str) -> IO[bytes]:
    """Written page by page, and whole before any is sent, so that a failure has its status."""
    whole = TemporaryFile()  # noqa: SIM115 (the reply closes it)
    with TemporaryDirectory() as folder:
        part = Path(folder, "part.csv")
        while (page := list(islice(records, PAGE.most))) or not whole.tell():
            table = results_table(page) if rows == "results" else answers_table(store, page)
            formats.write_table(table, part)
            whole.write(
                part.read_bytes().partition(b"\n")[2] if whole.tell() else part.read_bytes()
            )
    whole.seek(0)
    return whole


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while chunk := file.read(1 << 20):
            yield chunk
