from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

class Walker:
    def __init__(
        self,
        trees: Sequence[Any],
        n_columns: int,
        categorical: np.ndarray,
        width: int,
        output_of: np.ndarray | None,
    ) -> None: ...
    def walk(
        self,
        source: Any,
        start: int,
        stop: int,
        checkpoint: Callable[[], None] | None = None,
        sums: np.ndarray | None = None,
        leaves: np.ndarray | None = None,
        lines: np.ndarray | None = None,
        wanted: np.ndarray | None = None,
        votes: bool = False,
    ) -> None: ...
    def average(
        self,
        source: Any,
        start: int,
        stop: int,
        checkpoint: Callable[[], None] | None,
        sums: np.ndarray,
        votes: bool,
        to_decide: bool,
    ) -> None: ...
    def spread(
        self,
        source: Any,
        start: int,
        stop: int,
        checkpoint: Callable[[], None] | None = None,
        sums: np.ndarray | None = None,
    ) -> np.ndarray: ...
