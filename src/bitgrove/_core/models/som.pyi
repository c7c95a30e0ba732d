import numpy as np

class OnlineMap:
    def __init__(self, prototypes: np.ndarray, positions: np.ndarray) -> None: ...
    def prototypes(self) -> np.ndarray: ...
    def learn(self, rows: np.ndarray, rates: np.ndarray, sigmas: np.ndarray) -> None: ...

def blur(
    values: np.ndarray,
    spacing: float,
    stagger: float,
    sigma: float,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None: ...
