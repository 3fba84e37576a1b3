import numpy as np
import pytest

from catsdk import DataError, Responses


@pytest.mark.parametrize("blank", [-1, np.nan])
def test_a_matrix_in_any_layout_gives_its_cells_by_examinee(blank):
    responses = Responses.from_matrix(np.asfortranarray([[1, blank, 2], [0, 99, blank]]))
    found = responses.examinees.tolist(), responses.items.tolist(), responses.scores.tolist()
    assert found == ([0, 0, 1, 1], [0, 2, 0, 1], [1, 2, 0, 99])
    full = Responses.from_matrix(np.asfortranarray([[True, True], [False, True]]))
    assert (full.items.tolist(), full.scores.tolist()) == ([0, 1, 0, 1], [1, 1, 0, 1])


@pytest.mark.parametrize("cell", [-2, 0.5, 100, 256, np.uint8(255), np.inf])
def test_a_cell_that_is_no_score_is_refused(cell):
    with pytest.raises(DataError, match=f"from 0 to 99, not {cell}"):
        Responses.from_matrix([[cell]])


@pytest.mark.parametrize("ids", [["a"], ["a", "a"], ["a", "b", "b"]])
def test_each_column_needs_its_own_id(ids):
    with pytest.raises(DataError, match="one id for each column"):
        Responses.from_matrix([[0, 1]], ids)
