"""Distances between mixed rows, sets, codes and sparse rows."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances
from sklearn.metrics.pairwise import paired_euclidean_distances
from sklearn.preprocessing import MultiLabelBinarizer

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, require
from benchmarks.interfaces import FORMS

MEAN = "Mean distance"
GOWER = Group("gower", "Gower's distance", MEAN, floor=10)
SETS = Group("sets", "Distances between sets and codes", MEAN, floor=2)
SPARSE = Group("sparse", "Distances between sparse rows", MEAN, floor=2)


def halves(rows, n_first):
    return rows[:n_first], rows[n_first:]


def table(name, n_first, n_second):
    """Rows without gaps, which the gower package cannot skip."""
    frame = datasets.read_frame(name)[0].dropna()[: n_first + n_second]
    return halves(frame, n_first) if n_second else (frame, None)


def numbers(n_rows, n_columns):
    return np.random.default_rng(0).random((n_rows, n_columns)), None


def gappy_table(name, n_rows, library):
    frame = datasets.read_frame(name)[0][:n_rows]
    return frame if library == "pandas" else require("polars").from_pandas(frame), None


def named_levels(n_rows, n_levels):
    return datasets.many_categories(n_rows, n_levels).raw.X, None


def codes(n_first, n_second, n_columns, n_levels):
    rows = np.random.default_rng(0).integers(0, n_levels, (n_first + n_second, n_columns))
    return halves(rows.astype(bool) if n_levels == 2 else rows, n_first)


def reformed(form, load):
    return tuple(map(FORMS[form], load()))


def barcodes(n_rows, length):
    letters = np.random.default_rng(0).choice(list("ACGT"), (2 * n_rows, length))
    return halves(list(map("".join, letters)), n_rows)


def word_counts(n_rows, n_words, length):
    """Documents whose words follow Zipf's law."""
    generator = np.random.default_rng(0)
    ranks = (n_words ** generator.random(n_rows * length)).astype(int)
    places = np.arange(n_rows).repeat(length), generator.permutation(n_words)[ranks]
    return sparse.csr_matrix((np.ones(len(ranks)), places), (n_rows, n_words))


def documents(n_first, n_second, n_words=50_000):
    rows = word_counts(n_first + n_second, n_words, 100)
    rows.data = np.log1p(rows.data)
    return halves(rows, n_first)


def documents_and_centres(n_documents, n_centres):
    rows, _ = documents(n_documents, 0, 5_000)
    return rows, np.random.default_rng(0).random((n_centres, rows.shape[1]))


def by_columns(load):
    return tuple(rows.tocsc() for rows in load())


def centres_first(n_documents, n_centres):
    return documents_and_centres(n_documents, n_centres)[::-1]


def scattered(n_rows, n_columns, density, dtype="float64"):
    shape, generator = (2 * n_rows, n_columns), np.random.default_rng(0)
    rows = sparse.random_array(shape, density=density, format="csr", dtype=dtype, rng=generator)
    return halves(rows, n_rows)


def baskets(n_rows, n_words, length):
    rows = word_counts(2 * n_rows, n_words, length).tolil().rows
    return halves([{f"词{word}" for word in row} for row in rows], n_rows)


def mean(distances):
    return float(np.mean(distances, dtype=np.float64))


def ours(data, threads, metric) -> Trial:
    measure = require("bitgrove.distance").pairwise_distances
    return Trial(partial(measure, *data, metric, n_jobs=threads), mean)


def our_pairs(data, threads, metric) -> Trial:
    measure = require("bitgrove.distance").paired_distances
    return Trial(partial(measure, *data, metric, n_jobs=threads), mean)


def our_counts(data, threads) -> Trial:
    count = require("bitgrove.distance").hamming_count
    return Trial(lambda: list(map(count, *data)), mean)


def our_frozen_gower(data, threads, metric) -> Trial:
    model = require("bitgrove.distance").Gower(n_jobs=threads).fit(data[1])
    return Trial(partial(model.transform, data[0]), mean)


def rapidfuzz_counts(data, threads) -> Trial:
    count = require("rapidfuzz.distance").Hamming.distance
    return Trial(lambda: list(map(count, *data)), mean)


def rapidfuzz_matrix(data, threads, metric) -> Trial:
    count = require("rapidfuzz.distance").Hamming.distance
    return Trial(
        partial(require("rapidfuzz.process").cdist, *data, scorer=count, workers=threads), mean
    )


def sklearn_pairs(data, threads, metric) -> Trial:
    return Trial(partial(paired_euclidean_distances, *data), mean)


def gower_package(data, threads, metric) -> Trial:
    X, Y = data
    nominal = None
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if hasattr(X, "fillna"):  # It cannot skip a gap.
        X = X.ffill().bfill()
    if not isinstance(X, np.ndarray):  # It cannot read pandas' own types.
        nominal = ~X.columns.isin(X.select_dtypes("number").columns)
    return Trial(partial(require("gower").gower_matrix, X, Y, cat_features=nominal), mean)


def scipy_peer(data, threads, metric) -> Trial:
    return Trial(partial(cdist, *data, metric), mean)


def sklearn_peer(data, threads, metric) -> Trial:
    return Trial(partial(pairwise_distances, *data, metric, n_jobs=threads), mean)


def sklearn_serial(data, threads, metric) -> Trial:
    """Its threads often cost more than they save."""
    return sklearn_peer(data, 1, metric)


def sparse_product(data, threads, metric) -> Trial:
    """Neither library takes sets or sparse rows for Jaccard, so users write this."""

    def run():
        X, Y = data
        if isinstance(X, list):
            X, Y = halves(MultiLabelBinarizer(sparse_output=True).fit_transform(X + Y), len(X))
        X, Y = (X != 0).astype(np.float64), (Y != 0).astype(np.float64)
        shared = (X @ Y.T).toarray()
        return 1 - shared / (np.diff(X.indptr)[:, None] + np.diff(Y.indptr) - shared)

    return Trial(run, mean)


def faiss_peer(data, threads, metric) -> Trial:
    """It counts bits into 32-bit integers, in whole words."""
    faiss = require("faiss")
    faiss.omp_set_num_threads(threads)
    n_columns = data[0].shape[1]

    def run():
        X, Y = (np.packbits(rows, axis=1) for rows in data)
        if n_spare := -X.shape[1] % 8:
            X, Y = (np.pad(rows, [(0, 0), (0, n_spare)]) for rows in (X, Y))
        out = np.empty((len(X), len(Y)), np.int32)
        pointer = faiss.swig_ptr
        faiss.hammings(pointer(X), pointer(Y), len(X), len(Y), X.shape[1], pointer(out))
        return out

    return Trial(run, lambda counts: mean(counts) / n_columns)


def simsimd_peer(data, threads, metric) -> Trial:
    measure = partial(require("simsimd").cdist, metric=metric, dtype="bin8", threads=threads)
    scale = data[0].shape[1] if metric == "hamming" else 1
    return Trial(
        lambda: measure(*(np.packbits(rows, axis=1) for rows in data)),
        lambda distances: mean(np.asarray(distances)) / scale,
    )


SCIPY = {"scipy": scipy_peer, "scikit-learn": sklearn_peer}
SKLEARN = {"scikit-learn": sklearn_peer, "scikit-learn-serial": sklearn_serial}
BIT_PEERS = {
    "hamming": {"faiss": faiss_peer, "simsimd": simsimd_peer},
    "jaccard": {"simsimd": simsimd_peer},
    "dice": {},
}


def workload(group, label, load, metric, peers):
    label = label if group is GOWER else f"{metric}-{label}"
    return Workload(group, label, load, {"bitgrove": ours, **peers}, {"metric": metric})


def gower_workloads():
    loaders = {
        "adult-30": partial(table, "adult", 30, 0),
        "adult-1000": partial(table, "adult", 1000, 0),
        "bank_marketing-1x20000": partial(table, "bank_marketing", 1, 20_000),
        "numbers-3000-d2": partial(numbers, 3000, 2),
        "numbers-2000-d32": partial(numbers, 2000, 32),
        "numbers-400-d768": partial(numbers, 400, 768),
        "numbers-150-d5000": partial(numbers, 150, 5000),
        "adult-100": partial(table, "adult", 100, 0),
        "titanic-800-gaps": partial(gappy_table, "titanic", 800, "pandas"),
        "titanic-800-gaps-polars": partial(gappy_table, "titanic", 800, "polars"),
        "10000categories-2000": partial(named_levels, 2000, 10_000),
    }
    for label, load in loaders.items():
        yield workload(GOWER, label, load, "gower", {"gower": gower_package})
    frozen = {"bitgrove": our_frozen_gower, "gower": gower_package}
    yield workload(
        GOWER, "adult-transform-20x10000", partial(table, "adult", 20, 10_000), "gower", frozen
    )


def set_workloads():
    for metric, peers in BIT_PEERS.items():
        for shape in (2000, 2000, 2), (2000, 2000, 32), (500, 500, 768), (1, 20_000, 768):
            label, load = "bits-{}x{}-d{}".format(*shape), partial(codes, *shape, 2)
            yield workload(SETS, label, load, metric, SCIPY | peers)
        if peers:  # SciPy would take a minute.
            load = partial(codes, 10_000, 10_000, 768, 2)
            yield workload(SETS, "bits-10000x10000-d768", load, metric, peers)
    for shape in (2000, 2000, 32, 4), (500, 500, 768, 1000), (1, 20_000, 32, 4):
        label = "codes-{}x{}-d{}-{}levels".format(*shape)
        yield workload(SETS, label, partial(codes, *shape), "hamming", SCIPY)
    load = partial(baskets, 2000, 20_000, 20)
    yield workload(SETS, "baskets-2000", load, "jaccard", {"scipy": sparse_product})
    for shape in (100, 100, 32), (200, 200, 5000), (1, 1_000_000, 64):
        label, load = "bits-{}x{}-d{}".format(*shape), partial(codes, *shape, 2)
        yield workload(SETS, label, load, "hamming", SCIPY | BIT_PEERS["hamming"])
    for metric in "rogerstanimoto", "russellrao", "sokalsneath", "yule":
        yield workload(SETS, "bits-1000x1000-d64", partial(codes, 1000, 1000, 64, 2), metric, SCIPY)
    for form in "float32", "float64-fortran", "pandas", "polars":
        load = partial(reformed, form, partial(codes, 2000, 2000, 32, 4))
        yield workload(SETS, f"codes-2000x2000-d32-4levels-{form}", load, "hamming", SCIPY)
    load = partial(barcodes, 2000, 16)
    yield workload(
        SETS, "strings-2000x2000", load, "hamming_count", {"rapidfuzz": rapidfuzz_matrix}
    )
    one_by_one = {"bitgrove": our_counts, "rapidfuzz": rapidfuzz_counts}
    yield Workload(SETS, "hamming_count-one-a-call", partial(barcodes, 20_000, 16), one_by_one)


def sparse_workloads():
    loaders = {
        "documents-1500x1500": partial(documents, 1500, 1500),
        "documents-1x20000": partial(documents, 1, 20_000),
        "documents-1000x50dense": partial(documents_and_centres, 1000, 50),
        "documents-10000x50dense": partial(documents_and_centres, 10_000, 50),
        "scattered-1500-d1000000": partial(scattered, 1500, 1_000_000, 2e-5),
        "scattered-1000-d768-float32": partial(scattered, 1000, 768, 0.1, "float32"),
    }
    for metric in "euclidean", "manhattan", "cosine":
        for label, load in loaders.items():
            yield workload(SPARSE, label, load, metric, SKLEARN)
    load = loaders["documents-1500x1500"]
    yield workload(SPARSE, "documents-1500x1500", load, "jaccard", {"scipy": sparse_product})
    shapes = {
        "documents-100x100": partial(documents, 100, 100),
        "documents-1500x1500-csc": partial(by_columns, load),
        "50dense-x10000documents": partial(centres_first, 10_000, 50),
        "documents-5000x500dense": partial(documents_and_centres, 5000, 500),
        "documents-100000x5dense": partial(documents_and_centres, 100_000, 5),
    }
    for label, load in shapes.items():
        yield workload(SPARSE, label, load, "euclidean", SKLEARN)
    pairs = {"bitgrove": our_pairs, "scikit-learn": sklearn_pairs}
    yield workload(
        SPARSE, "documents-paired-10000", partial(documents, 10_000, 10_000), "euclidean", pairs
    )


WORKLOADS = [*gower_workloads(), *set_workloads(), *sparse_workloads()]
ALSO_ON_ONE_THREAD = {
    "numbers-2000-d32",
    "jaccard-bits-500x500-d768",
    "hamming-bits-2000x2000-d32",
    "cosine-documents-1500x1500",
}
WORKLOADS += [each.on_one_thread() for each in WORKLOADS if each.label in ALSO_ON_ONE_THREAD]
