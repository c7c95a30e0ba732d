"""How a self-organising map starts and learns (Kohonen, 2013). Prototypes are in sample units."""

from collections.abc import Iterable

import numpy as np

from bitgrove._core.models import som as kernel
from bitgrove._threads import TASK_SECONDS, Pool, blocks
from bitgrove.cluster._lloyd import Partition
from bitgrove.cluster._sample import Sample
from bitgrove.cluster._som_lattice import Lattice

# The plane only has to be near the principal one, so a few rows and a few iterations find it.
_PLANE_ROWS, _PLANE_VALUES = 2048, 2**19
_PLANE_DIRECTIONS, _PLANE_ITERATIONS = 6, 4
_PLANE_REACH = 2  # Standard deviations from the middle of the map to its edge.
_LAST_RATE = 0.1  # As a share of the first.
_CHUNK_VALUES = 2**17
_SECONDS_PER_VALUE = 5e-10


def principal_plane(sample: Sample, lattice: Lattice) -> np.ndarray:
    """Prototypes spread evenly over the first two principal components, the first lengthwise."""
    points, weights = sample.points, sample.weights
    rows = np.arange(points.n_rows) if weights is None else np.flatnonzero(weights)
    rows = rows[:: -(-len(rows) // min(_PLANE_ROWS, _PLANE_VALUES // points.n_columns + 8))]
    shares = np.ones(len(rows)) if weights is None else weights[rows]
    shares = shares / shares.sum()
    offsets = points.take(rows) - sample.origin
    mean = np.einsum("i,ij->j", shares, offsets)
    axes = _principal_axes((offsets - mean) * np.sqrt(shares)[:, None])

    places = lattice.positions()
    extents = np.ptp(places, axis=0)
    places = (2 * places - extents) / np.maximum(extents, 1) * _PLANE_REACH
    places = places[:, np.argsort(-extents, kind="stable")[: len(axes)]]
    return np.einsum("ka,aj->kj", places, axes) + mean + sample.origin


def _principal_axes(rows: np.ndarray) -> np.ndarray:
    """Up to two axes as long as their deviations, by subspace iteration from a fixed start.

    ``einsum`` keeps clear of BLAS, whose idle threads would spin through the training.
    """
    images = np.random.default_rng(0).standard_normal((_PLANE_DIRECTIONS, rows.shape[1]))
    for _ in range(_PLANE_ITERATIONS):
        basis = np.ascontiguousarray(np.linalg.qr(images.T).Q.T)
        scores = np.einsum("aj,ij->ai", basis, rows)
        images = np.einsum("ai,ij->aj", scores, rows)
    variances, turns = np.linalg.eigh(np.einsum("ai,bi->ab", scores, scores))
    axes = np.einsum("ab,aj->bj", turns * np.sqrt(variances.clip(0)), basis)[:-3:-1]
    return axes * np.sign(np.take_along_axis(axes, abs(axes).argmax(axis=1)[:, None], axis=1))


def train_batch(
    sample: Sample, lattice: Lattice, prototypes: np.ndarray, sigmas: Iterable[float], pool: Pool
) -> np.ndarray:
    """For each sigma, move every unit to the mean of the rows, weighted by their nearness to it."""
    n_columns = sample.points.n_columns
    partition = Partition(sample, prototypes, None, pool)
    for sigma in sigmas:
        blurred = lattice.blur(partition.follow(prototypes)[1], sigma, pool)
        sums, weights = blurred[:, :n_columns], blurred[:, n_columns, None]
        reached = weights > 0
        sums /= np.where(reached, weights, 1)
        np.add(sums, sample.origin, out=prototypes, where=reached)
    return prototypes


def train_online(
    sample: Sample,
    lattice: Lattice,
    prototypes: np.ndarray,
    orders: Iterable[np.ndarray],
    n_epochs: int,
    sigmas: tuple[float, float],
    rate: float,
) -> np.ndarray:
    """Pull the units towards one row after another, while sigma and the rate fall geometrically."""
    points = sample.points
    online = kernel.OnlineMap(prototypes - sample.origin, lattice.positions())
    size = min(
        _CHUNK_VALUES / points.n_columns, TASK_SECONDS / (prototypes.size * _SECONDS_PER_VALUE)
    )
    last_step = max(n_epochs * points.n_rows - 1.0, 1.0)
    for epoch, order in enumerate(orders):
        for start, stop in blocks(points.n_rows, int(size) + 1):
            progress = (np.arange(start, stop) + epoch * points.n_rows) / last_step
            online.learn(
                np.ascontiguousarray(points.take(order[start:stop]) - sample.origin),
                rate * _LAST_RATE**progress,
                shrink(sigmas, progress),
            )
    return (online.prototypes() + sample.origin).astype(points.dtype, order="C")


def shrink(sigmas: tuple[float, float], progress: np.ndarray | float) -> np.ndarray:
    """Sigma on its geometric way from the first to the last, as progress goes from 0 to 1."""
    return sigmas[0] * np.power(sigmas[1] / sigmas[0], progress)


def epoch_order(sample: Sample, shuffle: bool, random: np.random.RandomState) -> np.ndarray:
    """As many rows as there are. Weighted ones come in proportion, by systematic sampling."""
    order = np.arange(sample.points.n_rows)
    if sample.weights is not None:
        running = sample.weights.cumsum()
        marks = (order + random.uniform(0.001, 0.999)) / len(order)
        order = (running / running[-1]).searchsorted(marks, side="right")
    return random.permutation(order) if shuffle else order
