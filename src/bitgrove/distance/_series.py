"""Dynamic time warping between series."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from bitgrove._checks import require, require_array, require_type, require_within
from bitgrove._core.sequence import grid
from bitgrove._docstrings import shares_parameters
from bitgrove._memory import require_memory
from bitgrove._threads import checkpoint
from bitgrove.distance._metric import Resolved, TypedMetric, check_parameters
from bitgrove.distance._sequences import NO_WINDOW, SequenceMetric, Sequences
from bitgrove.distance._series_input import column_names, read_collection, read_series


@dataclass(frozen=True, eq=False)
class WarpingMetric(SequenceMetric, TypedMetric):
    """Series have `n_channels`. Frames that have the columns in `names` are put in that order."""

    window: int
    n_channels: int
    names: list[str] | None
    type_name: str

    name = "dtw"

    def __post_init__(self) -> None:
        _read_window(self.window)

    def read(self, X: Any, argument: str = "X") -> Sequences:
        series = read_collection(X, argument, self.names).series
        _require_channels(series.values, self.n_channels, argument)
        return series

    def fill(
        self, a: Sequences, a_spans: np.ndarray, b: Sequences, b_spans: np.ndarray, out: np.ndarray
    ) -> None:
        window = _read_window(self.window)
        grid.fill(a.values, a_spans, b.values, b_spans, out, window, None, checkpoint)

    def paired(self, a: Sequences, b: Sequences) -> np.ndarray:
        out, window = np.empty(min(len(a), len(b))), _read_window(self.window)
        grid.paired(a.values, a.spans, b.values, b.spans, out, window, None, checkpoint)
        return out.astype(self.dtype, copy=False)

    def seconds_per_pair(self, a: Sequences, b: Sequences) -> float:
        shorter, longer = sorted([a.mean_length, b.mean_length])
        n_cells = shorter * min(longer, longer - shorter + 2 * self.window)
        return 3e-9 + 1e-10 * n_cells * self.n_channels

    def check(self) -> None:
        super().check()
        require(self.n_channels > 0, "the series have no channels")

    def check_items(self, items: Any) -> None:
        require_type(items, "the items", Sequences)
        require_array(items.values, "the series", np.float64, None, self.n_channels)
        require_within(items.lengths, "a series' length", 1, len(items.values))


def _read_window(window: Any) -> int:
    if window is None:
        return NO_WINDOW
    if type(window) is not int and (isinstance(window, bool) or not isinstance(window, Integral)):
        raise TypeError(f"window must be a whole number of steps or None, not {window!r:.60}.")
    if window < 1:
        raise ValueError(
            f"window must be at least 1, which allows no warping, not {window}. None is no limit."
        )
    return min(int(window), NO_WINDOW)


def _require_channels(values: np.ndarray, n_channels: int, argument: str) -> None:
    if values.shape[1] != n_channels:
        raise ValueError(
            f"{argument} has {values.shape[1]} channel(s), but is compared with series that have "
            f"{n_channels}. A series has a row for each step and a column for each channel."
        )


def build(name: str, params: dict[str, Any], X: Any, Y: Any) -> Resolved:
    check_parameters(name, params, "window")
    window = _read_window(params.get("window"))
    first = read_collection(X, "X", None)
    second = first if Y is None else read_collection(Y, "Y", first.names)
    n_channels = first.series.values.shape[1]
    _require_channels(second.series.values, n_channels, "Y")
    type_name = "float32" if first.is_float32 and second.is_float32 else "float64"
    return WarpingMetric(window, n_channels, first.names, type_name), first.series, second.series


def _read_pair(x: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    first, second = read_series(x, "x", None), read_series(y, "y", column_names(x))
    _require_channels(second, first.shape[1], "y")
    return first, second


def dtw(x: Any, y: Any, window: int | None = None) -> float:
    """The dynamic time warping distance between two series.

    Each step is matched with one or more of the other series, in order. The distance is the root
    of the least sum of squared differences. For many series, pass ``metric="dtw"`` to
    `pairwise_distances`.

    Parameters
    ----------
    x, y : array-like of shape (n_steps,) or (n_steps, n_channels)
        Their lengths may differ.
    window : int, optional
        Matched steps are fewer than this many places apart, plus the difference in length towards
        the longer series. With 1, series of equal length get their Euclidean distance.

    Returns
    -------
    float

    Examples
    --------
    >>> dtw([0, 1, 2, 0], [0, 0, 1, 2, 3])
    3.0
    """
    return grid.warp(*_read_pair(x, y), _read_window(window))


@shares_parameters(dtw)
def dtw_path(x: Any, y: Any, window: int | None = None) -> np.ndarray:
    """The steps that dynamic time warping matches.

    Returns
    -------
    ndarray of shape (n_matches, 2)
        Positions in x and in y, from the first steps to the last. Among equally good paths, read
        from the end, a step in both series comes before one in x, and that before one in y.

    Examples
    --------
    >>> dtw_path([0, 1, 2], [0, 0, 1, 2]).tolist()
    [[0, 0], [0, 1], [1, 2], [2, 3]]
    """
    first, second = _read_pair(x, y)
    window = _read_window(window)
    require_memory(
        grid.path_bytes(len(first), len(second), window),
        f"The warping path of {len(first):,} and {len(second):,} steps",
        "Give a narrower window, or call dtw, which needs little memory.",
    )
    return grid.warp_path(first, second, window)
