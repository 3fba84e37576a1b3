import pytest

from catsdk import Item, NotFound
from catsdk.engine.adaptive_test import AdaptiveTest
from catsdk.store.rescoring import rescore
from tests.store.support import BANK, DESIGN, finish, prepare


@pytest.fixture
def sat(store):
    """A session that answered B, which the key calls wrong, to everything."""
    return finish(prepare(store).sessions, store.sessions.start("d"), "B")


def edit(store, item_ids, **fields):
    store.banks.edit("b", item_ids, lambda item: Item(**dict(item) | fields))


def theta_of(item_ids, scores):
    session = AdaptiveTest(BANK, **DESIGN).start(available=item_ids)
    while item := session.next_item():
        session.answer(item.id, score=scores[item_ids.index(item.id)])
    return session.result.theta


def test_a_corrected_key_changes_the_result_and_keeps_the_original(store, sat):
    given, sessions = sat.result.item_ids, store.sessions
    sessions.start("d")
    edit(store, given[:4], key="B", parameters={"a": 3, "b": 3})  # only the key may count
    assert len(rescore(store, "b", dry_run=True).changed) == 1
    assert sessions.result(sat.id) == sat.result

    report = rescore(store, "b")
    assert (report.examined, report.still_open) == (1, 1)
    assert report.changed[0].scores == dict.fromkeys(given[:4], (0, 1))
    result = sessions.result(sat.id)
    assert (result.scores, result.level, sat.result.level) == ([1, 1, 1, 1, 0], "pass", "fail")
    assert result.theta == pytest.approx(theta_of(given, result.scores))
    assert sessions.load(sat.id).result == result
    assert sessions.responses("b").scores.tolist() == result.scores
    assert sessions.record(sat.id).original_result == sat.result
    assert sessions.audit(sat.id).passed
    assert rescore(store, "b").changed == []


def test_corrections_add_up_and_can_be_withdrawn(store, sat):
    first, second, *_ = sat.result.item_ids
    edit(store, [first, second], key="B")
    for item_id, scores in (first, [1, 0]), (second, [1, 1]):
        rescore(store, "b", [item_id])
        assert store.sessions.result(sat.id).scores[:2] == scores
    edit(store, [first, second], key="A")
    rescore(store, "b")
    assert rescore(store, "b@2").changed == []
    assert store.sessions.result(sat.id).scores == sat.result.scores
    assert len(store.sessions.record(sat.id).rescorings) == 3
    with pytest.raises(NotFound):
        rescore(store, "b", ["typo"])


def test_moving_the_options_is_no_correction(store, sat):
    first = sat.result.item_ids[0]
    edit(store, [first], options=["wrong", "right"], key="B")
    report = rescore(store, "b")
    assert (report.changed, list(report.passed_over)) == ([], [first])


def test_scores_from_elsewhere_stand(store):
    state = prepare(store).sessions.start("d")
    later = store.sessions.answer(state.id, state.item.id, score=1)
    store.sessions.answer(state.id, later.item.id, score=1, response="B")
    store.sessions.abandon(state.id)
    edit(store, [state.item.id, later.item.id], key=[], scores={"A": 1})
    report = rescore(store, "b")
    assert (report.changed, len(report.passed_over)) == ([], 2)


def test_moving_the_options_withdraws_no_correction(store, sat):
    first = sat.result.item_ids[0]
    edit(store, [first], key="B")
    rescore(store, "b")
    edit(store, [first], options=["wrong", "right"], key="A")  # the same text is still the key
    report = rescore(store, "b")
    assert (report.changed, list(report.passed_over)) == ([], [first])
    assert store.sessions.result(sat.id).scores[0] == 1
