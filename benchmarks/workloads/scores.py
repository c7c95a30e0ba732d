"""Contestants that score a clustering."""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, require
from benchmarks.interfaces import FORMS

from .information import labels

SILHOUETTE = Group("silhouette", "Silhouette", "score", 5)
AMI = Group("ami", "Adjusted mutual information", "score", 10)
AGREEMENT = Group("agreement", "Other scores against known classes", "score", 2)
SQUARED_ERRORS = Group("sse", "Sum of squared errors", "score", 2)


def clustered(n_rows, n_columns, dtype, n_clusters, metric):
    X = datasets.blobs(n_rows, n_columns, 10, dtype)
    found = pairwise_distances_argmin(X, X[:n_clusters])
    return pairwise_distances(X) if metric == "precomputed" else X, found


def clustered_in(interface):
    X, found = clustered(4000, 16, "float64", 10, "euclidean")
    return FORMS[interface](X), found


def silhouette(library, data, threads, metric, function="silhouette_score") -> Trial:
    # scikit-learn's Euclidean distances are threaded by BLAS, and slower with n_jobs.
    by_blas = library == "sklearn" and metric != "manhattan"
    options = {} if by_blas else {"n_jobs": threads}
    score = getattr(require(f"{library}.metrics"), function)
    return Trial(lambda: score(*data, metric=metric, **options), lambda got: float(np.mean(got)))


def compare_labels(library, data, threads, score) -> Trial:
    run = partial(getattr(require(f"{library}.metrics"), score), *data)
    return Trial(run, lambda scores: float(np.mean(scores)))


def table_purity(data, threads, score) -> Trial:
    tabulate = require("sklearn.metrics.cluster").contingency_matrix
    return Trial(lambda: tabulate(*data, sparse=True).max(axis=0).sum() / len(data[0]), float)


def labelled_rows(n_rows, n_columns, n_clusters, form="float64"):
    X = datasets.blobs(n_rows, n_columns, 10, "float64")
    X = X * (np.random.default_rng(0).random(X.shape) < 0.05) if form == "sparse" else X
    return FORMS[form](X), np.arange(n_rows) % n_clusters


def numpy_errors(data, threads, score) -> Trial:
    """Cluster by cluster. Sparse rows get the shortcut that can cancel."""
    X, found = data

    def errors(rows):
        if sparse.issparse(rows):
            return rows.data @ rows.data - np.square(rows.sum(axis=0)).sum() / rows.shape[0]
        return np.square(rows - rows.mean(axis=0)).sum()

    def run():
        rows = X if sparse.issparse(X) else np.asarray(X)
        return sum(errors(rows[found == label]) for label in np.unique(found))

    return Trial(run, float)


def uneven_labels(n_rows, n_levels):
    """Clusters of many different sizes, the hard case for the expected information."""
    generator = np.random.default_rng(0)
    x, other = generator.geometric(5 / n_levels, (2, n_rows))
    return x, np.where(generator.random(n_rows) < 0.5, x, other)


def both(contestant):
    return {
        "bitgrove": partial(contestant, "bitgrove"),
        "scikit-learn": partial(contestant, "sklearn"),
    }


def silhouette_workload(label, load, metric="euclidean", **options) -> Workload:
    return Workload(SILHOUETTE, label, load, both(silhouette), {"metric": metric, **options})


POINTS = [
    (100, 8, "float64", 5, "euclidean"),
    (4000, 16, "float64", 200, "euclidean"),
    (600, 5000, "float32", 10, "euclidean"),
    (1000, 8, "float64", 5, "euclidean"),
    (8000, 16, "float64", 10, "euclidean"),
    (8000, 16, "float32", 500, "euclidean"),
    (5000, 128, "float32", 10, "euclidean"),
    (3000, 784, "float64", 10, "euclidean"),
    (5000, 64, "float64", 10, "cosine"),
    (5000, 16, "float64", 10, "manhattan"),
    (4000, 16, "float64", 10, "precomputed"),
]
LABELS = {
    "ints-1000x5": partial(labels, "ints", 1000, 5),
    "ints-200000x10": partial(labels, "ints", 200_000, 10),
    "strings-50000x100": partial(labels, "strings", 50_000, 100),
    "series-50000x10": partial(labels, "series", 50_000, 10),
    "uneven-20000x300": partial(uneven_labels, 20_000, 300),
    "ints-100x3": partial(labels, "ints", 100, 3),
    "polars-50000x200": partial(labels, "polars", 50_000, 200),
}
MORE_SCORES = [
    "rand_score",
    "homogeneity_score",
    "completeness_score",
    "homogeneity_completeness_v_measure",
    "mutual_info_score",
    "normalized_mutual_info_score",
]
ROWS = [
    (100, 8, 5),
    (10_000, 16, 10),
    (1_000_000, 8, 10),
    (1000, 5000, 10),
    (100_000, 16, 200),
    *((100_000, 32, 10, form) for form in ("float32", "float64-fortran", "pandas", "sparse")),
]
LABEL_SCORES = [
    (AMI, "", "adjusted_mutual_info_score"),
    (AGREEMENT, "ari-", "adjusted_rand_score"),
    (AGREEMENT, "v-", "v_measure_score"),
]
WORKLOADS = [
    *(
        silhouette_workload("{}x{}-{}-k{}-{}".format(*row), partial(clustered, *row), row[-1])
        for row in POINTS
    ),
    *(
        silhouette_workload(f"4000x16-{interface}", partial(clustered_in, interface))
        for interface in ("pandas", "sparse")
    ),
    silhouette_workload("4000x16-float64", partial(clustered_in, "float64")).on_one_thread(),
    silhouette_workload(
        "4000x16-samples", partial(clustered_in, "float64"), function="silhouette_samples"
    ),
    *(
        Workload(group, prefix + label, load, both(compare_labels), {"score": score})
        for group, prefix, score in LABEL_SCORES
        for label, load in LABELS.items()
    ),
]
OURS_ALONE = {"bitgrove": partial(compare_labels, "bitgrove")}
WORKLOADS += [
    *(
        Workload(
            AGREEMENT,
            f"{score}-ints-200000x10",
            LABELS["ints-200000x10"],
            contestants,
            {"score": score},
        )
        for score, contestants in [
            *((score, both(compare_labels)) for score in MORE_SCORES),
            ("purity_score", OURS_ALONE | {"scikit-learn": table_purity}),
        ]
    ),
    Workload(
        AGREEMENT,
        "ari-ints-1000000x10000",
        partial(labels, "ints", 1_000_000, 10_000),
        both(compare_labels),
        {"score": "adjusted_rand_score"},
    ),
    *(
        Workload(
            SQUARED_ERRORS,
            "-".join(["{}x{}-k{}".format(*row), *row[3:]]),
            partial(labelled_rows, *row),
            OURS_ALONE | {"numpy": numpy_errors},
            {"score": "sum_of_squared_errors"},
        )
        for row in ROWS
    ),
]
