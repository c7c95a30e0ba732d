from collections.abc import Callable
from typing import TypeVar

import numpy as np

_Count = TypeVar("_Count", bound=Callable[..., int])

PANEL_WIDTH: int

def fill_bits(
    formula: int,
    rows: np.ndarray,
    sizes: np.ndarray,
    panels: np.ndarray,
    target_sizes: np.ndarray,
    n_places: float,
    out: np.ndarray,
) -> None: ...
def fill_codes(formula: int, rows: np.ndarray, panels: np.ndarray, out: np.ndarray) -> None: ...
def fill_few(
    formula: int,
    rows: np.ndarray,
    sizes: np.ndarray | None,
    others: np.ndarray,
    other_sizes: np.ndarray | None,
    n_places: float,
    out: np.ndarray,
) -> None: ...
def pack(flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...
def narrow(numbers: np.ndarray, out: np.ndarray) -> int: ...
def paired_bits(
    formula: int,
    rows: np.ndarray,
    others: np.ndarray,
    sizes: np.ndarray,
    other_sizes: np.ndarray,
    n_places: float,
    out: np.ndarray,
) -> None: ...
def measure_small(formula: int, X: np.ndarray, Y: np.ndarray, out: np.ndarray) -> bool: ...
def counting_strings_first(general: _Count) -> _Count: ...
