"""Answers drawn from the models' textbook formulas, with none of the product's code."""

import numpy as np
from scipy.special import expit, softmax

from catsdk import Bank, Item, Responses


def chances(item, theta):
    """[N, C]"""
    p, theta = item.parameters, np.asarray(theta, dtype=float)[:, None]

    def series(stem):
        return np.array([p[f"{stem}{k}"] for k in range(1, 20) if f"{stem}{k}" in p])

    if item.model == "nrm":
        logits = theta * series("a") + series("c")
    elif item.model in ("gpcm", "pcm", "rsm"):
        steps = p["b"] + series("tau") if item.model == "rsm" else series("b")
        logits = np.cumsum(p.get("a", 1) * (theta - steps), axis=1)
    else:
        c, d = p.get("c", 0), p.get("d", 1)
        above = c + (d - c) * expit(p.get("a", 1) * (theta - p.get("b", series("b"))))
        return -np.diff(above, prepend=1, append=0)
    return softmax(np.pad(logits, [(0, 0), (1, 0)]), axis=1)


def matrix_of(bank, examinees, mean=0.0, sd=1.0, answered=1.0, seed=0):
    rng = np.random.default_rng(seed)
    theta = rng.normal(mean, sd, examinees)
    below = (chances(item, theta).cumsum(axis=1)[:, :-1] for item in bank)
    matrix = np.array([(rng.random((examinees, 1)) > part).sum(axis=1) for part in below]).T
    return np.where(rng.random(matrix.shape) < answered, matrix, -1)


def as_responses(matrix):
    return Responses.from_matrix(matrix, [f"q{number}" for number in range(len(matrix[0]))])


def answers_to(bank, examinees, **settings):
    return as_responses(matrix_of(bank, examinees, **settings))


def true_bank(model, size, seed=0):
    """Items q0, q1, ...; those of the polytomous models have four scores."""
    rng, items = np.random.default_rng(seed), []
    for number in range(size):
        a, b = rng.uniform(0.9, 2), rng.uniform(-1.2, 1.2)
        steps = {f"b{k}": b + 0.8 * (k - 2) + rng.uniform(-0.2, 0.2) for k in (1, 2, 3)}
        parameters = {
            "rasch": {"a": 1, "b": b},
            "1pl": {"a": 1.4, "b": b},
            "2pl": {"a": a, "b": b},
            "3pl": {"a": a, "b": b, "c": rng.uniform(0.12, 0.25)},
            "4pl": {"a": a + 0.5, "b": b, "c": 0.18, "d": rng.uniform(0.93, 0.98)},
            "grm": {"a": a, **steps},
            "gpcm": {"a": a, **steps},
            "pcm": {"a": 1, **steps},
            "rsm": {"a": 1, "b": b, "tau1": -1.1, "tau2": 0.3, "tau3": 0.8},
            "nrm": {"a1": -0.4, "a2": a / 2, "a3": a, "c1": 0.2, "c2": b / 2, "c3": -b},
        }[model]
        name = "1pl" if model == "rasch" else model
        items.append(Item(id=f"q{number}", model=name, parameters=parameters))
    return Bank(items=items)


def standardised_errors(result, bank):
    """(estimate - truth) / standard error, for every estimated parameter."""
    return np.array(
        [
            (found.parameters[name] - bank[found.id].parameters[name]) / error
            for found in result.items.values()
            for name, error in found.standard_errors.items()
        ]
    )
