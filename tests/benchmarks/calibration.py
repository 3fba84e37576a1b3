"""Calibration beside the peer: python -m tests.benchmarks.calibration [peer|scoring|largest]"""

import resource
import sys
import time
import warnings
from functools import partial
from itertools import compress

import numpy as np
from scipy.special import expit

import catsdk
from tests.benchmarks.diagnostics import peer_model
from tests.benchmarks.timing import cpu_seconds, print_head, print_row
from tests.sitting import full_matrix
from tests.support import random_bank

CASES = [  # model, examinees, items, share answered, the ratio to reach
    ("2pl", 10_000, 50, 1, 4),
    ("2pl", 4_000, 2_000, 0.04, 6),
    ("3pl", 5_000, 30, 1, 3),
    ("grm", 5_000, 30, 1, 3),
    ("2pl", 300, 12, 1, 2),
    ("2pl", 60_000, 120, 0.5, 2),
    ("gpcm", 2_000, 15, 1, 2),
]
MOST_ITEMS_WITH_ERRORS = 100  # the peer's errors take long beyond this
SCORING_CASES = [  # model, examinees, items, estimator
    ("2pl", 100_000, 40, "eap"),
    ("grm", 100_000, 20, "eap"),
    *(("2pl", 2_000, 40, estimator) for estimator in ("eap", "map", "ml", "wle")),
]


def simulated(model, examinees, items, answered, seed=1):
    """The matrix, with -1 for not given, and the true slopes and thresholds."""
    rng = np.random.default_rng(seed)
    a, b = rng.lognormal(0.1, 0.3, items), rng.normal(size=(items, 1))
    if model in ("grm", "gpcm"):
        b = b / 2 + np.cumsum(rng.uniform(0.5, 1.1, (items, 4)), axis=1) - 2
    logits = a[:, None] * (rng.normal(size=(examinees, 1, 1)) - b)
    if model == "gpcm":
        weights = np.exp(logits.cumsum(axis=2))[..., ::-1].cumsum(axis=2)[..., ::-1]
        at_least = weights / (1 + weights[..., :1])
    else:
        c = rng.uniform(0.1, 0.25, (items, 1)) if model == "3pl" else 0
        at_least = c + (1 - c) * expit(logits)
    matrix = (rng.random((examinees, items, 1)) < at_least).sum(axis=2)
    return np.where(rng.random(matrix.shape) < answered, matrix, -1), a, b


def ours(matrix, model, errors):
    responses = catsdk.Responses.from_matrix(matrix)
    return catsdk.calibrate(responses, model, standard_errors=errors)


def peer(matrix, model, errors):
    from mirt import fit_mirt

    with warnings.catch_warnings(action="ignore"):
        return fit_mirt(
            matrix, model=model.upper(), accelerate="squarem", compute_standard_errors=errors
        ).model.parameters


def rmse(found, true):
    return np.sqrt(np.mean((np.reshape(found, true.shape) - true) ** 2))


def one_run(model, shape, seed, errors):
    """Seconds, and the RMSE of a and of b: ours, then the peer's. Both start from one matrix."""
    matrix, a, b = simulated(model, *shape, seed)
    repeats = 1 if errors or matrix.size > 1_000_000 else 2
    mine, result = cpu_seconds(lambda: ours(matrix, model, errors), repeats)
    theirs, fitted = cpu_seconds(lambda: peer(matrix, model, errors), repeats)
    live = [item.status == "live" for item in result.bank]  # both are judged on these items
    found = [item.parameters for item in compress(result.bank, live)]
    my_a = [item["a"] for item in found]
    my_b = [[item[name] for name in item if name.startswith("b")] for item in found]
    their_b = next(fitted[k] for k in ("difficulty", "thresholds", "steps") if k in fitted)
    a, b, their_a, their_b = (values[live] for values in (a, b, fitted["discrimination"], their_b))
    return (mine, rmse(my_a, a), rmse(my_b, b)), (theirs, rmse(their_a, a), rmse(their_b, b))


def beside_the_peer():
    print_head(
        "Calibration, the mean of five data sets; with standard errors, the first of them",
        *("Data", "CPU s", "Peer", "Ratio", "Target", "RMSE of a (peer)", "RMSE of b (peer)"),
        *("With standard errors", "Ratio"),
    )
    for model, *shape, target in CASES:
        for fit in ours, peer:  # loads the compiled code
            fit(simulated(model, 300, 5, 1)[0], model, errors=True)
        runs = [one_run(model, shape, seed, errors=False) for seed in range(1, 6)]
        (mine, my_a, my_b), (theirs, their_a, their_b) = np.mean(runs, axis=0)
        with_errors = "", ""
        if shape[1] <= MOST_ITEMS_WITH_ERRORS:
            (my_full, *_), (their_full, *_) = one_run(model, shape, 1, errors=True)
            with_errors = f"{my_full:.3f}", f"{their_full / my_full:.1f}×"
        print_row(
            f"{model} {shape[0]:,} × {shape[1]:,}, {shape[2]:.0%} answered",
            *(f"{mine:.3f}", f"{theirs:.3f}", f"{theirs / mine:.1f}×", f"{target}×"),
            *(f"{my_a:.4f} ({their_a:.4f})", f"{my_b:.4f} ({their_b:.4f})"),
            *with_errors,
        )


def scoring():
    """Each starts from its own form of the answers; one ratio adds our converting the peer's."""
    from mirt import fscores

    columns = "Data", "Estimator", "CPU s", "Peer", "Ratio", "From a matrix", "RMSE (peer)"
    print_head("Scoring", *columns)
    for model, examinees, items, estimator in SCORING_CASES:
        bank, rng = random_bank(items, model), np.random.default_rng(1)
        theta = rng.normal(size=examinees)
        matrix, ids = full_matrix(bank, theta, rng), [item.id for item in bank]
        converting, responses = cpu_seconds(partial(catsdk.Responses.from_matrix, matrix, ids))
        mine, found = cpu_seconds(partial(catsdk.score, bank, responses, estimator=estimator))
        theirs, fitted = cpu_seconds(partial(fscores, peer_model(bank), matrix, estimator.upper()))
        print_row(
            f"{model} {examinees:,} × {items}",
            *(estimator, f"{mine:.3f}", f"{theirs:.3f}", f"{theirs / mine:.1f}×"),
            f"{theirs / (converting + mine):.1f}×",
            f"{rmse(found.theta, theta):.4f} ({rmse(fitted.theta, theta):.4f})",
        )


def largest(examinees=220_000, items=27_613, answers=19_000_000):
    """The size of the BECAT paper's largest set. Test lengths and items' popularity are skewed."""
    rng = np.random.default_rng(1)
    a, b = rng.lognormal(0.1, 0.3, items), rng.normal(size=items)
    theta = rng.normal(size=examinees)
    keenness, popularity = rng.lognormal(0, 0.8, examinees), rng.lognormal(0, 1, items)
    lengths = rng.multinomial(int(answers * 1.01), keenness / keenness.sum())
    parts = []
    for group in np.array_split(np.arange(examinees), 50):
        who = group.repeat(lengths[group])
        pairs = who * items + rng.choice(items, len(who), p=popularity / popularity.sum())
        who, what = np.divmod(np.unique(pairs), items)
        right = rng.random(len(who)) < expit(a[what] * (theta[who] - b[what]))
        parts.append((who.astype(np.int32), what.astype(np.int32), right.astype(np.int8)))
    ids = [[str(number) for number in range(count)] for count in (examinees, items)]
    responses = catsdk.Responses(*ids, *map(np.concatenate, zip(*parts, strict=True)))
    del parts
    print_head(
        f"2PL on {len(responses):,} answers of {examinees:,} examinees to {items:,} items",
        *("Standard errors", "CPU s", "Wall s", "Peak GB", "RMSE of a", "RMSE of b", "Converged"),
    )
    for errors in False, True:
        work = partial(catsdk.calibrate, responses, "2pl", standard_errors=errors)
        started = time.perf_counter()
        seconds, result = cpu_seconds(work, 1)
        live = [item for item in result.bank if item.status == "live"]
        places = [int(item.id) for item in live]
        found_a, found_b = ([item.parameters[name] for item in live] for name in "ab")
        print_row(
            *(errors, f"{seconds:.0f}", f"{time.perf_counter() - started:.0f}"),
            f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f}",
            *(f"{rmse(found_a, a[places]):.3f}", f"{rmse(found_b, b[places]):.3f}"),
            result.convergence.converged,
        )


if __name__ == "__main__":
    parts = {"largest": largest, "peer": beside_the_peer, "scoring": scoring}
    for part in sys.argv[1:] or parts:  # the largest first, so that the peak is its own
        parts[part]()
