import json

import pytest

import catsdk
from catsdk import Bank, Item
from catsdk.reports import bank as page
from tests.sitting import changed, sit_in_groups, sit_with_wrong_keys, with_options
from tests.support import cli, random_bank


@pytest.fixture(autouse=True)
def few_plots(monkeypatch):
    monkeypatch.setattr(page, "_MOST_PLOTS", 2)


def saved(folder, bank, responses=None):
    catsdk.write_bank(bank, folder / "bank.json")
    if responses is None:
        return [folder / "bank.json"]
    catsdk.write_responses(responses, folder / "answers.csv")
    return [folder / "bank.json", "--responses", folder / "answers.csv"]


def test_the_page_leads_with_the_wrong_key(tmp_path):
    bank = with_options(random_bank(20))
    files = saved(tmp_path, bank, sit_with_wrong_keys(bank, "dense", {"q7"}, 600))
    printed = cli("bank", "report", *files, "--out", tmp_path / "bank.html").output
    html = (tmp_path / "bank.html").read_text()
    order = "need attention: 1", "q7", "who answered C", "Item curves", "against the population"
    places = [html.index(text) for text in (*order, "Content coverage", "Exposure", "Person fit")]
    assert places == sorted(places)
    assert "is the key wrong?" in printed


def test_json_holds_every_statistic_and_groups_come_from_a_file(tmp_path):
    bank = random_bank(20, "2pl grm")
    responses, groups = sit_in_groups(bank, "dense", 500, 0, changed(bank, q3={"b": 1}))
    lines = [f"{id_},{group},{id_}" for id_, group in groups.items()]
    (tmp_path / "groups.csv").write_text("\n".join(["examinee_id,side,name", *lines]))
    command = (
        "bank",
        "report",
        *saved(tmp_path, bank, responses),
        "--groups",
        tmp_path / "groups.csv",
    )
    found = json.loads(cli(*command, "--json", "--out", tmp_path / "bank.html").stdout)
    assert [row["item_id"] for row in found["dif"] if row["flagged"]] == ["q3"]
    assert any("no DIF by name" in note for note in found["notes"])
    assert {"infit", "s_x2_p", "q1_p", "shift", "rate"} <= found["items"][0].keys()
    assert len(found["persons"]) == found["exposure"]["examinees"] == 1000
    assert "group focal scores lower" in (tmp_path / "bank.html").read_text()
    assert "group base scores higher" in cli(*command, "--by", "side=focal").output
    assert "there are: side, name" in cli(*command, "--by", "age", fails=True).output
    assert "no DIF by name" in cli(*command, "--by", "name", fails=True).output


def test_users_text_stays_text(tmp_path):
    text = "<script>$\\x{$"
    item = Item(id=text, model="2pl", parameters={"a": -1, "b": 0}, stem=text, concepts=text)
    catsdk.write_bank_report(catsdk.monitor(Bank(items=[item], scale=text)), tmp_path / "bank.html")
    html = (tmp_path / "bank.html").read_text()
    assert "<script>" not in html
    assert "Negative slope (error)" in html


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({}, "no item has parameters"), ({"model": "2pl", "parameters": {"a": 1}}, "not valid")],
)
def test_a_bank_without_curves_still_shows_its_content(fields, cause):
    bank = Bank(items=[Item(id="1", concepts="fractions", **fields)])
    html = page.bank_report(catsdk.monitor(bank, catsdk.Responses.from_matrix([[1], [0]])))
    assert all(text in html for text in (cause, "fractions", "Exposure"))


def test_the_page_of_a_large_bank_stays_small():
    html = page.bank_report(catsdk.monitor(random_bank(3000, slope=-1)))
    assert "first 200 of 3,000 items" in html
    assert len(html) < 500_000


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--sessions"], "only a stored bank"),
        (["--alpha", 2], "alpha"),
        (["--by", "x"], "--groups"),
    ],
)
def test_refusals_name_the_cause(tmp_path, arguments, cause):
    files = saved(tmp_path, random_bank(3))
    assert cause in cli("bank", "report", *files, *arguments, fails=True).output
