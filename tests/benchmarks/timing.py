"""Timing beside the peer, PyPI's `mirt`, in CPU time."""

import time
from functools import partial

import numpy as np


def cpu_seconds(work, repeats=3):
    """The least CPU time of `repeats` calls, and the last call's result."""
    times = []
    for _ in range(repeats):
        started = time.process_time()
        result = work()
        times.append(time.process_time() - started)
    return min(times), result


def peer_model(bank):
    """The peer's model with the parameters of a bank whose items all have one model."""
    from mirt import models

    first = bank.items[0]

    def column(name):
        if name in first.parameters:
            return np.array([item.parameters[name] for item in bank])
        return np.column_stack([column(key) for key in first.parameters if key[:-1] == name])

    logistic = {"discrimination": "a", "difficulty": "b", "guessing": "c", "upper": "d"}
    ours = logistic | {"thresholds": "b", "steps": "b", "slopes": "a", "intercepts": "intercept"}
    model = {
        "2pl": models.TwoParameterLogistic,
        "3pl": models.ThreeParameterLogistic,
        "4pl": models.FourParameterLogistic,
        "grm": partial(models.GradedResponseModel, n_categories=5),
        "gpcm": partial(models.GeneralizedPartialCredit, n_categories=5),
        "mirt": partial(models.MultidimensionalModel, n_factors=len(first.parameters) - 1),
    }[first.model](n_items=len(bank))
    model.set_parameters(**{name: column(ours[name]) for name in model.parameters})
    model._is_fitted = True
    return model


def peer_engine(bank, length=20, **options):
    """The peer's test of fixed length: by default FSI with EAP, or D-optimal for several traits."""
    from mirt.cat import CATEngine, MCATEngine

    if bank.items[0].model == "mirt":
        return MCATEngine(peer_model(bank), trace_threshold=1e-9, max_items=length, **options)
    return CATEngine(peer_model(bank), **{"se_threshold": 1e-9, "max_items": length} | options)


def peer_step_seconds(bank, sessions=5, length=20, repeats=3, **options):
    """One live step of the peer: choose an item, then take its answer."""
    engine = peer_engine(bank, length, **options)
    scores = np.random.default_rng(0).integers(2, size=(sessions, length)).tolist()

    def sit():
        steps = 0
        for answers in scores:
            engine.reset()
            for score in answers:
                engine.select_next_item()
                steps += 1
                if engine.administer_item(score).is_complete:
                    break
        return steps

    seconds, steps = cpu_seconds(sit, repeats)
    return seconds / steps


def step_seconds(test, sessions=200):
    """One live step of ours, with the session's start and result shared out among its steps."""
    scores = np.random.default_rng(0).integers(2, size=(sessions, 1000)).tolist()

    def sit():
        steps = 0
        for seed, answers in enumerate(scores):
            session, remaining = test.start(seed=seed), iter(answers)
            while (item := session.next_item()) is not None:
                session.answer(item.id, score=next(remaining))
            steps += len(session.result.item_ids)
        return steps

    seconds, steps = cpu_seconds(sit)
    return seconds / steps


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_head(title, *columns):
    print(f"\n{title}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")
