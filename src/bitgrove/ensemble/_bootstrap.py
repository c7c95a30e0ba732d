"""Bootstrap samples. A model keeps their seeds and draws them again when it needs them."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from bitgrove._checks import require, require_array, require_indices, require_within
from bitgrove._core.tree import sampling
from bitgrove._lazy import cached_property
from bitgrove._limits import TREE_TABLE
from bitgrove._state import Record
from bitgrove._warnings import warn

MOST_DRAWS = 2**31
_DRAWS_PER_CALL = 2**24
# Added to a tree's seed, so that the rows and the columns come from different streams.
_ROW_STREAM = 2**62


@dataclass(frozen=True, eq=False)
class Bootstrap(Record):
    """How the trees of one call to `fit` got their rows. With no draws, each got every row."""

    n_rows: int
    n_draws: int
    # The running sum of the rows' chances, scaled to end at `n_rows`. None if all are equal.
    cumulative: np.ndarray | None
    seeds: np.ndarray
    # Whether each tree's classes were balanced, and its values clipped to be monotonic.
    balanced: bool = False
    clipped: bool = False

    @cached_property
    def _guide(self) -> np.ndarray:
        assert self.cumulative is not None
        return np.searchsorted(self.cumulative, np.arange(self.n_rows), side="right")

    def counts(self, seed: int) -> np.ndarray:
        """How often the tree with this seed drew each row."""
        counts = np.zeros(self.n_rows) if self.n_draws else np.ones(self.n_rows)
        for done in range(0, self.n_draws, _DRAWS_PER_CALL):
            n_draws = min(self.n_draws - done, _DRAWS_PER_CALL)
            stream = _ROW_STREAM + (done << 8) + seed
            if self.cumulative is None:
                sampling.add_draws(counts, n_draws, stream)
            else:
                sampling.add_weighted_draws(counts, n_draws, stream, self.cumulative, self._guide)
        return counts

    def rows(self, seed: int) -> np.ndarray:
        """The rows that the tree with this seed drew, sorted, with repeats."""
        counts = self.counts(seed)
        drawn = np.flatnonzero(counts)
        return np.repeat(drawn.astype(np.int32), counts[drawn].astype(np.intp))

    def check(self) -> None:
        require_within(self.n_rows, "the number of rows", 1, TREE_TABLE.n_rows)
        require_within(self.n_draws, "the number of draws", 0, MOST_DRAWS)
        require_indices(self.seeds, "the trees' seeds", 2**31, None)
        if (sums := self.cumulative) is not None:
            require_array(sums, "the rows' chances", np.float64, self.n_rows)
            ascends = (sums[1:] >= sums[:-1]).all()
            require(ascends and sums[-1] == self.n_rows, "the rows' chances do not add up")


@dataclass(frozen=True, eq=False)
class BootstrapOfShares(Bootstrap):
    """Trees grown on a cluster, each on a share of the rows. Only their seeds are known."""

    def check(self) -> None:
        require_indices(self.seeds, "the trees' seeds", 2**31, None)


def require_known_rows(bootstraps: list[Bootstrap]) -> None:
    """Whatever draws the samples again calls this first."""
    if any(isinstance(bootstrap, BootstrapOfShares) for bootstrap in bootstraps):
        raise ValueError(
            "This forest's trees were grown on a cluster, on shares of the rows, so it does not "
            "know which rows each drew. Measure it on held-out rows, with score or "
            "sklearn.inspection.permutation_importance, or fit it again with n_shares=1."
        )


def plan_bootstrap(
    n_rows: int, max_samples: float | None, weights: np.ndarray | None, seeds: np.ndarray
) -> Bootstrap:
    n_draws = _count_draws(n_rows, max_samples, weights)
    if weights is None or weights.min() == weights.max():
        return Bootstrap(n_rows, n_draws, None, seeds)
    cumulative = np.cumsum(weights / weights.max())
    return Bootstrap(n_rows, n_draws, cumulative / cumulative[-1] * n_rows, seeds)


def _count_draws(n_rows: int, max_samples: float | None, weights: np.ndarray | None) -> int:
    if max_samples is None:
        return n_rows
    with np.errstate(over="ignore"):
        total = n_rows if weights is None else float(weights.sum())
    wanted = max_samples if isinstance(max_samples, Integral) else max_samples * total
    if wanted > MOST_DRAWS:
        raise ValueError(
            f"max_samples={max_samples} asks for over {MOST_DRAWS:,} draws a tree. A float is a "
            f"share of the total weight, here {total:g}; an int is a number of draws."
        )
    if not isinstance(max_samples, Integral) and wanted < max(10, n_rows ** (1 / 3)):
        warn(
            f"max_samples={max_samples} of a total weight of {total:g} leaves each tree only "
            f"{max(int(wanted), 1)} draws. Give an int to set their number.",
        )
    return max(int(wanted), 1)
