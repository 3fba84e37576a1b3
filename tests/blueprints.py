"""Real blueprints, and a checker for them that shares no code with the solver."""

import csv
import operator
import re
from collections import Counter
from itertools import groupby

import catsdk
from tests.support import SHARED

LENGTHS = {"science": 30, "reading": 30, "fatigue": 12}
COMPARE = {"==": operator.eq, "<": operator.lt, ">=": operator.ge}


def folder(name):
    return SHARED / "data" / "banks" / f"testdesign_{name}"


def real_test(name, selector="fsi", **keys):
    bank, files = catsdk.read_bank(folder(name) / "items.csv"), {}
    if selector == "dlcat":
        files["weights"] = catsdk.train("dlcat", bank, simulate=500, seed=1).weights
        selector = {"name": "dlcat", "weights": "weights"}
    files["table"] = (folder(name) / "constraints.csv").read_bytes()
    keys = {"stop": {"max_items": LENGTHS[name]}} | keys
    return catsdk.AdaptiveTest(bank, files=files, selector=selector, blueprint="table", **keys)


def broken_rules(name, study):
    """{rule: how many of the study's tests break it}, from the files alone."""
    with (
        (folder(name) / "items.csv").open() as items,
        (folder(name) / "constraints.csv").open() as table,
    ):
        bank = [
            {k.upper(): v for k, v in row.items()} | {"ID": row["item_id"]}
            for row in csv.DictReader(items)
        ]
        rules = [rule for rule in csv.DictReader(table) if rule["ONOFF"] != "OFF"]
    matching = [
        {item["ID"] for item in bank if _matches(item, rule["CONDITION"])} for rule in rules
    ]
    broken = Counter()
    for positions in study.items:
        test = [bank[position] for position in positions if position >= 0]
        runs = [passage for passage, _ in groupby(item.get("STIMULUS_ID") for item in test)]
        if len(runs) != len(set(runs)) or len({item["ID"] for item in test}) != len(test):
            broken["passages together, no item twice"] += 1
        for rule, matches in zip(rules, matching, strict=True):
            if not _holds(rule, matches, test, bank):
                broken[rule["CONSTRAINT_ID"]] += 1
    return dict(broken)


def _matches(item, condition):
    for clause in condition.split("&"):
        if found := re.fullmatch(r"!is\.na\((\w+)\)", clause.strip()):
            holds = item[found[1]] != ""
        elif found := re.fullmatch(r"(\w+) %in% c\((.*)\)", clause.strip()):
            holds = item[found[1]] in found[2].replace('"', "").split(", ")
        elif found := re.fullmatch(r'(\w+) == "(.*)"', clause.strip()):
            holds = item[found[1]] == found[2]
        elif found := re.fullmatch(r"(\w+) (==|<|>=) (.*)", clause.strip()):
            holds = COMPARE[found[2]](float(item[found[1]]), float(found[3]))
        else:
            assert re.fullmatch(r"\w*|Per Stimulus", clause), clause
            holds = True
        if not holds:
            return False
    return True


def _holds(rule, matches, test, bank):
    condition, count = rule["CONDITION"], sum(item["ID"] in matches for item in test)
    if rule["TYPE"] == "Order":
        values = [float(item[condition]) for item in test]
        return values == sorted(values)
    if rule["TYPE"] != "Number":
        allowed = {
            "Enemy": (0, 1),
            "Include": (len(matches),),
            "Exclude": (0,),
            "AllOrNone": (0, len(matches)),
        }
        return count in allowed[rule["TYPE"]]
    passages = Counter(item.get("STIMULUS_ID") for item in test)
    if rule["WHAT"] == "Stimulus":
        counts = [len(passages)]
    elif condition == "Per Stimulus":
        counts = passages.values()
    elif condition in bank[0]:
        values = [item[condition] for item in test]
        counts = [values.count(value) for value in {item[condition] for item in bank}]
    else:
        counts = [count]
    return all(int(rule["LB"]) <= count <= int(rule["UB"]) for count in counts)
