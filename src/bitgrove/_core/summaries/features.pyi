from collections.abc import Callable

import numpy as np

MOST_PLACES: int

class Grower:
    n_nodes: int
    n_subclusters: int
    def __init__(self, tree: object, check: Callable[[], None]) -> None: ...
    def insert(
        self, means: np.ndarray, weights: np.ndarray, variances: np.ndarray, most_subclusters: int
    ) -> int: ...

def chain(successors: np.ndarray, nodes: np.ndarray) -> None: ...
