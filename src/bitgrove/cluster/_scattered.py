"""CURE's clusters, each a mean and a few well-scattered points, and the steps that change them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bitgrove._core.summaries import representatives as kernel
from bitgrove._threads import Pool, checkpoint
from bitgrove.distance._kdtree import KDTree

# The tree is built again each time the clusters have become so many times fewer.
_REDUCTION_PER_TREE = 3


@dataclass(frozen=True)
class Clusters:
    """Clusters of some of the sample's distinct rows.

    Attributes
    ----------
    means, sizes : ndarray
        Of each cluster.
    points, owners : ndarray
        The scattered points, and the cluster of each.
    rows, labels : ndarray
        The rows that are in a cluster, and the cluster of each.
    """

    means: np.ndarray
    sizes: np.ndarray
    points: np.ndarray
    owners: np.ndarray
    rows: np.ndarray
    labels: np.ndarray

    @classmethod
    def singletons(cls, values: np.ndarray, counts: np.ndarray, rows: np.ndarray) -> Self:
        points, numbers = values[rows], np.arange(len(rows), dtype=np.int32)
        return cls(points, counts[rows].astype(np.float64), points, numbers, rows, numbers)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        firsts = np.cumsum([0, *map(len, parts[:-1])], dtype=np.int32)
        fields = (
            (
                part.means,
                part.sizes,
                part.points,
                part.owners + first,
                part.rows,
                part.labels + first,
            )
            for part, first in zip(parts, firsts, strict=True)
        )
        return cls(*map(np.concatenate, zip(*fields, strict=True)))

    def __len__(self) -> int:
        return len(self.sizes)

    def representatives(self, alpha: float) -> np.ndarray:
        return self.points + alpha * (self.means[self.owners] - self.points)

    def merged(self, n_clusters: int, n_representatives: int, alpha: float) -> Self:
        """Merge the closest pair until no more than ``n_clusters`` are left."""
        clusters = self
        while len(clusters) > n_clusters:
            n_left = max(len(clusters) // _REDUCTION_PER_TREE, n_clusters)
            clusters = clusters._merged_in_one_tree(n_left, n_representatives, alpha)
        return clusters

    def _merged_in_one_tree(self, n_left: int, n_representatives: int, alpha: float) -> Self:
        with Pool(1, 0) as pool:
            tree = KDTree(self.representatives(alpha), pool)
        points, owners = self.points[tree.order], self.owners[tree.order]
        new = type(self)(
            self.means.copy(), self.sizes.copy(), points, owners, self.rows, self.labels
        )
        most = min(n_representatives, len(points))
        fates = kernel.Agglomeration(new, tree, most, alpha, checkpoint).merge(len(self) - n_left)
        return replace(new, labels=fates[self.labels])._only(new.sizes > 0)

    def without_small(self, at_most: float, n_spared: int) -> Self:
        """Drop the clusters of ``at_most`` rows, but none of the ``n_spared`` largest."""
        kept = self.sizes > at_most
        kept[np.argsort(-self.sizes, kind="stable")[:n_spared]] = True
        return self._only(kept)

    def _only(self, kept: np.ndarray) -> Self:
        numbers = np.append(np.where(kept, kept.cumsum() - 1, -1), [-1]).astype(np.int32)
        owners, labels = numbers[self.owners], numbers[self.labels]
        points, rows = owners >= 0, labels >= 0
        return type(self)(
            *(self.means[kept], self.sizes[kept]),
            *(self.points[points], owners[points]),
            *(self.rows[rows], labels[rows]),
        )
