"""Bins that are frozen on a reference sample, and the weight of two samples in them."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bitgrove._input import ColumnType, Schema, Table, read_like
from bitgrove._input.schema import CATEGORY_KINDS, TIME_KINDS


class Sample(NamedTuple):
    table: Table
    weights: np.ndarray | None


class Bins(NamedTuple):
    """The bins of one column. The last is always the one for missing values."""

    label: Callable[[], list[str]]  # Naming them can take longer than filling them.
    kinds: list[str]
    reference: np.ndarray
    current: np.ndarray


class _Sorted(NamedTuple):
    """A column's known values in order."""

    values: np.ndarray
    running_weights: np.ndarray | None  # The weight before each value, and then the total.
    missing: float

    def weigh(self, *ends: np.ndarray) -> np.ndarray:
        """The weight of each run when the values are cut at ``ends``, then that of missing rows."""
        limits = np.concatenate([[0], *ends, [len(self.values)]])
        before = limits if self.running_weights is None else self.running_weights[limits]
        return np.concatenate([before[1:] - before[:-1], [self.missing]])


def bin_column(reference: Sample, current: Sample, j: int, bins: Any) -> Bins:
    """``bins`` is a number of quantile bins, or the cuts between bins."""
    column_type = reference.table.schema.types.get(j)
    if column_type is not None and column_type.kind in CATEGORY_KINDS:
        return _bin_categories(reference, current, j, column_type)
    # 0.1 in float32 is not 0.1 in float64, and the difference is no drift.
    single = j not in reference.table.ticks and any(
        sample.table.columns[j].dtype == np.float32 for sample in (reference, current)
    )
    samples = [_sort_column(sample, j) for sample in (reference, current)]
    if single:
        samples = [sample._replace(values=_to_single(sample.values)) for sample in samples]
    if not isinstance(bins, int):
        cuts = _read_cuts(bins, column_type)
        return _bin_at_cuts(samples, _to_single(cuts) if single else cuts, column_type)
    if len(samples[0].values):
        return _bin_at_quantiles(samples, bins, column_type)
    return _make_bins(lambda: ["(unseen)"], ["unseen"], [sample.weigh() for sample in samples])


def _to_single(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return values.astype(np.float32, copy=False)


def _make_bins(label: Callable[[], list[str]], kinds: list[str], weights: list[np.ndarray]) -> Bins:
    return Bins(lambda: [*label(), "(missing)"], [*kinds, "missing"], *weights)


def _bin_categories(reference: Sample, current: Sample, j: int, column_type: ColumnType) -> Bins:
    n_levels, totals = len(column_type.categories), []
    for table, weights in (reference, current):
        # Unseen categories have the codes from n_levels on, and NaN is missing.
        codes = np.minimum(table.columns[j], n_levels)
        places = np.fmin(codes, n_levels + 1, dtype=np.float64).astype(np.intp)
        totals.append(np.bincount(places, weights, n_levels + 2).astype(np.float64))
    if not totals[1][:n_levels].any():
        schema = current.table.schema
        _require_like_levels(
            column_type.categories, schema.types[j].categories[n_levels:], schema.label(j)
        )
    seen = totals[0][:n_levels] > 0  # A level of weight 0 was not seen either.
    totals = [np.append(t[:-2][seen], [t[-2] + t[:-2][~seen].sum(), t[-1]]) for t in totals]
    levels = column_type.categories[seen]
    kinds = ["category"] * len(levels) + ["unseen"]
    return _make_bins(lambda: [*map(str, levels), "(unseen)"], kinds, totals)


def _require_like_levels(known: np.ndarray, new: np.ndarray, name: str) -> None:
    """Text on one side only is a slip in reading the data, not drift."""
    are_text = [{isinstance(level, str) for level in levels} for levels in (known, new)]
    if all(are_text) and are_text[0].isdisjoint(are_text[1]):
        raise ValueError(
            f"Column {name!r} holds {known[0]!r:.80} in reference and {new[0]!r:.80} in current, "
            "and only one is text. Convert both samples to one type."
        )


def _read_values(table: Table, j: int) -> tuple[np.ndarray, np.ndarray]:
    """A column of numbers or exact ticks, and which rows are missing."""
    if j in table.ticks:
        return table.ticks[j]
    values = table.columns[j]
    return values.view(np.uint8) if values.dtype == bool else values, values != values


def _sort_column(sample: Sample, j: int) -> _Sorted:
    (values, missing), weights = _read_values(sample.table, j), sample.weights
    if weights is None:
        n_missing = np.count_nonzero(missing)
        return _Sorted(np.sort(values[~missing] if n_missing else values), None, float(n_missing))
    rows = np.flatnonzero(~missing & (weights > 0))
    rows = rows[values[rows].argsort()]
    return _Sorted(values[rows], np.append([0], weights[rows].cumsum()), weights[missing].sum())


def _read_cuts(bins: Any, column_type: ColumnType | None) -> np.ndarray:
    schema = Schema(1, np.array(["bins"], object), {0: column_type} if column_type else {})
    cuts, missing = _read_values(read_like({"bins": bins}, schema, "psi"), 0)
    if missing.any() or (cuts[1:] <= cuts[:-1]).any():
        raise ValueError(f"bins must list cuts in increasing order, not {bins!r:.80}.")
    return cuts


def _bin_at_cuts(samples: list[_Sorted], cuts: np.ndarray, column_type: ColumnType | None) -> Bins:
    def label() -> list[str]:
        names = _name_values(cuts, column_type)
        return [f"<= {names[0]}", *(f"({a}, {b}]" for a, b in pairwise(names)), f"> {names[-1]}"]

    weights = [sample.weigh(sample.values.searchsorted(cuts, "right")) for sample in samples]
    return _make_bins(label, ["interval"] * (len(cuts) + 1), weights)


def _bin_at_quantiles(samples: list[_Sorted], n_bins: int, column_type: ColumnType | None) -> Bins:
    lowest, tops = samples[0].values[:1], _choose_tops(samples[0], n_bins)

    def label() -> list[str]:
        names = _name_values(np.concatenate([lowest, tops]), column_type)
        intervals = [f"{'(' if i else '['}{a}, {b}]" for i, (a, b) in enumerate(pairwise(names))]
        return [f"< {names[0]}", *intervals, f"> {names[-1]}"]

    weights = [
        sample.weigh(sample.values.searchsorted(lowest), sample.values.searchsorted(tops, "right"))
        for sample in samples
    ]
    return _make_bins(label, ["below", *["interval"] * len(tops), "above"], weights)


def _choose_tops(reference: _Sorted, n_bins: int) -> np.ndarray:
    """The highest reference value of each bin."""
    values, running = reference.values, reference.running_weights
    rises = values[1:] != values[:-1]
    if np.count_nonzero(rises) < n_bins:
        return values[np.append(rises, True)]
    steps = np.arange(1, n_bins + 1)
    if running is None:
        places = (steps * len(values) - 1) // n_bins
    else:  # The margin keeps a quantile that falls between two rows from depending on rounding.
        places = running[1:].searchsorted(running[-1] / n_bins * steps * (1 - 1e-12))
    tops = values[places]
    repeated = tops[1:][tops[1:] == tops[:-1]]
    if not len(repeated) and tops[-1] == values[-1]:
        return tops
    # A value that spans several quantiles gets a bin of its own, or it would swallow those below.
    below = values.searchsorted(repeated) - 1
    return np.unique(np.concatenate([tops, values[below[below >= 0]], values[-1:]]))


def _name_values(values: np.ndarray, column_type: ColumnType | None) -> list[str]:
    """Short names that tell the values apart."""
    if column_type is not None and column_type.kind in TIME_KINDS:
        times = column_type.to_values(values)
        if column_type.kind == "datetime":
            names = np.datetime_as_string(times, unit="auto").tolist()
            if column_type.time_zone is None:
                return names
            return [name + ("Z" if "T" in name else "T00:00Z") for name in names]
        return list(map(str, times))
    numbers = values.tolist()
    if values.dtype.kind != "f":
        return list(map(str, numbers))
    for digits in range(6, 18):
        names = [_write_number(number, digits) for number in numbers]
        if len(set(names)) == len(set(numbers)):
            break
    return names


def _write_number(number: float, digits: int) -> str:
    """To so many significant digits, or to more if its whole part has more."""
    text = f"{number:.{digits}g}"
    return f"{number:.0f}" if "e+" in text and abs(number) < 1e16 else text
