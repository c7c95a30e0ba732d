"""The parameters that the K-means family shares, and the starts that they call for."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from tqdm import tqdm

from bitgrove._core.distance.points import Points
from bitgrove._input import Schema, read_like, read_table
from bitgrove._input.parameters import read_floats
from bitgrove._limits import REPEATS
from bitgrove._threads import Pool
from bitgrove._warnings import warn
from bitgrove.cluster._covering import canopy_centres
from bitgrove.cluster._lloyd import Clustering
from bitgrove.cluster._oversampling import oversampled_centres
from bitgrove.cluster._sample import Sample, check_cluster_count
from bitgrove.cluster._seeding import random_seeds, spread_seeds

POSITIVE = Interval(Integral, 1, None, closed="left")
NAMED_STARTS = StrOptions({"k-means++", "k-means||", "canopy", "random"})
CONSTRAINTS: dict[str, list[Any]] = {
    "n_clusters": [POSITIVE],
    "init": [NAMED_STARTS, callable, "array-like"],
    "n_init": [StrOptions({"auto"}), REPEATS],
    "max_iter": [POSITIVE],
    "tol": [Interval(Real, 0, None, closed="left")],
    "verbose": ["verbose"],
    "random_state": ["random_state"],
    "n_jobs": [Integral, None],
}
SPEED_HINTS: dict[str, list[Any]] = {
    "copy_x": ["boolean"],
    "algorithm": [StrOptions({"lloyd", "elkan"})],
}

_TYPICAL_ITERATIONS = 20
_RANDOM_RUNS = 10


@dataclass
class Fit:
    """One call of ``fit``: its rows, its threads, and its way of starting."""

    sample: Sample
    schema: Schema
    dtype: np.dtype
    owner: str
    init: Any
    n_runs: int
    random: np.random.RandomState
    pool: Pool
    bar: tqdm | None

    def start(self, sample: Sample, n_clusters: int) -> tuple[np.ndarray, np.ndarray | None]:
        """The first centres in the sample's units, and the rows' labels if they come for free."""
        random, pool = self.random, self.pool
        if not isinstance(self.init, str):
            return sample.adopt(self._given_centres(sample, n_clusters)), None
        if self.init == "random":
            rows = random_seeds(sample.points.n_rows, sample.weights, n_clusters, random)
            return sample.points.take(rows), None
        if self.init == "k-means||":
            return oversampled_centres(sample, n_clusters, random, pool), None
        if self.init == "canopy":
            return canopy_centres(sample, n_clusters, random, pool), None
        rows, labels = spread_seeds(sample, n_clusters, random, pool, bar=self.bar)
        return sample.points.take(rows), labels

    def _given_centres(self, sample: Sample, n_clusters: int) -> np.ndarray:
        centres = self.init
        if callable(centres):
            centres = centres(
                self.restore(sample.points.matrix), n_clusters, random_state=self.random
            )
        return read_centres(centres, n_clusters, self.schema, self.owner)

    def restore(self, matrix: Any) -> Any:
        """Rows in the sample's units, in those of the data and in its type."""
        return self.sample.restore(matrix, self.dtype)

    def state(self, centres: np.ndarray) -> dict[str, Any]:
        """The fitted attributes that prediction needs."""
        return {
            "cluster_centers_": self.restore(centres),
            "_schema": self.schema,
            "_exponent": self.sample.exponent,
        }

    def outcome(self, run: Clustering, power: int) -> dict[str, Any]:
        """The fitted attributes that tell of a run, whose costs are distances to ``power``."""
        inertia = self.sample.inertia(run.inertia, power)
        return {"labels_": run.labels, "inertia_": inertia, "n_iter_": run.n_iter}


def read_centres(centres: Any, n_clusters: int, schema: Schema, owner: str) -> np.ndarray:
    """The first centres, as ``init`` gives them."""
    shape = n_clusters, schema.n_columns
    if hasattr(centres, "columns"):
        table = read_like(centres, schema, owner, argument="init")
        centres = np.column_stack(table.columns)
    centres = read_floats(centres.toarray() if sparse.issparse(centres) else centres, "init")
    if centres.shape != shape:
        raise ValueError(
            f"init gives centres of shape {centres.shape}, but n_clusters and the columns of X "
            f"call for {shape}."
        )
    if not np.isfinite(centres).all():
        raise ValueError("init contains NaN or infinity. Give it finite numbers.")
    return centres


@contextmanager
def fitting(
    model: Any,
    X: Any,
    sample_weight: Any,
    *,
    n_random_runs: int = _RANDOM_RUNS,
    n_passes: float = _TYPICAL_ITERATIONS,
) -> Iterator[Fit]:
    """Check a model's parameters and read its rows. It will pass over them about so many times."""
    model._validate_params()
    owner, table = type(model).__name__, read_table(X)
    points = Points(table.to_averaged(owner))
    check_cluster_count(model.n_clusters, points.n_rows)
    n_runs = count_runs(model.init, model.n_init, n_random_runs)
    random = check_random_state(model.random_state)
    seconds = n_runs * n_passes * points.n_rows * points.seconds_per_row(model.n_clusters)
    progress = tqdm(desc=owner, miniters=0) if model.verbose else nullcontext()
    with Pool(model.n_jobs, seconds) as pool, progress as bar:
        sample = Sample(points.matrix, sample_weight, pool)
        yield Fit(sample, table.schema, points.dtype, owner, model.init, n_runs, random, pool, bar)


def count_runs(init: Any, n_init: Any, n_random_runs: int = _RANDOM_RUNS) -> int:
    """Resolve ``n_init``."""
    if isinstance(init, str) or callable(init):
        if n_init == "auto":
            return n_random_runs if callable(init) or init == "random" else 1
        return int(n_init)
    if n_init not in ("auto", 1):
        warn(
            f"init gives the first centres, so there is one run and not n_init={n_init}.",
            RuntimeWarning,
        )
    return 1
