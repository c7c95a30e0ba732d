"""Linear algebra in steps gives what one call gives."""

import numpy as np
import pytest

from bitgrove import _linalg

random = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(_linalg, "_STEP_WORK", 500)
    monkeypatch.setattr(_linalg, "_STEP_COLUMNS", 8)


@pytest.mark.parametrize("shape", [(3, 4, 5), (301, 2, 3), (2, 301, 3), (23, 29, 31), (9, 0, 9)])
def test_product(shape):
    left, right = random.integers(9, size=shape[:2]), random.integers(9, size=shape[1:])
    np.testing.assert_array_equal(_linalg.product(left, right), left @ right)


@pytest.mark.parametrize("size", [1, 8, 9, 30])
def test_factor_and_inverse(size):
    matrix = np.atleast_2d(np.cov(random.normal(size=(size, 60))))
    factor, order, rank = _linalg.pivoted_cholesky(matrix, 1e-13)
    assert rank == size
    np.testing.assert_allclose(factor @ factor.T, matrix[order][:, order], atol=1e-13)
    np.testing.assert_allclose(_linalg.invert_lower(factor.copy()), np.linalg.inv(factor), 0, 1e-12)


@pytest.mark.parametrize("dependent", [5, 12, 24])
@pytest.mark.parametrize("seed", range(4))
def test_a_dependent_column_is_found_in_any_block(dependent, seed):
    columns = np.random.default_rng(seed).normal(size=(25, 60))
    columns[dependent] = columns[0] - columns[3]
    _, order, rank = _linalg.pivoted_cholesky(np.corrcoef(columns), 1e-13)
    assert order[rank] in (0, 3, dependent)
