import json
import signal
import subprocess
import sys

import pytest

import catsdk
from catsdk import Bank, Item, Stimulus
from catsdk.cli.take_screen import print_result
from catsdk.engine.result import Mastery, Result, Subscore
from tests.store.support import BANK
from tests.support import bank_of, cli


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    catsdk.write_bank(BANK, "quiz.csv")


def take(*arguments, typed=""):
    lines = "".join(f"{line}\n" for line in typed.split("/"))
    return json.loads(cli("take", *arguments, "--json", input=lines).stdout)


def test_a_paused_test_ends_as_an_unbroken_one_even_without_its_file(tmp_path):
    unbroken = take("quiz.csv", "--max-items", 4, typed="a/b/a/a")
    paused = take("quiz.csv", "--max-items", 4, typed="a/b/:pause")
    assert (unbroken["result"]["scores"], paused["finished"]) == ([1, 0, 1, 1], False)
    (tmp_path / "quiz.csv").unlink()
    assert not take("--resume", paused["session_id"], typed="a")["finished"]
    assert take("--resume", "last", typed="a")["result"] == unbroken["result"]
    assert "is open" in cli("take", "--resume", "last", fails=True).output


def test_slips_are_asked_again_and_leaving_does_not_pay():
    result = take("quiz.csv", typed="/Z/A/:skip/:quit")["result"]
    assert (result["scores"], result["complete"]) == ([1, 0, 0], False)


@pytest.mark.parametrize(
    ("fields", "typed"),
    [
        ({"options": ["x", "y", "z"], "key": ["A", "C"]}, "a,d/c, a"),
        ({"key": "0.5"}, "half/1,5,5/0,5"),
        ({"key": "New York"}, "new  york"),
        ({}, "yes/2/1"),
    ],
)
def test_each_kind_of_answer(fields, typed):
    catsdk.write_bank(bank_of((1, 0), **fields), "one.json")
    assert take("one.json", typed=typed)["result"]["scores"] == [1]


def test_what_the_examinee_sees():
    fields = {"stem": "Why\x1b[2J?", "key": "secret", "stimulus_id": "s"}
    item = Item(id="q", model="1pl", parameters={"b": 0}, **fields)
    catsdk.write_bank(Bank(items=[item], stimuli=[Stimulus(id="s", text="A tale")]), "one.json")
    output = cli("take", "one.json", input="no\n").output
    assert "A tale\n\nWhy[2J?" in output and "Ability: -0.41 ± 0.91" in output
    assert "secret" not in output


def test_a_models_mastery_is_shown_in_place_of_subscores(capsys):
    more = {
        "subscores": {"sums": Subscore(-1.5, 0.9, 1)},
        "mastery": {"sums": Mastery(0.5, 0.25, 0.75)},
        "expected_total": 12.34,
    }
    print_result(Result(0, 1, ["q"], [1], "max_items", True, **more))
    printed = " ".join(capsys.readouterr().out.split())
    assert "Expected total: 12.3 " in printed
    assert printed.endswith("sums 0.500 0.250 0.750")


def test_files_never_replace_what_is_stored(tmp_path):
    (tmp_path / "quiz.toml").write_text('bank = "quiz.csv"\nstop = {max_items = 1}')
    with catsdk.Store() as store:
        store.banks.save(BANK.replace(items=BANK.items[:2]), "quiz")
        cli("designs", "save", "quiz", "quiz")
        assert take("--design", "quiz.toml", typed="a")["result"]["scores"] == [1]
        assert store.banks.load("quiz").version == store.designs.load("quiz").version == 1
    assert take("--stored", "quiz", typed="a/a")["result"]["stop_reason"] == "pool_exhausted"


def test_a_retake_has_other_items():
    first, second = (
        take("quiz.csv", "--max-items", 1, "--examinee", "ann", typed="a") for _ in "12"
    )
    assert first["result"]["item_ids"] != second["result"]["item_ids"]


def test_ctrl_c_leaves_at_once_and_loses_nothing():
    command = [sys.executable, "-c", "from catsdk.cli import main; main()", "take", "quiz.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(b"a\n")
        process.stdin.flush()
        shown = b""
        while shown.count(b"Choose one: ") < 2:
            shown += process.stderr.read1() or pytest.fail(shown.decode())
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
        assert b"--resume" in process.stderr.read()
    assert take("--resume", "last", typed=":quit")["result"]["scores"] == [1, 0]
