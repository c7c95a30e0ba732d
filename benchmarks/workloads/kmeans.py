"""Contestants that run K-means."""

from functools import partial

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, refuse_fallback, require

INERTIA = "Inertia per point"
LLOYD = Group("lloyd", "Lloyd's iterations from one start", INERTIA, floor=2)
KMEANS = Group("kmeans", "Default K-means fit, three seeds", INERTIA, floor=2, mean_floor=4)

# How long a default fit takes depends on the luck of its start, so one run fits several.
SEEDS = range(3)


def inertia(X, centers) -> float:
    """The mean squared distance to the nearest centre, worked out the same way for everyone."""
    _, distances = pairwise_distances_argmin_min(X.astype(np.float64), centers.astype(np.float64))
    return float(np.mean(distances**2))


def model_inertia(X, model) -> float:
    refuse_fallback(model)
    return inertia(X, model.cluster_centers_)


def shared_start(X, n_clusters):
    return X[np.random.default_rng(0).choice(len(X), n_clusters, replace=False)]


def kmeans_class(library, threads):
    # scikit-learn's has no n_jobs: it obeys the limit that the harness puts on OpenMP.
    parameters = {} if library == "sklearn" else {"n_jobs": threads}
    return partial(require(f"{library}.cluster").KMeans, **parameters)


def lloyd(library, X, threads, n_clusters, iterations) -> Trial:
    make, start = kmeans_class(library, threads), shared_start(X, n_clusters)
    return Trial(
        lambda: make(n_clusters, init=start, n_init=1, max_iter=iterations, tol=0).fit(X),
        partial(model_inertia, X),
        steps=lambda model: model.n_iter_,
    )


def faiss_lloyd(X, threads, n_clusters, iterations) -> Trial:
    faiss = require("faiss")
    faiss.omp_set_num_threads(threads)
    points = X.astype(np.float32, copy=False)
    start = shared_start(points, n_clusters)
    # Left alone, faiss clusters a sample of 256 points per centre.
    every_point = {"min_points_per_centroid": 1, "max_points_per_centroid": len(X)}

    def run():
        model = faiss.Kmeans(X.shape[1], n_clusters, niter=iterations, **every_point)
        model.train(points, init_centroids=start)
        return model

    return Trial(run, lambda model: inertia(X, model.centroids), steps=lambda model: len(model.obj))


def default_fits(library, X, threads, n_clusters) -> Trial:
    make = kmeans_class(library, threads)
    return Trial(
        lambda: [make(n_clusters, random_state=seed).fit(X) for seed in SEEDS],
        lambda models: np.mean([model_inertia(X, model) for model in models]),
    )


LIBRARIES = {"bitgrove": "bitgrove", "scikit-learn": "sklearn", "intelex": "sklearnex"}
ITERATIONS = {name: partial(lloyd, library) for name, library in LIBRARIES.items()}
ITERATIONS["faiss"] = faiss_lloyd
DEFAULT_FITS = {name: partial(default_fits, library) for name, library in LIBRARIES.items()}


def standardised(name, n_columns):
    return f"{name}-d{n_columns}", partial(datasets.real_points, name)


def blobs(n_rows, n_columns, n_blobs):
    return f"blobs-{n_rows}x{n_columns}", partial(datasets.blobs, n_rows, n_columns, n_blobs)


def noise(n_rows, n_columns):
    return f"noise-{n_rows}x{n_columns}", partial(datasets.noise, n_rows, n_columns)


# Label, loader, type, clusters, Lloyd's iterations, and whether to time the default fit too.
POINTS = [
    (*standardised("california_housing", 8), "float64", 8, 20, True),
    (*standardised("flights", 8), "float32", 32, 20, True),
    (*standardised("letter", 16), "float64", 26, 20, True),
    (*standardised("covertype_15k", 54), "float32", 100, 20, True),
    (*standardised("dna", 180), "float64", 8, 10, True),
    ("fashion_mnist-60000x784", partial(datasets.fashion_points, "train"), "float32", 10, 20, True),
    ("fashion_mnist-10000x784", partial(datasets.fashion_points, "t10k"), "float64", 100, 20, True),
    (*blobs(1_000, 2, 8), "float64", 8, 5, True),
    (*blobs(1_000_000, 2, 8), "float32", 8, 20, True),
    (*blobs(1_000_000, 3, 64), "float64", 64, 20, False),
    (*blobs(100_000, 32, 100), "float64", 100, 20, True),
    (*blobs(20_000, 128, 1_000), "float32", 1_000, 5, False),
    (*noise(20_000, 2), "float32", 1_000, 20, True),
    (*noise(100_000, 8), "float32", 8, 20, True),
    (*noise(20_000, 32), "float64", 64, 20, True),
    (*noise(50_000, 64), "float32", 1_000, 10, False),
    (*noise(20_000, 256), "float32", 256, 10, False),
]


def clustering(group, contestants, label, load, dtype, n_clusters, **options):
    label = f"{label}-k{n_clusters}-{dtype}"
    options = {"n_clusters": n_clusters, **options}
    return Workload(group, label, partial(load, dtype), contestants, options)


WORKLOADS = [
    *(clustering(LLOYD, ITERATIONS, *row, iterations=n) for *row, n, _ in POINTS),
    *(clustering(KMEANS, DEFAULT_FITS, *row) for *row, _, wanted in POINTS if wanted),
]
