"""Contestants that cluster by density."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Unavailable, Workload, refuse_fallback, require
from benchmarks.point_sets import (
    blobs,
    in_form,
    in_order,
    noise,
    real,
    scattered,
    tied,
    weights_for,
)

FLAT = Group("dbscan-flat", "DBSCAN in 2 or 3 columns", "share of core points", 1)
WIDE = Group("dbscan-wide", "DBSCAN in 16 columns or more", "share of core points", 2)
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


def with_dbscan(module, X, threads, weighted=False, **params) -> Trial:
    model, weights = require(module).DBSCAN(n_jobs=threads, **params), weights_for(X, weighted)

    def quality(fitted):
        refuse_fallback(fitted)
        return len(fitted.core_sample_indices_) / X.shape[0]

    return Trial(lambda: model.fit(X, sample_weight=weights), quality)


def with_dbscan_package(X, threads, **params) -> Trial:
    if threads != require("joblib").cpu_count():
        raise Unavailable("it always uses every core")
    cluster = partial(require("dbscan").DBSCAN, np.ascontiguousarray(X, np.float64), **params)
    return Trial(cluster, lambda result: result[1].mean())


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
    (FLAT, *blobs(10_000, 2), 0.2, 10),
    (FLAT, *in_form("polars", blobs(200_000, 2)), 0.05, 10),
    (FLAT, *in_order(blobs(200_000, 2)), 0.05, 10),
    (FLAT, *tied(blobs(200_000, 3)), 0.2, 500),
    (WIDE, *blobs(100, 16), 5, 5),
    (WIDE, *in_form("float32-fortran", blobs(10_000, 16)), 3.2, 10),
    (WIDE, *tied(blobs(10_000, 16)), 0.5, 10),
    (WIDE, *noise(2000, 5000), 97.5, 10),
    (WIDE, *scattered(4000, 5000), 2.8, 10),
    (WIDE, "letter-20000x16", real("letter", 20_000)[1], 1.5, 10),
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
    ("housing-3000-within", real("california_housing", 3000)[1], {"max_eps": 0.7}),
    ("letter-2000-manhattan", real("letter", 2000)[1], {"metric": "manhattan"}),
    ("noise-2000x128", partial(datasets.noise, 2000, 128, "float64"), {}),
    (*blobs(100, 2), {}),
    (*in_form("pandas", in_order(blobs(1000, 4))), {}),
    (*tied(blobs(1000, 3)), {"cluster_method": "dbscan", "eps": 0.2}),
    (*noise(300, 5000), {}),
    (*scattered(500, 5000), {"metric": "cosine"}),
]
LETTER = Workload(
    WIDE, "letter-8000x16-eps1.5", real("letter", 8000)[1], CONTESTANTS[WIDE], {"eps": 1.5}
)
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
    Workload(
        FLAT,
        "blobs-100x2-eps1",
        blobs(100, 2)[1],
        CONTESTANTS[FLAT] | CONTESTANTS[WIDE],
        {"eps": 1, "min_samples": 5},
    ),
    Workload(ORDERINGS, *blobs(10_000, 3), {"bitgrove": CONTESTANTS[ORDERINGS]["bitgrove"]}),
    LETTER.on_one_thread(),
    replace(LETTER, label=f"{LETTER.label}-weighted", options={"eps": 1.5, "weighted": True}),
]
