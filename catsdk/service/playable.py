"""Whether an examinee can sit a test through a link: every item shown, and scored from its key."""

from collections import defaultdict
from weakref import WeakKeyDictionary

from catsdk.bank import Item
from catsdk.engine.adaptive_test import AdaptiveTest
from catsdk.errors import DesignError, listed

_faults: WeakKeyDictionary[AdaptiveTest, str] = WeakKeyDictionary()


def givable(test: AdaptiveTest) -> list[Item]:
    statuses = ("live", "pretest") if "pretest" in test.design.controls else ("live",)
    return [item for item in test.bank if item.status in statuses]


def check_playable(test: AdaptiveTest) -> None:
    if test not in _faults:
        _faults[test] = _described_faults(test)
    if faults := _faults[test]:
        raise DesignError(f"this design cannot be sat through a link, as items have {faults}")


def _described_faults(test: AdaptiveTest) -> str:
    found = defaultdict(list)
    for item in givable(test):
        if fault := _fault(item, test.top_scores[test.bank.position(item.id)]):
            found[fault].append(item.id)
    return "; ".join(f"{fault} ({listed(ids)})" for fault, ids in found.items())


def _fault(item: Item, top_score: int) -> str | None:
    if not (item.stem.strip() or item.media):
        return "no text or media to show"
    if not all(option.text.strip() or option.media for option in item.options):
        return "an empty option"
    if item.top_score is None:
        return "no key to score a response by"
    if item.top_score != top_score:
        return "a key whose top score is not their model's"
    return None
