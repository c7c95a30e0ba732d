"""Whole hierarchies, with the distances as part of the time unless they are given.

A peer is left out only where it is slower than another and would take long. fastcluster has a
vector routine for single, ward, centroid and median linkage alone. quitefastmst gives just the
spanning tree, and ours is timed with the linkage matrix too.
"""

import shutil
import subprocess
from functools import partial

import numpy as np
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import pairwise_distances

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Unavailable, Workload, require
from benchmarks.point_sets import as_array, in_form, in_order, scattered, tied, weights_for

HEIGHT = "mean height"
LINKAGE = Group("linkage", "Agglomerative clustering", HEIGHT, floor=2)
SINGLE = Group("single", "Single linkage", HEIGHT, floor=1)
DIANA = Group("diana", "Divisive clustering", HEIGHT, floor=5)

R_DIANA = """
input <- file("stdin", "rb")
shape <- readBin(input, "double", 2)
X <- matrix(readBin(input, "double", prod(shape)), shape[1], byrow = TRUE)
diana <- cluster::diana
seconds <- system.time(tree <- diana(X, keep.diss = FALSE, keep.data = FALSE))[["elapsed"]]
cat(seconds, format(mean(tree$height), digits = 15))
"""


def mean_height(matrix) -> float:
    return float(matrix[:, 2].mean())


def our_linkage(data, threads, method) -> Trial:
    linkage = require("bitgrove.cluster").linkage
    return Trial(lambda: linkage(data, method, n_jobs=threads), mean_height)


def fastcluster(routine, data, threads, method) -> Trial:
    link = getattr(require("fastcluster"), routine)
    return Trial(partial(link, as_array(data), method), mean_height)


def with_scipy(data, threads, method) -> Trial:
    return Trial(partial(require("scipy.cluster.hierarchy").linkage, data, method), mean_height)


def on_products(data, threads, method) -> Trial:
    """scikit-learn's distances come from matrix products, which suit wide and sparse rows."""
    link = require("fastcluster").linkage
    return Trial(
        lambda: link(squareform(pairwise_distances(data), checks=False), method), mean_height
    )


def estimator(module, data, threads, method, weighted) -> Trial:
    own = {"n_jobs": threads} if module == "bitgrove.cluster" else {}
    model = require(module).AgglomerativeClustering(
        10, linkage=method, compute_distances=True, **own
    )
    weights = {"sample_weight": weights_for(data, weighted)} if weighted else {}
    return Trial(lambda: model.fit(data, **weights).distances_, np.mean)


def quitefastmst(data, threads, method) -> Trial:
    peer = require("quitefastmst")
    peer.omp_set_num_threads(threads)
    return Trial(lambda: peer.mst_euclid(data), lambda tree: float(tree[0].mean()))


def our_diana(data, threads) -> Trial:
    model = require("bitgrove.cluster").DivisiveClustering(n_jobs=threads)
    return Trial(lambda: model.fit(data).linkage_matrix_, mean_height)


def r_diana(data, threads) -> Trial:
    if not shutil.which("Rscript"):
        raise Unavailable("R is not installed")
    numbers = np.concatenate([data.shape, data.ravel()]).tobytes()

    def run():
        command = ["Rscript", "-e", R_DIANA.strip().replace("\n", ";")]
        printed = subprocess.run(command, input=numbers, capture_output=True, check=True).stdout
        return [float(word) for word in printed.split()]

    return Trial(run, lambda printed: printed[1], seconds=lambda printed: printed[0])


PEERS = {
    "matrix": ("fastcluster", partial(fastcluster, "linkage")),
    "vector": ("fastcluster-vector", partial(fastcluster, "linkage_vector")),
    "products": ("fastcluster-products", on_products),
    "scipy": ("scipy", with_scipy),
    "mst": ("quitefastmst", quitefastmst),
}


def blobs(n_rows, n_columns):
    return f"blobs_{n_rows}x{n_columns}", partial(datasets.blobs, n_rows, n_columns, 10, "float64")


def noise(n_rows, n_columns):
    return f"noise_{n_rows}x{n_columns}", partial(datasets.noise, n_rows, n_columns, "float64")


def first_rows(load, n_rows):
    return load()[:n_rows]


def letter(n_rows):
    load = partial(datasets.real_points, "letter", "float64")
    return f"letter_{n_rows}", partial(first_rows, load, n_rows)


def condensed_noise(n_rows):
    return pdist(datasets.noise(n_rows, 10, "float64"))


def given(n_rows):
    return f"condensed_{n_rows}", partial(condensed_noise, n_rows)


def linking(method, data, peers) -> Workload:
    contestants = {"bitgrove": our_linkage, **dict(PEERS[peer] for peer in peers.split())}
    group = SINGLE if method == "single" else LINKAGE
    return Workload(group, f"{method}_{data[0]}", data[1], contestants, {"method": method})


def cutting(method, data, weighted=False) -> Workload:
    """The estimator. No peer takes weights."""
    contestants = {"bitgrove": partial(estimator, "bitgrove.cluster")}
    if not weighted:
        contestants["scikit-learn"] = partial(estimator, "sklearn.cluster")
    label = f"estimator_{method}_{data[0]}{'-weighted' * weighted}"
    return Workload(LINKAGE, label, data[1], contestants, {"method": method, "weighted": weighted})


def dividing(data) -> Workload:
    return Workload(DIANA, *data, {"bitgrove": our_diana, "R": r_diana})


WORKLOADS = [
    linking("ward", blobs(1000, 4), "matrix vector"),
    linking("ward", blobs(8000, 2), "matrix vector"),
    linking("ward", blobs(30_000, 3), "vector"),
    linking("ward", letter(6000), "matrix vector"),
    linking("ward", noise(3000, 100), "matrix vector"),
    linking("ward", noise(7000, 30), "matrix"),
    linking("ward", given(5000), "matrix"),
    linking("average", blobs(1000, 4), "matrix"),
    linking("average", blobs(8000, 2), "matrix"),
    linking("average", noise(3000, 100), "matrix"),
    linking("average", given(5000), "matrix"),
    linking("complete", letter(6000), "matrix"),
    linking("complete", given(2000), "matrix"),
    linking("centroid", blobs(5000, 5), "matrix vector"),
    linking("ward", blobs(100, 4), "matrix vector scipy"),
    linking("ward", in_form("float32-fortran", blobs(8000, 2)), "vector"),
    linking("ward", tied(blobs(10_000, 3)), "vector"),
    linking("ward", in_order(blobs(10_000, 3)), "vector"),
    linking("ward", noise(1000, 5000), "products"),
    linking("average", scattered(2000, 5000), "products"),
    linking("average", tied(blobs(3000, 3)), "matrix"),
    linking("median", tied(blobs(5000, 3)), "vector"),
    linking("average", letter(3000), "matrix products").on_one_thread(),
    cutting("ward", blobs(100, 4)),
    cutting("ward", in_form("pandas", letter(3000))),
    cutting("ward", letter(3000), weighted=True),
    linking("single", blobs(1_000_000, 2), "mst"),
    linking("single", tied(blobs(20_000, 3)), "mst"),
    linking("single", blobs(100_000, 2), "mst"),
    linking("single", noise(50_000, 5), "mst"),
    linking("single", letter(10_000), "mst vector"),
    linking("single", blobs(5000, 50), "mst vector"),
    linking("single", given(5000), "matrix"),
    dividing(blobs(1000, 4)),
    dividing(letter(1000)),
    dividing(blobs(100, 4)),
    dividing(tied(blobs(1000, 3))),
]
