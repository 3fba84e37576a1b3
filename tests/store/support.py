from catsdk import Item
from tests.support import random_bank


def keyed(bank):
    """Every item gets the options A and B, of which A is right."""
    fields = {"options": ["right", "wrong"], "key": "A"}
    return bank.replace(items=[Item(**dict(i) | fields | {"stem": f"{i.id}?"}) for i in bank])


BANK = keyed(random_bank(22))
DESIGN = {"stop": {"max_items": 5}, "levels": {"names": ["fail", "pass"], "cuts": [0]}}


def prepare(store):
    store.banks.save(BANK, "b")
    store.designs.save("d", "b", DESIGN)
    return store


def finish(sessions, state, response="A"):
    while not state.finished:
        state = sessions.answer(state.id, state.item.id, response=response)
    return state
