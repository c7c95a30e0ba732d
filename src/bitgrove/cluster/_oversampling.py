"""k-means‖ (Bahmani and others, 2012): a few rounds that each draw many candidates.

Rows are met only through a map over blocks, as in `_lloyd.py`.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bitgrove._threads import Pool, blocks
from bitgrove.cluster._lloyd import Clustering, MapBlocks, best_run, lloyd, map_here
from bitgrove.cluster._nearest import Search, weighted_sum
from bitgrove.cluster._sample import Sample
from bitgrove.cluster._seeding import spread_seeds

_ROUNDS = 5
_SEEDS = 2**31 - 1
_OVERSAMPLING = 2  # A round draws about this many candidates for each cluster.
_DENSE_VALUES = 2**22  # Sparse candidates are made dense so many values at a time.
# Candidates are few, so a second and third try cost little beside a pass over the rows.
_RECLUSTERING_RUNS, _RECLUSTERING_ITERATIONS = 3, 30


class SavedCoverage(NamedTuple):
    """All that a `Coverage` has learned, without its rows. Resuming it leaves it as it is."""

    squared: np.ndarray
    labels: np.ndarray
    n_candidates: int

    def resume(self, sample: Sample, pool: Pool) -> "Coverage":
        return Coverage(sample, pool, self)


class Coverage:
    """The map step: each row's nearest candidate so far, in one block of rows."""

    def __init__(self, sample: Sample, pool: Pool, saved: SavedCoverage | None = None) -> None:
        self._sample, self._pool, n_rows = sample, pool, sample.points.n_rows
        self._squared, self._labels, self._n_candidates = saved or SavedCoverage(
            np.full(n_rows, np.inf, sample.points.dtype), np.zeros(n_rows, np.int32), 0
        )

    def save(self) -> SavedCoverage:
        return SavedCoverage(self._squared, self._labels, self._n_candidates)

    def _uniforms(self, seed: int) -> np.ndarray:
        """A number in [0, 1) for each row, which does not depend on how rows are cut in blocks."""
        stream = np.random.PCG64(seed).advance(self._sample.first_row)
        return np.random.Generator(stream).random(self._sample.points.n_rows)

    def race(self, seed: int, count: int) -> tuple[np.ndarray, Any]:
        """The times and values of the first rows to arrive, when their rates are their weights."""
        times, weights = self._uniforms(seed), self._sample.weights
        if weights is not None:
            with np.errstate(divide="ignore", over="ignore"):
                times = np.log(-np.log1p(-times) + np.finfo(float).tiny) - np.log(weights)
        rows = np.argpartition(times, min(count, len(times)) - 1)[:count]
        return times[rows], self._sample.points.matrix[rows]

    def add(self, candidates: Any) -> float:
        """Take in more candidates, and give the block's potential."""
        points = self._sample.points
        for start, stop in blocks(candidates.shape[0], max(_DENSE_VALUES // points.n_columns, 16)):
            some = candidates[start:stop]
            search = Search(points, some.toarray() if points.is_sparse else some)
            labels, squared = search.costs(self._pool)
            labels += self._n_candidates
            # Later candidates have higher labels. The old arrays may be those of a saved state.
            labels *= squared < self._squared
            self._labels = np.maximum(labels, self._labels, out=labels)
            self._squared = np.minimum(squared, self._squared, out=squared)
            self._n_candidates += stop - start
        return weighted_sum(self._squared, self._sample.weights)

    def draw(self, seed: int, certain: float) -> Any:
        """Draw each row by itself, with the chance of its potential over ``certain``."""
        weights = self._sample.weights
        potentials = self._squared if weights is None else self._squared * weights
        drawn = self._uniforms(seed) * certain < potentials
        return self._sample.points.matrix[np.flatnonzero(drawn)]

    def attracted(self) -> np.ndarray:
        """The weight of the rows that are nearest to each candidate."""
        return np.bincount(self._labels, self._sample.weights, self._n_candidates)


def draw_rows(map_blocks: MapBlocks, count: int, random: np.random.RandomState) -> Any:
    """Distinct rows by weight (Efraimidis and Spirakis, 2006), from blocks that are `Coverage`."""
    times, rows = zip(*map_blocks(Coverage.race, random.randint(_SEEDS), count), strict=True)
    return _stack(list(rows))[np.concatenate(times).argsort(kind="stable")[:count]]


def oversample(
    map_blocks: MapBlocks, n_clusters: int, random: np.random.RandomState
) -> tuple[Any, np.ndarray]:
    """The reduce step, over blocks that are `Coverage`. Gives the candidates and their weights."""
    drawn = [draw_rows(map_blocks, 1, random)]
    potential = sum(map_blocks(Coverage.add, drawn[0]))
    while potential and (len(drawn) <= _ROUNDS or sum(d.shape[0] for d in drawn) < n_clusters):
        certain = potential / (_OVERSAMPLING * n_clusters)
        drawn.append(_stack(map_blocks(Coverage.draw, random.randint(_SEEDS), certain)))
        potential = sum(map_blocks(Coverage.add, drawn[-1]))
    return _stack(drawn), np.sum(map_blocks(Coverage.attracted), axis=0)


def _stack(parts: list[Any]) -> Any:
    return sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.vstack(parts)


def recluster(
    candidates: Any, weights: np.ndarray, n_clusters: int, random: np.random.RandomState, pool: Pool
) -> np.ndarray:
    """Reduce weighted candidates to centres, by k-means++ and Lloyd's algorithm."""
    if len(weights) < n_clusters:
        again = np.arange(n_clusters) % len(weights)
        candidates, weights = candidates[again], weights[again]
    sample = Sample(candidates, weights, pool)

    def run() -> Clustering:
        rows, labels = spread_seeds(sample, n_clusters, random, pool)
        return lloyd(sample, sample.points.take(rows), labels, _RECLUSTERING_ITERATIONS, 0, pool)

    found = best_run(run, _RECLUSTERING_RUNS)
    return np.ldexp(found.centres, sample.exponent or 0).astype(candidates.dtype)


def oversampled_centres(
    sample: Sample, n_clusters: int, random: np.random.RandomState, pool: Pool
) -> np.ndarray:
    """Run k-means‖ on rows that are all here."""
    candidates, weights = oversample(map_here([Coverage(sample, pool)]), n_clusters, random)
    return recluster(candidates, weights, n_clusters, random, pool)
