"""Mini-batch and bisecting K-means, K-medians, canopies, and choosing and describing clusters."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances_argmin, silhouette_score
from sklearn.preprocessing import normalize

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, require

from .kmeans import SEEDS, shared_start

INERTIA = "Inertia per row"
MINIBATCH = Group("minibatch", "Mini-batch K-means fit, three seeds", INERTIA, floor=2)
STREAM = Group("stream", "Mini-batch K-means, 1,024 rows a call", INERTIA, floor=2)
BISECTING = Group("bisecting", "Bisecting K-means fit, three seeds", INERTIA, floor=2)
DESCENT = Group("descent", "Bisecting K-means prediction", "Share in the largest cluster", floor=2)
MEDIANS = Group("kmedians", "K-medians, ten iterations from one start", "Distance per row", floor=2)
CANOPY = Group("canopy", "Canopies with given thresholds", "Memberships per row", floor=2)
CHOICE = Group("choose-k", "Silhouettes and gaps of 1 to k clusters", "Highest gap", floor=2)
DESCRIPTION = Group("describe", "Medians and a rule for each cluster", "", floor=1)
MEDIAN_ITERATIONS = 10
N_REFERENCES = 5


def model_class(library, name, threads):
    parameters = {} if library == "sklearn" else {"n_jobs": threads}
    return partial(getattr(require(f"{library}.cluster"), name), **parameters)


def fits(name, library, X, threads, n_clusters) -> Trial:
    make = model_class(library, name, threads)
    return Trial(
        lambda: [make(n_clusters, random_state=seed).fit(X) for seed in SEEDS],
        lambda models: np.mean([model.inertia_ for model in models]) / X.shape[0],
    )


def stream(library, X, threads, n_clusters) -> Trial:
    make = model_class(library, "MiniBatchKMeans", threads)
    batches = np.array_split(np.random.default_rng(0).permutation(X), len(X) // 1024)

    def run():
        model = make(n_clusters, random_state=0)
        for batch in batches:
            model.partial_fit(batch)
        return model

    return Trial(run, lambda model: -model.score(X) / len(X))


def descent(library, X, threads, n_clusters) -> Trial:
    make = model_class(library, "BisectingKMeans", threads)
    model = make(n_clusters, random_state=0).fit(X[:5000])
    return Trial(lambda: model.predict(X), lambda labels: np.bincount(labels).max() / len(X))


def medians(X, threads, n_clusters) -> Trial:
    make, start = model_class("bitgrove", "KMedians", threads), shared_start(X, n_clusters)
    model = make(n_clusters, init=start, max_iter=MEDIAN_ITERATIONS, tol=0)
    return Trial(lambda: model.fit(X).cluster_centers_, partial(mean_manhattan, X))


def numpy_medians(X, threads, n_clusters) -> Trial:
    start = shared_start(X, n_clusters)

    def run():
        centres = start.copy()
        for _ in range(MEDIAN_ITERATIONS):
            labels = cdist(X, centres, "cityblock").argmin(axis=1)
            for label in np.unique(labels):
                centres[label] = np.median(X[labels == label], axis=0)
        return centres

    return Trial(run, partial(mean_manhattan, X))


def mean_manhattan(X, centres) -> float:
    return cdist(X, centres, "cityblock").min(axis=1).mean()


def thresholds(X):
    """Of all pairs of rows, about 5% are within the first, and 2% within the second."""
    return np.quantile(cdist(X[:300], X[-300:]), [0.05, 0.02])


def canopies(X, threads, n_clusters) -> Trial:
    model = model_class("bitgrove", "Canopy", threads)(*thresholds(X))
    return Trial(lambda: model.fit(X).memberships_.nnz, lambda count: count / len(X))


def numpy_canopies(X, threads, n_clusters) -> Trial:
    loose, tight = thresholds(X)
    rows = X.astype(np.float64)

    def run():
        waiting, members = np.ones(len(X), bool), []
        while waiting.any():
            distances = cdist(rows[[waiting.argmax()]], rows)[0]
            members.append(np.flatnonzero(distances <= loose))
            waiting &= distances > tight
        return sum(map(len, members))

    return Trial(run, lambda count: count / len(X))


def choice(X, threads, n_clusters) -> Trial:
    cluster, counts = require("bitgrove.cluster"), range(1, n_clusters + 1)
    options = {"n_references": N_REFERENCES, "random_state": 0, "n_jobs": threads}

    def run():
        with warnings.catch_warnings(action="ignore"):
            return cluster.choose_k(cluster.KMeans(n_jobs=threads), X, counts, **options)

    return Trial(run, lambda found: max(found.table["gap"]))


def scikit_learn_choice(X, threads, n_clusters) -> Trial:
    make = model_class("sklearn", "KMeans", threads)

    def fit_all(rows):
        return [make(k, random_state=0).fit(rows) for k in range(1, n_clusters + 1)]

    def run():
        models, centred, rng = fit_all(X), X - X.mean(axis=0), np.random.default_rng(0)
        silhouettes = [silhouette_score(X, model.labels_) for model in models[1:]]
        axes = np.linalg.svd(centred, full_matrices=False)[2]
        turned = centred @ axes.T
        boxes = rng.uniform(turned.min(axis=0), turned.max(axis=0), (N_REFERENCES, *turned.shape))
        fits = [models, *(fit_all((box @ axes).astype(X.dtype)) for box in boxes)]
        logs = np.log([[model.inertia_ for model in row] for row in fits])
        return logs[1:].mean(axis=0) - logs[0], silhouettes

    return Trial(run, lambda found: max(found[0]))


def first_clusters(X, n_clusters):
    return pairwise_distances_argmin(X, shared_start(X, n_clusters))


def description(X, threads, n_clusters) -> Trial:
    describe = require("bitgrove.cluster").describe_clusters
    return Trial(partial(describe, X, first_clusters(X, n_clusters), n_jobs=threads))


def scikit_learn_description(X, threads, n_clusters) -> Trial:
    """It finds no contrasts, and words no rules."""
    tree, labels = require("sklearn.tree").DecisionTreeClassifier, first_clusters(X, n_clusters)

    def run():
        trees = [tree(max_depth=4).fit(X, labels == label) for label in range(n_clusters)]
        return pd.DataFrame(X).groupby(labels).median(), trees

    return Trial(run)


def documents(n_rows, n_words, dtype):
    """Unit vectors of 60 words each, from 20 topics that rank the words differently."""
    random = np.random.default_rng(0)
    ranks = (n_words ** random.random((n_rows, 60))).astype(int)
    words = (ranks + random.integers(20, size=(n_rows, 1)) * 97) % n_words
    cells = np.arange(n_rows, dtype=np.int32).repeat(60), words.ravel().astype(np.int32)
    return normalize(sparse.csr_array((np.ones(words.size, dtype), cells), (n_rows, n_words)))


# A label, a loader, the type and the clusters.
SMALL = "blobs-1000x2", partial(datasets.blobs, 1000, 2, 8), "float64", 8
LONG = "blobs-300000x3", partial(datasets.blobs, 300_000, 3, 20), "float32", 20
LETTER = "letter", partial(datasets.real_points, "letter"), "float64", 26
COVERTYPE = "covertype_15k", partial(datasets.real_points, "covertype_15k"), "float32", 100
NOISE = "noise-20000x128", partial(datasets.noise, 20_000, 128), "float32", 256
FASHION = "fashion_mnist-10000x784", partial(datasets.fashion_points, "t10k"), "float32", 10
SPARSE = "sparse-10000x20000", partial(documents, 10_000, 20_000), "float64", 20
POINTS = [SMALL, LONG, LETTER, COVERTYPE, NOISE, FASHION, SPARSE]
TINY = "blobs-100x8", partial(datasets.blobs, 100, 8, 4), "float64", 4
MIDDLE = "blobs-3000x16", partial(datasets.blobs, 3000, 16, 6), "float64", 6
WIDE = "blobs-300x5000", partial(datasets.blobs, 300, 5000, 4), "float64", 4


def with_scikit_learn(job):
    return {"bitgrove": partial(job, "bitgrove"), "scikit-learn": partial(job, "sklearn")}


JOBS = [
    (MINIBATCH, with_scikit_learn(partial(fits, "MiniBatchKMeans")), [*POINTS, TINY, WIDE]),
    (STREAM, with_scikit_learn(stream), [LETTER, COVERTYPE, FASHION]),
    (BISECTING, with_scikit_learn(partial(fits, "BisectingKMeans")), [*POINTS, TINY, WIDE]),
    (DESCENT, with_scikit_learn(descent), [LETTER, FASHION]),
    (MEDIANS, {"bitgrove": medians, "NumPy": numpy_medians}, [SMALL, LONG, LETTER, WIDE]),
    (CANOPY, {"bitgrove": canopies, "NumPy": numpy_canopies}, [SMALL, LONG, LETTER]),
    (CHOICE, {"bitgrove": choice, "scikit-learn": scikit_learn_choice}, [TINY, MIDDLE, WIDE]),
    (
        DESCRIPTION,
        {"bitgrove": description, "scikit-learn": scikit_learn_description},
        [TINY, LETTER, WIDE],
    ),
]
WORKLOADS = [
    Workload(
        group,
        f"{label}-{dtype}" if group is CANOPY else f"{label}-k{n_clusters}-{dtype}",
        partial(load, dtype),
        contestants,
        {"n_clusters": n_clusters},
    )
    for group, contestants, points in JOBS
    for label, load, dtype, n_clusters in points
]
WORKLOADS += [
    workload.on_one_thread()
    for workload in WORKLOADS
    if workload.group in (MINIBATCH, BISECTING, MEDIANS) and workload.label.startswith(LETTER[0])
]
