from collections.abc import Callable
from typing import Any

import numpy as np

def factorize(
    values: list[Any], checkpoint: Callable[[], None]
) -> tuple[np.ndarray, list[Any]]: ...
def encode_row(
    values: tuple[Any, ...], codes: list[dict[Any, float] | None]
) -> np.ndarray | None: ...
