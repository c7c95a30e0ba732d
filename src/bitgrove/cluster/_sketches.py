"""When rows are worth keeping as 16-bit codes too. They change the time, never a result."""

from typing import Any

import numpy as np

from bitgrove._core import cluster
from bitgrove._core.distance.points import Points
from bitgrove._threads import Pool

# Sketches pay for rows of so many bytes, that meet so many bytes of targets at a time...
_LEAST_ROW_BYTES, _LEAST_TARGET_BYTES = 128, 2048
# ...and so many bytes of targets for each column in all, among so many rows.
_LEAST_COLUMN_BYTES, _LEAST_ROWS = 512, 256
# In more columns, distances differ so little beside the codes' errors that much stays in doubt.
_MOST_COLUMNS = 2048


def sketches_pay(points: Points, n_targets: int, n_passes: int) -> bool:
    """Whether they speed up so many searches of each row."""
    if points.is_sparse or points.n_rows < _LEAST_ROWS or points.row_bytes < _LEAST_ROW_BYTES:
        return False
    kernel = cluster.sketches
    return (
        (points.dtype == np.float64 or kernel.HALVES_FLOAT32)
        and points.n_columns <= min(_MOST_COLUMNS, kernel.MAX_COLUMNS)
        and points.row_bytes * int(n_targets) >= _LEAST_TARGET_BYTES
        and points.dtype.itemsize * int(n_targets) * int(n_passes) >= _LEAST_COLUMN_BYTES
    )


def sketch(points: Points, origin: np.ndarray, variance: float, pool: Pool) -> Any:
    """``origin`` is a typical point, and ``variance`` that of a typical column."""
    sketches = cluster.sketches.Sketches(points, origin, variance)
    seconds = 2 * points.n_rows * points.seconds_per_row(1)
    pool.sum_ranges(sketches.encoding(), points.n_rows, seconds, seconds)
    return sketches
