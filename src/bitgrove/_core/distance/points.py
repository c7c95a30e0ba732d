"""Rows as the distance kernels read them, and the kernels that fit their type."""

from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from bitgrove._core import LEVEL

# A position among the targets is counted in a float32 lane.
MAX_TARGETS = 2**24
# Kernels read labels a vector at a time, so arrays of them have this many places to spare.
SPARE_LABELS = 16


@cache
def load_kernel(name: str, dtype: np.dtype) -> ModuleType:
    """The build of a kernel that is written on ``real``, for a type and this CPU."""
    return import_module(f"bitgrove._core.{name}_{dtype.name}_{LEVEL}")


class Points:
    """A C-contiguous array or a CSR matrix of float32 or float64, which is only ever read."""

    def __init__(self, matrix: Any) -> None:
        self.n_rows, self.n_columns = matrix.shape
        self.dtype: np.dtype = matrix.dtype
        self.columns = self.starts = None
        if isinstance(matrix, np.ndarray):
            self.values = matrix.reshape(-1)
        else:
            if not matrix.has_canonical_format:
                matrix = matrix.copy()
                matrix.sum_duplicates()
            self.values = np.ascontiguousarray(matrix.data)
            self.columns = np.ascontiguousarray(matrix.indices, np.int32)
            self.starts = np.ascontiguousarray(matrix.indptr, np.int64)
        self.matrix = matrix
        self.is_sparse = self.starts is not None
        self.row_bytes = max(self.values.nbytes // self.n_rows, 1)

    def kernel(self, name: str) -> ModuleType:
        """The build of a kernel, such as ``"distance.pairs"``, for this type and this CPU."""
        return load_kernel(name, self.dtype)

    def take(self, rows: Any) -> np.ndarray:
        """A dense copy of some rows."""
        taken = self.matrix[np.asarray(rows)]
        return taken.toarray() if sparse.issparse(taken) else taken

    def seconds_per_row(self, n_targets: int) -> float:
        """Roughly how long one thread takes to measure a row against so many targets."""
        n_panels = -(-n_targets * self.dtype.itemsize // 64)
        n_values = self.row_bytes / self.dtype.itemsize
        return n_panels * (3e-9 + n_values * (1e-9 if self.is_sparse else 2e-10))
