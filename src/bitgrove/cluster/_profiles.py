"""Profiles: each cluster's typical values, and what each column could tell of it at best."""

import numpy as np

from bitgrove._core.summaries.profiles import Profiler
from bitgrove._input import Table
from bitgrove._threads import Pool, blocks
from bitgrove.cluster._contrasts import is_nominal
from bitgrove.cluster._values import user_values

_BLOCK_VALUES = 1 << 16


def profile_columns(
    table: Table, clusters: np.ndarray, sizes: np.ndarray, pool: Pool
) -> tuple[list[np.ndarray], np.ndarray]:
    """By column and cluster: the median or mode, and a lead that no contrast exceeds."""

    def profile(span: tuple[int, int]) -> tuple[list[np.ndarray], np.ndarray]:
        listed = range(*span)
        columns = np.array([_sortable(table, j) for j in listed], np.float64)
        nominal = np.array([is_nominal(table, j) for j in listed], np.uint8)
        rows, leads = Profiler(clusters, sizes).survey(columns, nominal)
        # Only plain numbers have a value between two.
        typical = [
            user_values(table, j, middles[:, 0]) if j in table.schema.types else medians
            for j, middles, medians in zip(listed, rows, _between(columns, rows), strict=True)
        ]
        return typical, leads

    parts = pool.map(profile, blocks(table.schema.n_columns, _BLOCK_VALUES // table.n_rows + 1))
    typical, leads = zip(*parts, strict=True)
    return [values for part in typical for values in part], np.concatenate(leads)


def _sortable(table: Table, j: int) -> np.ndarray:
    """Floats that are in the order of a column's exact values."""
    if j not in table.ticks:
        return table.columns[j]
    ticks, missing = table.ticks[j]
    return np.where(missing, np.nan, np.unique(ticks, return_inverse=True)[1])


@np.errstate(invalid="ignore")
def _between(columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    lower, upper = (np.take_along_axis(columns, rows[..., side], axis=1) for side in (0, 1))
    return np.where(lower < upper, lower / 2 + upper / 2, lower)
