"""Contestants that measure information, and their data."""

import math
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.spatial.distance import jensenshannon
from sklearn.metrics import mutual_info_score

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, require

NEIGHBOR_MI = Group("continuous-mi", "Continuous mutual information", "Sum in nats", floor=5)
COUNTING = Group("counting", "Counting measures", "Value", floor=5)

LABEL_FORMS = {
    "ints": lambda codes: codes,
    "floats": lambda codes: codes.astype(np.float64),
    "ids": lambda codes: codes * 1_000_003_019,
    "strings": lambda codes: np.strings.add("类别", codes.astype("U6")),
    "series": lambda codes: pd.Series(LABEL_FORMS["strings"](codes)),
    "lists": lambda codes: LABEL_FORMS["strings"](codes).tolist(),
}


def labels(form, n_rows, n_levels):
    """Two dependent variables."""
    x, step = np.random.default_rng(0).integers(0, [[n_levels], [3]], (2, n_rows))
    return LABEL_FORMS[form](x), LABEL_FORMS[form]((x + step) % n_levels)


def distributions(n_entries):
    return tuple(np.random.default_rng(0).random((2, n_entries)))


def task(load):
    table = load()
    return table.codes.X, table.codes.y, table.regression


def word_counts(n_rows, n_columns):
    generator = np.random.default_rng(0)
    X = sparse.random_array((n_rows, n_columns), density=0.01, format="csr", rng=generator)
    return (X * 3).ceil(), generator.integers(0, 20, n_rows), False


def label_matrix(n_rows, n_columns):
    return (np.random.default_rng(0).integers(0, 10, (n_rows, n_columns)),)


def select(library, data, threads, **options) -> Trial:
    X, y, regression = data
    module = require(f"{library}.feature_selection")
    score = module.mutual_info_regression if regression else module.mutual_info_classif

    def run():
        with warnings.catch_warnings(action="ignore"):  # scikit-learn's, on labels that are floats.
            return score(X, y, random_state=0, n_jobs=threads, **options)

    return Trial(run, np.sum)


def scipy_entropy(x):
    # pandas counts its own strings much faster than NumPy sorts them.
    counts = x.value_counts() if isinstance(x, pd.Series) else np.unique(x, return_counts=True)[1]
    return stats.entropy(counts)


def scipy_chi_square(x, y):
    return stats.chi2_contingency(stats.contingency.crosstab(x, y).count, correction=False)


def pairwise_scores(X):
    matrix = np.empty((X.shape[1], X.shape[1]))
    for i, j in zip(*np.triu_indices(X.shape[1]), strict=True):
        matrix[i, j] = matrix[j, i] = mutual_info_score(X[:, i], X[:, j])
    return matrix


def first_number(answer):
    return float(answer[0] if isinstance(answer, tuple) else np.sum(answer))


def our_measure(name, data, threads, n_arguments=2) -> Trial:
    options = {} if name == "chi_square" else {"base": math.e}
    if name == "mutual_information_matrix":
        options["n_jobs"] = threads
    measure = getattr(require("bitgrove.info"), name)
    return Trial(partial(measure, *data[:n_arguments], **options), first_number)


def peer_measure(measure, data, threads, n_arguments=2) -> Trial:
    return Trial(partial(measure, *data[:n_arguments]), first_number)


def scipy_js_divergence(p, q):
    return jensenshannon(p, q) ** 2


SELECTORS = {"bitgrove": partial(select, "bitgrove"), "scikit-learn": partial(select, "sklearn")}
MEASURES = {
    name: {"bitgrove": partial(our_measure, name), library: partial(peer_measure, measure)}
    for name, library, measure in [
        ("entropy", "scipy", scipy_entropy),
        ("mutual_information", "scikit-learn", mutual_info_score),
        ("mutual_information_matrix", "scikit-learn", pairwise_scores),
        ("chi_square", "scipy", scipy_chi_square),
        ("kl_divergence", "scipy", stats.entropy),
        ("js_divergence", "scipy", scipy_js_divergence),
    ]
}


def continuous_rows():
    """The label, loader, contestants and options of each workload."""
    for name in ("adult", "california_housing", "letter"):
        yield name, partial(task, partial(datasets.real_table, name)), SELECTORS, {}
    makers = {"classes": datasets.generated_classes, "values": datasets.generated_values}
    for kind, make in makers.items():
        for shape in ((200, 10), (10_000, 20), (200_000, 6)):
            label = f"{kind}-{shape[0]}x{shape[1]}"
            yield label, partial(task, partial(make, *shape)), SELECTORS, {}


def counting_rows():
    """As `continuous_rows`."""
    cases = [
        *((form, 1_000, 10) for form in ("ints", "strings")),
        *((form, 1_000_000, 10) for form in ("ints", "floats")),
        ("ids", 1_000_000, 1_000),
        *((form, 200_000, 50) for form in ("strings", "series", "lists")),
    ]
    for name, n_arguments in {"entropy": 1, "mutual_information": 2, "chi_square": 2}.items():
        for case in cases:
            label = "{}-{}-{}-{}levels".format(name, *case)
            yield label, partial(labels, *case), MEASURES[name], {"n_arguments": n_arguments}
    for name in ("kl_divergence", "js_divergence"):
        for size in (100, 1_000_000):
            yield f"{name}-{size}", partial(distributions, size), MEASURES[name], {}
    matrix = MEASURES["mutual_information_matrix"]
    yield "matrix-10000x30", partial(label_matrix, 10_000, 30), matrix, {}
    discrete = {"discrete_features": True}
    for name in ("dna", "letter"):
        load = partial(task, partial(datasets.real_table, name))
        yield f"classif-{name}", load, SELECTORS, discrete
    yield "classif-sparse-10000x1000", partial(word_counts, 10_000, 1_000), SELECTORS, discrete


WORKLOADS = [
    *(Workload(NEIGHBOR_MI, *row) for row in continuous_rows()),
    *(Workload(COUNTING, *row) for row in counting_rows()),
]
