"""Hierarchies as links between rows, and as SciPy's linkage matrix."""

import math
from typing import NamedTuple

import numpy as np

from bitgrove._core.hierarchy import dendrogram

METHODS = ("single", "complete", "average", "weighted", "ward", "centroid", "median")
# These measure between centres, so they need Euclidean distances.
CENTRE_METHODS = ("ward", "centroid", "median")
# `Merge` in _core/hierarchy/methods.pxd.
_MERGE = np.dtype([("gone", "i4"), ("kept", "i4"), ("sizes", "f8", 2), ("distance", "f8")])
_SAFE_EXPONENT = 300


class Links(NamedTuple):
    """Each link merges the clusters that two rows are in, at a height."""

    firsts: np.ndarray
    seconds: np.ndarray
    heights: np.ndarray

    @staticmethod
    def concatenate(parts: list["Links"]) -> "Links":
        return Links(*map(np.concatenate, zip(*parts, strict=True)))

    def to_matrix(self, n_rows: int, *, lowest_first: bool = True) -> np.ndarray:
        """The linkage matrix. A link within a cluster is skipped, so any connected graph serves."""
        order = _stable_order(self.heights) if lowest_first else np.arange(len(self.heights))
        firsts, seconds = (np.asarray(rows, np.int32) for rows in self[:2])
        return dendrogram.linkage_matrix(firsts, seconds, self.heights, order, n_rows)


def _stable_order(heights: np.ndarray) -> np.ndarray:
    """NumPy's unstable sort is several times quicker, and the same if nothing ties."""
    order = heights.argsort()
    ordered = heights[order]
    return (
        heights.argsort(kind="stable") if np.count_nonzero(ordered[1:] == ordered[:-1]) else order
    )


def links_in_order(matrix: np.ndarray) -> Links:
    """A link for each of a linkage matrix's merges."""
    numbered = matrix.copy()
    numbered[:, 2] = np.arange(len(matrix))
    leaves, steps = dendrogram.line_up(numbered)
    places = steps[1:].argsort()
    return Links(leaves[places], leaves[places + 1], matrix[:, 2])


def new_merges(n_rows: int) -> np.ndarray:
    """Room for a kernel to log its merges."""
    return np.empty(n_rows - 1, _MERGE)


def links_of(merges: np.ndarray, method: str, unit: float) -> Links:
    """Read a kernel's log, whose distances are in multiples of ``unit``, and perhaps squared."""
    heights = merges["distance"]
    if method in CENTRE_METHODS:
        heights = np.sqrt(np.maximum(heights, 0))
    if float(heights.max(initial=0)) * float(unit) == math.inf:
        raise ValueError(
            f"The heights of {method} linkage on these rows are too large for float64. Change "
            "their unit."
        )
    return Links(merges["gone"], merges["kept"], heights * unit)


def safe_unit(typical: float) -> float:
    """A power of two to divide by, if sums of squares of such values could overflow or vanish."""
    exponent = math.frexp(typical)[1]
    return 1.0 if abs(exponent) < _SAFE_EXPONENT else 2.0 ** min(max(exponent, -1000), 1000)
