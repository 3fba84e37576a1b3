"""Timing beside the peer, PyPI's `mirt`, in CPU time."""

import time

import numpy as np


def cpu_seconds(work, repeats=3):
    """The least CPU time of `repeats` calls, and the last call's result."""
    times = []
    for _ in range(repeats):
        started = time.process_time()
        result = work()
        times.append(time.process_time() - started)
    return min(times), result


def peer_engine(bank, length=20):
    """The peer's FSI with EAP, on the slopes and difficulties of a 2PL bank."""
    from mirt.cat import CATEngine
    from mirt.models import TwoParameterLogistic

    a, b = (np.array([item.parameters[name] for item in bank]) for name in "ab")
    model = TwoParameterLogistic(n_items=len(bank))
    model.set_parameters(discrimination=a, difficulty=b)
    model._is_fitted = True
    return CATEngine(model, se_threshold=1e-9, max_items=length)


def peer_step_seconds(bank, sessions=5, length=20):
    """One live step of the peer: choose an item, then take its answer."""
    engine = peer_engine(bank, length)
    scores = np.random.default_rng(0).integers(2, size=(sessions, length)).tolist()

    def sit():
        for answers in scores:
            engine.reset()
            for score in answers:
                engine.select_next_item()
                engine.administer_item(score)

    return cpu_seconds(sit)[0] / (sessions * length)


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
