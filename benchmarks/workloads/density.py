"""Contestants that cluster by density."""

from functools import partial

import numpy as np

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Unavailable, Workload, refuse_fallback, require

FLAT = Group("dbscan-flat", "DBSCAN in 2 or 3 columns", "share of core points", 1)
WIDE = Group("dbscan-wide", "DBSCAN in 16 to 128 columns", "share of core points", 2)
ORDERINGS = Group("optics", "OPTICS", "mean reachability", 20)


def uniform(n_rows, n_columns):
    return np.random.default_rng(0).random((n_rows, n_columns))


def trails(n_rows, n_columns):
    """Random walks of several step sizes, shuffled: clusters of every shape and density."""
    generator = np.random.default_rng(0)
    steps = generator.normal(size=(50, n_rows // 50, n_columns))
    steps *= generator.choice([0.3, 1, 3], (50, 1, 1))
    steps[:, 0] = generator.uniform(0, 5000, (50, n_columns))
    return generator.permutation(steps.cumsum(axis=1).reshape(-1, n_columns))


def tight_blobs():
    """Each of 180,000 points has 15,000 neighbours, which would take 21 GB to list."""
    generator = np.random.default_rng(0)
    centres = generator.uniform(0, 20_000, (12, 2)).repeat(15_000, axis=0)
    return centres + generator.normal(0, 15, centres.shape)


def first_points(name, n_rows):
    return datasets.real_points(name, "float64")[:n_rows]


def with_dbscan(module, X, threads, **params) -> Trial:
    model = require(module).DBSCAN(n_jobs=threads, **params)

    def quality(fitted):
        refuse_fallback(fitted)
        return len(fitted.core_sample_indices_) / len(X)

    return Trial(lambda: model.fit(X), quality)


def with_dbscan_package(X, threads, **params) -> Trial:
    if threads != require("joblib").cpu_count():
        raise Unavailable("it always uses every core")
    return Trial(partial(require("dbscan").DBSCAN, X, **params), lambda result: result[1].mean())


def with_optics(module, X, threads, **params) -> Trial:
    # scikit-learn starts threads for each row's query, which slows it down many times over.
    n_jobs = threads if module.startswith("bitgrove") else None
    model = require(module).OPTICS(n_jobs=n_jobs, **params)
    return Trial(lambda: model.fit(X).reachability_, lambda reach: reach[np.isfinite(reach)].mean())


OURS = {"bitgrove": partial(with_dbscan, "bitgrove.cluster")}
CONTESTANTS = {
    FLAT: OURS | {"dbscan": with_dbscan_package},
    WIDE: OURS
    | {
        "scikit-learn": partial(with_dbscan, "sklearn.cluster"),
        "intelex": partial(with_dbscan, "sklearnex.cluster"),
    },
    ORDERINGS: {
        "bitgrove": partial(with_optics, "bitgrove.cluster"),
        "scikit-learn": partial(with_optics, "sklearn.cluster"),
    },
}
MILLION = 1_000_000
DBSCAN_ROWS = [
    (FLAT, "blobs-1000000x2", partial(datasets.blobs, MILLION, 2, 20, "float64"), 0.03, 10),
    (FLAT, "blobs-1000000x2", partial(datasets.blobs, MILLION, 2, 20, "float64"), 0.3, 100),
    (FLAT, "uniform-1000000x2", partial(uniform, MILLION, 2), 0.0013, 5),
    (FLAT, "trails-1000000x2", partial(trails, MILLION, 2), 5, 10),
    (FLAT, "blobs-1000000x3", partial(datasets.blobs, MILLION, 3, 20, "float64"), 0.15, 10),
    (FLAT, "trails-1000000x3", partial(trails, MILLION, 3), 20, 10),
    (FLAT, "tight-180000x2", tight_blobs, 150, 10),
    (WIDE, "letter-20000x16", partial(first_points, "letter", 20_000), 1.5, 10),
    (WIDE, "blobs-20000x16", partial(datasets.blobs, 20_000, 16, 10, "float64"), 3.2, 10),
    (WIDE, "noise-20000x32", partial(datasets.noise, 20_000, 32, "float32"), 5, 5),
    (WIDE, "noise-10000x32", partial(datasets.noise, 10_000, 32, "float64"), 6.2, 200),
    (WIDE, "noise-10000x64", partial(datasets.noise, 10_000, 64, "float32"), 9.6, 50),
    (WIDE, "blobs-15000x64", partial(datasets.blobs, 15_000, 64, 10, "float32"), 12, 5),
    (WIDE, "blobs-10000x128", partial(datasets.blobs, 10_000, 128, 20, "float64"), 14, 5),
    (WIDE, "noise-10000x128", partial(datasets.noise, 10_000, 128, "float32"), 13, 10),
]
OPTICS_ROWS = [
    ("blobs-3000x2", partial(datasets.blobs, 3000, 2, 6, "float64"), {}),
    ("housing-3000-within", partial(first_points, "california_housing", 3000), {"max_eps": 0.7}),
    ("letter-2000-manhattan", partial(first_points, "letter", 2000), {"metric": "manhattan"}),
    ("noise-2000x128", partial(datasets.noise, 2000, 128, "float64"), {}),
]
WORKLOADS = [
    *(
        Workload(
            group, f"{label}-eps{eps}", load, CONTESTANTS[group], {"eps": eps, "min_samples": least}
        )
        for group, label, load, eps, least in DBSCAN_ROWS
    ),
    *(
        Workload(ORDERINGS, label, load, CONTESTANTS[ORDERINGS], params)
        for label, load, params in OPTICS_ROWS
    ),
]
