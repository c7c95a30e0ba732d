"""Contestants that find medoids. The peer's time includes its matrix, from the fastest library."""

from functools import partial

import numpy as np
from sklearn.metrics import pairwise_distances

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, require
from benchmarks.point_sets import blobs, in_form, in_order, real, scattered, tied, weights_for

MEDOIDS = Group("medoids", "K-medoids, counting the peer's matrix", "mean distance", 2)
SAMPLED = Group("medoids-sampled", "CLARANS, and K-medoids on a sample", "mean distance", 1)
# The time and the loss both depend on the luck of the start.
SEEDS = range(3)


def words(n_words):
    """Random stems, each misspelt in a few places."""
    generator = np.random.default_rng(0)
    letters = generator.integers(97, 123, (40, 16), np.uint8)[generator.integers(40, size=n_words)]
    typos = generator.integers(97, 123, letters.shape, np.uint8)
    letters = np.where(generator.random(letters.shape) < 0.3, typos, letters)
    return [row[: generator.integers(8, 17)].tobytes().decode() for row in letters]


def walks(n_series, length):
    return np.random.default_rng(0).normal(size=(n_series, length)).cumsum(axis=1)


def given_matrix(name, n_rows):
    return pairwise_distances(datasets.real_points(name, "float64")[:n_rows])


def mixed_frame(name, n_rows):
    frame = datasets.read_frame(name)[0].dropna()[:n_rows]
    numbers = frame.select_dtypes("number").columns
    return frame.astype({column: float if column in numbers else object for column in frame})


def peer_matrix(X, metric, threads):
    if metric == "precomputed":
        return X
    if metric == "gower":
        return require("gower").gower_matrix(X)
    if metric == "levenshtein":
        scorer = require("rapidfuzz.distance").Levenshtein.distance
        cdist = require("rapidfuzz.process").cdist
        return cdist(X, X, scorer=scorer, dtype=np.int32, workers=threads)
    if metric == "dtw":
        return require("dtaidistance.dtw").distance_matrix_fast(X, parallel=threads > 1)
    # BLAS threads the other metrics.
    return pairwise_distances(X, metric=metric, n_jobs=threads if metric == "manhattan" else None)


def mean_distance(X, losses) -> float:
    return np.mean(losses) / np.shape(X)[0]


def with_kmedoids(X, threads, n_clusters, metric, weighted) -> Trial:
    fasterpam, weights = require("kmedoids").fasterpam, weights_for(X, weighted)
    n_cpu = threads if np.shape(X)[0] >= 2000 else 1  # On fewer rows its threads slow it down.

    def fit(seed):
        matrix = peer_matrix(X, metric, threads)
        if weighted:
            matrix *= weights[:, None]
        return fasterpam(matrix, n_clusters, random_state=seed, n_cpu=n_cpu).loss

    return Trial(lambda: [fit(seed) for seed in SEEDS], partial(mean_distance, X))


def with_bitgrove(name, X, threads, weighted=False, **params) -> Trial:
    make = partial(getattr(require("bitgrove.cluster"), name), n_jobs=threads, **params)
    weights = weights_for(X, weighted)
    return Trial(
        lambda: [make(random_state=seed).fit(X, sample_weight=weights).inertia_ for seed in SEEDS],
        partial(mean_distance, X),
    )


def swapping(points, n_clusters, metric="euclidean", weighted=False) -> Workload:
    return Workload(
        MEDOIDS,
        f"{points[0]}-k{n_clusters}-{metric}{'-weighted' * weighted}",
        points[1],
        {"bitgrove": partial(with_bitgrove, "KMedoids"), "kmedoids": with_kmedoids},
        {"n_clusters": n_clusters, "metric": metric, "weighted": weighted},
    )


def sampling(name, points, **params) -> Workload:
    ours = {"bitgrove": partial(with_bitgrove, name)}
    return Workload(SAMPLED, f"{name.lower()}-{points[0]}", points[1], ours, params)


WORKLOADS = [
    swapping(blobs(100, 8, 5), 5),
    swapping(real("letter", 400), 8),
    swapping(blobs(1000, 8, 5), 5),
    swapping(real("letter", 5000), 26),
    swapping(("housing-6000", real("california_housing", 6000, "float32")[1]), 8, "manhattan"),
    swapping(("noise-3000x2", partial(datasets.noise, 3000, 2, "float64")), 200),
    swapping(("blobs-4000x256", partial(datasets.blobs, 4000, 256, 30, "float32")), 10, "cosine"),
    swapping(("letter-4000", partial(given_matrix, "letter", 4000)), 10, "precomputed"),
    swapping(("adult-1000", partial(mixed_frame, "adult", 1000)), 6, "gower"),
    swapping(("words-4000", partial(words, 4000)), 20, "levenshtein"),
    swapping(("walks-300x64", partial(walks, 300, 64)), 5, "dtw"),
    swapping(in_form("polars", blobs(1000, 8, 5)), 5),
    swapping(blobs(500, 5000), 10),
    swapping(scattered(1500, 5000), 10, "cosine"),
    swapping(tied(blobs(2000, 3)), 8),
    swapping(in_order(blobs(2000, 3)), 8),
    swapping(blobs(1000, 8, 5), 5, weighted=True),
    swapping(real("letter", 2000), 26).on_one_thread(),
    sampling("KMedoids", blobs(10_000, 8), sample_size=1000),
    sampling("KMedoids", blobs(1_000_000, 8), sample_size=1000),
    sampling("CLARANS", blobs(100, 8)),
    sampling("CLARANS", blobs(10_000, 8)),
]
