import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import catsdk
from catsdk.studies.workers import Workers
from tests.support import random_bank


@pytest.fixture(scope="module")
def expected():
    test = catsdk.AdaptiveTest(random_bank(200), stop={"se": 0.4}, exposure={"max_rate": 0.3})
    return catsdk.simulate(test, examinees=2500, seed=1)


def check_while_losing_a_worker(expected, find_worker, **where):
    killed = []

    def progress(done, total):
        if done > total / 2 and not killed:
            killed.append(find_worker())
            os.kill(killed[0], signal.SIGKILL)

    study = catsdk.simulate(expected.test, examinees=2500, seed=1, progress=progress, **where)
    assert killed
    assert np.array_equal(study.items, expected.items)
    assert np.array_equal(study.estimates, expected.estimates)


def test_local_processes_give_the_same_result_even_if_one_is_killed(expected):
    with Workers(2) as team:
        worker = next(team.map(os.getpid, [()]))
        check_while_losing_a_worker(expected, lambda: worker, workers=team)


def test_a_cluster_gives_the_same_result_even_if_a_worker_is_killed(expected):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", silence_logs=50, **options) as cluster:
        check_while_losing_a_worker(
            expected, lambda: cluster.workers[0].pid, cluster=cluster.scheduler_address
        )


def test_a_script_without_the_main_guard_is_told(tmp_path):
    script = tmp_path / "study.py"
    script.write_text(
        "import catsdk\n"
        "bank = catsdk.Bank(items=[catsdk.Item(id='q', model='1pl', parameters={'b': 0})])\n"
        "catsdk.simulate(catsdk.AdaptiveTest(bank), workers=2)"
    )
    run = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert "guard that they need" in run.stderr
