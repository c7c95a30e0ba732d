"""Contestants that measure distances between dense rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.contest import Group, Trial, Workload, require
from benchmarks.interfaces import FORMS

MATRICES = Group("distances", "Distances between vectors and distributions", "mean", 2)
SMALL = Group("distances-small", "Distances, in calls of under a millisecond", "mean", 1)

DISTRIBUTIONS = ("chi2", "kl", "jensenshannon", "psi")
SIMILARITIES = ("dot", "pearson", "covariance")


def random_rows(metric, n_rows, n_others, n_columns, dtype):
    """X, and Y unless there are no others."""
    generator = np.random.default_rng(0)
    rows = generator.random((n_rows + (n_others or 0), n_columns), dtype) + 0.01
    if metric in DISTRIBUTIONS:
        rows /= rows.sum(axis=1, keepdims=True)
    if metric == "nan_euclidean":
        rows[:, 1:][generator.random((len(rows), n_columns - 1)) < 0.1] = np.nan
    return rows[:n_rows], rows[n_rows:] if n_others else None


def sample_mean(distances) -> float:
    return float(np.asarray(distances).ravel()[::101].mean(dtype=np.float64))


def trial(function, *arguments, **options) -> Trial:
    return Trial(partial(function, *arguments, **options), sample_mean)


def parameters(metric):
    return {"p": 3} if metric == "minkowski" else {}


def ours(data, threads, metric, form) -> Trial:
    module = require("bitgrove.distance")
    name = {"matrix": "pairwise_distances", "paired": "paired_distances", "pdist": "pdist"}[form]
    function = getattr(module, "pairwise_similarity" if metric in SIMILARITIES else name)
    data = data[:1] if form == "pdist" else data
    return trial(function, *data, metric, n_jobs=threads, **parameters(metric))


def scipy(data, threads, metric, form) -> Trial:
    X, Y = data[0], data[0] if data[1] is None else data[1]
    module, entropy = require("scipy.spatial.distance"), require("scipy.special").rel_entr
    if metric == "kl":
        return trial(lambda: np.array([entropy(row, Y).sum(axis=1) for row in X]))
    if metric == "psi":
        return trial(lambda: np.array([(entropy(x, Y) + entropy(Y, x)).sum(axis=1) for x in X]))
    name = "cityblock" if metric == "manhattan" else metric
    if form == "pdist":
        return trial(module.pdist, X, name, **parameters(metric))
    return trial(module.cdist, X, Y, name, **parameters(metric))


def scikit_learn(data, threads, metric, form) -> Trial:
    module = require("sklearn.metrics.pairwise")
    if form == "paired":
        return trial(module.paired_distances, *data, metric=metric)
    if metric == "chi2":
        return trial(lambda: -module.additive_chi2_kernel(*data))
    if metric == "dot":
        return trial(module.linear_kernel, *data)
    if metric == "sqeuclidean":
        return trial(module.euclidean_distances, *data, squared=True)
    # These three are threaded by BLAS, and slower with n_jobs.
    n_jobs = None if metric in ("euclidean", "cosine", "nan_euclidean") else threads
    n_jobs = n_jobs if len(data[0]) >= 100 else None
    return trial(module.pairwise_distances, *data, metric, n_jobs=n_jobs, **parameters(metric))


def numpy(data, threads, metric, form) -> Trial:
    return trial(np.corrcoef if metric == "pearson" else np.cov, data[0])


# faiss's name for each metric, and the root that turns its result into the distance.
FAISS = {
    "euclidean": ("L2", np.sqrt),
    "sqeuclidean": ("L2", None),
    "manhattan": ("L1", None),
    "chebyshev": ("Linf", None),
    "minkowski": ("Lp", np.cbrt),
    "jensenshannon": ("JensenShannon", np.sqrt),
    "nan_euclidean": ("NaNEuclidean", np.sqrt),
    "canberra": ("Canberra", None),
    "braycurtis": ("BrayCurtis", None),
    "dot": ("INNER_PRODUCT", None),
}


def faiss(data, threads, metric, form) -> Trial:
    module = require("faiss")
    module.omp_set_num_threads(threads)
    X, Y = data[0], data[0] if data[1] is None else data[1]
    name, root = FAISS[metric]

    def run():
        found = module.pairwise_distances(X, Y, getattr(module, f"METRIC_{name}"), 3)
        if root is not None:
            with np.errstate(invalid="ignore"):  # Its squares can be slightly negative.
                root(found, out=found)
        return found

    return trial(run)


def simsimd(data, threads, metric, form) -> Trial:
    """Its KL and Jensen–Shannon results are approximate: compare the means."""
    module = require("simsimd")
    X, Y = data[0], data[0] if data[1] is None else data[1]
    if form == "paired":
        return trial(getattr(module, metric), X, Y, out_dtype=X.dtype.name)
    threads = threads if X.size * len(Y) > 100_000 else 1
    return trial(module.cdist, X, Y, metric, threads=threads, out_dtype=X.dtype.name)


SCIPY_LACKS = ("haversine", "nan_euclidean", "chi2", "dot")
SIMSIMD_HAS = ("euclidean", "sqeuclidean", "cosine", "kl", "jensenshannon", "dot")


def contestants(metric, form, dtype):
    """Every peer that offers the work. faiss computes in float32 only."""
    if metric in SIMILARITIES[1:]:
        return {"bitgrove": ours, "NumPy": numpy}
    entries = {
        "bitgrove": (ours, True),
        "SciPy": (scipy, form != "paired" and metric not in SCIPY_LACKS),
        "scikit-learn": (scikit_learn, form != "pdist" and metric not in DISTRIBUTIONS[1:]),
        "faiss": (faiss, form == "matrix" and metric in FAISS and dtype == "float32"),
        "SimSIMD": (simsimd, form != "pdist" and metric in SIMSIMD_HAS),
    }
    return {name: contestant for name, (contestant, offered) in entries.items() if offered}


def workload(group, metric, n_rows, n_others, n_columns, dtype, form="matrix") -> Workload:
    shape = f"{n_rows}x{n_others or 'itself'}" if form == "matrix" else f"{form}-{n_rows}"
    return Workload(
        group,
        f"{metric}-{shape}-d{n_columns}-{dtype}",
        partial(random_rows, metric, n_rows, n_others, n_columns, dtype),
        contestants(metric, form, dtype),
        {"metric": metric, "form": form},
    )


def converted(load, interface):
    return tuple(map(FORMS[interface], load()))


def from_arrays(contestant, data, threads, **options) -> Trial:
    return contestant(tuple(map(np.ascontiguousarray, data)), threads, **options)


def through(interface, base: Workload) -> Workload:
    """faiss and SimSIMD take only C-ordered arrays, and get them for free."""
    table = {
        name: partial(from_arrays, contestant) if name in ("faiss", "SimSIMD") else contestant
        for name, contestant in base.contestants.items()
    }
    load = partial(converted, base.load, interface)
    return replace(base, label=f"{base.label}-{interface}", load=load, contestants=table)


LARGE_CALLS = [
    ("euclidean", 10_000, 10_000, 2, "float32"),
    ("sqeuclidean", 10_000, 10_000, 2, "float32"),
    ("euclidean", 10_000, 10_000, 32, "float32"),
    ("euclidean", 1000, 1000, 768, "float32"),
    ("euclidean", 1000, 1000, 768, "float64"),
    ("euclidean", 5000, None, 32, "float64", "pdist"),
    ("euclidean", 1_000_000, 1_000_000, 2, "float64", "paired"),
    ("sqeuclidean", 200_000, 8, 32, "float32"),
    ("cosine", 3000, 3000, 32, "float32"),
    ("cosine", 1000, None, 768, "float32"),
    ("cosine", 1, 20_000, 768, "float32"),
    ("cosine", 10_000, 10_000, 768, "float32", "paired"),
    ("manhattan", 500, 500, 768, "float32"),
    ("chebyshev", 2000, 2000, 32, "float32"),
    ("minkowski", 500, 500, 32, "float64"),
    ("seuclidean", 2000, None, 32, "float64"),
    ("mahalanobis", 500, None, 32, "float64"),
    ("correlation", 500, 500, 768, "float64"),
    ("haversine", 1500, 1500, 2, "float64"),
    ("nan_euclidean", 500, 500, 768, "float32"),
    ("chi2", 1000, 1000, 32, "float32"),
    ("kl", 500, 500, 32, "float32"),
    ("psi", 500, 500, 32, "float64"),
    ("jensenshannon", 100, 100, 768, "float64"),
    ("dot", 1000, 1000, 768, "float32"),
    ("pearson", 2000, None, 32, "float64"),
    ("covariance", 2000, None, 32, "float64"),
    ("canberra", 1000, 1000, 32, "float32"),
    ("braycurtis", 1000, 1000, 32, "float32"),
    ("euclidean", 300, 300, 5000, "float64"),
    ("manhattan", 300, None, 5000, "float64", "pdist"),
    ("euclidean", 1_000_000, 1, 16, "float64"),
    ("manhattan", 1_000_000, 1_000_000, 16, "float32", "paired"),
]
SMALL_CALLS = [
    ("euclidean", 1, 1, 2, "float64"),
    ("cosine", 1, 1, 768, "float32"),
    ("euclidean", 100, 100, 32, "float64"),
]
BASE = workload(MATRICES, "euclidean", 20_000, 100, 32, "float64")
WORKLOADS = [
    BASE,
    BASE.on_one_thread(),
    *(through(interface, BASE) for interface in ("float64-fortran", "pandas", "polars")),
    workload(MATRICES, "euclidean", 1000, 1000, 768, "float32").on_one_thread(),
    *(workload(MATRICES, *call) for call in LARGE_CALLS),
    *(workload(SMALL, *call) for call in SMALL_CALLS),
]
