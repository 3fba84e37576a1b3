"""The stated limits. Input past one is refused at once."""

from typing import NamedTuple

from catsdk.errors import LimitError


class Limit(NamedTuple):
    most: int
    unit: str

    def check(self, amount: int) -> None:
        if amount > self.most:
            raise LimitError(f"the limit is {self.most:,} {self.unit}, and this has {amount:,}")


BANK_ITEMS = Limit(1_000_000, "items in a bank")
FILE_RESPONSES = Limit(200_000_000, "responses in a file")
ITEM_CATEGORIES = Limit(100, "score categories in an item")
SESSION_ITEMS = Limit(1_000, "items in a session")
ITEM_TEXT = Limit(1_000_000, "bytes of text in an item")
RESPONSE_TEXT = Limit(10_000, "characters in a response")
PACKAGE_BYTES = Limit(1_000_000_000, "bytes in an unpacked package")
QUADRATURE_POINTS = Limit(10_001, "quadrature points")
