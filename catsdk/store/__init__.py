"""Banks, designs and sessions in SQLite or PostgreSQL."""

from catsdk.store.banks import BankVersion
from catsdk.store.errors import StoreError, StoreUnavailable, VersionConflict
from catsdk.store.store import Store

__all__ = ["BankVersion", "Store", "StoreError", "StoreUnavailable", "VersionConflict"]
