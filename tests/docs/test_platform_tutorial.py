import csv
import json
import re
import socket

import numpy as np
import pytest

from tests.docs.examples import run_examples
from tests.postgres import postgres  # noqa: F401
from tests.support import ROOT, require


def posterior_mean(*answers):
    """From (a, b, score) under a standard normal prior, without catsdk."""
    theta = np.linspace(-8, 8, 1601)
    density = np.exp(-(theta**2) / 2)
    for a, b, score in answers:
        density /= 1 + np.exp((1 - 2 * score) * a * (theta - b))
    return np.average(theta, weights=density)


def test_the_tutorial_scores_alike_embedded_and_served(postgres, tmp_path):  # noqa: F811
    require("curl", "jq", "pgrep")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    page = ROOT / "docs" / "tutorials" / "platform.md"
    printed = run_examples(page, tmp_path, CATSDK_DB=postgres.new_database(), PORT=str(port))

    ann = posterior_mean((1.5, 0, 1), (1.4, 0.7, 0), (1.3, -0.9, 1))
    bob = posterior_mean((1.5, 0, 0), (1.3, -0.9, 0), (1.1, -1.8, 0))
    shown = re.findall(r"(?m)^(?:Embedded|Served): (\S+) standard$", printed)
    assert list(map(float, shown)) == pytest.approx([ann, ann], abs=1e-4), printed
    rows = csv.DictReader((tmp_path / "results.csv").read_text("utf-8-sig").splitlines())
    exported = {row["examinee_id"]: float(row["theta"]) for row in rows}
    assert exported == pytest.approx({"ann": ann, "bob": bob}, abs=1e-4)

    refusals = re.findall(r'(?m)^\{"status":\d.*', printed)
    assert [json.loads(refusal)["status"] for refusal in refusals] == [422, 409]
    assert "Answered after the retry: 1\n" in printed
    assert " died" in (tmp_path / "service.log").read_text()
