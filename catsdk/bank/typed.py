"""Comparing answers as people type them."""

import re
import unicodedata
from fractions import Fraction

_NUMBER = re.compile(
    r"([+-]?) ?(?:(?:(\d+) )?(\d+) ?/ ?(\d+)|((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?))"
)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_LONGEST_NUMBER = 100


def same_text(first: str, second: str, case_sensitive: bool = False) -> bool:
    first, second = (" ".join(unicodedata.normalize("NFC", t).split()) for t in (first, second))
    return first == second if case_sensitive else first.casefold() == second.casefold()


def read_number(text: str) -> Fraction | None:
    """The exact value of 0.5, 0,5, 1/2, 1 1/2 or 1,234.5. None for 1,500, which is ambiguous."""
    text = " ".join(text.lower().replace("−", "-").split())
    if len(text) > _LONGEST_NUMBER or _THOUSANDS.fullmatch(text):
        return None
    match = _NUMBER.fullmatch(text.replace(",", "" if _GROUPED.fullmatch(text) else "."))
    if match is None:
        return None
    sign, whole, numerator, denominator, decimal = match.groups()
    if decimal is not None:
        return Fraction(sign + decimal)
    if int(denominator) == 0:
        return None
    size = int(whole or 0) + Fraction(int(numerator), int(denominator))
    return -size if sign == "-" else size
