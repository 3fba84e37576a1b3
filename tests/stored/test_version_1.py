"""What version 1 of each format stored still opens. Never write these files again."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import catsdk
from tests.engine.test_scores import fine_eap
from tests.support import sit

FOLDER = Path(__file__).parent / "1"


def check_score(result, bank):
    expected = fine_eap([bank[id_] for id_ in result.item_ids], result.scores)
    assert (result.theta, result.se) == pytest.approx(expected, abs=1e-3)


def test_a_dumped_session_goes_on_with_its_bank_design_and_chances():
    test = catsdk.AdaptiveTest.from_file(FOLDER / "design.toml")
    assert (test.bank["q3"].stem, test.bank["q3"].parameters["a"]) == ("What is 3 + 1?", 1.75)
    session = test.resume((FOLDER / "session.json").read_text())
    assert (session.steps[0].response, session.next_item().id) == ("B", "q4")
    check_score(sit(session, 0), test.bank)


def test_a_database_keeps_its_versions_results_and_open_sessions(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript((FOLDER / "database.sql").read_text())
    with catsdk.Store(tmp_path / "old.db") as store:
        banks = [store.banks.load("sums", version) for version in (1, 2)]
        assert [bank["q0"].parameters["b"] for bank in banks] == [-1, -1.25]
        records = {record.examinee_id: record for record in store.sessions.each()}
        assert (records["ada"].result.scores, records["ada"].result.level) == ([1, 0, 1], "pass")
        assert store.sessions.audit(records["ada"].id).passed
        state = store.sessions.load(records["bo"].id)
        assert (state.answered, state.item.id) == (1, "q2")
        while state.item:
            state = store.sessions.answer(state.id, state.item.id, response="B")
        check_score(state.result, banks[1])


@pytest.mark.parametrize(
    ("name", "picks"),
    [("dlcat", "01234"), ("bobcat", "34201"), ("ncat", "32014"), ("maat", "23410")],
)
def test_weights_pick_as_they_did_when_they_were_written(name, picks):
    selector = {"name": name, "weights": str(FOLDER / f"{name}.safetensors")}
    test = catsdk.AdaptiveTest(catsdk.read_bank(FOLDER / "bank.json"), selector=selector)
    assert sit(test.start(seed=1), 1).item_ids == [f"q{number}" for number in picks]
