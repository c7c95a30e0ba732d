"""The forms in which users hand over the same rows."""

import numpy as np
import pandas as pd
from scipy import sparse

from .contest import require


def by_name(X: np.ndarray) -> dict[str, np.ndarray]:
    return {f"x{index}": np.ascontiguousarray(column) for index, column in enumerate(X.T)}


FORMS = {
    "float32": lambda X: np.ascontiguousarray(X, np.float32),
    "float64": lambda X: np.ascontiguousarray(X, np.float64),
    "float32-fortran": lambda X: np.asfortranarray(X, np.float32),
    "float64-fortran": lambda X: np.asfortranarray(X, np.float64),
    "pandas": lambda X: pd.DataFrame(by_name(X.astype(np.float64))),
    "polars": lambda X: require("polars").DataFrame(by_name(X.astype(np.float64))),
    "sparse": sparse.csr_array,
}
