"""The size limits that several parts share, and the one check of any limit.

docs/limits.md lists them all.
"""

from numbers import Integral
from typing import NamedTuple

from sklearn.utils._param_validation import Interval

# Rows and columns are numbered in 32 bits, and kernels count a little past the last.
MAX_ROWS = MAX_COLUMNS = 2_000_000_000
# Trees, starts, epochs and the like, each of which is a whole pass over the data.
MAX_REPEATS = 1_000_000
REPEATS = Interval(Integral, 1, MAX_REPEATS, closed="both")


class Shape(NamedTuple):
    """The largest table that something takes."""

    n_rows: int
    n_columns: int


ANY_TABLE = Shape(MAX_ROWS, MAX_COLUMNS)
# A tree has up to twice as many nodes as rows, and a split keeps its column in 28 bits.
TREE_TABLE = Shape(2**30, 2**28)


def require_at_most(count: int, limit: int, subject: str, things: str, way_out: str) -> None:
    if count > limit:
        raise ValueError(f"{subject} has {count:,} {things}, and the limit is {limit:,}. {way_out}")


def require_shape(shape: tuple[int, ...], argument: str, largest: Shape = ANY_TABLE) -> None:
    """Refuse a table, or a sequence, by its shape alone."""
    if shape and (shape[0] > largest.n_rows or shape[-1] > largest.n_columns):
        require_at_most(shape[0], largest.n_rows, argument, "rows", "Pass a sample, or batches.")
        if len(shape) > 1:
            way_out = "Drop those that no row uses."
            require_at_most(shape[-1], largest.n_columns, argument, "columns", way_out)
