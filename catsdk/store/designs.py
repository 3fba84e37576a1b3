"""Stored designs, and the tests built from them. A stored design never reads a file."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache, cached
from sqlalchemy import ColumnElement, select

from catsdk import limits
from catsdk.bank import UNNAMED_SCALE, Bank
from catsdk.errors import DesignError
from catsdk.schema import Schema
from catsdk.store.banks import Banks
from catsdk.store.database import Database
from catsdk.store.series import Versioned
from catsdk.store.tables import attachments, design_versions, series

if TYPE_CHECKING:
    from catsdk.engine.adaptive_test import AdaptiveTest, Files

_ATTACHMENT_BYTES = limits.Limit(500_000_000, "bytes in a file of a stored design")
# Built tests are kept by the size of their banks: up to 60 small ones, or 5 of 100,000 items.
_ITEMS_KEPT, _ITEMS_OF_OVERHEAD = 600_000, 10_000


class StoredDesign(Schema):
    """`bank_version` is None where each new session takes the bank's latest version.

    `keys` is the design with its defaults filled in, and its files named by hash.
    """

    name: str
    version: int
    created: datetime
    note: str
    bank: str
    bank_version: int | None
    keys: dict[str, Any]

    @property
    def label(self) -> str:
        return f"{self.name}@{self.version}"


class Designs(Versioned):
    kind = "design"

    def __init__(self, database: Database, banks: Banks) -> None:
        super().__init__(database)
        self._banks = banks
        self._bank = _kept(banks.load, len)
        self._version = cached(LRUCache(1000), lock=threading.Lock())(self._read)
        self.built = _kept(self._build, lambda test: len(test.bank))
        """The test of (design name, its version, the bank's version), built once."""

    def save(
        self,
        name: str,
        bank: str,
        keys: Mapping[str, Any],
        files: Files | None = None,
        note: str = "",
    ) -> StoredDesign:
        """Store the next version of a design, if it builds and differs from the latest.

        `bank` is a stored NAME, or NAME@VERSION to stay on one version. `files` gives the files
        that `keys` name; without it they can name only those stored already, by their hash.
        """
        bank_name, bank_version = self._banks.resolve(bank)
        test = self._assemble(self._bank(bank_name, bank_version), keys, files)
        fields = {"bank": bank_name, "bank_version": None if bank == bank_name else bank_version}
        fields["document"] = json.dumps(test.portable_design)
        with self._database.transaction() as connection:
            version = self.lock(connection, name)
            same = design_versions.select().filter_by(name=name, version=version, **fields)
            if connection.execute(same).first() is None:
                version += 1
                for hashed, content in sorted(test.attachments.items()):
                    _ATTACHMENT_BYTES.check(len(content))
                    insert = self._database.upsert(attachments).on_conflict_do_nothing()
                    connection.execute(insert, {"name": hashed, "content": content})
                new = {"name": name, "version": version, "created": time.time(), "note": note}
                connection.execute(design_versions.insert(), fields | new)
                self._advance(connection, name, version)
        return self._read(name, version)

    def load(self, reference: str) -> StoredDesign:
        """The design NAME, at its latest version, or NAME@VERSION."""
        return self._read(*self.resolve(reference))

    def list(self) -> Sequence[StoredDesign]:
        """The latest version of each design."""
        latest = select(series.c.latest).where(self._is(design_versions.c.name)).scalar_subquery()
        return self._select(design_versions.c.version == latest)

    def history(self, name: str) -> Sequence[StoredDesign]:
        return self._select(design_versions.c.name == self.resolve(name)[0])

    def test(self, reference: str) -> AdaptiveTest:
        """The test that a session begun now would take."""
        return self.built(*self.current(reference))

    def current(self, reference: str) -> tuple[str, int, int]:
        """What `built` takes for a session begun now."""
        design = self._version(*self.resolve(reference))
        bank_version = design.bank_version or self._banks.resolve(design.bank)[1]
        return design.name, design.version, bank_version

    def attachment(self, name: str) -> bytes:
        with self._database.connect() as connection:
            content = connection.scalar(select(attachments.c.content).filter_by(name=name))
        if content is None:
            raise DesignError(f"the design names the file {name!r:.100}, which is not stored")
        return content

    def _build(self, name: str, version: int, bank_version: int) -> AdaptiveTest:
        from catsdk.store.usage import SharedTally

        design = self._version(name, version)
        bank, keys = self._bank(design.bank, bank_version), design.keys
        if bank.scale != UNNAMED_SCALE and (keys.get("levels") or keys.get("reporting")):
            # Cuts that name no scale were set on the unnamed one, and must not pass to this.
            keys = keys | {"scale": keys.get("scale") or UNNAMED_SCALE}
        test = self._assemble(bank, keys, None)
        if test.tally is not None:
            test.tally = SharedTally(self._database, self, name, test)
        return test

    def _assemble(self, bank: Bank, keys: Mapping[str, Any], files: Files | None) -> AdaptiveTest:
        from catsdk.engine.adaptive_test import AdaptiveTest

        if taken := keys.keys() & {"bank", "files", "self"}:
            raise DesignError(f"a stored design has no key {min(taken)!r}")
        return AdaptiveTest(bank, files=files or self.attachment, **keys)

    def _read(self, name: str, version: int) -> StoredDesign:
        columns = design_versions.c
        return self._select((columns.name == name) & (columns.version == version))[0]

    def _select(self, condition: ColumnElement[bool]) -> Sequence[StoredDesign]:
        query = design_versions.select().where(condition).order_by("name", "version")
        with self._database.connect() as connection:
            rows = [row._asdict() for row in connection.execute(query)]
        return [StoredDesign(keys=json.loads(row.pop("document")), **row) for row in rows]


def _kept(make: Any, items_of: Any) -> Any:
    """`make` with a cache. Threads that want the same thing wait for one; others go on."""
    cache: LRUCache = LRUCache(
        _ITEMS_KEPT, lambda made: min(items_of(made) + _ITEMS_OF_OVERHEAD, _ITEMS_KEPT // 2)
    )
    return cached(cache, condition=threading.Condition())(make)
