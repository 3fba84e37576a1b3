"""What many tests need: small banks, the reference values, and the command line."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from catsdk import Bank, Item
from catsdk.cli import main

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"


def random_bank(size, model="2pl", seed=0, shift=0.0, slope=1.0):
    """Slopes are lognormal(0.1, 0.3) × `slope`, and difficulties normal around `shift`."""
    rng = np.random.default_rng(seed)
    models = model.split()
    items = []
    for number in range(size):
        name = models[number % len(models)]
        parameters = {"a": slope * rng.lognormal(0.1, 0.3), "b": rng.normal(shift)}
        if name == "1pl":
            parameters["a"] = slope
        if name in ("3pl", "4pl"):
            parameters["c"] = rng.uniform(0.05, 0.3)
        if name == "4pl":
            parameters["d"] = rng.uniform(0.85, 1)
        if name in ("grm", "gpcm"):
            steps = parameters.pop("b") + np.cumsum(rng.uniform(0.3, 1, 4)) - 1.6
            parameters |= {f"b{k}": step for k, step in enumerate(steps, 1)}
        concept = f"c{number % 3}"
        items.append(Item(id=f"q{number}", model=name, parameters=parameters, concepts=concept))
    return Bank(items=items)


def bank_of(*parameters, model="2pl", **fields):
    """Items q0, q1, ... from (a, b) pairs."""
    items = [
        Item(id=f"q{number}", model=model, parameters={"a": a, "b": b}, **fields)
        for number, (a, b) in enumerate(parameters)
    ]
    return Bank(items=items)


@cache
def oracle(name):
    """Reference values from catR or R's mirt. Skips the test where they are absent."""
    path = SHARED / "oracle" / f"{name}.json"
    if not path.exists():
        pytest.skip("the shared data folder is absent")
    return json.loads(path.read_text())


def oracle_item(fields):
    parameters = {key: value for key, value in fields.items() if isinstance(value, int | float)}
    for name, key in ("a", "slopes"), ("c", "intercepts"):
        parameters |= {f"{name}{k}": value for k, value in enumerate(fields.get(key, [])[1:], 1)}
    return Item(id=fields["item_id"], model=fields["model"], parameters=parameters)


def oracle_bank(items):
    return Bank(items=[oracle_item(fields) for fields in items])


def cli(*arguments, input=None, fails=False):
    """Run a command in this process, and check that it succeeded, or failed without a traceback."""
    result = CliRunner().invoke(main, [str(a) for a in arguments], input, catch_exceptions=False)
    assert (result.exit_code != 0) == fails, result.output
    return result
