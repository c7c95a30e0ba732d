"""Contestants for out-of-bag measures, proximity and quantiles. Each fits its own forest."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from scipy.sparse import csr_matrix, vstack
from sklearn.inspection import permutation_importance

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, require

from .trees import classes, estimator_class, real, values

IMPORTANCE = Group("importance", "Permutation importance", "Largest importance", floor=2)
OOB_CURVE = Group("oob-curve", "Out-of-bag error by trees", "Last error", floor=2)
PROXIMITY = Group("proximity", "Proximity", "Mean sum of a row", floor=2)
QUANTILES = Group("quantiles", "Quantile prediction", "Coverage of 90% intervals", floor=2)
QUANTILE_FIT = Group("quantile-fit", "Quantile forest fit", "Coverage of 90% intervals", floor=2)

N_TREES = 50
LEVELS = [0.05, 0.5, 0.95]
SINGLE_ROWS = 20
PRODUCT_ROWS = 1024


def fitted(library, table, threads):
    forest = estimator_class(f"{library}.ensemble", "RandomForest", table.regression)
    return forest(N_TREES, n_jobs=threads, random_state=0).fit(table.codes.X, table.codes.y)


def own_importance(table, threads) -> Trial:
    run = fitted("bitgrove", table, threads).oob_permutation_importance
    return Trial(partial(run, table.codes.X, table.codes.y), lambda t: t["importance"].max())


def peer_importance(table, threads) -> Trial:
    """One repeat on as many rows as a tree leaves out, so each tree judges as many as ours.

    It scores the forest and not each tree, so the two importances differ in size.
    """
    model, n_rows = fitted("sklearn", table, threads), round(len(table.codes.y) / np.e)
    X, y = table.codes.X[:n_rows], table.codes.y[:n_rows]
    scoring = "neg_mean_squared_error" if table.regression else "accuracy"
    run = partial(permutation_importance, scoring=scoring, n_repeats=1, random_state=0)
    return Trial(partial(run, model, X, y), lambda result: result.importances_mean.max())


def own_curve(table, threads) -> Trial:
    run = fitted("bitgrove", table, threads).oob_error_curve
    return Trial(partial(run, table.codes.X, table.codes.y), lambda curve: curve["error"][-1])


def peer_curve(table, threads) -> Trial:
    """One pass over scikit-learn's trees, which is far less work than a warm start for each."""
    model, X, y = fitted("sklearn", table, threads), table.codes.X, table.codes.y

    def predict(tree, drawn):
        rows = np.flatnonzero(np.bincount(drawn, minlength=len(y)) == 0)
        return rows, tree.tree_.predict(X[rows])

    def run():
        sums = np.zeros((len(y), 1 if table.regression else model.n_classes_))
        votes, losses, errors = np.zeros(len(y)), np.zeros(len(y)), []
        with ThreadPoolExecutor(threads) as pool:
            for rows, predicted in pool.map(predict, model, model.estimators_samples_):
                sums[rows] = totals = sums[rows] + predicted
                votes[rows] += 1
                if table.regression:
                    losses[rows] = (totals[:, 0] / votes[rows] - y[rows]) ** 2
                else:
                    losses[rows] = totals.argmax(axis=1) != y[rows]
                errors.append(losses.sum() / np.count_nonzero(votes))
        return errors

    return Trial(run, lambda errors: errors[-1])


def mean_row_sum(matrix) -> float:
    return matrix.sum() / matrix.shape[0]


def own_proximity(table, threads, n_neighbors) -> Trial:
    model = fitted("bitgrove", table, threads)
    return Trial(partial(model.proximity, table.codes.X, n_neighbors=n_neighbors), mean_row_sum)


def keep_largest(matrix, k):
    for row in np.split(matrix.data, matrix.indptr[1:-1]):
        if len(row) > k:
            row[row.argpartition(-k)[:-k]] = 0
    matrix.eliminate_zeros()
    return matrix


def peer_proximity(table, threads, n_neighbors) -> Trial:
    """The product of the rows' leaf indicators with themselves, in blocks on every thread."""
    model = fitted("sklearn", table, threads)
    firsts = np.cumsum([0, *(tree.tree_.node_count for tree in model)])

    def run():
        nodes = (model.apply(table.codes.X) + firsts[:-1]).ravel()
        leaves = csr_matrix((np.ones(len(nodes)), nodes, np.arange(0, len(nodes) + 1, N_TREES)))
        members = leaves.T.tocsr() / N_TREES

        def multiply(start):
            product = leaves[start : start + PRODUCT_ROWS] @ members
            return keep_largest(product, n_neighbors) if n_neighbors else product

        with ThreadPoolExecutor(threads) as pool:
            return vstack(list(pool.map(multiply, range(0, leaves.shape[0], PRODUCT_ROWS))))

    return Trial(run, mean_row_sum)


def own_quantile_forest(**parameters):
    forest = estimator_class("bitgrove.ensemble", "RandomForest", regression=True)
    model = forest(N_TREES, quantiles=True, random_state=0, **parameters)
    return model, lambda X: model.predict_quantiles(X, LEVELS)


def peer_quantile_forest(**parameters):
    """With its default of one drawn target a leaf, which is its fastest setting."""
    forest = require("quantile_forest").RandomForestQuantileRegressor
    model = forest(N_TREES, random_state=0, **parameters)
    return model, lambda X: model.predict(X, LEVELS)


def coverage(y, quantiles) -> float:
    return np.mean((quantiles[:, 0] <= y) & (y <= quantiles[:, -1]))


def predict_quantiles(make, table, threads, leaf, singly=False) -> Trial:
    split, (model, predict) = table.codes, make(n_jobs=threads, min_samples_leaf=leaf)
    model.fit(split.X, split.y)
    batches = split.X_test[:SINGLE_ROWS, None] if singly else [split.X_test]
    return Trial(
        lambda: np.concatenate([predict(batch) for batch in batches]),
        lambda found: coverage(split.y_test[: len(found)], found),
    )


def fit_quantiles(make, table, threads) -> Trial:
    split, (model, predict) = table.codes, make(n_jobs=threads, min_samples_leaf=5)
    return Trial(
        lambda: model.fit(split.X, split.y), lambda _: coverage(split.y_test, predict(split.X_test))
    )


IMPORTANCE_ENTRIES = {"bitgrove": own_importance, "scikit-learn": peer_importance}
CURVE = {"bitgrove": own_curve, "scikit-learn": peer_curve}
PROXIMITY_ENTRIES = {"bitgrove": own_proximity, "scikit-learn": peer_proximity}
QUANTILE_FORESTS = {"bitgrove": own_quantile_forest, "quantile-forest": peer_quantile_forest}
QUANTILES_ENTRIES = {
    name: partial(predict_quantiles, make) for name, make in QUANTILE_FORESTS.items()
}
QUANTILE_FIT_ENTRIES = {
    name: partial(fit_quantiles, make) for name, make in QUANTILE_FORESTS.items()
}
QUANTILE_SETTINGS = {
    "leaf1": {"leaf": 1},
    "leaf20": {"leaf": 20},
    "leaf5-single-rows": {"leaf": 5, "singly": True},
}


TOOL_TABLES = [*map(real, ["adult", "letter"]), classes(1_000, 20), values(10_000, 10)]
MANY_CLASSES = ("200classes-3000x20", partial(datasets.many_classes, 3_000, 20, 200))
QUANTILE_TABLES = [real("california_housing"), values(1_000, 10)]
WORKLOADS = [
    *(Workload(IMPORTANCE, *row, IMPORTANCE_ENTRIES) for row in TOOL_TABLES),
    *(Workload(OOB_CURVE, *row, CURVE) for row in [*TOOL_TABLES, MANY_CLASSES]),
    Workload(IMPORTANCE, *MANY_CLASSES, IMPORTANCE_ENTRIES),
    Workload(OOB_CURVE, *classes(1_000, 20), CURVE).on_one_thread(),
    Workload(
        PROXIMITY,
        "classes-1000x20-all",
        classes(1_000, 20)[1],
        PROXIMITY_ENTRIES,
        {"n_neighbors": None},
    ).on_one_thread(),
    *(
        Workload(PROXIMITY, name + suffix, load, PROXIMITY_ENTRIES, {"n_neighbors": k})
        for name, load in TOOL_TABLES
        for suffix, k in [("-all", None), ("-top10", 10)]
    ),
    *(
        Workload(QUANTILES, f"{name}-{label}", load, QUANTILES_ENTRIES, options)
        for name, load in QUANTILE_TABLES
        for label, options in QUANTILE_SETTINGS.items()
    ),
    *(Workload(QUANTILE_FIT, *row, QUANTILE_FIT_ENTRIES) for row in QUANTILE_TABLES),
]
