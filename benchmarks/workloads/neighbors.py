"""Exact neighbours. Building a tree is part of the time.

A peer is left out only where it is many times slower than another: a k-d tree on noise in many
columns, or brute force on many queries in few. faiss has only float32.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Unavailable, Workload, require
from benchmarks.interfaces import FORMS

NEAREST = Group("neighbors", "The ten nearest neighbours", "mean distance to the tenth", floor=2)
WITHIN = Group("radius", "Neighbours within a radius", "neighbours a query", floor=2)
K = 10
# SciPy's default tree is quicker to search, and this one to build.
SLIDING = {"balanced_tree": False, "compact_nodes": False}


def queries_and_targets(load, n_queries):
    rows = load()
    rows = rows[np.random.default_rng(0).permutation(len(rows))]
    return rows[:n_queries], rows[n_queries:]


def last_distance(data, result) -> float:
    queries, targets = map(np.asarray, data)
    last = targets[result[1][:, -1]].astype(np.float64)
    return float(np.linalg.norm(queries - last, axis=1).mean())


def mean_count(lists) -> float:
    return float(np.mean([len(found) for found in lists]))


def faiss_for(data, threads):
    if np.asarray(data[0]).dtype != np.float32:
        raise Unavailable("it has no float64")
    faiss = require("faiss")
    faiss.omp_set_num_threads(threads)
    return faiss


def our_nearest(data, threads, metric="euclidean") -> Trial:
    search = require("bitgrove.distance").nearest_neighbors
    return Trial(lambda: search(*data, K, metric, n_jobs=threads), partial(last_distance, data))


def sklearn_nearest(data, threads, metric="euclidean") -> Trial:
    model = NearestNeighbors(n_neighbors=K, metric=metric, n_jobs=threads)
    return Trial(lambda: model.fit(data[1]).kneighbors(data[0]), partial(last_distance, data))


def faiss_nearest(data, threads) -> Trial:
    faiss = faiss_for(data, threads)
    return Trial(lambda: faiss.knn(*data, K), partial(last_distance, data))


def scipy_nearest(options, data, threads) -> Trial:
    return Trial(
        lambda: KDTree(data[1], **options).query(data[0], K, workers=threads),
        partial(last_distance, data),
    )


def our_within(data, threads, radius) -> Trial:
    search = require("bitgrove.distance").radius_neighbors
    return Trial(lambda: search(*data, radius, n_jobs=threads)[1], mean_count)


def sklearn_within(data, threads, radius) -> Trial:
    model = NearestNeighbors(radius=radius, n_jobs=threads)
    return Trial(lambda: model.fit(data[1]).radius_neighbors(data[0])[1], mean_count)


def faiss_within(data, threads, radius) -> Trial:
    faiss = faiss_for(data, threads)

    def run():
        index = faiss.IndexFlatL2(data[1].shape[1])
        index.add(data[1])
        return index.range_search(data[0], radius**2)[0]

    return Trial(run, lambda starts: float(np.diff(starts).mean()))


def scipy_within(options, data, threads, radius) -> Trial:
    return Trial(
        lambda: KDTree(data[1], **options).query_ball_point(data[0], radius, workers=threads),
        mean_count,
    )


def contestants(ours, sklearn, faiss, scipy, peers):
    table = {"bitgrove": ours, "scikit-learn": sklearn}
    if "brute" in peers:
        table["faiss"] = faiss
    if "trees" in peers:
        table |= {"scipy": partial(scipy, {}), "scipy-sliding": partial(scipy, SLIDING)}
    return table


def workload(name, load, n_queries, peers, radius=None) -> Workload:
    data = partial(queries_and_targets, load, n_queries)
    label = f"{n_queries}_in_{name}"
    if radius is None:
        table = contestants(our_nearest, sklearn_nearest, faiss_nearest, scipy_nearest, peers)
        return Workload(NEAREST, label, data, table)
    table = contestants(our_within, sklearn_within, faiss_within, scipy_within, peers)
    return Workload(WITHIN, label, data, table, {"radius": radius})


def on_noise(n_queries, n_targets, n_columns, dtype, peers, radius=None) -> Workload:
    load = partial(datasets.noise, n_queries + n_targets, n_columns, dtype)
    return workload(f"{n_targets}x{n_columns}_{dtype}", load, n_queries, peers, radius)


def tied_rows(n_rows, n_columns):
    """Each column takes about five values."""
    return np.rint(datasets.noise(n_rows, n_columns, "float32"))


def mostly_copies(load):
    """Nine rows in ten are the same."""
    first = load()[0][0]
    return tuple(np.where(np.arange(len(rows))[:, None] % 10, first, rows) for rows in load())


def farthest_first(load):
    """Every target is nearer to the queries than those before it."""
    queries, targets = load()
    return queries, targets[np.argsort(-np.linalg.norm(targets, axis=1))]


def converted(load, interface):
    return tuple(map(FORMS[interface], load()))


def variant(base: Workload, label, change, *arguments) -> Workload:
    return replace(base, label=f"{base.label}_{label}", load=partial(change, base.load, *arguments))


def under(metric, base: Workload) -> Workload:
    return replace(base, label=f"{base.label}_{metric}", options={"metric": metric})


SINGLE = on_noise(2000, 10_000, 32, "float32", "brute")
DOUBLE = on_noise(2000, 10_000, 32, "float64", "")
WORKLOADS = [
    SINGLE.on_one_thread(),
    variant(SINGLE, "copies", mostly_copies),
    variant(SINGLE, "sorted", farthest_first),
    *(variant(DOUBLE, name, converted, name) for name in ("float64-fortran", "pandas", "polars")),
    *(under(metric, DOUBLE) for metric in ("cosine", "manhattan")),
    workload("100000x3_ties", partial(tied_rows, 110_000, 3), 10_000, "trees"),
    workload("10000x16_ties", partial(tied_rows, 12_000, 16), 2000, "brute"),
    on_noise(100, 100, 8, "float64", "trees"),
    on_noise(10_000, 1_000_000, 3, "float64", "trees"),
    on_noise(300, 2000, 5000, "float32", "brute"),
    on_noise(10_000, 100_000, 2, "float64", "trees", radius=0.03).on_one_thread(),
    on_noise(1, 300_000, 2, "float32", "brute trees"),
    on_noise(1000, 100_000, 2, "float32", "brute trees"),
    on_noise(100_000, 100_000, 2, "float64", "trees"),
    on_noise(5000, 20_000, 8, "float32", "brute trees"),
    on_noise(1, 300_000, 32, "float32", "brute"),
    on_noise(100, 100_000, 32, "float32", "brute"),
    on_noise(10_000, 10_000, 32, "float32", "brute"),
    on_noise(10_000, 10_000, 32, "float64", "brute"),
    on_noise(1, 20_000, 768, "float32", "brute"),
    on_noise(100, 20_000, 768, "float32", "brute"),
    on_noise(2000, 10_000, 768, "float32", "brute"),
    workload("letter", partial(datasets.real_points, "letter", "float32"), 4000, "brute trees"),
    workload("fashion", partial(datasets.fashion_points, "t10k", "float32"), 2000, "brute"),
    on_noise(50_000, 100_000, 2, "float64", "trees", radius=0.03),
    on_noise(10_000, 10_000, 32, "float32", "brute", radius=5.3),
    on_noise(2000, 10_000, 768, "float32", "brute", radius=36.3),
]
