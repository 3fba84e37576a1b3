"""Items, banks and responses: plain data, with no mathematics, files or storage."""

from catsdk.bank.bank import UNNAMED_SCALE, Bank, Prior
from catsdk.bank.item import Item, Media, Option, Response, Status, Stimulus

__all__ = [
    "UNNAMED_SCALE",
    "Bank",
    "Item",
    "Media",
    "Option",
    "Prior",
    "Response",
    "Status",
    "Stimulus",
]
