"""Series as users hold them, as float64 values by step and channel."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from bitgrove._core.sequence import grid
from bitgrove._input import read_table
from bitgrove._input.columns import ColumnError, require_float_exact
from bitgrove._input.sources import check_size
from bitgrove.distance._sequences import Sequences, as_list, describe

# Sums of the squares of larger values could overflow, and so could the kernel's MAGNIFICATION.
_LARGEST = 1e140


class Collection(NamedTuple):
    series: Sequences
    is_float32: bool
    names: list[str] | None


def column_names(X: Any) -> list[str] | None:
    """The names of a data frame's columns, if they are all text."""
    if not hasattr(X, "columns"):
        return None
    names = list(getattr(X, "column_names", X.columns))
    return names if all(isinstance(name, str) for name in names) else None


def read_series(x: Any, argument: str, names: list[str] | None) -> np.ndarray:
    """One series. A frame with the columns in ``names`` is put in their order."""
    values = _for_kernels(_read_steps(x, argument, names))
    if (place := grid.find_unusable(values, _LARGEST)) >= 0:
        raise _unusable(values.flat[place], f"Step {place // values.shape[1]} of {argument}")
    return values


def read_collection(X: Any, argument: str, names: list[str] | None) -> Collection:
    """The rows of a 2-D or 3-D array, or the entries of a list or a column."""
    shape: tuple[int, ...] = getattr(X, "shape", ())
    is_numeric_array = isinstance(X, np.ndarray) and X.dtype != object
    entries = None if is_numeric_array and X.ndim > 1 else as_list(X)
    if entries is None and (len(shape) not in (2, 3) or issparse(X)):
        raise TypeError(
            f"metric='dtw' needs a dense array with a row for each series, or a list of series, "
            f"but {argument} is {describe(X)}."
        )
    if entries == [] or 0 in shape:
        raise ValueError(f"{argument} is empty, and dtw needs a series of at least one step.")
    if entries is None or (len(shape) == 2 and np.isscalar(entries[0])):
        names = names or column_names(X)
        values = _read_numbers(X, argument, names).reshape(shape[0] * shape[1], -1)
        lengths = np.full(shape[0], shape[1])
    else:
        names = names or column_names(entries[0])
        values, lengths = _join(entries, argument, names)
    series = Sequences(_for_kernels(values), lengths)
    if (place := grid.find_unusable(series.values, _LARGEST)) >= 0:
        step = place // values.shape[1]
        row = np.searchsorted(series.spans[:, 0], step, "right") - 1
        where = f"Step {step - series.spans[row, 0]} of series {row} of {argument}"
        raise _unusable(series.values.flat[place], where)
    return Collection(series, values.dtype == np.float32, names)


def _join(
    entries: list[Any], argument: str, names: list[str] | None
) -> tuple[np.ndarray, np.ndarray]:
    parts = [_read_steps(x, f"series {i} of {argument}", names) for i, x in enumerate(entries)]
    for i, part in enumerate(parts):
        if part.shape[1] != parts[0].shape[1]:
            raise ValueError(
                f"Series {i} of {argument} has {part.shape[1]} channel(s), but the first has "
                f"{parts[0].shape[1]}. A series has a row for each step and a column for each "
                "channel."
            )
    return np.concatenate(parts), np.array([len(part) for part in parts])


def _for_kernels(values: np.ndarray) -> np.ndarray:
    return np.require(values, np.float64, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])


def _read_steps(x: Any, argument: str, names: list[str] | None) -> np.ndarray:
    values = _read_numbers(x, argument, names)
    if names and (own := column_names(x)) and set(own) != set(names):
        _require_same_places(own, names, argument)
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError(
            f"dtw needs one or more steps, shaped (steps,) or (steps, channels), but {argument} is "
            f"{describe(x)}. Drop missing or empty series, and put a lone series in a list where "
            "several are expected."
        )
    return values[:, None] if values.ndim == 1 else values


def _require_same_places(own: list[str], names: list[str], argument: str) -> None:
    """Channels with other names match by position, which must not contradict a shared name."""
    shared = set(own) & set(names)
    if any(a != b and (a in shared or b in shared) for a, b in zip(own, names, strict=False)):
        raise ValueError(
            f"{argument} has the channels {own!r:.80}, but is compared with {names!r:.80}. Select "
            "the same columns, or pass arrays to match them by position."
        )


def _read_numbers(x: Any, argument: str, names: list[str] | None) -> np.ndarray:
    """An array of real numbers, with NaN for the gaps."""
    if type(x) is np.ndarray and x.dtype.kind in "biuf":
        return _checked(x, argument)
    if hasattr(x, "columns"):
        values, own = read_table(x).to_numeric("dtw"), column_names(x)
        if names and own and names != own and sorted(names) == sorted(own):
            return values[:, [own.index(name) for name in names]]
        return values
    try:
        values = np.asarray(x)
        if values.dtype == object and not any(isinstance(v, str | bytes) for v in values.flat):
            gaps = [np.nan if type(v).__name__ == "NAType" else v for v in values.flat]
            values = np.array(gaps, np.float64).reshape(values.shape)
    except (TypeError, ValueError, OverflowError):
        values = np.array("")
    if values.dtype.kind not in "biuf":
        raise TypeError(
            f"dtw needs real numbers, as many in each step, but {argument} is {x!r:.80}. Convert "
            "the values to numbers first."
        )
    values = _checked(values, argument)
    return np.where(x.mask, np.nan, values) if isinstance(x, np.ma.MaskedArray) else values


def _checked(values: np.ndarray, argument: str) -> np.ndarray:
    check_size(values, argument)
    try:
        require_float_exact(values, "dtw")
    except ColumnError as error:
        raise error.about(argument) from None
    return values


def _unusable(value: float, where: str) -> ValueError:
    if np.isnan(value):
        return ValueError(
            f"{where} is missing (NaN), and dtw needs every value. Fill or drop the gaps; series "
            "of unequal lengths go in a list, without padding."
        )
    return ValueError(
        f"{where} is {value:g}, and dtw needs finite values within ±{_LARGEST:g}. Remove it, or "
        "rescale the series."
    )
