import numpy as np

def add_errors(
    rows: np.ndarray,
    clusters: np.ndarray,
    weights: np.ndarray | None,
    totals: np.ndarray,
    means: np.ndarray,
    drift: np.ndarray,
) -> float: ...
