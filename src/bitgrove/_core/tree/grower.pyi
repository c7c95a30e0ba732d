from collections.abc import Callable
from typing import Any

import numpy as np

class Grower:
    def __init__(
        self,
        table: Any,
        targets: Any,
        target_ranks: np.ndarray | None,
        plan: Any,
        split_type: np.dtype[Any],
        checkpoint: Callable[[], None],
    ) -> None: ...
    def grow(
        self, weights: np.ndarray, seed: int, find_lasting: Callable[[dict[str, Any]], np.ndarray]
    ) -> dict[str, Any]: ...
