from collections.abc import Callable
from typing import Any

import numpy as np

def find_votes(tree: Any, output_of: np.ndarray) -> np.ndarray: ...
def add_trees(
    grove: Any,
    votes: bool,
    leaves: np.ndarray,
    left_out: np.ndarray,
    truths: np.ndarray,
    class_ends: np.ndarray | None,
    exponent: int,
    start: int,
    stop: int,
    checkpoint: Callable[[], None],
) -> np.ndarray: ...
def permuted_losses(
    source: Any,
    tree: Any,
    answers: np.ndarray,
    truths: np.ndarray,
    classifies: bool,
    ring: np.ndarray,
    shifts: np.ndarray,
    checkpoint: Callable[[], None],
) -> np.ndarray: ...
