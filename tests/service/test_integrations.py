import re
import socket

import pytest

import catsdk
from tests.docs.examples import run_examples
from tests.support import ROOT, require


def test_the_three_integrations_give_the_librarys_score(tmp_path):
    require("curl", "jq", "node")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    printed = run_examples(ROOT / "docs" / "integrations.md", tmp_path, PORT=str(port))
    bank = catsdk.read_bank(tmp_path / "items.csv")
    session = catsdk.AdaptiveTest(bank, stop={"max_items": 3}).start()
    while item := session.next_item():
        session.answer(item.id, score=int(item.id != "q4"))
    found = {name: float(theta) for name, theta in re.findall(r"(?m)^(\w+): (-?\d\S+)$", printed)}
    expected = dict.fromkeys(["Python", "curl", "JavaScript"], session.result.theta)
    assert found == pytest.approx(expected, abs=1e-12), printed
