"""Contestants that fit trees and forests. All grow them in full, with scikit-learn's defaults."""

import math
from functools import partial

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, refuse_fallback, require
from benchmarks.datasets import Table
from benchmarks.interfaces import by_name

HELD_OUT = "Held-out accuracy or R²"


def score(regression: bool, y, predicted) -> float:
    return (r2_score if regression else accuracy_score)(y, predicted)


def estimator_class(module: str, stem: str, regression: bool) -> type:
    return getattr(require(module), stem + ("Regressor" if regression else "Classifier"))


def rank_matrix_bytes(table: Table) -> int:
    """The size of the training columns as ranks, each in the narrowest integer that holds them."""
    X = table.codes.X
    return len(X) * sum(np.min_scalar_type(len(np.unique(column)) - 1).itemsize for column in X.T)


def fit_estimator(module, stem, table, *, raw=False, order="C", **parameters) -> Trial:
    make = partial(estimator_class(module, stem, table.regression), random_state=0, **parameters)
    split = table.raw if raw else table.codes
    X = split.X if raw else np.asarray(split.X, order=order)

    def quality(model):
        refuse_fallback(model)
        return score(table.regression, split.y_test, model.predict(split.X_test))

    return Trial(lambda: make().fit(X, split.y), quality)


def tree(library, table, threads, **options) -> Trial:
    return fit_estimator(f"{library}.tree", "DecisionTree", table, **options)


def ensemble(library, stem, table, threads, **options) -> Trial:
    return fit_estimator(f"{library}.ensemble", stem, table, n_jobs=threads, **options)


def ydf_learner(table, threads, n_estimators):
    ydf = require("ydf")
    ydf.verbose(0)
    return ydf.RandomForestLearner(
        label="y",
        task=ydf.Task.REGRESSION if table.regression else ydf.Task.CLASSIFICATION,
        num_trees=n_estimators,
        num_threads=threads,
        # YDF's defaults grow smaller trees from other columns, and also score the out-of-bag rows.
        max_depth=-1,
        min_examples=1,
        num_candidate_attributes=-1 if table.regression else math.isqrt(table.codes.X.shape[1]),
        winner_take_all=False,
        compute_oob_performances=False,
    )


def ydf_forest(table, threads, n_estimators) -> Trial:
    split, learner = table.codes, ydf_learner(table, threads, n_estimators)

    def quality(model):
        predict = model.predict if table.regression else model.predict_class
        # Its fast engines refuse the largest trees.
        predicted = predict(by_name(split.X_test), use_slow_engine=True).astype(split.y.dtype)
        return score(table.regression, split.y_test, predicted)

    columns = {**by_name(split.X), "y": split.y}
    return Trial(lambda: learner.train(columns), quality)


# scikit-learn's splitter reads one column at a time, so it gets column-major arrays.
TREES = {
    "bitgrove": partial(tree, "bitgrove"),
    "scikit-learn": partial(tree, "sklearn", order="F"),
}
FORESTS = {
    "bitgrove": partial(ensemble, "bitgrove", "RandomForest"),
    "scikit-learn": partial(ensemble, "sklearn", "RandomForest", order="F"),
    "intelex": partial(ensemble, "sklearnex", "RandomForest"),
    "YDF": ydf_forest,
}
EXTRA_TREES = {
    "bitgrove": partial(ensemble, "bitgrove", "ExtraTrees"),
    "scikit-learn": partial(ensemble, "sklearn", "ExtraTrees", order="F"),
    "intelex": partial(ensemble, "sklearnex", "ExtraTrees"),
}
CASCADES = {"bitgrove": partial(ensemble, "bitgrove", "CascadeForest")}


def entrants(table, contestants):
    """Where a table has strings or gaps, enter bitgrove again, on the frame as it was read."""
    if table not in TABLES_WITH_STRINGS:
        return contestants
    return {**contestants, "bitgrove, raw frame": partial(contestants["bitgrove"], raw=True)}


def real(name):
    return name, partial(datasets.real_table, name)


def classes(n_rows, n_columns):
    return f"classes-{n_rows}x{n_columns}", partial(datasets.generated_classes, n_rows, n_columns)


def values(n_rows, n_columns):
    return f"values-{n_rows}x{n_columns}", partial(datasets.generated_values, n_rows, n_columns)


# Label, loader, trees in the forest.
TABLES = [
    (*real("adult"), 100),
    (*real("bank_marketing"), 100),
    (*real("california_housing"), 50),
    (*real("covertype_15k"), 100),
    (*real("dna"), 100),
    (*real("flights"), 10),
    (*real("letter"), 100),
    ("fashion_mnist", datasets.fashion_table, 20),
    (*classes(1_000, 20), 100),
    (*classes(10_000, 20), 100),
    (*classes(100_000, 40), 20),
    ("classes-100000x40-float64", partial(datasets.generated_classes, 100_000, 40, "float64"), 20),
    (*classes(1_000_000, 10), 4),
    (*values(1_000, 10), 100),
    (*values(10_000, 20), 50),
    (*values(100_000, 10), 10),
    (*values(1_000_000, 10), 4),
]
TABLES_WITH_STRINGS = {"adult", "bank_marketing", "california_housing", "flights"}

RANKS = rank_matrix_bytes
FOREST = Group("forest", "Forest fit", HELD_OUT, floor=2, mean_floor=3, spare_memory=RANKS)
EXTRA = Group("extra", "Extra trees fit", HELD_OUT, floor=2, spare_memory=RANKS)
CASCADE = Group("cascade", "Cascade forest fit", HELD_OUT, floor=1)
TREE = Group("tree", "Single tree fit", HELD_OUT, floor=5, threads=1, spare_memory=RANKS)
WORKLOADS = [
    *(
        Workload(group, f"{name}-{n}trees", load, entrants(name, forests), {"n_estimators": n})
        for group, forests in [(FOREST, FORESTS), (EXTRA, EXTRA_TREES)]
        for name, load, n in TABLES
    ),
    *(Workload(CASCADE, *row, CASCADES) for row in [real("dna"), classes(1_000, 20)]),
    *(Workload(TREE, name, load, entrants(name, TREES)) for name, load, _ in TABLES),
    Workload(
        TREE,
        "values-10000x10-20outputs",
        partial(datasets.generated_outputs, 10_000, 10, 20),
        TREES,
    ),
    Workload(TREE, "values-1000000x10-depth4", values(1_000_000, 10)[1], TREES, {"max_depth": 4}),
]
