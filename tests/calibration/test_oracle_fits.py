"""Estimates and standard errors against R's mirt."""

import numpy as np
import pytest

from catsdk import Responses
from catsdk.calibration import calibrate
from tests.support import oracle

FITS = "lsat7_rasch lsat7_1pl lsat7_2pl sat12_2pl sat12_3pl science_grm science_gpcm"


@pytest.mark.parametrize("name", FITS.split())
@pytest.mark.parametrize(
    ("options", "slack"),
    [({"points": 61, "tolerance": 1e-4}, 1e-3), ({}, 1e-2)],
    ids=["as-R", "own"],
)
def test_the_fit_matches(name, options, slack):
    reference = oracle("calibration")["fits"][name]
    data = oracle("calibration")["datasets"][reference["dataset"]]
    responses = Responses.from_matrix([list(map(int, r)) for r in data["rows"]], data["item_ids"])
    priors = ["c"] if "prior" in reference else False
    result = calibrate(responses, name.partition("_")[2], priors=priors, options=options)

    assert result.convergence.converged
    assert result.convergence.log_likelihood == pytest.approx(
        reference["log_likelihood"], abs=slack
    )
    assert result.bank.population.sd**2 == pytest.approx(reference["latent_variance"], abs=1e-3)
    for item, errors in zip(reference["items"], reference["standard_errors"], strict=True):
        ours = result.items[item["item_id"]]
        errors = {key: errors[key] for key in errors if key in item and key != "item_id"}
        assert (ours.model, ours.status) == (item["model"], "live")
        assert ours.standard_errors == pytest.approx(errors, rel=0.01)
        for key, value in ours.parameters.items():
            assert value == pytest.approx(item[key], abs=max(1e-3, errors.get(key, 0) / 100))
    if "latent_variance_se" in reference:
        variance_error = 2 * result.population.sd * result.population_errors["sd"]
        assert np.isclose(variance_error, reference["latent_variance_se"], rtol=0.01)
