"""Stored banks. Every change makes a new version, and no version ever changes."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

from pydantic import Field
from pydantic_core import PydanticSerializationError
from sqlalchemy import Connection, Row, select

from catsdk import limits
from catsdk.bank import Bank, Item, Status, Stimulus
from catsdk.bank.collector import collector_paused
from catsdk.errors import BankError, NotFound, listed
from catsdk.plugin.model import item_problems
from catsdk.schema import Schema, refusing
from catsdk.store.errors import VersionConflict
from catsdk.store.members import Changes, Members
from catsdk.store.series import Versioned
from catsdk.store.tables import bank_versions, series


class BankVersion(Schema):
    """One line of a bank's history. The last three count items, against the version before."""

    name: str
    version: int
    created: datetime
    note: str
    scale: str
    items: int
    added: int
    changed: int
    removed: int
    is_new: bool = Field(False, exclude=True)
    """Whether the call that returned it has made it."""

    @property
    def label(self) -> str:
        return f"{self.name}@{self.version}"


_DESCRIBE = select(*(column for column in bank_versions.c if column.name != "settings"))


class Banks(Versioned):
    """A change that changes nothing makes no version, and returns the latest."""

    kind = "bank"

    @collector_paused()
    def save(self, bank: Bank, name: str | None = None, note: str = "") -> BankVersion:
        """Store the whole of `bank` as the next version of `name`, or of its own name.

        A bank that was loaded from `name` is refused if another version has been saved since,
        as that one's changes would be lost. Saving `bank.replace(version=None)` overrides this.
        """
        name = name or bank.name or ""
        _check(bank.items)
        items, stimuli = _documents(bank.items), _documents(bank.stimuli)
        settings = bank.model_dump_json(exclude={"items", "stimuli", "name", "version"})
        with self._database.transaction() as connection:
            latest = self.lock(connection, name)
            changes = Members(connection, name, "items").replace(latest + 1, items)
            stimulus_changes = Members(connection, name, "stimuli").replace(latest + 1, stimuli)
            same = latest and _row(connection, name, latest).settings == settings
            if same and not any(changes + stimulus_changes):
                return _describe(connection, name, latest)
            if latest and bank.name == name and bank.version not in (None, latest):
                raise VersionConflict(
                    f"this change is based on {bank.label}, but {name}@{latest} has been saved "
                    "since; make it again on that version"
                )
            fields = {"scale": bank.scale, "settings": settings, "items": len(bank), "note": note}
            return self._publish(connection, name, latest + 1, changes, fields)

    @collector_paused()
    def load(self, reference: str, version: int | None = None) -> Bank:
        """The bank NAME, at its latest version, or NAME@VERSION."""
        name, version = self.resolve(reference, version)
        with self._database.connect() as connection:
            settings = Bank.model_validate_json(
                '{"items":[],' + _row(connection, name, version).settings[1:]
            )
            items = Members(connection, name, "items").documents(version)
            stimuli = Members(connection, name, "stimuli").documents(version)
        return settings.replace(
            items=list(map(Item.model_validate_json, items)),
            stimuli=list(map(Stimulus.model_validate_json, stimuli)),
            name=name,
            version=version,
        )

    def item(self, reference: str, item_id: str) -> Item:
        """One item, without loading the rest."""
        name, version = self.resolve(reference)
        with self._database.connect() as connection:
            return _items(connection, name, version, [item_id])[0]

    def list(self) -> Sequence[BankVersion]:
        """The latest version of each bank."""
        latest = select(series.c.latest).where(self._is(bank_versions.c.name)).scalar_subquery()
        return self._versions(bank_versions.c.version == latest)

    def history(self, name: str) -> Sequence[BankVersion]:
        """Every version, oldest first."""
        name, version = self.resolve(name)
        return self._versions((bank_versions.c.name == name) & (bank_versions.c.version <= version))

    def add(
        self, name: str, items: Sequence[Item], stimuli: Sequence[Stimulus] = (), note: str = ""
    ) -> BankVersion:
        """Append new items, with any stimuli that they bring."""
        new = Bank(items=tuple(items), stimuli=tuple(stimuli))

        def appended(connection: Connection, latest: int) -> Sequence[Item]:
            if taken := Members(connection, name, "items").read(latest, (i.id for i in new)):
                raise BankError(f"{name} already has these items: {listed(taken)}")
            members, documents = Members(connection, name, "stimuli"), _documents(new.stimuli)
            known = members.read(latest, documents)
            if differ := [id_ for id_ in known if known[id_].document != documents[id_]]:
                raise BankError(f"{name} has other stimuli with these ids: {listed(differ)}")
            members.put(latest + 1, documents)
            return new.items

        if not new.items:
            raise BankError("there are no items to add")
        return self._put(name, appended, note)

    def edit(
        self, name: str, item_ids: Iterable[str], change: Callable[[Item], Item], note: str = ""
    ) -> BankVersion:
        """Replace each of these items by `change(item)`, while other writers wait."""

        def changed(connection: Connection, latest: int) -> Sequence[Item]:
            old = _items(connection, name, latest, item_ids)
            new = [change(item) for item in old]
            if [item.id for item in old] != [item.id for item in new]:
                raise BankError("an edit cannot change an id; add a new item and retire this one")
            return new

        return self._put(name, changed, note)

    def set_status(
        self, name: str, item_ids: Iterable[str], status: Status, note: str = ""
    ) -> BankVersion:
        with refusing(BankError, "item"):
            return self.edit(name, item_ids, lambda i: Item(**dict(i) | {"status": status}), note)

    def _put(
        self, name: str, make_items: Callable[[Connection, int], Sequence[Item]], note: str
    ) -> BankVersion:
        if self.resolve(name)[0] != name:
            raise BankError(f"a version cannot change: leave the @ and the number out of {name}")
        with self._database.transaction() as connection:
            latest = self.lock(connection, name)
            items = make_items(connection, latest)
            _check(items)
            changes = Members(connection, name, "items").put(latest + 1, _documents(items))
            if not any(changes):
                return _describe(connection, name, latest)
            before = _row(connection, name, latest)
            limits.BANK_ITEMS.check(size := before.items + changes.added)
            fields = before._asdict() | {"items": size, "note": note}
            return self._publish(connection, name, latest + 1, changes, fields)

    def _publish(
        self,
        connection: Connection,
        name: str,
        version: int,
        changes: Changes,
        fields: dict[str, Any],
    ) -> BankVersion:
        new = {"name": name, "version": version, "created": time.time()} | changes._asdict()
        connection.execute(bank_versions.insert(), fields | new)
        self._advance(connection, name, version)
        return _describe(connection, name, version).model_copy(update={"is_new": True})

    def _versions(self, condition: Any) -> Sequence[BankVersion]:
        query = _DESCRIBE.where(condition).order_by("name", "version")
        with self._database.connect() as connection:
            return [BankVersion(**row) for row in connection.execute(query).mappings()]


def _row(connection: Connection, name: str, version: int) -> Row[Any]:
    return connection.execute(bank_versions.select().filter_by(name=name, version=version)).one()


def _describe(connection: Connection, name: str, version: int) -> BankVersion:
    query = _DESCRIBE.filter_by(name=name, version=version)
    return BankVersion(**connection.execute(query).mappings().one())


def _items(connection: Connection, name: str, version: int, ids: Iterable[str]) -> Sequence[Item]:
    wanted = dict.fromkeys(ids)
    found = Members(connection, name, "items").read(version, wanted)
    if missing := [id_ for id_ in wanted if id_ not in found]:
        raise NotFound(f"{name}@{version} has no item {listed(map(repr, missing))}")
    return [Item.model_validate_json(found[id_].document) for id_ in wanted]


def _documents(members: Iterable[Item | Stimulus]) -> dict[str, str]:
    try:
        return {member.id: member.model_dump_json(exclude_defaults=True) for member in members}
    except PydanticSerializationError as error:
        raise BankError(f"the bank holds text that is not valid Unicode: {error}") from None


def _check(items: Iterable[Item]) -> None:
    faults = [f"{i.id} ({column}: {text})" for i in items for column, text in item_problems(i)]
    if faults:
        raise BankError(f"these items are not valid: {listed(faults)}")
