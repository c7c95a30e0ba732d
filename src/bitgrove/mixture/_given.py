"""Checks of parameters that come from outside: a start that the user gave, or a stored model."""

from typing import Any

import numpy as np

from bitgrove._input.parameters import read_floats
from bitgrove._threads import Pool
from bitgrove.mixture._components import MATRIX_FORMS
from bitgrove.mixture._em import factorise

_TOLERANCE = 1e-6  # float32 values pass.


def read_array(values: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    """Finite float64 numbers of a known shape."""
    array = read_floats(values, name)
    require_shape(array, shape, name)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must hold finite numbers, without missing values.")
    return array.copy()


def require_shape(array: np.ndarray, shape: tuple[int, ...], name: str) -> None:
    if array.shape != shape:
        raise ValueError(
            f"{name} has shape {array.shape}, but n_components, covariance_type and the columns "
            f"of X call for {shape}."
        )


def require_within_reach(means: np.ndarray, centre: np.ndarray, dtype: np.dtype) -> None:
    """Squared deviations from the first means are summed in the rows' type."""
    if (np.abs(means / 2 - centre / 2) > np.sqrt(np.finfo(dtype).max) / 2**16).any():
        raise ValueError(
            f"means_init is too far from the rows of X for {dtype} to hold the squared distances. "
            "Give it in the unit of X."
        )


def read_shares(values: Any, n_components: int) -> np.ndarray:
    weights = read_array(values, (n_components,), "weights_init")
    if weights.min() < 0 or abs(weights.sum() - 1) > _TOLERANCE:
        raise ValueError(
            f"weights_init must be shares that add up to 1, but the least is {weights.min()} and "
            f"the sum is {weights.sum()}."
        )
    return weights


def read_precisions(values: Any, form: str, shape: tuple[int, ...], pool: Pool) -> np.ndarray:
    """The whiteners that go with some precisions."""
    precisions = read_array(values, shape, "precisions_init")
    if form not in MATRIX_FORMS:
        if precisions.min() <= 0:
            raise ValueError(f"precisions_init must be positive, but holds {precisions.min()}.")
        return np.sqrt(precisions)
    # With rows and columns reversed, a whitener is the upper Cholesky factor of the precision.
    reverse = factorise(precisions[..., ::-1, ::-1], pool, inverted=False)
    if reverse is None or not all(map(_is_symmetric, precisions.reshape(-1, *shape[-2:]))):
        raise ValueError("precisions_init must hold symmetric, positive-definite matrices.")
    return reverse[..., ::-1, ::-1].copy()


def _is_symmetric(matrix: np.ndarray) -> bool:
    scales = np.sqrt(matrix.diagonal())
    return bool((matrix - matrix.T <= np.outer(10 * _TOLERANCE * scales, scales)).all())
