import pytest

from tests.docs.compatibility import CONTROLS, RULES, line, names, tables
from tests.support import ROOT


@pytest.mark.parametrize(
    ("title", "name"), [(title, name) for title, table in tables().items() for name in table[1]]
)
def test_each_pair_works_or_is_refused_as_the_docs_say(title, name):
    columns, _, fill = tables()[title]
    page = (ROOT / "docs" / "compatibility.md").read_text(encoding="utf-8")
    table = page.partition(f"## {title}\n")[2].partition("##")[0].splitlines()
    assert line(columns) in table, "run `make docs`"
    assert line([f"`{name}`", *fill(name)]) in table


def test_every_control_and_rule_is_tried():
    assert sorted({key for keys in CONTROLS.values() for key in keys}) == names("controls")
    assert sorted(RULES) == names("stopping_rules")
