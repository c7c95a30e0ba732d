"""DENCLUE and the grid methods at two sizes, to show how their time grows with the rows.

No library that is fast enough to run at these sizes has them, so the peers are the dense NumPy,
SciPy and PyWavelets code that one would write instead. DENCLUE has none.
"""

from functools import partial
from itertools import combinations

import numpy as np
from scipy import ndimage
from sklearn.datasets import make_moons

from benchmarks.contest import Group, Trial, Workload, require
from benchmarks.point_sets import in_form, in_order, tied

GRID = Group("grid", "DENCLUE and grid methods", "share of rows in clusters", 1)
SIZES = 100_000, 1_000_000
N_BINS = {2: 256, 4: 32}
# The least rows in a cluster's cell, as a multiple of the mean.
LIFT = 2


def moons(n_rows, n_columns):
    """Two arcs with a tenth of noise, in the unit cube."""
    random = np.random.default_rng(0)
    X = random.normal(0.5, 0.05, (n_rows, n_columns))
    X[:, :2] = (make_moons(n_rows, noise=0.06, random_state=0)[0] + [1.5, 1]) / [4, 2.5]
    X[::10] = random.random(X[::10].shape)
    return X


def planted(n_rows):
    """Three clusters, each in 3 of 30 columns."""
    random = np.random.default_rng(0)
    X = random.random((n_rows, 30))
    for k in range(3):
        X[k::4, k::10] = X[k::4, k::10] * 0.18 + 0.11 + 0.3 * k
    return X


def clustered_share(labels):
    return (labels >= 0).mean()


def fitting(name, X, **parameters) -> Trial:
    model = getattr(require("bitgrove.cluster"), name)(**parameters)
    return Trial(lambda: model.fit_predict(X), clustered_share)


def denclue(X, threads) -> Trial:
    return fitting("DENCLUE", X, n_jobs=threads)


def clique(X, threads) -> Trial:
    return fitting("CLIQUE", X, n_jobs=threads)


def sting(X, threads) -> Trial:
    return fitting("STING", X, n_bins=N_BINS[X.shape[1]], min_density=LIFT * len(X))


def wavecluster(X, threads) -> Trial:
    n_bins = N_BINS[X.shape[1]]
    threshold = LIFT * len(X) * (2 / n_bins) ** X.shape[1]
    return fitting("WaveCluster", X, n_bins=n_bins, wavelet="haar", threshold=threshold)


def dense_places(X, n_bins):
    X = np.asarray(X)
    return np.minimum(((X - X.min(axis=0)) * (n_bins / np.ptp(X, axis=0))).astype(int), n_bins - 1)


def dense_grid(X, threads, halve=None) -> Trial:
    shape = (N_BINS[X.shape[1]],) * X.shape[1]

    def run():
        places = dense_places(X, shape[0]).T
        cells = np.ravel_multi_index(places, shape)
        image = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
        if halve:
            image = halve(image)
            cells = np.ravel_multi_index(places >> 1, image.shape)
        return ndimage.label(image >= LIFT * image.mean())[0].take(cells) - 1

    return Trial(run, clustered_share)


def dense_wavelets(X, threads) -> Trial:
    dwtn = require("pywt").dwtn
    return dense_grid(X, threads, lambda image: dwtn(image, "haar")["a" * image.ndim])


def dense_subspaces(X, threads) -> Trial:
    """A histogram of each subspace whose projections all have a dense unit.

    It labels only the subspaces with the most columns, and so does less than CLIQUE.
    """

    def run():
        places, labels = np.ascontiguousarray(dense_places(X, 10).T), np.full(len(X), -1)
        subspaces, found = [(j,) for j in range(X.shape[1])], {}
        while subspaces:
            last, found = found, {}
            for columns in subspaces:
                cells = places[columns[0]]
                for j in columns[1:]:
                    cells = cells * 10 + places[j]
                dense = np.bincount(cells, minlength=10 ** len(columns)) > 0.02 * len(X)
                if dense.any():
                    found[columns] = dense
            grown = [(*each, j) for each in found for j in range(each[-1] + 1, X.shape[1])]
            subspaces = [s for s in grown if found.keys() >= set(combinations(s, len(s) - 1))]
        for k, (columns, dense) in enumerate((found or last).items()):
            labels[dense.reshape((10,) * len(columns))[tuple(places[list(columns)])]] = k
        return labels

    return Trial(run, clustered_share)


CONTESTANTS = {
    "denclue": {"bitgrove": denclue},
    "sting": {"bitgrove": sting, "NumPy": dense_grid},
    "wavecluster": {"bitgrove": wavecluster, "PyWavelets": dense_wavelets},
    "clique": {"bitgrove": clique, "NumPy": dense_subspaces},
}


def arcs(n_rows, width):
    return f"{n_rows}x{width}", partial(moons, n_rows, width)


def subspaces(n_rows):
    return f"{n_rows}x30", partial(planted, n_rows)


def job(name, points) -> Workload:
    return Workload(GRID, f"{name}-{points[0]}", points[1], CONTESTANTS[name])


WIDTHS = {"denclue": (2, 3), "sting": (2, 4), "wavecluster": (2, 4)}
WORKLOADS = [
    *(job(name, arcs(n, width)) for name in WIDTHS for width in WIDTHS[name] for n in SIZES),
    *(job("clique", subspaces(n_rows)) for n_rows in (10_000, *SIZES)),
    job("denclue", arcs(100, 2)),
    job("denclue", tied(arcs(100_000, 3))),
    job("sting", arcs(10_000, 2)),
    job("sting", in_form("pandas", arcs(100_000, 2))),
    job("sting", tied(arcs(100_000, 4))),
    job("wavecluster", arcs(10_000, 2)),
    job("wavecluster", in_form("float32-fortran", arcs(100_000, 2))),
    job("wavecluster", in_order(arcs(100_000, 2))),
    job("clique", in_form("polars", subspaces(30_000))),
]
