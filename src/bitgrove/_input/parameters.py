"""Parameters that are arrays of numbers, and seeds."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from bitgrove._input.sources import check_size
from bitgrove._limits import ANY_TABLE, Shape


def read_floats(values: Any, argument: str, largest: Shape = ANY_TABLE) -> np.ndarray:
    """Real numbers of any shape as contiguous float64, which may be the caller's array.

    None and masked values become NaN.
    """
    if isinstance(values, np.ndarray):
        check_size(values, argument, largest)
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"it holds {array.dtype}")
        array = np.asarray(array, np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{argument} must be an array of numbers, but {error}.") from None
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.MaskedArray(array, values.mask).filled(np.nan)
    return array if array.flags.aligned else array.copy()


def read_random_state(random_state: Any) -> np.random.RandomState:
    """For functions. An estimator's constraints have checked its seed already."""
    try:
        return check_random_state(random_state)
    except ValueError:
        raise ValueError(
            "random_state must be None, an integer from 0 to 2**32 - 1 or a "
            f"numpy.random.RandomState, not {random_state!r:.80}."
        ) from None
