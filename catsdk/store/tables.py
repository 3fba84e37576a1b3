"""The tables. A change here needs a migration. Times are seconds since 1970, in UTC.

Documents are JSON in text columns, which give back exactly what they were given.
"""

from typing import Any

from sqlalchemy import BigInteger, Double, Text
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel


class Stored(SQLModel, registry=registry()):
    """Has a registry of its own, so that an embedding application's tables stay apart."""


def _text(**options: Any) -> Any:
    return Field(sa_type=Text, **options)


class Series(Stored, table=True):
    """A named bank or design. Writers lock this row, which puts its versions in one line."""

    __tablename__ = "catsdk_series"
    kind: str = _text(primary_key=True)
    name: str = _text(primary_key=True)
    latest: int


class BankVersion(Stored, table=True):
    __tablename__ = "catsdk_bank_version"
    name: str = _text(primary_key=True)
    version: int = Field(primary_key=True)
    created: float = Field(sa_type=Double)
    note: str = _text()
    scale: str = _text()
    items: int
    added: int
    changed: int
    removed: int
    settings: str = _text()


class BankMember(Stored, table=True):
    """An item or a stimulus as it stands from version `since` up to, but not in, `until`."""

    __tablename__ = "catsdk_bank_member"
    bank: str = _text(primary_key=True)
    part: str = _text(primary_key=True)
    id: str = _text(primary_key=True)
    since: int = Field(primary_key=True)
    until: int | None = None
    rank: int = Field(sa_type=BigInteger)
    document: str = _text()


metadata = Stored.metadata
series = metadata.tables["catsdk_series"]
bank_versions = metadata.tables["catsdk_bank_version"]
bank_members = metadata.tables["catsdk_bank_member"]
