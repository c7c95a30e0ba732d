"""Contestants that measure information, and their data."""

import math
import warnings
from functools import partial
from inspect import signature

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.spatial.distance import jensenshannon
from sklearn.metrics import mutual_info_score

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, require
from benchmarks.interfaces import FORMS

NEIGHBOR_MI = Group("continuous-mi", "Continuous mutual information", "Sum in nats", floor=5)
COUNTING = Group("counting", "Counting measures", "Value", floor=5)
FORMULAS = Group("formulas", "Other measures, beside plain NumPy", "Value", floor=2)

LABEL_FORMS = {
    "ints": lambda codes: codes,
    "floats": lambda codes: codes.astype(np.float64),
    "ids": lambda codes: codes * 1_000_003_019,
    "strings": lambda codes: np.strings.add("类别", codes.astype("U6")),
    "series": lambda codes: pd.Series(LABEL_FORMS["strings"](codes)),
    "lists": lambda codes: LABEL_FORMS["strings"](codes).tolist(),
    "categorical": lambda codes: LABEL_FORMS["series"](codes).astype("category"),
    "polars": lambda codes: require("polars").Series(LABEL_FORMS["strings"](codes)),
    "sorted": np.sort,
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


def task_in_form(form, load):
    X, y, regression = task(load)
    return FORMS[form](X), y, regression


def raw_task(name):
    """The frame with its strings and gaps, and the codes that scikit-learn needs for it."""
    table = datasets.real_table(name)
    discrete = ~table.raw.X.columns.isin(table.raw.X.select_dtypes("number").columns)
    return table.raw.X, table.codes.X, discrete, table.codes.y


def weighted_labels(n_rows, n_levels):
    return *labels("ints", n_rows, n_levels), datasets.fractional_weights(n_rows)


def probabilities(size):
    return distributions(size)[:1]


def noisy_channel(size):
    rows = np.random.default_rng(0).random((size, size)) ** 8
    return (rows / rows.sum(axis=1, keepdims=True),)


def drifted(*shape):
    reference, current = np.random.default_rng(0).normal(size=(2, *shape))
    return reference, 1.1 * current + 0.1


def drifted_frames(name):
    frame = datasets.read_frame(name)[0]
    return frame[: len(frame) // 2], frame[len(frame) // 2 :]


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


def our_raw_selection(data, threads) -> Trial:
    return select("bitgrove", (data[0], data[3], False), threads)


def sklearn_coded_selection(data, threads) -> Trial:
    return select("sklearn", (data[1], data[3], False), threads, discrete_features=data[2])


def count_labels(x):
    """A library of frames counts its own strings much faster than NumPy sorts them."""
    if not hasattr(x, "value_counts"):
        return np.unique(x, return_counts=True)[1]
    counts = x.value_counts()
    return counts if isinstance(x, pd.Series) else counts["count"].to_numpy()


def scipy_entropy(x):
    return stats.entropy(count_labels(x))


def numpy_table(x, y, weights=None):
    """Labels must be small whole numbers."""
    width = y.max() + 1
    return np.bincount(x * width + y, weights, (x.max() + 1) * width).reshape(-1, width)


def numpy_gain(x, y, weights=None):
    table = numpy_table(x, y, weights)
    margins = stats.entropy(table.sum(axis=0)) + stats.entropy(table.sum(axis=1))
    return margins - stats.entropy(table.ravel())


def scipy_joint_entropy(x, y):
    return stats.entropy(stats.contingency.crosstab(x, y).count.ravel())


def scipy_conditional_entropy(x, y):
    table = stats.contingency.crosstab(x, y).count
    return stats.entropy(table.ravel()) - stats.entropy(table.sum(axis=0))


def scipy_gain_ratio(x, y):
    return mutual_info_score(x, y) / scipy_entropy(x)


def numpy_gini(x):
    return 1 - np.square(count_labels(x) / len(x)).sum()


def scipy_gini_gain(x, y):
    table = stats.contingency.crosstab(x, y).count / len(x)
    return (table**2 / table.sum(axis=1, keepdims=True)).sum() - (table.sum(axis=0) ** 2).sum()


def numpy_surprise(shares):
    return -np.log(shares)


def numpy_capacity(channel):
    """Blahut and Arimoto's iteration, to bitgrove's default tolerance."""
    shares, own = np.full(len(channel), 1 / len(channel)), -stats.entropy(channel, axis=1)
    while True:
        divergences = own - channel @ np.log(shares @ channel)
        if divergences.max() - shares @ divergences <= 1e-7:
            return shares @ divergences
        shares *= np.exp(divergences)
        shares /= shares.sum()


def numpy_psi(reference, current):
    """Deciles or categories. Unlike ours, it has no bins for gaps or for values out of range."""
    if pd.api.types.is_numeric_dtype(reference):
        samples = [np.asarray(values) for values in (reference, current)]
        samples = [values[values == values] for values in samples]
        cuts = [-np.inf, *np.unique(np.quantile(samples[0], np.arange(1, 10) / 10)), np.inf]
        counts = [np.histogram(values, cuts)[0] for values in samples]
    else:
        counts = reference.value_counts().align(current.value_counts(), fill_value=0)
    before, after = (np.maximum(part / part.sum(), 1e-4) for part in map(np.asarray, counts))
    return (after - before) @ np.log(after / before)


def numpy_psi_report(reference, current):
    if isinstance(reference, np.ndarray):
        return list(map(numpy_psi, reference.T, current.T))
    return [numpy_psi(reference[name], current[name]) for name in reference]


def our_psi_report(data, threads) -> Trial:
    run = partial(require("bitgrove.info").psi_report, *data, n_jobs=threads)
    return Trial(run, lambda report: float(report.columns["psi"].sum()))


def our_weighted_gain(data, threads, n_arguments) -> Trial:
    gain = require("bitgrove.info").information_gain
    return Trial(partial(gain, *data[:2], sample_weight=data[2], base=math.e), float)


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
    measure = getattr(require("bitgrove.info"), name)
    offered = {"base": math.e, "n_jobs": threads}
    options = {key: offered[key] for key in offered.keys() & signature(measure).parameters}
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
        ("joint_entropy", "scipy", scipy_joint_entropy),
        ("conditional_entropy", "scipy", scipy_conditional_entropy),
        ("gain_ratio", "scikit-learn", scipy_gain_ratio),
        ("gini", "numpy", numpy_gini),
        ("gini_gain", "scipy", scipy_gini_gain),
        ("self_information", "numpy", numpy_surprise),
        ("channel_capacity", "numpy", numpy_capacity),
        ("psi", "numpy", numpy_psi),
    ]
}
RAW_SELECTORS = {"bitgrove": our_raw_selection, "scikit-learn": sklearn_coded_selection}
WEIGHTED_GAINS = {"bitgrove": our_weighted_gain, "numpy": partial(peer_measure, numpy_gain)}
REPORTS = {"bitgrove": our_psi_report, "numpy": partial(peer_measure, numpy_psi_report)}


def continuous_rows():
    """The label, loader, contestants and options of each workload."""
    for name in ("adult", "california_housing", "letter"):
        yield name, partial(task, partial(datasets.real_table, name)), SELECTORS, {}
    makers = {"classes": datasets.generated_classes, "values": datasets.generated_values}
    for kind, make in makers.items():
        for shape in ((200, 10), (10_000, 20), (200_000, 6)):
            label = f"{kind}-{shape[0]}x{shape[1]}"
            yield label, partial(task, partial(make, *shape)), SELECTORS, {}
    shapes = {
        "wide-100x1000": partial(datasets.wide_classes, 100, 1000),
        "200classes-10000x10": partial(datasets.many_classes, 10_000, 10, 200),
        "ties-10000x20": partial(datasets.tied_classes, 10_000, 20),
        "sorted-10000x10": partial(datasets.sorted_values, 10_000, 10),
        "noise-1000000x1": partial(datasets.noise_classes, 1_000_000, 1),
    }
    for label, load in shapes.items():
        yield label, partial(task, load), SELECTORS, {}
    for form in "float64-fortran", "pandas", "polars":
        load = partial(task_in_form, form, partial(datasets.generated_classes, 10_000, 20))
        yield f"classes-10000x20-{form}", load, SELECTORS, {}
    yield "titanic-raw", partial(raw_task, "titanic"), RAW_SELECTORS, {}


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
    shapes = [
        ("ints", 100, 5),
        ("ints", 1_000_000, 10_000),
        ("sorted", 1_000_000, 10),
        ("series", 100_000, 10_000),
        *((form, 200_000, 50) for form in ("categorical", "polars")),
    ]
    others = {"gini": 1, "joint_entropy": 2, "conditional_entropy": 2, "gain_ratio": 2}
    for name, n_arguments, case in [
        *(("entropy", 1, case) for case in shapes),
        *(("mutual_information", 2, case) for case in shapes),
        *((*row, ("ints", 1_000_000, 10)) for row in (others | {"gini_gain": 2}).items()),
    ]:
        label = "{}-{}-{}-{}levels".format(name, *case)
        yield label, partial(labels, *case), MEASURES[name], {"n_arguments": n_arguments}
    for name in ("kl_divergence", "js_divergence"):
        for size in (100, 10_000, 1_000_000):
            yield f"{name}-{size}", partial(distributions, size), MEASURES[name], {}
    matrix = MEASURES["mutual_information_matrix"]
    yield "matrix-10000x30", partial(label_matrix, 10_000, 30), matrix, {}
    yield "matrix-200000x8", partial(label_matrix, 200_000, 8), matrix, {}
    discrete = {"discrete_features": True}
    for name in ("dna", "letter"):
        load = partial(task, partial(datasets.real_table, name))
        yield f"classif-{name}", load, SELECTORS, discrete
    yield "classif-sparse-10000x1000", partial(word_counts, 10_000, 1_000), SELECTORS, discrete


def formula_rows():
    """As `continuous_rows`, for what neither SciPy nor scikit-learn has."""
    load = partial(weighted_labels, 1_000_000, 10)
    yield "information_gain-weighted-1000000", load, WEIGHTED_GAINS, {"n_arguments": 3}
    load = partial(probabilities, 1_000_000)
    yield "self_information-1000000", load, MEASURES["self_information"], {}
    for size in 10, 200:
        load = partial(noisy_channel, size)
        yield f"channel_capacity-{size}x{size}", load, MEASURES["channel_capacity"], {}
    for size in 100, 10_000, 1_000_000:
        yield f"psi-{size}", partial(drifted, size), MEASURES["psi"], {}
    yield "psi_report-adult", partial(drifted_frames, "adult"), REPORTS, {}
    for shape in (100_000, 20), (200, 5000):
        yield "psi_report-{}x{}".format(*shape), partial(drifted, *shape), REPORTS, {}


WORKLOADS = [
    *(Workload(NEIGHBOR_MI, *row) for row in continuous_rows()),
    *(Workload(COUNTING, *row) for row in counting_rows()),
    *(Workload(FORMULAS, *row) for row in formula_rows()),
]
WORKLOADS += [
    workload.on_one_thread()
    for workload in WORKLOADS
    if workload.label in ("values-10000x20", "matrix-200000x8", "psi_report-100000x20")
]
