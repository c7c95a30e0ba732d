"""CHAMELEON's graph of nearest neighbours, and the cuts that METIS finds in it."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from bitgrove._core.summaries import subgraphs
from bitgrove._extras import import_extra

# In median distances. It keeps one close pair from outweighing a whole cut.
_OFFSET = 0.1
# Each side of a bisection has at least a quarter of the vertices, in METIS's terms.
_IMBALANCE = 500
# METIS takes whole weights, and some of its builds add them up in 32 bits.
_WEIGHT_STEPS, _LARGEST_SUM = 1000, 2**30


class Graph(NamedTuple):
    """Weighted edges in compressed rows. Each is listed at both of its ends."""

    starts: np.ndarray
    ends: np.ndarray
    weights: np.ndarray

    @classmethod
    def of_neighbors(cls, distances: np.ndarray, neighbors: np.ndarray) -> Self:
        """Join two vertices if either is among the other's neighbours, at a finite distance.

        The weight is ``1 / (0.1 + distance / median)``, which does not depend on the unit.
        """
        n_vertices, k = neighbors.shape
        distances = np.maximum(distances, 0, dtype=np.float64)
        typical = distances[(distances > 0) & (distances < np.inf)]
        scale = np.median(typical) if len(typical) else 1.0
        weights = 1 / (_OFFSET + distances.ravel() / scale)
        starts = np.arange(n_vertices + 1) * k
        directed = sparse.csr_array((weights, neighbors.ravel(), starts), (n_vertices, n_vertices))
        both = directed.maximum(directed.T)
        both.sort_indices()
        return cls(both.indptr.astype(np.int64), both.indices.astype(np.int64), both.data)

    @property
    def n_vertices(self) -> int:
        return len(self.starts) - 1

    def induced(self, members: np.ndarray) -> "Graph":
        """The graph among some vertices, which are numbered anew from 0."""
        return Graph(*subgraphs.induce(self, members, np.full(self.n_vertices, -1, np.int64)))

    def components(self, sides: np.ndarray) -> np.ndarray:
        """Number the pieces that are left when the edges between different sides are cut."""
        roots = subgraphs.components(self, sides)
        return (roots == np.arange(len(roots))).cumsum()[roots] - 1


class Bisector:
    """Balanced cuts of little weight, each the best of ``n_tries`` multilevel searches."""

    def __init__(self, seed: int, n_tries: int) -> None:
        self.metis = import_extra("pymetis", "chameleon")
        self.seeds = range(seed, seed + n_tries)

    def bisect(self, graph: Graph) -> np.ndarray:
        """The side of each vertex of a connected graph."""
        metis, whole = self.metis, self.metis.zero_copy_dtype()
        n_steps = min(_WEIGHT_STEPS, _LARGEST_SUM // len(graph.weights))
        weights = np.maximum(graph.weights / graph.weights.max() * n_steps, 1).astype(whole)
        edges = metis.CSRAdjacency(np.asarray(graph.starts, whole), np.asarray(graph.ends, whole))

        # One call a try: pymetis keeps the GIL, so Ctrl-C is only seen between calls.
        def search(seed: int) -> Any:
            options = metis.Options(seed=seed, ufactor=_IMBALANCE)
            return metis.part_graph(2, edges, eweights=weights, recursive=True, options=options)

        try:
            best = min(map(search, self.seeds), key=lambda found: found.edge_cuts)
        except RuntimeError as error:  # On a sound graph, METIS has no other way to fail.
            raise MemoryError("METIS ran out of memory. Lower n_neighbors.") from error
        sides = np.array(best.vertex_part, np.int64)
        if sides.min() == sides.max():  # The balance lets a graph of a few vertices stay whole.
            sides[np.add.reduceat(graph.weights, graph.starts[:-1]).argmin()] ^= 1
        return sides


def split_by(labels: np.ndarray) -> list[np.ndarray]:
    """The positions that have each label from 0 up."""
    return np.split(labels.argsort(kind="stable"), np.bincount(labels).cumsum()[:-1])
