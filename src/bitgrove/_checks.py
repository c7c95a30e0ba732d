"""Checks on a restored state, which may come from a damaged or hostile file.

Kernels trust their arrays. So before one sees them, every record's `check` and every estimator's
``_check_state`` say with these functions what a fit would have guaranteed.
"""

from collections.abc import Callable
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

FLOATS = (np.float64, np.float32)
INTEGERS = (np.int64, np.int32)
_NUMBERS: dict[Any, tuple[type, ...]] = {
    bool: (bool, np.bool_),
    int: (int, np.integer),
    float: (float, int, np.floating, np.integer),
}


def require(condition: Any, fault: str) -> None:
    """``fault`` is a clause, such as "the centres have no columns"."""
    if not condition:
        raise ValueError(fault)


def require_array(array: Any, name: str, dtypes: Any, *shape: int | None) -> tuple[int, ...]:
    """Require one of some dtypes, and a shape in which None is any length. Return the shape."""
    if not isinstance(array, np.ndarray):
        raise ValueError(f"{name} is {type(array).__name__}, not an array")
    if array.dtype not in (dtypes if isinstance(dtypes, tuple) else (dtypes,)):
        raise ValueError(f"{name} has the wrong type, {array.dtype}")
    if array.shape != shape and (
        array.ndim != len(shape)
        or any(wanted not in (None, n) for n, wanted in zip(array.shape, shape, strict=True))
    ):
        raise ValueError(f"{name} has shape {array.shape}, not {shape}".replace("None", "any"))
    return array.shape


def require_within(values: Any, name: str, low: float, high: float) -> None:
    """Require a number, or all of an array, to be from ``low`` to ``high``. NaN is not."""
    if isinstance(values, np.ndarray):
        within = not values.size or (low <= values.min().item() and values.max().item() <= high)
    else:
        within = low <= values <= high
    if not within:
        raise ValueError(f"{name} is not within {low} to {high}")


def require_finite(values: Any, name: str) -> None:
    largest = float(np.finfo(np.float64).max)
    require_within(values, name, -largest, largest)


def require_indices(array: Any, name: str, stop: int, *shape: int | None, low: int = 0) -> None:
    """Require int32 or int64 values from ``low`` up to but not including ``stop``."""
    require_array(array, name, INTEGERS, *shape)
    require_within(array, name, low, stop - 1)


def require_starts(starts: Any, name: str, n_parts: int, total: int) -> None:
    """Require the bounds of consecutive parts, as in a CSR matrix: from 0 up to ``total``."""
    require_array(starts, name, INTEGERS, n_parts + 1)
    ascends = (starts[1:] >= starts[:-1]).all()
    require(starts[0] == 0 and starts[-1] == total and ascends, f"{name} is not 0 up to {total}")


def require_sorted_runs(indices: np.ndarray, starts: Any, name: str) -> None:
    """Require int64 ``starts`` to cut a vector into runs, each of which strictly ascends."""
    (n_starts,) = require_array(starts, f"the starts of {name}", np.int64, None)
    require_starts(starts, f"the starts of {name}", max(n_starts - 1, 0), len(indices))
    descents = np.flatnonzero(indices[1:] <= indices[:-1]) + 1
    require(np.isin(descents, starts).all(), f"{name} are out of order")


def require_type(value: Any, name: str, annotation: Any) -> None:
    if not _recognizer(annotation)(value):
        raise ValueError(f"{name} has the wrong type, {type(value).__name__}")


@cache
def _recognizer(annotation: Any) -> Callable[[Any], bool]:
    """A function that tells whether a value is what an annotation says."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return lambda value: isinstance(value, str) and value in arguments
    if origin in (Union, UnionType):
        options = list(map(_recognizer, arguments))
        return lambda value: any(option(value) for option in options)
    if origin is list:
        is_item = _recognizer(arguments[0])
        return lambda value: isinstance(value, list) and all(map(is_item, value))
    if origin is dict:
        is_key, is_item = map(_recognizer, arguments)
        return lambda value: (
            isinstance(value, dict)
            and all(map(is_key, value))
            and all(map(is_item, value.values()))
        )
    if annotation is Any or not isinstance(origin or annotation, type):
        return lambda _: True
    classes = _NUMBERS.get(annotation, origin or annotation)
    return lambda value: isinstance(value, classes)
