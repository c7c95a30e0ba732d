"""What a fitted DENCLUE keeps, in order to lead new rows to its attractors."""

from dataclasses import dataclass

import numpy as np

from bitgrove._checks import require, require_array, require_finite, require_indices, require_within
from bitgrove._lazy import cached_property
from bitgrove._state import Record
from bitgrove._threads import Pool
from bitgrove.cluster._attractors import MAX_BANDWIDTHS
from bitgrove.cluster._grid import Cells, Lattice
from bitgrove.cluster._grid_model import label_places
from bitgrove.cluster._landscape import Landscape
from bitgrove.distance._neighbors import nearest_neighbors

# Nothing that was fitted has any influence so far out, and squares stay finite.
_FARTHEST = 2.0 * MAX_BANDWIDTHS


@dataclass(frozen=True, eq=False)
class Shortcuts(Record):
    """The cells whose rows climbed together, and the attractor that each reached."""

    lattice: Lattice
    cells: Cells
    attractors: np.ndarray

    def find(self, points: np.ndarray) -> np.ndarray:
        return label_places(self.cells, self.attractors, self.lattice, points)


@dataclass(frozen=True, eq=False)
class Basins(Record):
    """The distinct rows and their summits, in bandwidths from ``origin``."""

    origin: np.ndarray
    bandwidth: float
    points: np.ndarray
    weights: np.ndarray
    summits: np.ndarray
    shortcuts: Shortcuts | None

    def check(self) -> None:
        (n_columns,) = require_array(self.origin, "the origin", np.float64, None)
        require_finite(self.origin, "the origin")
        require(0 < self.bandwidth < np.inf, "the bandwidth is not a length")
        for name, points in (("the rows", self.points), ("the summits", self.summits)):
            require_array(points, name, np.float64, None, n_columns)
            require(points.size and points.flags.c_contiguous, f"{name} are empty or scattered")
            require_within(points, f"one of {name}", -_FARTHEST, _FARTHEST)
        require_array(self.weights, "the weights", np.float64, len(self.points))
        require_within(self.weights, "a weight", 0, float(np.finfo(np.float64).max))
        if known := self.shortcuts:
            widths = {len(known.lattice.origin), known.cells.coordinates.shape[1]}
            require(widths == {n_columns}, "the grid's columns differ")
            require_indices(known.attractors, "an attractor", len(self.summits), len(known.cells))

    @cached_property
    def _landscape(self) -> Landscape:
        with Pool(1, 0) as pool:
            return Landscape(self.points, self.weights, pool)

    def attractors_of(self, rows: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Climb to a cell whose attractor is known, or else to a summit. -1 if there is none."""
        with np.errstate(over="ignore"):
            points = ((rows - self.origin) / self.bandwidth).clip(-_FARTHEST, _FARTHEST)
        found = self._known_at(points)
        climbing = np.flatnonzero(found < 0)
        if not len(climbing):
            return found

        def arrive(climbers: np.ndarray, positions: np.ndarray) -> np.ndarray:
            found[climbing[climbers]] = self._known_at(positions)
            return found[climbing[climbers]] >= 0

        with Pool(n_jobs, len(climbing) * 1e-5) as pool:
            ends = self._landscape.climb(points[climbing], pool, arrive)
        if (stopped := found[climbing] < 0).any():
            gaps, nearest = nearest_neighbors(ends[stopped], self.summits, 1, n_jobs=n_jobs)
            found[climbing[stopped]] = np.where(gaps <= 1, nearest, -1)[:, 0]
        return found

    def _known_at(self, points: np.ndarray) -> np.ndarray:
        return self.shortcuts.find(points) if self.shortcuts else np.full(len(points), -1)
