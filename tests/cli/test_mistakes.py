"""Every word of every command, replaced by something wrong. None may end in a traceback."""

import shlex
import shutil

import pytest
from click.testing import CliRunner

import catsdk
from catsdk.cli import main
from tests.support import cli, random_bank

# A word in braces is replaced in turn by each of the wrong words of its kind.
COMMANDS = [
    "bank import {items.csv} --name {more} --metric {1} --population-sd {1} --db {catsdk.db}",
    "bank show {stored} {q1} --limit {3}",
    "bank add {stored} {new} --set {stem=Why?}",
    "bank edit {stored} {q1} --set {b=0.5}",
    "bank retire {stored} {q2}",
    "bank check {items.csv}",
    "bank diff {stored} {items.csv}",
    "bank history {stored}",
    "bank export {stored} {out.csv} --format {csv}",
    "bank link {items.csv} --to {stored} --without {q1} --out {out.csv}",
    "bank report {stored} --responses {log.csv} --alpha {0.05} --max-rate {0.5} --seed {1}",
    "calibrate {log.csv} --model {2pl} --items {items.csv} --out {out.csv}",
    "calibrate log.csv --option {tolerance=0.1} --anchors {stored}",
    "calibrate log.csv --min-responses {5} --read {missing=9} --seed {1} --name {fitted}",
    "db backup {out.db}",
    "db restore {catsdk.db} --db {empty.db}",
    "designs save {test} {stored} --design {design.toml} --max-items {5}",
    "designs show {test}",
    "keys create {platform}",
    "keys revoke {1}",
    "replay {log.csv} --method {2pl:fsi} --steps {2} --seeds {1} --min-examinee-responses {5}",
    "score {items.csv} {log.csv} --estimator {map} --min-items {2} --out {out.csv}",
    "sessions list --limit {5} --after {1} --design {test}",
    "sessions show {1}",
    "sessions export {out.csv}",
    "sessions abandon --idle-hours {1}",
    "sessions rescore {stored} --item {q1}",
    "simulate {items.csv} --selector {fsi} --se {0.5} --max-items {5} --max-rate {0.9}",
    "simulate --design {design.toml} --examinees {20} --seed {1} --slip {0.1} --set {stop.se=0.5}",
    "take {items.csv} --seed {1} --examinee {ada} --max-items {2}",
    "take --stored {test}",
    "take --resume {last}",
    "train {maat} {log.csv} --bank {items.csv} --out {out.bin} --set {rounds=1} --seed {1}",
    "tune-exposure {items.csv} --max-rate {0.9} --rounds {1} --examinees {20} --out {out.json}",
]
ANYWHERE = "", "nothing", "é 名\udcff", "-"
WRONG_FILES = "empty", "noise", "folder", "absent/file"
WRONG_NUMBERS = "-1", "0", "nan", "inf", "1e400", "0,5", "1" + "0" * 20
WRONG_NAMES = "stored@9", "stored@x", "@", "a,b", "a=b=c", "a:b", "x" * 300


def wrong_words(word):
    if word[0].isdigit() and not word[-1].isalpha():
        return (*ANYWHERE, *WRONG_NUMBERS)
    if "=" in word:
        key = word.partition("=")[0]
        values = "", "[", "[[]]", "{a=1}", "true", *WRONG_NUMBERS
        return (*ANYWHERE, "=", f"{key}.x=1", *(f"{key}={value}" for value in values))
    if "." in word:
        ending = word.rpartition(".")[2]
        others = {"items.csv", "log.csv", "design.toml"} - {word}
        return (*ANYWHERE, *(f"{name}.{ending}" for name in WRONG_FILES), *sorted(others))
    return (*ANYWHERE, *WRONG_NAMES)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder, bank = tmp_path_factory.mktemp("prepared"), random_bank(12)
    everything = catsdk.AdaptiveTest(bank, selector="random")
    catsdk.write_bank(bank, folder / "items.csv")
    catsdk.write_responses(catsdk.simulate(everything, None, 80, 1).responses(), folder / "log.csv")
    (folder / "design.toml").write_text('bank = "items.csv"\nstop = {max_items = 3}')
    for ending in "csv", "db", "toml", "json", "bin":
        (folder / f"empty.{ending}").touch()
        (folder / f"noise.{ending}").write_bytes(bytes(range(256)) * 4)
        (folder / f"folder.{ending}").mkdir()
    cli("bank", "import", folder / "items.csv", "--name", "stored", "--db", folder / "catsdk.db")
    cli("designs", "save", "test", "stored", "--db", folder / "catsdk.db")
    return folder


@pytest.mark.parametrize("command", COMMANDS)
def test_no_mistake_shows_a_traceback(command, prepared, tmp_path, monkeypatch):
    words, crashes = shlex.split(command), []
    right = [word.strip("{}") for word in words]
    for place in (place for place, word in enumerate(words) if word != right[place]):
        for number, wrong in enumerate(wrong_words(right[place])):
            monkeypatch.chdir(shutil.copytree(prepared, tmp_path / f"{place}-{number}"))
            typed = [*right[:place], wrong, *right[place + 1 :]]
            result = CliRunner(env={"CATSDK_DB": "catsdk.db"}).invoke(main, typed, "1\n" * 20)
            if not isinstance(result.exception, SystemExit | None):
                crashes.append(f"{right[place]} as {wrong!r:.30}: {result.exception!r:.150}")
    assert not crashes, "\n".join(crashes)
