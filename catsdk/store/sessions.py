"""Stored sessions. A call returns only once what it changed is durably committed.

Open sessions are cached, but the cache is never believed: a step counts only if the database takes
its row, and any other reply comes after a look at the database. So any process can serve any
session at any time.

A method that ends in -ing is its namesake as `Work`, whose commit can be shared.
"""

from __future__ import annotations

import hashlib
import math
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from cachetools import TTLCache
from sqlalchemy import bindparam, select

from catsdk.bank import Item, Response
from catsdk.engine.log import SessionLog, Step
from catsdk.engine.result import Result
from catsdk.errors import AnswerConflict, SessionError
from catsdk.store import steps as rows
from catsdk.store.banks import Banks
from catsdk.store.database import Database
from catsdk.store.designs import Designs
from catsdk.store.errors import StoreUnavailable
from catsdk.store.records import SessionRecord, SessionRecords, unindexed
from catsdk.store.tables import sessions, steps
from catsdk.store.work import Work, Write, complete

if TYPE_CHECKING:
    from catsdk.engine.adaptive_test import AdaptiveTest
    from catsdk.engine.audit import Audit
    from catsdk.engine.session import Session

_SESSIONS_KEPT, _SECONDS_KEPT = 10_000, 3600


@dataclass(frozen=True, slots=True)
class SessionState:
    """A session after `answered` items: either an `item` waits, or there is a final `result`.

    One that has not `begun` has neither. `theta` and `se` are the running estimate. Neither they
    nor all of `item`, which holds its key and parameters, are for the examinee's eyes.
    """

    id: str
    design: str
    examinee_id: str | None
    answered: int
    item: Item | None
    result: Result | None
    theta: float
    se: float
    seconds_left: float | None
    test: AdaptiveTest

    @property
    def finished(self) -> bool:
        return self.result is not None

    @property
    def begun(self) -> bool:
        return self.item is not None or self.finished


class _Held(NamedTuple):
    """A session as the database had it at some time. One thread at a time holds it."""

    id: str
    design: str
    owner: str | None
    session: Session
    result: Result | None = None


class Sessions(SessionRecords):
    """Wherever `owner` is given, the sessions of anyone else do not exist."""

    def __init__(self, database: Database, banks: Banks, designs: Designs) -> None:
        super().__init__(database, banks)
        self._designs = designs
        self._open: TTLCache[str, _Held] = TTLCache(
            _SESSIONS_KEPT, _SECONDS_KEPT, getsizeof=_weight
        )
        self._open_lock = threading.Lock()

    def start(self, design: str, **options: Any) -> SessionState:
        """Make a session of a stored design. The options are those of `starting`."""
        return complete(self._database, self.starting(design, **options))

    def starting(
        self,
        design: str,
        *,
        examinee_id: str | None = None,
        owner: str | None = None,
        request_id: str | None = None,
        repeat_items: bool = False,
        excluded: Iterable[str] | None = None,
        begin: bool = True,
        **opening: Any,
    ) -> Work[SessionState]:
        """`opening` goes to `AdaptiveTest.start`.

        Starting again with the same `request_id`, design, examinee and owner gives the same
        session. In an ability test, an examinee gets no item from an earlier session of this
        design and owner, unless `repeat_items` is set. Without `begin`, it has no item and its
        clock stands still until `begin` is called.
        """
        request = None
        if request_id is not None:
            key = rows.as_json([request_id, design, examinee_id, owner])
            request = hashlib.sha256(key.encode()).hexdigest()
            if earlier := self._requested(request):
                return (yield from self.loading(earlier, owner))
        name, version, bank_version = self._designs.current(design)
        test = self._designs.built(name, version, bank_version)
        avoids_seen = bool(examinee_id) and not repeat_items and test.design.purpose == "ability"
        if avoids_seen:
            excluded = [*(excluded or ()), *self._seen(test, name, str(examinee_id), owner)] or None
        session = test.start(examinee_id=examinee_id, excluded=excluded, **opening)
        if begin:
            _pick_first(session)
        later = {"avoids_seen": True} if avoids_seen and not begin else {}
        held = _Held(_new_id(), name, owner, session)
        header = {
            "id": held.id,
            "design": name,
            "design_version": version,
            "bank": test.bank.name,
            "bank_version": bank_version,
            "examinee_id": session.examinee_id,
            "owner": owner,
            "request": request,
            "started": session.steps[0].asked_at if begin else test.clock(),
            "opening": rows.as_json(dict(session.opening) | later),
            "plugins": rows.as_json(test.plugin_versions),
        }
        statements = [(_HEADER, header)]
        if begin:
            statements.append((_FIRST_STEP, rows.last_row(held.id, name, session)))
        if (yield Write(statements=statements)):
            return self._release(held)
        if request and (rival := self._requested(request)):
            return (yield from self.loading(rival, owner))
        raise StoreUnavailable("the session could not be stored; start it again")

    def begin(self, session_id: str, owner: str | None = None) -> SessionState:
        """As `load`; but a session that has not begun gets its first item, and its clock starts."""
        return complete(self._database, self.beginning(session_id, owner))

    def beginning(self, session_id: str, owner: str | None = None) -> Work[SessionState]:
        record, found = self._record_and_steps(session_id, owner)
        if not found and record.result is None:
            test, opening = self.test_of(record), dict(record.opening)
            if record.avoids_seen:
                seen = self._seen(test, record.design, opening["examinee_id"], record.owner)
                opening["excluded"] = sorted({*(opening["excluded"] or ()), *seen}) or None
            _pick_first(session := test.start(**opening))
            header = {"started": session.steps[0].asked_at, "opening": rows.as_json(opening)}
            first = rows.last_row(record.id, record.design, session)
            if (yield Write(first, [(_BEGIN, header | {"session": record.id})])):
                return self._release(_Held(record.id, record.design, record.owner, session))
        return (yield from self.loading(session_id, owner))

    def load(self, session_id: str, owner: str | None = None) -> SessionState:
        """Where a session stands, with the same item waiting. Ends it if its time is up."""
        return complete(self._database, self.loading(session_id, owner))

    def loading(self, session_id: str, owner: str | None = None) -> Work[SessionState]:
        return self._acting(session_id, owner, lambda session: None)

    def answer(
        self,
        session_id: str,
        item_id: str,
        score: int | None = None,
        response: Response | None = None,
        owner: str | None = None,
    ) -> SessionState:
        """Commit an answer together with the next pick, as `Session.answer` takes it.

        A repeat changes nothing. A different answer to the same item raises `AnswerConflict`.
        """
        return complete(self._database, self.answering(session_id, item_id, score, response, owner))

    def answering(
        self,
        session_id: str,
        item_id: str,
        score: int | None = None,
        response: Response | None = None,
        owner: str | None = None,
    ) -> Work[SessionState]:
        def give(session: Session) -> None:
            if not (session.steps or session.finished):
                raise AnswerConflict("the session has not begun")
            session.answer(item_id, score, response)

        return self._acting(session_id, owner, give, item_id)

    def skip(self, session_id: str, item_id: str, owner: str | None = None) -> SessionState:
        return self.answer(session_id, item_id, response="", owner=owner)

    def abandon(self, session_id: str, owner: str | None = None) -> SessionState:
        """End a session because the examinee left. One that is over stays as it is."""
        return complete(self._database, self._acting(session_id, owner, lambda s: s.abandon()))

    def abandon_idle(self, seconds: float, **filters: Any) -> Sequence[str]:
        """Abandon the open sessions whose item has waited this long. Returns their ids."""
        ended, leave = [], _leave_if_idle(seconds)
        for record in self.each(finished=False, **filters):
            if complete(self._database, self._acting(record.id, None, leave)).finished:
                ended.append(record.id)
        return ended

    def result(self, session_id: str, owner: str | None = None) -> Result:
        """The final result as stored, or as last rescored; of an open session, that so far."""
        return (
            self.record(session_id, owner).result
            or self.load(session_id, owner).result
            or self._read(session_id, owner).session.result
        )

    def log(self, session_id: str, owner: str | None = None) -> SessionLog:
        """All that happened, with the original scores. `test_of(record).resume` takes it."""
        record, found = self._record_and_steps(session_id, owner)
        log = self.test_of(record).log_of(record.opening, [*found], record.stop_reason)
        return log.model_copy(update={"plugins": record.plugins})

    def audit(self, session_id: str, owner: str | None = None) -> Audit:
        """Pick and score again from the stored answers, and compare with what was stored."""
        from catsdk.engine.audit import Audit, audit

        log, record = self.log(session_id, owner), self.record(session_id, owner)
        replay = audit(self.test_of(record), log)
        stored = log.stop_reason and record.original_result
        changed = _result_differences(stored, replay.result) if stored else []
        return Audit(replay.differences + changed, replay.result)

    def test_of(self, record: SessionRecord) -> AdaptiveTest:
        return self._designs.built(record.design, record.design_version, record.bank_version)

    def erase(self, examinee_id: str, owner: str | None = None) -> int:
        erased = super().erase(examinee_id, owner)
        with self._open_lock:
            for held in tuple(self._open.values()):
                if held.session.examinee_id == examinee_id:
                    self._open.pop(held.id, None)
        return erased

    def _acting(
        self,
        session_id: str,
        owner: str | None,
        action: Callable[[Session], object],
        item_id: str | None = None,
    ) -> Work[SessionState]:
        held = self._take(session_id, owner)
        if held is not None and held.session.steps[-1].item_id != item_id:
            held = self._catch_up(held)
        # From here a cached session is current, or is about to settle its waiting item.
        while True:
            held = held or self._read(session_id, owner)
            session, position = held.session, rows.position_of(held.session)
            action(session)
            _carry_on(session)
            if rows.position_of(session) == position:
                return self._release(held)
            row, ending = rows.last_row(held.id, held.design, session), []
            if session.finished:
                held = held._replace(result=session.result)
                when = row["answered_at"] or session.test.clock()
                end = {"finished": when, "result": rows.as_json(held.result)}
                ending.append((_END, end | {"session": held.id}))
            if (yield Write(row, ending)):
                return self._release(held)
            held = None  # another step got there first, or the session has been erased

    def _take(self, session_id: str, owner: str | None) -> _Held | None:
        with self._open_lock:
            held = self._open.pop(session_id, None)
        return held if held and owner in (None, held.owner) else None

    def _release(self, held: _Held) -> SessionState:
        session, result = held.session, held.result
        waiting = session.steps and not result
        state = SessionState(
            id=held.id,
            design=held.design,
            examinee_id=session.examinee_id,
            answered=max(0, rows.position_of(session)),
            item=session.test.bank[session.steps[-1].item_id] if waiting else None,
            result=result,
            theta=result.theta if result else session.cohort.theta.item(),
            se=result.se if result else session.cohort.se.item(),
            seconds_left=None if result else session.seconds_left,
            test=session.test,
        )
        if waiting:
            with self._open_lock:
                self._open[held.id] = held
        return state

    def _catch_up(self, held: _Held) -> _Held | None:
        """With the steps that other processes have added. None where it must be read afresh."""
        with self._database.connect() as connection:
            found = rows.read_rows(connection, held.id, rows.position_of(held.session))
        if not found or found[-1].pick is None:
            return None
        for step in rows.steps_of(found):
            held.session.restore(step)
        return held

    def _read(self, session_id: str, owner: str | None) -> _Held:
        from catsdk.engine.session import Session

        record, found = self._record_and_steps(session_id, owner)
        session = Session(self.test_of(record), record.opening)
        for step in found:
            session.restore(step)
        session.stop_reason = record.stop_reason
        return _Held(record.id, record.design, record.owner, session, record.result)

    def _record_and_steps(
        self, session_id: str, owner: str | None
    ) -> tuple[SessionRecord, Sequence[Step]]:
        record = self.record(session_id, owner)
        found = self.steps(record)
        if found and record.avoids_seen:  # it has begun between the two reads
            return self._record_and_steps(session_id, owner)
        if record.result is None and not (found and found[-1].outcome == "pending"):
            record = self.record(session_id, owner)  # it may have ended between the two reads
        return record, found

    def _requested(self, request: str) -> str | None:
        with self._database.connect() as connection:
            return connection.scalar(_REQUESTED, {"request": request})

    def _seen(
        self, test: AdaptiveTest, design: str, examinee_id: str, owner: str | None
    ) -> Sequence[str]:
        """The items of earlier attempts. Refuses where too few others remain for a whole test."""
        earlier = {"examinee_id": examinee_id, "design": design, "owner": owner}
        with self._database.connect() as connection:
            picks = connection.scalars(_PICKS, earlier).all()
        seen = sorted(id_ for id_ in {rows.read_pick(p).item_id for p in picks} if id_ in test.bank)
        left = test.live_items - sum(test.measurement.live[test.bank.position(id_)] for id_ in seen)
        stop = test.design.stop
        if left < (needed := min(stop.max_items or stop.min_items or 1, test.live_items)):
            raise SessionError(
                f"this examinee has seen all but {left} of the live items, and the test needs "
                f"{needed}; add items, or allow repeats with repeat_items"
            )
        return seen


_REQUESTED = select(sessions.c.id).filter_by(request=bindparam("request"))
_PICKS = (
    select(steps.c.pick)
    .join(sessions)
    .filter_by(examinee_id=bindparam("examinee_id"))
    .where(unindexed("design") == bindparam("design"), steps.c.pick.is_not(None))
    .where(unindexed("owner").is_not_distinct_from(bindparam("owner")))
)
_HEADER, _FIRST_STEP = sessions.insert(), steps.insert()
# Two statements, as the writes of one are sent together and must set the same columns.
_BEGIN = sessions.update().where(sessions.c.id == bindparam("session"))
_END = sessions.update().where(sessions.c.id == bindparam("session"))


def _weight(held: _Held) -> int:
    """In ordinary sessions: one with a long list of items takes the room of many."""
    opening = held.session.opening
    listed = len(opening.available or ()) + len(opening.excluded or ())
    return min(1 + listed // 100, _SESSIONS_KEPT)


def _new_id() -> str:
    """The time in microseconds, so that ids sort in the order of starting, then 72 random bits."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


def _pick_first(session: Session) -> None:
    if session.next_item() is None:
        raise SessionError("no item is open to this examinee")


def _carry_on(session: Session) -> Item | None:
    """The item that waits, in a session that has begun."""
    return session.next_item() if session.steps else None


def _leave_if_idle(seconds: float) -> Callable[[Session], None]:
    def leave(session: Session) -> None:
        waiting = _carry_on(session)
        if waiting and session.test.clock() - session.steps[-1].asked_at >= seconds:
            session.abandon()

    return leave


def _result_differences(stored: Result, replayed: Result) -> list[str]:
    def differs(old: Any, new: Any) -> bool:
        numbers = isinstance(old, float) and isinstance(new, float)
        return not math.isclose(old, new, abs_tol=1e-6) if numbers else old != new

    return [
        f"the stored {name} is {getattr(stored, name)}, but it comes to {getattr(replayed, name)}"
        for name in ("theta", "se", "scores", "complete", "level", "scaled")
        if differs(getattr(stored, name), getattr(replayed, name))
    ]
