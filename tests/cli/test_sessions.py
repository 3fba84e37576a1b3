import csv
import json
from pathlib import Path

import pytest

import catsdk
from catsdk.store.tables import steps
from tests.store.support import finish, prepare
from tests.support import cli


@pytest.fixture(autouse=True)
def sat(tmp_path, monkeypatch, scratch_database):
    monkeypatch.chdir(tmp_path)
    with catsdk.Store() as store:
        state = finish(prepare(store).sessions, store.sessions.start("d", examinee_id="=ann"), "B")
        store.sessions.start("d", examinee_id="bob")
    return state


def run(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)


def exported(rows):
    cli("sessions", "export", "out.csv", "--rows", rows, "--bank", "b")
    return list(csv.DictReader(Path("out.csv").read_text().splitlines()))


def test_list_and_show(sat):
    assert [each["examinee_id"] for each in run("sessions", "list")] == ["bob", "=ann"]
    assert "bob" not in cli("sessions", "list", "--finished").output
    assert "no stored bank" in cli("sessions", "list", "--bank", "typo", fails=True).output
    shown = run("sessions", "show", sat.id, "--explain")
    assert [step["item_id"] for step in shown["steps"]] == sat.result.item_ids
    assert (shown["result"]["theta"], len(shown["explanation"]["picks"])) == (sat.result.theta, 5)
    assert "Level: fail" in cli("sessions", "show", sat.id).output


def test_a_corrected_key_reaches_every_export(sat):
    cli("bank", "edit", "b", sat.result.item_ids[0], "--set", "key=B")
    assert "Rescored 1 of 1 sessions by b@2" in cli("sessions", "rescore", "b").output
    ann, bob = exported("results")
    assert float(ann["theta"]) > float(ann["original_theta"]) == sat.result.theta
    assert (ann["examinee_id"], bob["theta"]) == ("'=ann", "")
    first, *_, waiting = exported("answers")
    assert (first["response"], first["score"], first["original_score"]) == ("B", "1", "0")
    assert waiting["outcome"] == "pending"
    exported("responses")
    assert catsdk.read_responses("out.csv").scores.tolist() == [1, 0, 0, 0, 0]
    assert "Before rescoring" in cli("sessions", "show", sat.id).output


def test_audit(sat):
    assert run("sessions", "audit") == {"audited": 2, "differences": {}}
    with catsdk.Store() as store, store.database.write() as connection:
        connection.execute(steps.update().where(steps.c.position == 1).values(score=1))
    assert "is picked" in cli("sessions", "audit", sat.id, fails=True).output


def test_abandon():
    assert run("sessions", "abandon", "--idle-hours", 1) == {"ended": []}
    assert len(run("sessions", "abandon", "--idle-hours", 0)["ended"]) == 1


def test_erase_asks_first():
    cli("sessions", "erase", "bob", input="n\n", fails=True)
    assert run("sessions", "erase", "bob", "--yes") == {"erased": 1}
    assert len(run("sessions", "list")) == 1


def test_backup_and_restore():
    assert run("db", "backup", "copy.db")["rows"]["catsdk_session"] == 2
    saved = Path("copy.db").read_bytes()
    assert "exists already" in cli("db", "backup", "copy.db", fails=True).output
    assert "not empty" in cli("db", "restore", "copy.db", fails=True).output
    cli("db", "restore", "copy.db", "--db", "new.db")
    assert run("sessions", "list", "--db", "new.db") == run("sessions", "list")
    assert Path("copy.db").read_bytes() == saved
    Path("empty.db").touch()
    assert "not a catsdk backup" in cli("db", "restore", "empty.db", fails=True).output
    assert "no database" in cli("db", "backup", "x.db", "--db", "typo.db", fails=True).output


def test_designs():
    assert run("designs", "save", "d", "b@1", "--max-items", 3)["version"] == 2
    assert run("designs", "show", "d@1")["keys"]["stop"]["max_items"] == 5
    assert "b@1" in cli("designs", "list").output
