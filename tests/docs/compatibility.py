"""Every pair of parts of a design, tried. `make docs` writes the page from the outcomes."""

from functools import cache

import numpy as np

import catsdk
from catsdk import Bank, DesignError, Item
from catsdk.plugin import installed
from tests.support import random_bank, sit

WORKS, REFUSED = "✓", "–"
LENGTH = 6
RULES = {
    "se": 0.7,
    "change": 0.3,
    "gain": 0.05,
    "seconds": 3600,
    "confidence": 0.8,
    "sprt": {"margin": 0.6},
}
CONTROLS = {
    "content": {"content": {"shares": {"c0": 2, "c1": 1}}},
    "blueprint": {"blueprint": {"rules": [{"where": {"concepts": "c2"}, "min": 4, "max": 4}]}},
    "pretest": {"pretest": {"items": 2}},
    "max_rate": {"exposure": {"max_rate": 0.3}},
    "randomesque": {"exposure": {"randomesque": 3}},
    "progressive": {"exposure": {"progressive": 1}},
    "strata": {"exposure": {"strata": 2}},
}
QUICK_FITS = {"brief": {"steps": 200, "traits": 3}}
POLYTOMOUS = "grm", "gpcm", "pcm", "rsm", "nrm"

INTRODUCTION = f"""\
# What works with what

A test tries every pair below, and `make docs` writes this page from it. {WORKS} means that sessions
run, resume and pass their audit, that simulation delivers the same test, and that the control has
its effect. {REFUSED} means that the design is refused, with the reason, before anyone can sit it.
"""


def names(kind):
    return installed().names(kind)


@cache
def bank_for(model):
    """Calibrated, so that no model needs a recipe of its own. Two items are on trial."""
    truth = random_bank(36, "gpcm" if model in POLYTOMOUS else "2pl")
    everything = catsdk.AdaptiveTest(truth, selector="random", stop={"max_items": len(truth)})
    responses = catsdk.simulate(everything, examinees=400, seed=1).responses()
    described = Bank(items=[Item(id=item.id, concepts=item.concepts) for item in truth])
    bank = catsdk.calibrate(
        responses, model, items=described, standard_errors=False, options=QUICK_FITS.get(model)
    ).bank
    trial = [Item(id=f"new{number}", status="pretest") for number in range(2)]
    return bank.replace(items=[*bank, *trial])


@cache
def weights_for(selector, model):
    return catsdk.train(
        selector, bank_for(model), simulate=60, seed=1, options={"rounds": 1}
    ).weights


def outcome(model, selector, part=None):
    """`part` is an estimator, a stopping rule or a control. Any fault but a refusal is raised."""
    keys = {"stop": {"max_items": LENGTH}, "levels": {"names": ["fail", "pass"], "cuts": [0]}}
    if part in RULES:
        keys["stop"][part] = RULES[part]
    elif part:
        keys |= CONTROLS.get(part, {"estimator": part})
    try:
        if selector in names("trainers"):
            keys["files"] = {"weights": weights_for(selector, model)}
            selector = {"name": selector, "weights": "weights"}
        test = catsdk.AdaptiveTest(bank_for(model), selector=selector, **keys)
    except DesignError:
        return REFUSED
    _check(test, part)
    return WORKS


def _check(test, part):
    study = catsdk.simulate(test, examinees=120 if part == "max_rate" else 3, seed=1, **_pace(test))
    session = test.start(seed=1)
    for position, score in zip(study.items[0], study.scores[0], strict=True):
        if position >= 0:
            assert session.next_item() == test.bank.items[position]
            session.answer(session.next_item().id, max(score, 0))
            session = test.resume(session.dump())
    result = sit(session, 1)
    np.testing.assert_allclose(result.theta, study.estimates[0], atol=1e-4)
    assert 0 < result.se < np.inf
    assert result.level is not None
    assert catsdk.audit(test, session.dump()).differences == []
    assert len(session.explain().picks) == len(session.steps)

    concepts = [test.bank[id_].concepts[0] for id_ in result.item_ids]
    assert len(set(result.item_ids)) == (len(concepts) if part in RULES else LENGTH)
    assert len(session.steps) - len(concepts) == (2 if part == "pretest" else 0)
    if part == "content":
        assert sorted(concepts) == ["c0"] * 4 + ["c1"] * 2
    if part == "blueprint":
        assert concepts.count("c2") == 4
    if part == "max_rate":
        assert study.max_exposure < 0.4


def _pace(test):
    return {"seconds_per_item": 1} if test.timed else {}


def selector_by_model(selector):
    return [outcome(model, selector) for model in names("models")]


def selector_by_part(selector):
    """On 2PL items, or else on the first model that the selector works with."""
    model = next(m for m in ("2pl", *names("models")) if outcome(m, selector) == WORKS)
    parts = *names("estimators"), *CONTROLS
    return [f"`{model}`", *(outcome(model, selector, part) for part in parts)]


def model_by_part(model):
    return [outcome(model, "random", part) for part in (*names("estimators"), *RULES, *CONTROLS)]


def tables():
    """By title: the columns, the rows' names, and what fills a row."""
    estimators, selectors = names("estimators"), names("selectors")
    return {
        "Selectors and models": (["Selector", *names("models")], selectors, selector_by_model),
        "Selectors, estimators and controls": (
            ["Selector", "Tried on", *estimators, *CONTROLS],
            selectors,
            selector_by_part,
        ),
        "Models, estimators, stopping rules and controls": (
            ["Model", *estimators, *RULES, *CONTROLS],
            names("models"),
            model_by_part,
        ),
    }


def line(cells):
    return f"| {' | '.join(cells)} |"


def page():
    parts = [INTRODUCTION]
    for title, (columns, rows, fill) in tables().items():
        body = (line([f"`{name}`", *fill(name)]) for name in rows)
        parts += [f"## {title}\n", line(columns), "|---" * len(columns) + "|", *body, ""]
    return "\n".join(parts)
