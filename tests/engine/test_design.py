import pytest

import catsdk
from tests.support import random_bank


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"selecter": "fsi"}, "no key 'selecter'.*selector"),
        ({"selector": "best"}, "no selector 'best'.*mepv"),
        ({"selector": {"name": "mepv", "depth": 2}}, "depth: is not known"),
        ({"estimator": {"name": "eap", "prior_sd": 0}}, "sd: input should be greater"),
        ({"stop": {"max_item": 3}}, "no key 'max_item'.*max_items"),
        ({"max_items": 3}, "belongs in the design's stop table"),
        ({"stop": {"se": -1}}, "greater than 0"),
        ({"stop": {"min_items": 5, "max_items": 3}}, "min_items is above max_items"),
        ({"stop": {"max_items": 1001}}, "less than or equal to 1000"),
        ({"stop": {"min_items": 11}}, "needs at least 11 live items.*has 10"),
        ({"stop": {"sprt": True}}, "needs cut scores"),
        ({"levels": {"names": ["a", "b"], "cuts": [0, 1]}}, "2 cuts need 3 different names"),
        ({"levels": {"names": ["a", "b", "c"], "cuts": [1, 0]}}, "cuts must increase"),
        ({"quadrature": {"points": 41, "low": 1, "high": 5}}, "outside the quadrature"),
        ({"exposure": {"ranges": [0]}}, "ranges need a max_rate"),
        ({"exposure": {"sympson_hetter": "absent.json"}}, "absent.json: No such file"),
    ],
)
def test_a_bad_design_is_refused_with_the_cause(keys, message):
    with pytest.raises(catsdk.CatError, match=message):
        catsdk.AdaptiveTest(random_bank(10), **keys)


def test_a_design_file_names_files_beside_itself(tmp_path):
    catsdk.write_bank(random_bank(10), tmp_path / "items.json")
    (tmp_path / "tuned.json").write_text('{"max_rate": 0.9, "chances": {"q1": 0.5}}')
    (tmp_path / "design.toml").write_text(
        'bank = "items.json"\n[stop]\nmax_items = 4\n[exposure]\nsympson_hetter = "tuned.json"',
        encoding="utf-8-sig",
    )
    test = catsdk.AdaptiveTest.from_file(tmp_path / "design.toml")
    assert list(test.attachments) == [test.portable_design["exposure"]["sympson_hetter"]]
    twin = catsdk.AdaptiveTest(test.bank, files=test.attachments, **test.portable_design)
    assert twin.portable_design == test.portable_design


def test_a_design_file_that_is_not_toml_is_named(tmp_path):
    (tmp_path / "design.toml").write_text("stop: 3")
    with pytest.raises(catsdk.DesignError, match=r"design.toml is not a TOML file.*line 1"):
        catsdk.AdaptiveTest.from_file(tmp_path / "design.toml")
