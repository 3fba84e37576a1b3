import base64
from collections import Counter
from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import pytest

import catsdk
from catsdk.api.examples import example_path


@pytest.fixture(scope="module")
def mathematics():
    return catsdk.read_bank(example_path("mathematics.json"))


def test_the_mathematics_bank_is_varied_and_needs_no_plugin(mathematics):
    assert len({item.stem for item in mathematics}) == len(mathematics) >= 300
    assert len(mathematics.concepts) == 8
    assert {item.model for item in mathematics} == {"2pl", "3pl"}
    assert {item.answer_kind for item in mathematics} == {"single", "multiple", "number"}
    difficulties = [item.parameters["b"] for item in mathematics]
    assert np.histogram(difficulties, np.arange(-3, 3.1, 0.5))[0].min() >= 10


def test_each_key_scores_one_and_other_answers_none(mathematics):
    for item in mathematics:
        assert item.score(list(item.key)) == 1
        assert len({option.text for option in item.options}) == len(item.options)
        others = [option.id for option in item.options if (option.id,) != item.key]
        for wrong in others or [str(Fraction(item.key[0]) + Fraction(1, 100))]:
            assert item.score(wrong) == 0, item.id


def test_no_option_letter_is_worth_guessing(mathematics):
    letters = Counter(item.key for item in mathematics if item.answer_kind == "single")
    assert len(letters) == 4
    assert max(letters.values()) - min(letters.values()) <= 5


def test_passages_and_images_are_there(mathematics):
    passages = {mathematics.stimulus_of(item).text for item in mathematics if item.stimulus_id}
    assert len(passages) == len(mathematics.stimuli) == 4
    images = [image for item in mathematics for image in item.media]
    assert len(images) == 2
    for image in images:
        assert image.description
        assert (
            ElementTree.fromstring(base64.b64decode(image.source.split(",")[1])).tag[-3:] == "svg"
        )


def test_reversed_statements_score_the_other_way():
    pytest.importorskip("catsdk_polytomous")
    bank = catsdk.read_bank(example_path("study-habits.csv"))
    by_wording = {
        (item.attributes["wording"], tuple(item.score(option.id) for option in item.options))
        for item in bank
    }
    assert by_wording == {("direct", (0, 1, 2, 3, 4)), ("reversed", (4, 3, 2, 1, 0))}


def test_an_unknown_example_names_the_others():
    with pytest.raises(catsdk.NotFound, match=r"mathematics\.json"):
        example_path("../pyproject.toml")


@pytest.mark.parametrize("name", ["placement", "certification", "study-habits"])
def test_each_design_tells_the_best_answers_from_the_worst(name):
    if name == "study-habits":
        pytest.importorskip("catsdk_polytomous")
    test = catsdk.AdaptiveTest.from_file(example_path(f"{name}.toml"))
    best, worst = test.start(seed=1), test.start(seed=1)
    while item := best.next_item():
        best.answer(item.id, response=list(item.key) or max(item.scores, key=item.scores.get))
    while item := worst.next_item():
        worst.answer(item.id, score=0)
    assert best.result.theta > 1.5
    assert worst.result.theta < -1.5
    if levels := test.design.levels:
        assert (worst.result.level, best.result.level) == (levels.names[0], levels.names[-1])
