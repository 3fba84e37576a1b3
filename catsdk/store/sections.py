"""The sections that platforms create through the 1EdTech API. Each is its owner's alone."""

import time
from typing import Any

from sqlalchemy import Select, bindparam, select

from catsdk.errors import NotFound
from catsdk.store.database import Database
from catsdk.store.steps import as_json
from catsdk.store.tables import sections

_DESIGN, _DOCUMENT = (
    select(column).filter_by(id=bindparam("id"), owner=bindparam("owner"))
    for column in sections.c["design", "document"]
)


class Sections:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, section_id: str, owner: str, design: str, document: object) -> None:
        """A section that has this id already stays as it is."""
        row = {"id": section_id, "owner": owner, "design": design, "document": as_json(document)}
        insert = self._database.upsert(sections).on_conflict_do_nothing()
        with self._database.write() as connection:
            connection.execute(insert, row | {"created": time.time()})

    def design(self, section_id: str, owner: str) -> str:
        return self._read(_DESIGN, section_id, owner)

    def document(self, section_id: str, owner: str) -> str:
        return self._read(_DOCUMENT, section_id, owner)

    def delete(self, section_id: str, owner: str) -> None:
        """Its sessions and their results are kept."""
        self.design(section_id, owner)
        with self._database.write() as connection:
            connection.execute(sections.delete().filter_by(id=section_id, owner=owner))

    def _read(self, query: Select[Any], section_id: str, owner: str) -> str:
        with self._database.connect() as connection:
            found = connection.scalar(query, {"id": section_id, "owner": owner})
        if found is None:
            raise NotFound(f"there is no section {section_id!r:.80}")
        return found
