import numpy as np

def bound_columns(values: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> None: ...
def place_rows(
    values: np.ndarray,
    origin: np.ndarray,
    widths: np.ndarray,
    highs: np.ndarray,
    most_steps: np.ndarray,
    places: np.ndarray,
) -> None: ...
def find(coordinates: np.ndarray, places: np.ndarray, found: np.ndarray) -> None: ...
def append_digits(
    places: np.ndarray, lows: np.ndarray, sizes: np.ndarray, keys: np.ndarray
) -> None: ...
def rank_keys(keys: np.ndarray, bound: int) -> np.ndarray: ...
def join_faces(coordinates: np.ndarray, column: int, parents: np.ndarray) -> None: ...
def join_neighbours(
    coordinates: np.ndarray,
    cell: int,
    n_moves: int,
    found: np.ndarray,
    parents: np.ndarray,
) -> int: ...
