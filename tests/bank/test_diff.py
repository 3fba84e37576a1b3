from catsdk import Bank, Item, Prior, Stimulus
from catsdk.bank.diff import diff_banks
from tests.support import random_bank


def fields(changes):
    return [(change.id, change.field, change.old, change.new) for change in changes]


def test_a_name_or_a_version_is_no_difference():
    assert not diff_banks(random_bank(5), random_bank(5).replace(name="b", version=2))


def test_each_kind_of_difference_is_named():
    old = Bank(
        items=[Item(id="kept", model="2pl", parameters={"a": 1, "b": 0}), Item(id="gone")],
        stimuli=[Stimulus(id="s", text="old")],
    )
    kept = Item(id="kept", model="2pl", parameters={"a": 1, "b": 2}, attributes={"area": "x"})
    new = Bank(items=[Item(id="new"), kept], stimuli=[Stimulus(id="s")], population=Prior(mean=0.5))
    diff = diff_banks(old, new)
    assert (diff.items.added, diff.items.removed, diff.items.reordered) == (
        ["new"],
        ["gone"],
        False,
    )
    assert fields(diff.items.changed) == [
        ("kept", "parameters.b", 0, 2),
        ("kept", "attributes.area", None, "x"),
    ]
    assert fields(diff.stimuli.changed) == [("s", "text", "old", "")]
    assert fields(diff.settings) == [("", "population.mean", 0, 0.5)]


def test_order_alone_is_a_difference():
    bank = random_bank(3)
    diff = diff_banks(bank, bank.replace(items=bank.items[::-1]))
    assert diff and diff.items.reordered and not diff.items.changed
