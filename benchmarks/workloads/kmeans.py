"""Contestants that run K-means."""

from functools import partial

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, refuse_fallback, require
from benchmarks.interfaces import FORMS

INERTIA = "Inertia per point"
LLOYD = Group("lloyd", "Lloyd's iterations from one start", INERTIA, floor=2)
KMEANS = Group("kmeans", "Default K-means fit, three seeds", INERTIA, floor=2, mean_floor=4)
SEEDING = Group("seeding", "k-means++", INERTIA, floor=2)
NEAREST = Group("nearest-centre", "K-means prediction and distances", "Mean answer", floor=2)

# How long a default fit takes depends on the luck of its start, so one run fits several.
SEEDS = range(3)
SINGLE_ROWS = 100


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


def default_fits(library, X, threads, n_clusters, form=None, weighted=False) -> Trial:
    make, given = kmeans_class(library, threads), FORMS[form](X) if form else X
    weights = datasets.fractional_weights(len(X)) if weighted else None
    return Trial(
        lambda: [make(n_clusters, random_state=s).fit(given, sample_weight=weights) for s in SEEDS],
        lambda models: np.mean([model_inertia(X, model) for model in models]),
    )


def seeding(library, X, threads, n_clusters) -> Trial:
    options = {"n_jobs": threads} if library == "bitgrove" else {}
    choose = partial(require(f"{library}.cluster").kmeans_plusplus, **options)
    return Trial(lambda: choose(X, n_clusters, random_state=0)[0], partial(inertia, X))


def answers(model, method, X, form=None, one_by_one=False) -> Trial:
    """Time a method of a model that is fitted to a few of the rows, in the same form."""
    convert = FORMS[form] if form else np.asarray
    answer = getattr(model.fit(convert(X[:2000])), method)
    refuse_fallback(model)
    if one_by_one:
        rows = [convert(row[None]) for row in X[:SINGLE_ROWS]]
        return Trial(lambda: [answer(row) for row in rows], np.mean)
    return Trial(partial(answer, convert(X)), np.mean)


def nearest(library, X, threads, n_clusters, method, **options) -> Trial:
    start = shared_start(X[:2000], n_clusters)
    model = kmeans_class(library, threads)(n_clusters, init=start, n_init=1, max_iter=1)
    return answers(model, method, X, **options)


LIBRARIES = {"bitgrove": "bitgrove", "scikit-learn": "sklearn", "intelex": "sklearnex"}
ITERATIONS = {name: partial(lloyd, library) for name, library in LIBRARIES.items()}
ITERATIONS["faiss"] = faiss_lloyd
DEFAULT_FITS = {name: partial(default_fits, library) for name, library in LIBRARIES.items()}
SEEDERS = {name: partial(seeding, LIBRARIES[name]) for name in ("bitgrove", "scikit-learn")}
PREDICTORS = {name: partial(nearest, library) for name, library in LIBRARIES.items()}


def tied_points(dtype):
    """Each column takes five values."""
    return np.rint(datasets.noise(20_000, 16, dtype)).clip(-2, 2) * 0.3


def sorted_points(dtype):
    X = datasets.blobs(100_000, 8, 16, dtype)
    return X[X[:, 0].argsort()]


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
    (*blobs(100, 8, 4), "float64", 4, 2, True),
    (*noise(1_000, 5_000), "float32", 16, 2, True),
    (*blobs(10_000, 32, 200), "float32", 200, 5, True),
    ("ties-20000x16", tied_points, "float64", 16, 20, True),
    ("sorted-100000x8", sorted_points, "float64", 16, 10, True),
]
# The rows that interfaces, weights and threads are varied on.
BASE = *standardised("letter", 16), "float64", 26
WIDE = "fashion_mnist-10000x784", partial(datasets.fashion_points, "t10k"), "float32", 100
LONG = *blobs(1_000_000, 3, 16), "float32", 16
TINY = *blobs(100, 8, 4), "float64", 4
MANY = *noise(20_000, 64), "float64", 1_000


def clustering(group, contestants, label, load, dtype, n_clusters, variant=None, **options):
    label = f"{label}-k{n_clusters}-{variant or dtype}"
    options = {"n_clusters": n_clusters, **options}
    return Workload(group, label, partial(load, dtype), contestants, options)


def prediction(method, label, *row, **options):
    return clustering(NEAREST, PREDICTORS, f"{method}-{label}", *row, method=method, **options)


WORKLOADS = [
    *(clustering(LLOYD, ITERATIONS, *row, iterations=n) for *row, n, _ in POINTS),
    *(clustering(KMEANS, DEFAULT_FITS, *row) for *row, _, wanted in POINTS if wanted),
    clustering(LLOYD, ITERATIONS, *BASE, iterations=20).on_one_thread(),
    clustering(LLOYD, ITERATIONS, *WIDE, iterations=10).on_one_thread(),
    clustering(KMEANS, DEFAULT_FITS, *BASE).on_one_thread(),
    clustering(KMEANS, DEFAULT_FITS, *BASE, "weighted", weighted=True),
    *(clustering(KMEANS, DEFAULT_FITS, *BASE, f, form=f) for f in FORMS if f != "float64"),
    *(clustering(SEEDING, SEEDERS, *row) for row in (TINY, BASE, LONG, WIDE)),
    *(prediction("predict", *row) for row in (TINY, BASE, LONG, WIDE, MANY)),
    *(prediction("transform", *row) for row in (BASE, LONG, WIDE)),
    *(prediction("predict", *BASE, f, form=f) for f in ("float64-fortran", "pandas", "sparse")),
    prediction("predict", *BASE, "one-row", one_by_one=True),
    prediction("predict", *BASE, "one-row-pandas", form="pandas", one_by_one=True),
]
