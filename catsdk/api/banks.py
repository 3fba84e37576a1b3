"""Finding the bank that a user names."""

import os
from pathlib import Path

from catsdk.bank import Bank
from catsdk.errors import NotFound


def open_bank(reference: str | os.PathLike[str], db: str | os.PathLike[str] | None = None) -> Bank:
    """The bank in a file, or the stored bank NAME or NAME@VERSION. A file comes first."""
    if is_file(reference):
        from catsdk.formats import read_bank

        return read_bank(Path(reference))
    from catsdk.store import Store

    with Store(db) as store:
        try:
            return store.banks.load(os.fspath(reference))
        except NotFound as error:
            if not Path(reference).suffix:
                raise
            raise NotFound(f"there is no file {reference}, and {error}") from None


def is_file(reference: str | os.PathLike[str]) -> bool:
    return os.path.isfile(reference)  # noqa: PTH113 (Path.is_file raises for an overlong name)
