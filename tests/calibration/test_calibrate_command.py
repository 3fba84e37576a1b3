"""`catsdk calibrate`"""

import json

import pytest

import catsdk
from catsdk import Bank, Item
from catsdk.formats import write_responses
from catsdk.store import Store
from tests.calibration.truth import answers_to, matrix_of, true_bank
from tests.support import cli

TRUTH = true_bank("2pl", 8)


@pytest.fixture
def log(tmp_path):
    write_responses(answers_to(TRUTH, 500), tmp_path / "log.csv")
    return tmp_path / "log.csv"


@pytest.fixture
def stored():
    new = [Item(id=item.id, status="pretest", stem="New") for item in TRUTH.items[6:]]
    with Store() as store:
        store.banks.save(Bank(items=[*TRUTH.items[:6], *new], scale="ours"), "maths")


def test_the_file_holds_what_python_gets(log, tmp_path):
    shown = cli("calibrate", log, "--model", "rasch", "--out", tmp_path / "out.csv").stdout
    expected = catsdk.calibrate(log, "rasch")
    assert catsdk.read_bank(tmp_path / "out.csv") == expected.bank
    assert "8 of 8 items calibrated from 4,000 answers of 500 examinees" in shown
    assert expected.items["q7"].with_error("b") in shown


def test_json_and_the_report_name_what_was_kept_out(tmp_path):
    rows = [",".join(map(str, [*row + 1, 2])) for row in matrix_of(TRUTH, 300)]
    (tmp_path / "wide.csv").write_text("\n".join(["a,b,c,d,e,f,g,h,<script>", *rows]))
    options = "--read", "lowest_score=1", "--option", "points=41", "--no-priors", "--json"
    report = tmp_path / "report.html"
    document = json.loads(
        cli("calibrate", tmp_path / "wide.csv", *options, "--report", report).stdout
    )
    assert document["problems"] == {"<script>": "all right"}
    assert (document["converged"], document["saved"]) == (True, [])
    assert "41 quadrature points" in document["note"]
    assert set(document["items"][0]["standard_errors"]) == {"a", "b"}
    assert "&lt;script&gt;" in report.read_text()
    assert "<script>" not in report.read_text()


@pytest.mark.usefixtures("stored")
def test_stored_anchors_get_a_new_version(log):
    assert "not saved" in cli("calibrate", log, "--anchors", "maths", "--dry-run").stdout
    assert "Saved as maths@2" in cli("calibrate", log, "--anchors", "maths").stdout
    assert (
        "has been saved since"
        in cli("calibrate", log, "--anchors", "maths@1", "--go-live", fails=True).output
    )
    cli("calibrate", log, "--anchors", "maths", "--go-live")
    versions = [catsdk.open_bank(f"maths@{version}") for version in (1, 2, 3)]
    assert [bank["q7"].status for bank in versions] == ["pretest", "pretest", "live"]
    assert (versions[2].scale, versions[2]["q7"].stem) == ("ours", "New")
    assert versions[2]["q7"].parameters == pytest.approx(TRUTH["q7"].parameters, abs=0.4)


def test_mistakes_are_refused_before_any_work(log, tmp_path):
    before = log.read_bytes()
    for arguments, cause in [
        ((), "either a file"),
        ((log, "--sessions", "maths"), "either a file"),
        ((log, "--out", log), "holds the responses"),
        ((log, "--out", tmp_path / "nowhere" / "out.csv"), "no such folder"),
        ((log, "--option", "tolerance"), "KEY=VALUE"),
        ((log, "--read", "bank=1"), "bank"),
        (("--sessions", "absent"), "absent"),
    ]:
        assert cause in cli("calibrate", *arguments, fails=True).output
    assert log.read_bytes() == before


def test_repeated_options_for_reading_add_up(tmp_path):
    rows = [",".join(map(str, [n, 12, 7, *row])) for n, row in enumerate(matrix_of(TRUTH, 100))]
    (path := tmp_path / "wide.csv").write_text("\n".join(["Pupil,Age,1.50,a,b,c,d,e,f,g,h", *rows]))
    reads = "--read=ignore=Age", "--read=ignore=1.50", "--read=columns.Pupil=examinee_id"
    assert "8 of 8 items calibrated from 800 answers" in cli("calibrate", path, *reads).stdout
    for mistake in ["bank=1"], ["columns=3", "columns.a=b"], ["sheet=1", "sheet=2"]:
        assert (
            "Error" in cli("calibrate", path, *(f"--read={m}" for m in mistake), fails=True).output
        )


def test_a_table_with_many_parameters_shows_the_first_of_a_series(tmp_path):
    steps = {f"b{k}": (k - 5) / 2 for k in range(1, 10)}
    bank = Bank(items=[Item(id=f"q{n}", model="grm", parameters={"a": 1, **steps}) for n in "123"])
    study = catsdk.simulate(catsdk.AdaptiveTest(bank), examinees=400, seed=1)
    write_responses(study.responses(), tmp_path / "log.csv")
    shown = cli("calibrate", tmp_path / "log.csv", "--model", "grm").stdout
    assert "item model status answers a b1 ─" in " ".join(shown.split())
    assert "Not shown: b2 to b9. For all, add --json" in shown
