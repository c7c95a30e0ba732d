"""Contestants that find medoids. The peer's time includes its matrix, from the fastest library."""

from functools import partial

import numpy as np
from sklearn.metrics import pairwise_distances

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, require

MEDOIDS = Group("medoids", "K-medoids, counting the peer's matrix", "mean distance", 2)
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


def first_points(name, n_rows, dtype):
    return datasets.real_points(name, dtype)[:n_rows]


def given_matrix(name, n_rows):
    return pairwise_distances(first_points(name, n_rows, "float64"))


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


def with_kmedoids(X, threads, n_clusters, metric) -> Trial:
    fasterpam = require("kmedoids").fasterpam
    n_cpu = threads if len(X) >= 2000 else 1  # On fewer rows its threads slow it down.

    def fit(seed):
        matrix = peer_matrix(X, metric, threads)
        return fasterpam(matrix, n_clusters, random_state=seed, n_cpu=n_cpu).loss

    return Trial(lambda: [fit(seed) for seed in SEEDS], lambda losses: np.mean(losses) / len(X))


def with_bitgrove(X, threads, n_clusters, metric) -> Trial:
    make = partial(require("bitgrove.cluster").KMedoids, n_clusters, metric=metric, n_jobs=threads)
    return Trial(
        lambda: [make(random_state=seed).fit(X).inertia_ for seed in SEEDS],
        lambda losses: np.mean(losses) / len(X),
    )


ROWS = [
    ("letter-400", partial(first_points, "letter", 400, "float64"), 8, "euclidean"),
    ("blobs-1000x8", partial(datasets.blobs, 1000, 8, 5, "float64"), 5, "euclidean"),
    ("letter-5000", partial(first_points, "letter", 5000, "float64"), 26, "euclidean"),
    ("housing-6000", partial(first_points, "california_housing", 6000, "float32"), 8, "manhattan"),
    ("noise-3000x2", partial(datasets.noise, 3000, 2, "float64"), 200, "euclidean"),
    ("blobs-4000x256", partial(datasets.blobs, 4000, 256, 30, "float32"), 10, "cosine"),
    ("letter-4000", partial(given_matrix, "letter", 4000), 10, "precomputed"),
    ("adult-1000", partial(mixed_frame, "adult", 1000), 6, "gower"),
    ("words-4000", partial(words, 4000), 20, "levenshtein"),
    ("walks-300x64", partial(walks, 300, 64), 5, "dtw"),
]
WORKLOADS = [
    Workload(
        MEDOIDS,
        f"{label}-k{n_clusters}-{metric}",
        load,
        {"bitgrove": with_bitgrove, "kmedoids": with_kmedoids},
        {"n_clusters": n_clusters, "metric": metric},
    )
    for label, load, n_clusters, metric in ROWS
]
