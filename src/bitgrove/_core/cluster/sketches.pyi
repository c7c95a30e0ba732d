import numpy as np

from bitgrove._core.distance.points import Points

MAX_COLUMNS: int
HALVES_FLOAT32: bool

class SketchedTargets:
    screen: object

class Sketches:
    def __init__(self, points: Points, origin: np.ndarray, variance: float) -> None: ...
    def encoding(self) -> tuple[object, object]: ...
    def targets(self, count: int) -> SketchedTargets: ...
