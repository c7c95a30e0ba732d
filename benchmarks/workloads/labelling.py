"""Fitted clusterers label new rows, in one batch or one at a time.

Where the rule is the nearest of some points, the peer is scikit-learn's search among the same
points. The other rules have no peer.
"""

from functools import partial

import numpy as np
from sklearn.neighbors import NearestNeighbors

from benchmarks.contest import Group, Trial, Workload, require
from benchmarks.point_sets import blobs

LABELLING = Group("labelling", "Predictions of other clusterers", "Rows labelled", floor=1)
FITTED_ROWS = 2000
MOST_BATCHES = 100
SEEDED = {"random_state": 0}
# Each estimator's parameters, and the attribute that has the points that it searches.
MODELS = {
    "KMedoids": (SEEDED, "cluster_centers_"),
    "SelfOrganizingMap": (SEEDED, "cluster_centers_"),
    "DBSCAN": ({"eps": 1}, "components_"),
    "AgglomerativeClustering": ({"n_clusters": 10}, None),
    "DivisiveClustering": ({"n_clusters": 10}, None),
    "CURE": (SEEDED, None),
    "Chameleon": (SEEDED, None),
    "DENCLUE": ({}, None),
    "STING": ({}, None),
    "WaveCluster": ({}, None),
    "CLIQUE": ({}, None),
    "Cobweb": (SEEDED, None),
}


def fitted(name, X, threads):
    model = getattr(require("bitgrove.cluster"), name)(**MODELS[name][0])
    if "n_jobs" in model.get_params():
        model.set_params(n_jobs=threads)
    return model.fit(X[:FITTED_ROWS])


def in_batches(predict, X, batch) -> Trial:
    batches = [X[start : start + batch] for start in range(0, len(X), batch)[:MOST_BATCHES]]
    return Trial(lambda: np.concatenate([predict(rows) for rows in batches]), len)


def with_bitgrove(X, threads, name, batch) -> Trial:
    return in_batches(fitted(name, X, threads).predict, X, batch)


def with_search(X, threads, name, batch) -> Trial:
    points = getattr(fitted(name, X, threads), MODELS[name][1])
    # Its threads take longer to start than one row takes.
    search = NearestNeighbors(n_neighbors=1, n_jobs=threads if batch > 1 else None).fit(points)
    return in_batches(partial(search.kneighbors, return_distance=False), X, batch)


def labelling(name, batch) -> Workload:
    peers = {"scikit-learn": with_search} if MODELS[name][1] else {}
    return Workload(
        LABELLING,
        f"{name.lower()}-{'batch' if batch > 1 else 'rows'}",
        blobs(max(batch, FITTED_ROWS), 3)[1],
        {"bitgrove": with_bitgrove, **peers},
        {"name": name, "batch": batch},
    )


WORKLOADS = [labelling(name, batch) for name in MODELS for batch in (50_000, 1)]
