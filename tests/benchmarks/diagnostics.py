"""Fit, DIF and linking beside the peer, each from a bank and responses to the statistics."""

import numpy as np
from mirt import fscores
from mirt.diagnostics import compute_dif, compute_itemfit, compute_personfit, compute_s_x2
from mirt.equating import link, transform_parameters
from mirt.models import GradedResponseModel, TwoParameterLogistic
from mirt.utils.empirical import mantel_haenszel

import catsdk
from catsdk.calibration.linking import rescale
from tests.benchmarks.timing import cpu_seconds, print_head, print_row
from tests.sitting import changed, full_matrix
from tests.support import random_bank

CASES = (
    ("2pl", 600, 32, 1),
    ("2pl", 10_000, 50, 1),
    ("2pl", 100_000, 40, 1),
    ("grm", 5_000, 30, 1),
    ("2pl", 4_000, 2_000, 0.04),
)


def peer_model(bank):
    a, *b = np.array([[*item.parameters.values()] for item in bank]).T
    if len(b) == 1:
        model = TwoParameterLogistic(len(a)).set_parameters(discrimination=a, difficulty=b[0])
    else:
        model = GradedResponseModel(len(a), n_categories=len(b) + 1)
        model.set_parameters(discrimination=a, thresholds=np.transpose(b))
    model._is_fitted = True
    return model


def response_tasks(name, examinees, items, answered):
    rng, bank = np.random.default_rng(1), random_bank(items, name)
    matrix = full_matrix(bank, rng.normal(size=examinees), rng)
    matrix[rng.random(matrix.shape) >= answered] = -1
    responses = catsdk.Responses.from_matrix(matrix, [item.id for item in bank])
    model, group = peer_model(bank), rng.integers(2, size=examinees)
    groups = dict(zip(responses.examinee_ids, group.tolist(), strict=True))

    def abilities():
        return fscores(model, matrix, method="EAP").theta

    def peer_mantel_haenszel():
        theta = abilities().ravel()
        return [mantel_haenszel(matrix, group, theta, item) for item in range(items)]

    def fit(statistic):
        return lambda: catsdk.item_fit(bank, responses, [statistic], calibration_sample=True)

    yield "infit, outfit", fit("mean_squares"), lambda: compute_itemfit(model, matrix)
    # Two draws are the fewest that the peer takes; its default is 100.
    yield "Q1", fit("q1"), lambda: compute_itemfit(model, matrix, "PV_Q1", n_plausible=2)
    if answered == 1:
        yield "S-X²", fit("s_x2"), lambda: compute_s_x2(model, matrix)
    yield (
        "person fit",
        lambda: catsdk.person_fit(bank, responses),
        lambda: compute_personfit(model, matrix, abilities().reshape(-1, 1)),
    )
    if name == "2pl" and answered == 1:  # on the sparse case the peer takes many seconds
        yield (
            "DIF (its MH alone)",
            lambda: catsdk.dif(bank, responses, groups),
            peer_mantel_haenszel,
        )
    if examinees * items <= 500_000:
        yield (
            "DIF (its Wald test)",
            lambda: catsdk.dif(bank, responses, groups),
            lambda: compute_dif(matrix, group, name.upper(), "wald"),
        )


def linking_tasks(items):
    reference, rng = random_bank(items), np.random.default_rng(1)
    noise = {item.id: {"b": rng.normal(0, 0.1)} for item in reference}
    bank = rescale(changed(reference, **noise), 1.2, 0.4, "other")
    old, new, anchors = peer_model(reference), peer_model(bank), list(range(items))

    def peer(method):
        found = link(old, new, anchors, anchors, method.replace("-", "_")).constants
        return transform_parameters(new, found.A, found.B)

    for method in "mean-sigma", "haebara", "stocking-lord":
        yield method, lambda m=method: catsdk.link(bank, reference, m), lambda m=method: peer(m)


def compare(title, tasks):
    for task, ours, peer in tasks:
        own, theirs = (1000 * cpu_seconds(work, 5)[0] for work in (ours, peer))
        print_row(title, task, f"{own:.1f}", f"{theirs:.1f}", f"{theirs / own:.1f}×")


if __name__ == "__main__":
    print_head("Diagnostics and linking", "Data", "Task", "CPU ms", "Peer", "Ratio")
    for case in CASES:
        compare("{} {:,} × {:,}, {:.0%} answered".format(*case), response_tasks(*case))
    for size in 50, 2_000:
        compare(f"{size:,} anchors", linking_tasks(size))
