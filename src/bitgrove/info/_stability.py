"""The population stability index: how far a sample has drifted from a reference."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from bitgrove._input import Table, make_table, read_like, read_table, read_weights
from bitgrove._input.schema import CATEGORY_KINDS, Schema, object_array
from bitgrove._input.sources import open_vector
from bitgrove._interrupt import interruptible_if_huge
from bitgrove._threads import Pool
from bitgrove.info._bins import Bins, Sample, bin_column
from bitgrove.info._wording import rewording

_DEFAULT_BINS = 10
# Below this, a column is mostly Python's work, and threads would only contend for the GIL.
_ROWS_FOR_THREADS = 10_000
_SHIFT_LIMITS = [0.1, 0.25]
_SHIFT_NAMES = object_array(["stable", "moderate", "major"])


class StabilityReport(NamedTuple):
    """The result of `psi_report`: a table with a row per column, and one with a row per bin."""

    columns: Any
    bins: Any


@interruptible_if_huge
def psi(
    reference: Any,
    current: Any,
    *,
    bins: Any = _DEFAULT_BINS,
    categorical: bool = False,
    min_share: float = 1e-4,
    reference_weight: Any = None,
    current_weight: Any = None,
) -> float:
    """The population stability index of one variable: Σ (c - r) ln(c / r) over its bins' shares.

    Bins are fixed by the reference alone. Missing values, unseen categories, and values below and
    above the reference's range each have a bin too.

    Parameters
    ----------
    reference, current : sequence
        Observations: numbers, times or categories. The lengths may differ.
    bins : int or sequence
        How many quantile bins to aim for, or the cuts between bins. A value equal to a cut goes
        to the lower bin, and the outer two are open-ended. Categories have one bin each.
    categorical : bool
        Treat numbers as categories.
    min_share : float
        Smaller shares are raised to this, so that an empty bin gives a finite term.
    reference_weight, current_weight : sequence
        How many times each row counts.

    Examples
    --------
    >>> round(psi(["a"] * 5 + ["b"] * 5, ["a"] * 9 + ["b"]), 6)
    0.87889
    """
    for argument, values in {"reference": reference, "current": current}.items():
        if open_vector(values) is None:
            raise ValueError(f"{argument} must be a 1-D sequence. For tables, use psi_report.")
    _check_min_share(min_share)
    tables = {"values": reference}, {"values": current}
    with rewording("list it in categorical_features", "pass categorical=True"):
        samples = _read_samples(
            *tables, [True] if categorical else None, reference_weight, current_weight
        )
    (choice,) = _choose_bins(bins, samples[0].table.schema)
    return float(_terms(_shares(bin_column(*samples, 0, choice)), min_share).sum())


@interruptible_if_huge
def psi_report(
    reference: Any,
    current: Any,
    *,
    bins: Any = _DEFAULT_BINS,
    categorical_features: Any = None,
    min_share: float = 1e-4,
    reference_weight: Any = None,
    current_weight: Any = None,
    n_jobs: int | None = None,
) -> StabilityReport:
    """The population stability index of each column of a table, and each bin's part in it.

    Parameters
    ----------
    reference, current : table
        Columns are matched by name.
    bins : int, sequence or dict
        As in `psi`. A dict sets it by column name or position, and leaves the others at 10.
    categorical_features : list of names or positions, or a mask
        Columns of numbers to treat as categories.
    min_share, reference_weight, current_weight
        As in `psi`.
    n_jobs : int or None
        Threads. None uses every core.

    Returns
    -------
    columns : table
        ``column``, ``psi``, and ``shift``: "stable" below 0.1, "major" from 0.25, else "moderate".
    bins : table
        ``column``, ``bin``, ``kind``, each sample's count and unsmoothed share, and ``psi``.

    Examples
    --------
    >>> report = psi_report({"age": [20, 30, 40, 50]}, {"age": [20, 30, None, 70]}, bins=2)
    >>> report.bins["bin"].tolist()
    ['< 20', '[20, 30]', '(30, 50]', '> 50', '(missing)']
    >>> report.bins["current_share"].tolist()
    [0.0, 0.5, 0.0, 0.25, 0.25]
    """
    _check_min_share(min_share)
    samples = _read_samples(
        reference, current, categorical_features, reference_weight, current_weight
    )
    schema, library = samples[0].table.schema, samples[0].table.library
    choices = _choose_bins(bins, schema)
    n_rows = sum(sample.table.n_rows for sample in samples)
    with Pool(n_jobs, 1e-8 * schema.n_columns * n_rows * (n_rows >= _ROWS_FOR_THREADS)) as pool:
        parts = pool.map(
            lambda j: _score(bin_column(*samples, j, choices[j]), min_share), range(len(choices))
        )
    names = object_array([schema.label(j) for j in range(schema.n_columns)])
    totals = np.array([part["psi"].sum() for part in parts])
    shifts = _SHIFT_NAMES[np.digitize(totals, _SHIFT_LIMITS)]
    by_bin = {"column": names.repeat([len(part["psi"]) for part in parts])}
    by_bin |= {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    by_column = {"column": names, "psi": totals, "shift": shifts}
    return StabilityReport(make_table(by_column, library), make_table(by_bin, library))


def _check_min_share(min_share: float) -> None:
    if not isinstance(min_share, Real) or not 0 < min_share < 1:
        raise ValueError(f"min_share must be above 0 and below 1, such as 1e-4, not {min_share!r}.")


def _unordered(schema: Schema) -> Schema:
    """A new level is drift to report, in an ordered column too."""
    types = {
        j: replace(column, kind="category") if column.kind == "ordered" else column
        for j, column in schema.types.items()
    }
    return replace(schema, types=types)


def _read_samples(
    reference: Any, current: Any, categorical: Any, reference_weight: Any, current_weight: Any
) -> tuple[Sample, Sample]:
    if issparse(reference) or issparse(current):
        raise TypeError("reference and current must be dense. Convert them with toarray().")
    before = read_table(reference, categorical)
    with rewording("psi_report.feature_names_in_", "reference"):
        after = read_like(current, _unordered(before.schema), "psi_report", extend=True)
    return (
        _weigh(before, reference_weight, "reference_weight"),
        _weigh(after, current_weight, "current_weight"),
    )


def _weigh(table: Table, weights: Any, argument: str) -> Sample:
    with rewording("sample_weight", argument):
        return Sample(table, read_weights(weights, table.n_rows))


def _choose_bins(bins: Any, schema: Schema) -> list[Any]:
    """Each column's number of bins, or its cuts."""
    if not isinstance(bins, Mapping):
        return [_check_bins(bins)] * schema.n_columns
    positions = {key: j for j in range(schema.n_columns) for key in (j, schema.label(j))}
    choices = [_DEFAULT_BINS] * schema.n_columns
    for key, choice in bins.items():
        if key not in positions:
            raise ValueError(f"bins names {key!r}, which is not a column of reference.")
        column_type = schema.types.get(positions[key])
        if column_type is not None and column_type.kind in CATEGORY_KINDS:
            raise ValueError(f"bins names {key!r}, whose categories have one bin each. Remove it.")
        choices[positions[key]] = _check_bins(choice)
    return choices


def _check_bins(bins: Any) -> Any:
    if isinstance(bins, Integral) and int(bins) >= 1:
        return int(bins)
    cuts = None if isinstance(bins, Integral) else open_vector(bins)
    if cuts is None or not cuts.n_rows:
        raise ValueError(f"bins must be a positive integer or a list of cuts, not {bins!r:.80}.")
    return bins


def _shares(bins: Bins) -> list[np.ndarray]:
    return [weights / weights.sum() for weights in (bins.reference, bins.current)]


def _terms(shares: list[np.ndarray], min_share: float) -> np.ndarray:
    before, after = (np.maximum(part, min_share) for part in shares)
    return (after - before) * (np.log(after) - np.log(before))


def _score(bins: Bins, min_share: float) -> dict[str, np.ndarray]:
    shares = _shares(bins)
    return {
        "bin": object_array(bins.label()),
        "kind": object_array(bins.kinds),
        "reference_count": bins.reference,
        "current_count": bins.current,
        "reference_share": shares[0],
        "current_share": shares[1],
        "psi": _terms(shares, min_share),
    }
