import json

import numpy as np
import pytest
from scipy.special import expit

import catsdk
from catsdk import Bank, Item
from catsdk.reports import bank as page
from catsdk.store import Store
from tests.sitting import changed, sit_in_groups, sit_with_wrong_keys, with_options
from tests.support import bank_of, cli, random_bank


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


def test_a_multidimensional_bank_still_shows_its_content():
    parameters = {"a1": 1, "a2": 0.5, "intercept": 0}
    bank = Bank(items=[Item(id="1", model="mirt", parameters=parameters, concepts="fractions")])
    html = page.bank_report(catsdk.monitor(bank, catsdk.Responses.from_matrix([[1], [0]])))
    assert all(text in html for text in ("mirt is not one-dimensional", "fractions", "Exposure"))


def test_a_wrong_key_is_found_in_stored_sessions():
    bank, rng = with_options(bank_of(*[(2, 0)] * 8)), np.random.default_rng(0)
    with Store() as store:
        store.banks.save(bank, "quiz")
        store.designs.save("all", "quiz", {"selector": "random", "stop": {"max_items": 8}})
        assert "no responses yet" in cli("bank", "report", "quiz", "--sessions").output
        for seed, chance in enumerate(expit(2 * rng.normal(size=80))):
            state = store.sessions.start("all", seed=seed)
            while not state.finished:
                right, wrong = "BA" if state.item.id == "q3" else "AB"
                response = right if rng.random() < chance else wrong
                state = store.sessions.answer(state.id, state.item.id, response=response)
    first = json.loads(cli("bank", "report", "quiz", "--sessions", "--json").stdout)["findings"][0]
    assert (first["item_ids"], first["check"]) == (["q3"], "wrong_key")
    assert "answered B" in first["message"]


def test_option_ids_that_look_like_scores_can_be_declared(tmp_path):
    item = Item(**dict(random_bank(1)["q0"]) | {"options": [{"id": "1"}, {"id": "2"}], "key": "2"})
    (tmp_path / "wide.csv").write_text("examinee_id,q0\nann,1\nbob,2\ncy,2\n")
    files = *saved(tmp_path, Bank(items=[item])), "--responses", tmp_path / "wide.csv"
    found = json.loads(cli("bank", "report", *files, "--read", "values=responses", "--json").stdout)
    assert [(row["score"], row["count"]) for row in found["distractors"]] == [(0, 1), (1, 2)]
