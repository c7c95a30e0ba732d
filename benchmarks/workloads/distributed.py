"""Contestants on a Dask cluster, with one worker process for each thread."""

import logging
from functools import partial
from multiprocessing.util import Finalize
from weakref import WeakValueDictionary

import numpy as np

from benchmarks.contest import Group, Trial, Workload, require
from benchmarks.workloads import kmeans, trees

# Peak memory is that of the client alone.
LLOYD = Group("dask-lloyd", "Lloyd's iterations on Dask", kmeans.INERTIA, floor=2)
KMEANS = Group("dask-kmeans", "k-means‖ and up to 20 iterations on Dask", kmeans.INERTIA, floor=2)
PREDICT = Group("dask-predict", "K-means prediction on Dask", "Largest cluster's share", floor=2)
FOREST = Group("dask-forest", "Random forests on Dask", trees.HELD_OUT, floor=2)
N_PARTITIONS = 8

_clusters = WeakValueDictionary()


class Cluster:
    """Workers that a workload's trials share. They stop with the last, or with this process."""

    def __init__(self, n_workers):
        self.client = require("distributed").Client(
            n_workers=n_workers,
            threads_per_worker=1,
            dashboard_address="127.0.0.1:0",
            # A worker that is stopped during a heartbeat logs an error. Tasks' errors are raised.
            silence_logs=logging.CRITICAL,
        )
        Finalize(self, self.client.close, exitpriority=0)


class Spread:
    """Rows in the workers' memory, and a library's estimator, which they have already imported."""

    def __init__(self, module, X, n_workers, as_frame):
        self.module = require(module)
        self.cluster = _clusters.get(n_workers) or Cluster(n_workers)
        _clusters[n_workers] = self.cluster
        self.cluster.client.run(__import__, module)
        da, parts = require("dask.array"), np.array_split(X, N_PARTITIONS)
        futures = self.cluster.client.scatter(parts, hash=False)  # Kept until the rows are ready.
        sent = zip(futures, parts, strict=True)
        rows = da.concatenate([da.from_delayed(each, part.shape, X.dtype) for each, part in sent])
        if as_frame:
            rows = rows.to_dask_dataframe([f"x{j}" for j in range(X.shape[1])])
        self.rows = rows.persist()
        require("distributed").wait(self.rows)

    def fit(self, n_clusters, **parameters):
        return self.module.KMeans(n_clusters, **parameters).fit(self.rows)


def lloyd(module, X, threads, n_clusters, as_frame) -> Trial:
    spread, start = Spread(module, X, threads, as_frame), kmeans.shared_start(X, n_clusters)
    return Trial(
        lambda: spread.fit(n_clusters, init=start, max_iter=10, tol=0),
        partial(kmeans.model_inertia, X),
        steps=lambda model: model.n_iter_,
    )


def whole_fit(module, X, threads, n_clusters, as_frame) -> Trial:
    spread = Spread(module, X, threads, as_frame)
    # The libraries mean different things by `tol`, so both stop only when the centres do.
    return Trial(
        lambda: spread.fit(n_clusters, max_iter=20, tol=1e-20, random_state=0),
        partial(kmeans.model_inertia, X),
    )


def prediction(module, X, threads, n_clusters, as_frame) -> Trial:
    spread = Spread(module, X, threads, as_frame)
    model = spread.fit(n_clusters, init=kmeans.shared_start(X, n_clusters), max_iter=3)

    def run():
        # The workers may still hold the last call's answers, unless the model is another.
        model.cluster_centers_ = np.nextafter(model.cluster_centers_, np.inf)
        return model.predict(spread.rows).compute()

    return Trial(run, lambda labels: np.bincount(labels).max() / len(X))


def forest(table, threads, n_estimators) -> Trial:
    split = table.codes
    spread = Spread("bitgrove.dask", split.X, threads, as_frame=False)
    kind = trees.estimator_class("bitgrove.dask", "RandomForest", table.regression)
    return Trial(
        lambda: kind(n_estimators, random_state=0).fit(spread.rows, split.y),
        lambda model: model.score(split.X_test, split.y_test),
    )


def joblib_forest(table, threads, n_estimators) -> Trial:
    """scikit-learn spreads its trees, but takes its rows from the client's memory."""
    spread = Spread("sklearn.ensemble", table.codes.X, threads, as_frame=False)
    local = trees.FORESTS["scikit-learn"](table, threads, n_estimators=n_estimators)

    def run():
        with require("joblib").parallel_config("dask", client=spread.cluster.client):
            return local.run()

    return Trial(run, local.quality)


FORESTS = {
    "bitgrove": forest,
    "bitgrove, without Dask": trees.FORESTS["bitgrove"],
    "scikit-learn on joblib": joblib_forest,
}
# Label, loader, trees in the forest.
TABLES = [
    (*trees.real("letter"), 100),
    (*trees.real("california_housing"), 50),
    (*trees.classes(100_000, 40), 20),
    (*trees.values(100_000, 10), 10),
]
MODULES = {"bitgrove": "bitgrove.dask", "dask-ml": "dask_ml.cluster"}
# Label, loader, type, clusters, and whether the rows are a frame.
POINTS = [
    (*kmeans.blobs(20_000, 8, 8), "float64", 8, False),
    (*kmeans.blobs(2_000_000, 3, 16), "float64", 16, False),
    (*kmeans.blobs(1_000_000, 16, 32), "float64", 32, True),
    (*kmeans.noise(200_000, 64), "float32", 256, False),
]
WORKLOADS = [
    Workload(
        group,
        f"{label}-k{n_clusters}-{dtype}{'-frame' if as_frame else ''}",
        partial(load, dtype),
        {name: partial(contestant, module) for name, module in MODULES.items()},
        {"n_clusters": n_clusters, "as_frame": as_frame},
    )
    for group, contestant in [(LLOYD, lloyd), (KMEANS, whole_fit), (PREDICT, prediction)]
    for label, load, dtype, n_clusters, as_frame in POINTS
]
WORKLOADS += [
    Workload(FOREST, f"{label}-{n_trees}trees", load, FORESTS, {"n_estimators": n_trees})
    for label, load, n_trees in TABLES
]
