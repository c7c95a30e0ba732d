"""References: tables like the user's, but without clusters, for the gap statistic."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse

from bitgrove._input import Table, read_table
from bitgrove._interrupt import interruptible
from bitgrove._linalg import decompose_symmetric, product
from bitgrove.cluster._values import user_values
from bitgrove.distance._vocabulary import MODULES

Draw = Callable[[np.random.Generator], Any]

# In a mixed table, a column of numbers with no more values than this is a code or a flag.
_FEW_VALUES = 10


@interruptible
def find_reference(X: Any, metric: Any) -> Draw | None:
    """None for input that has no columns to draw: strings, series, sets, distances."""
    family = MODULES[metric] if isinstance(metric, str) else None
    if issparse(X) or family not in ("_vectors", "_gower", "_sets"):
        return None
    if metric == "euclidean":
        return _uniform_box(read_table(X).to_averaged("choose_k"))
    if family == "_sets" and len(getattr(X, "shape", ())) != 2:
        return None
    return _mixed_table(X, shuffle_only=family == "_sets")


def _uniform_box(matrix: np.ndarray, same_spread: bool = False) -> Draw:
    """Uniform rows in the box along the principal axes (Tibshirani, Walther and Hastie, 2001)."""
    unit = np.ldexp(0.5, np.frexp(float(np.abs(matrix).max()))[1])  # Sums cannot overflow in it.
    centred = matrix / unit
    centre = centred.mean(axis=0)
    centred -= centre
    turned, axes = _principal_factors(centred)
    low, high, shape = turned.min(axis=0), turned.max(axis=0), turned.shape
    if same_spread:
        high = np.minimum(np.sqrt(3) * turned.std(axis=0), (high - low) / 2)
        low = -high

    def draw(rng: Any) -> np.ndarray:
        rows = product(rng.uniform(low, high, shape), axes) + centre
        return (rows * unit).astype(matrix.dtype)

    return draw


def _principal_factors(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scores and principal axes, in any lengths that multiply to the rows.

    They come from products on the shorter side, which blur only axes too short to add to an SSE.
    """
    if centred.shape[0] < centred.shape[1]:
        axes, scores = _principal_factors(centred.T)
        return scores.T, axes.T
    axes = decompose_symmetric(product(centred.T, centred))[1]
    return product(centred, axes), axes.T


def _mixed_table(X: Any, shuffle_only: bool) -> Draw:
    """Measurements drawn from a box, and the other columns shuffled each alone.

    Measurements keep their range and their spread, which set their weight beside the categories.
    """
    table = read_table(X)
    columns = table.columns
    measured = [
        j
        for j, column in enumerate(columns)
        if not shuffle_only and j not in table.schema.types and _has_many_values(column)
    ]
    if measured:
        numbers = np.column_stack([columns[j] for j in measured]).astype(np.float64)
        gaps = np.isnan(numbers)
        low, high = np.nanmin(numbers, axis=0), np.nanmax(numbers, axis=0)
        shares = (np.where(gaps, np.nanmedian(numbers, axis=0), numbers) - low) / (high - low)
        box = _uniform_box(shares, same_spread=True)

    def draw(rng: np.random.Generator) -> Any:
        drawn = {}
        if measured:
            values = low + _reflect(box(rng)) * (high - low)
            values[rng.permuted(gaps, axis=0)] = np.nan
            values[:2] = low, high
            values[:2] = rng.permuted(values[:2], axis=0)
            drawn = dict(zip(measured, values.T, strict=True))
        return _assemble(X, table, drawn, rng)

    return draw


def _has_many_values(column: np.ndarray) -> bool:
    """Asking for the counts makes NumPy sort. Its hashing is far slower on many values."""
    return len(np.unique(column, return_counts=True)[0]) > _FEW_VALUES


def _reflect(shares: np.ndarray) -> np.ndarray:
    """Fold into [0, 1]. Clipping would heap rows on the edges, which is a cluster."""
    return 1 - np.abs(1 - shares % 2)


def _assemble(X: Any, table: Table, drawn: dict[int, np.ndarray], rng: np.random.Generator) -> Any:
    """A table in the form of X: the drawn columns, and the others shuffled."""
    n_rows, each = table.n_rows, range(table.schema.n_columns)
    if table.library is not None:
        import narwhals as nw  # Only here, so that importing bitgrove does not wait for it.

        frame = nw.from_native(X, eager_only=True)
        parts = {
            name: nw.new_series(name, drawn[j], backend=table.library)  # type: ignore[arg-type]
            if j in drawn
            else nw.maybe_reset_index(frame.get_column(name)[rng.permutation(n_rows)])
            for j, name in enumerate(frame.columns)
        }
        return nw.from_dict(parts).to_native()
    columns = [
        drawn[j] if j in drawn else user_values(table, j, rng.permutation(n_rows)) for j in each
    ]
    if table.matrix is not None:
        return np.column_stack(columns)
    return dict(zip(table.schema.name_list or each, columns, strict=True))
