"""Each command as a whole process: `python -m tests.benchmarks.commands [WORD ...]`.

A first run starts with no compiled code. The large inputs are ten times the usual ones.
"""

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import catsdk
from tests.benchmarks.timing import print_head, print_row
from tests.support import random_bank

INPUTS = {"usual": (800, 4000), "large": (8000, 40_000)}  # items, and examinees with 50 answers
COMMANDS = [
    "bank import items.csv --name items",
    "bank check items",
    "bank edit items q1 --set b=0.5",
    "bank export items items.xlsx",
    "bank export items items.zip",
    "bank report items --responses log.csv --out bank.html",
    "score items.csv log.csv --out scores.csv",
    "calibrate log.csv --model 2pl --out fitted.csv",
    "calibrate log.csv --model 3pl --report fit.html",
    "calibrate log.csv --model mirt --option dimensions=3 --out mirt.json",
    "simulate items.csv --selector fsi --examinees {examinees}",
    "simulate items.csv --examinees {examinees} --report study.html",
    "replay log.csv --method 2pl:fsi --seeds 1",
    "designs save test items",
    "demo",
]
PEER_SIMULATION = """
import numpy as np, sys
from mirt.cat import CATEngine
from mirt.models import TwoParameterLogistic
table = np.genfromtxt("items.csv", delimiter=",", names=True, usecols=("a", "b"))
model = TwoParameterLogistic(n_items=len(table))
model.set_parameters(discrimination=table["a"].copy(), difficulty=table["b"].copy())
model._is_fitted = True
thetas = np.random.default_rng(1).normal(size=int(sys.argv[1]))
CATEngine(model, se_threshold=1e-9, max_items=20).run_batch_simulation(thetas)
"""
CATSDK = Path(sysconfig.get_path("scripts"), "catsdk")


def run(command, folder, **variables):
    """CPU seconds and peak megabytes. A small parent starts it, as a child inherits the peak."""
    meter = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
    )
    variables = os.environ | {"CATSDK_DB": str(Path(folder, "catsdk.db"))} | variables
    done = subprocess.run(
        [sys.executable, "-c", meter, *command], cwd=folder, env=variables, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    return tuple(map(float, done.stdout.split()))


def cell(seconds, megabytes):
    return f"{seconds:.2f} s, {megabytes:,.0f} MB"


def write_inputs(folder, items, examinees):
    folder.mkdir()
    bank = random_bank(items, seed=items)
    test = catsdk.AdaptiveTest(bank, selector="random", stop={"max_items": 50})
    catsdk.write_bank(bank, folder / "items.csv")
    catsdk.write_responses(
        catsdk.simulate(test, None, examinees, 1).responses(), folder / "log.csv"
    )


def starting(folder):
    print_head("The best of 7 runs", "Start", "CPU and memory")
    starts = {
        "`import catsdk`": [sys.executable, "-c", "import catsdk"],
        "`catsdk --help`": [CATSDK, "--help"],
        "Importing the peer's `CATEngine`": [
            sys.executable,
            "-c",
            "from mirt.cat import CATEngine",
        ],
    }
    for name, command in starts.items():
        print_row(name, cell(*min(run(command, folder) for _ in range(7))))


def million(folder):
    catsdk.write_bank(random_bank(10_000), folder / "items.csv")
    words = "simulate items.csv --selector fsi --examinees 1000000 --report study.html"
    print(f"\n`{words}` on 10,000 items: {cell(*run([CATSDK, *words.split()], folder))}")


def main(words, folder):
    def wanted(name):
        return not words or any(word in name for word in words)

    if wanted("start"):
        starting(folder)
    for size, counts in INPUTS.items():
        write_inputs(folder / size, *counts)
    print_head("CPU time and peak memory", "Command", "First run", *map(str.title, INPUTS))
    for number, text in enumerate(filter(wanted, COMMANDS)):
        commands = {
            size: [CATSDK, *text.format(examinees=examinees).split()]
            for size, (_, examinees) in INPUTS.items()
        }
        empty = str(folder / f"cache{number}")
        first = run(commands["usual"], folder / "usual", NUMBA_CACHE_DIR=empty)
        warm = [run(commands[size], folder / size, NUMBA_CACHE_DIR=empty) for size in INPUTS]
        print_row(f"`{text.format(examinees='N')}`", *(cell(*each) for each in (first, *warm)))
    if wanted("peer"):
        script = [sys.executable, "-c", PEER_SIMULATION]
        peer = [run([*script, str(counts[1])], folder / size) for size, counts in INPUTS.items()]
        print_row("The peer's FSI simulation, as a script", "", *(cell(*each) for each in peer))
    if wanted("million"):
        million(folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:], Path(scratch))
