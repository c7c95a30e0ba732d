"""What DBSCAN and OPTICS cluster: items under a metric, or a sparse graph of distances."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bitgrove._core.density.tally import rename_pairs
from bitgrove._input import read_table
from bitgrove._threads import blocks
from bitgrove.distance._given import GivenRows
from bitgrove.distance._metric import Items, Metric
from bitgrove.distance._question import BATCH_PAIRS, Consumer, Lists, Pairs, Question
from bitgrove.distance._search import find_nearest, walk_pairs
from bitgrove.distance._vectors import VectorMetric


@dataclass(frozen=True)
class MeasuredSpace:
    """Items and their metric. Lists of rows are int32, and None stands for all rows."""

    metric: Metric
    items: Any
    n_jobs: int | None

    def __len__(self) -> int:
        return len(self.items)

    @property
    def norm(self) -> str | None:
        """The norm by which a k-d tree can serve the metric. On a sphere, it measures chords."""
        if self.is_sphere:
            return "euclidean"
        return Question(self.metric, self.items, self.items).norm

    @property
    def is_sphere(self) -> bool:
        return self.metric.name == "haversine"

    def to_norm(self, distance: float) -> float:
        """A distance in the terms of `norm`."""
        if not self.is_sphere:
            return distance
        return float(2 * np.sin(distance / 2)) if distance < np.pi else np.inf

    def by_norm(self) -> Self:
        """The space whose distances are those of `norm`."""
        if self.is_sphere and isinstance(self.metric, VectorMetric):
            return replace(self, metric=replace(self.metric, kind="euclidean"))
        return self

    def from_norm(self, distances: np.ndarray) -> np.ndarray:
        if not self.is_sphere:
            return distances
        return np.where(distances < np.inf, 2 * np.arcsin(np.minimum(distances / 2, 1)), np.inf)

    def targets(self, rows: np.ndarray | None) -> Items:
        """Some items, fit only to be measured against."""
        return self.items if rows is None else self.items.take_targets(rows)

    def walk(
        self,
        rows: np.ndarray | None,
        others: np.ndarray | None,
        radius: float,
        consume: Consumer,
        overlap: bool = False,
    ) -> None:
        """As `walk_pairs`, with pairs of rows. `rename_pairs` explains ``overlap``."""
        every = np.arange(len(self), dtype=np.int32) if rows is None or others is None else None
        lists: Any = [every if part is None else part for part in (rows, others)]

        def rename(pairs: Pairs) -> None:
            rename_pairs(pairs.sources, pairs.targets, lists[0], lists[1], overlap)
            consume(pairs)

        question = Question(self.metric, self._take(rows), self.targets(others))
        walk_pairs(question, radius, rename, self.n_jobs)

    def nearest(self, rows: np.ndarray, k: int) -> Lists:
        """The ``k`` nearest rows of each of ``rows``, which ascend. Its own row may be one."""
        items = self._take(None if len(rows) == len(self) else rows)
        return find_nearest(Question(self.metric, items, self.items), k, self.n_jobs)

    def _take(self, rows: np.ndarray | None) -> Items:
        return self.items if rows is None else self.items.take(rows)


@dataclass(frozen=True)
class GraphSpace:
    """A canonical CSR matrix. Rows that it stores no distance for are infinitely far apart."""

    metric: Metric
    graph: Any

    norm = None

    def __len__(self) -> int:
        return self.graph.shape[0]

    def targets(self, rows: np.ndarray) -> Items:
        return GivenRows(np.empty((len(rows), 0), self.metric.dtype), rows)

    def walk(
        self, rows: np.ndarray | None, others: np.ndarray | None, radius: float, consume: Consumer
    ) -> None:
        rows = np.arange(len(self), dtype=np.int32) if rows is None else rows
        wanted = np.full(self.graph.shape[1], others is None)
        wanted[[] if others is None else others] = True
        with np.errstate(over="ignore"):
            limit = self.graph.dtype.type(radius)
        height = 8 * BATCH_PAIRS * len(self) // (self.graph.nnz + 1) + 1
        for start, stop in blocks(len(rows), height):
            band = self.graph[rows[start:stop]]
            sources = rows[start:stop].repeat(np.diff(band.indptr))
            pairs = Pairs(sources, band.indices.astype(np.int32, copy=False), band.data)
            consume(pairs.select((band.data <= limit) & wanted[band.indices]))

    def nearest(self, rows: np.ndarray, k: int) -> Lists:
        """Lists that run short end in infinite distances."""
        band = self.graph[rows]
        owners = np.arange(len(rows)).repeat(np.diff(band.indptr))
        order = np.lexsort((band.data, owners))
        ranks = np.arange(band.nnz) - band.indptr[owners]
        kept = ranks < k
        distances = np.full((len(rows), k), np.inf, band.dtype)
        indices = np.zeros((len(rows), k), np.int64)
        distances[owners[kept], ranks[kept]] = band.data[order[kept]]
        indices[owners[kept], ranks[kept]] = band.indices[order[kept]]
        return distances, indices


Space = MeasuredSpace | GraphSpace


def read_graph(X: Any) -> Any:
    """A sparse matrix of distances, as CSR with its stored zeros."""
    graph = read_table(X).to_numeric("metric='precomputed'").tocsr()
    if graph.nnz and graph.data.min() < 0:
        raise ValueError(
            f"Negative values in data: X holds {graph.data.min()}, but metric='precomputed' needs "
            "distances. Turn similarities into distances first."
        )
    return graph
