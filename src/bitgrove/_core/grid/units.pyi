from collections.abc import Callable

import numpy as np

ITEM_STRIDE: int

def mark_rows(
    bins: np.ndarray,
    columns: np.ndarray,
    slab_of_bin: np.ndarray,
    slabs: np.ndarray,
    start: int,
    stop: int,
) -> None: ...
def find_rows(slabs: np.ndarray, unit: np.ndarray, rows: np.ndarray) -> int: ...
def weigh_bins(
    bins: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    totals: np.ndarray,
    check: Callable[[], None],
) -> None: ...
def weigh_families(
    bins: np.ndarray,
    weights: np.ndarray,
    slabs: np.ndarray,
    stems: np.ndarray,
    last_items: np.ndarray,
    edges: np.ndarray,
    totals: np.ndarray,
    out: np.ndarray,
    check: Callable[[], None],
) -> None: ...
