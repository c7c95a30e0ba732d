"""The low-pass half of a discrete wavelet transform, on the occupied cells of a grid alone."""

import math
from typing import Any

import numpy as np

from bitgrove.cluster._grid import Cells, Lattice, column_bounds

# Decomposition filters in PyWavelets' order, which fixes the delay. `read_filter` scales them.
# fmt: off
FILTERS = {
    "haar": (1, 1),
    "db2": (1 - 3**0.5, 3 - 3**0.5, 3 + 3**0.5, 1 + 3**0.5),
    "db3": (
        0.049817499736883736, -0.12083220831039622, -0.19093441556832738,
        0.6503650005262326, 1.1411169158314436, 0.47046720778416373,
    ),
    "db4": (
        -0.014986989330361473, 0.04650360107098176, 0.04361630047417726, -0.26450716736903973,
        -0.03957502623564465, 0.8922001382467597, 1.010945715091829, 0.32580342805129836,
    ),
    "bior2.2": (0, -1, 2, 6, 2, -1),
    "rbio2.2": (0, 0, 1, 2, 1, 0),
    "rbio3.1": (1, 3, 3, 1),
}
# fmt: on
_MAX_TAPS = 128
# The products in one pass. So many take under a second, and about a gigabyte.
_MAX_PRODUCTS = 1 << 24


def read_filter(wavelet: Any) -> np.ndarray:
    """The taps, scaled to sum to 2, so that a coefficient is in rows for each wider cell."""
    given = FILTERS.get(wavelet, ()) if isinstance(wavelet, str) else wavelet
    taps = np.asarray(getattr(given, "dec_lo", given))
    if not (
        taps.ndim == 1
        and taps.dtype.kind in "iuf"
        and 2 <= len(taps) <= _MAX_TAPS
        and np.isfinite(taps).all()
        and taps.sum() > np.abs(taps).sum() / _MAX_TAPS
    ):
        raise ValueError(
            f"wavelet must be one of {', '.join(FILTERS)}, a pywt.Wavelet, or the 2 to {_MAX_TAPS} "
            f"taps of a low-pass filter, whose sum is positive; not {wavelet!r:.80}."
        )
    return 2 * taps / taps.sum()


def approximate(cells: Cells, values: np.ndarray, taps: np.ndarray) -> tuple[Cells, np.ndarray]:
    """One level: along each column, ``out[k] = sum(taps[j] * values[2 * k + 1 - j])``."""
    _require_few_products(cells, taps)
    for column in range(cells.coordinates.shape[1]):
        is_odd = (cells.coordinates[:, column] & 1).astype(bool)
        by_parity = np.flatnonzero(is_odd), np.flatnonzero(~is_odd)
        places, products = [], []
        for j in np.flatnonzero(taps).tolist():
            moved = cells.coordinates.take(by_parity[j % 2], axis=0)
            moved[:, column] = (moved[:, column] + j - 1) >> 1
            places.append(moved)
            products.append(taps[j] * values.take(by_parity[j % 2]))
        cells, targets = Cells.of(np.concatenate(places))
        values = np.bincount(targets, np.concatenate(products))
    return cells, values


def _require_few_products(cells: Cells, taps: np.ndarray) -> None:
    n_columns = cells.coordinates.shape[1]
    spread = int(np.count_nonzero(taps)) / 2
    sides = (
        np.ptp(column_bounds(cells.coordinates), axis=0) + np.ptp(np.flatnonzero(taps))
    ) // 2 + 1
    n_products = min(len(cells) * spread**n_columns, 2 * spread * math.prod(sides.tolist()))
    if spread > 1 and n_products > _MAX_PRODUCTS:
        raise ValueError(
            f"In {n_columns} columns this wavelet would spread {len(cells):,} occupied cells over "
            f"about {n_products:,.0f}, and the limit is {_MAX_PRODUCTS:,}. Use wavelet='haar', "
            "which does not spread, or fewer n_bins, or DBSCAN."
        )


def coarser_lattice(lattice: Lattice, taps: np.ndarray) -> Lattice:
    """Where the next level's cells lie: each around the centre of gravity of its filter."""
    delay = np.arange(len(taps)) @ taps / 2
    return Lattice(
        lattice.origin + (0.5 - delay) * lattice.widths, 2 * lattice.widths, lattice.highs
    )
