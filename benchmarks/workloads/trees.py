"""Contestants that fit trees and forests. All grow them in full, with scikit-learn's defaults."""

import math
from functools import partial

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, refuse_fallback, require
from benchmarks.datasets import Table
from benchmarks.interfaces import FORMS, by_name

HELD_OUT = "Held-out accuracy or R²"


def score(regression: bool, y, predicted) -> float:
    return (r2_score if regression else accuracy_score)(y, predicted)


def estimator_class(module: str, stem: str, regression: bool) -> type:
    return getattr(require(module), stem + ("Regressor" if regression else "Classifier"))


def rank_matrix_bytes(table: Table) -> int:
    """The size of the training columns as ranks, each in the narrowest integer that holds them."""
    X = table.codes.X
    return len(X) * sum(np.min_scalar_type(len(np.unique(column)) - 1).itemsize for column in X.T)


def fit_estimator(
    module, stem, table, *, raw=False, order="C", form=None, weighted=False, **parameters
) -> Trial:
    """Without a ``form``, the codes come in the ``order`` that suits the library."""
    make = partial(estimator_class(module, stem, table.regression), random_state=0, **parameters)
    split = table.raw if raw else table.codes
    X, X_test = split.X if raw else np.asarray(split.X, order=order), split.X_test
    if form:
        X, X_test = FORMS[form](X), FORMS[form](X_test)
    weights = datasets.fractional_weights(len(split.y)) if weighted else None

    def quality(model):
        refuse_fallback(model)
        return score(table.regression, split.y_test, model.predict(X_test))

    return Trial(lambda: make().fit(X, split.y, sample_weight=weights), quality)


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
    if table not in TABLES_WITH_STRINGS and "categories" not in table:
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
# Shapes that stress one part of the search each, in the same form.
SHAPES = [
    (*classes(100, 20), 100),
    ("wide-1000x5000", partial(datasets.wide_classes, 1_000, 5_000), 20),
    ("200classes-10000x20", partial(datasets.many_classes, 10_000, 20, 200), 10),
    ("10000categories-50000x6", partial(datasets.many_categories, 50_000, 10_000), 10),
    ("ties-20000x20", partial(datasets.tied_classes, 20_000, 20), 20),
    ("sorted-10000x10", partial(datasets.sorted_values, 10_000, 10), 10),
    ("noise-10000x20", partial(datasets.noise_classes, 10_000, 20), 10),
]
BASE = classes(10_000, 20)
# Label, loader, options. YDF takes none of these.
VARIANTS = [
    *((f"{BASE[0]}-{form}", BASE[1], {"form": form}) for form in FORMS if form != "sparse"),
    ("words-5000x2000-sparse", partial(datasets.sparse_classes, 5_000, 2_000), {"form": "sparse"}),
    ("gaps-10000x20", partial(datasets.gappy_classes, 10_000, 20), {}),
    (f"{BASE[0]}-weighted", BASE[1], {"weighted": True}),
    (f"{BASE[0]}-entropy", BASE[1], {"criterion": "entropy"}),
    (
        "200classes-3000x20-entropy",
        partial(datasets.many_classes, 3_000, 20, 200),
        {"criterion": "entropy"},
    ),
    ("values-3000x10-absolute_error", values(3_000, 10)[1], {"criterion": "absolute_error"}),
    (
        "counts-5000x10-poisson",
        partial(datasets.generated_counts, 5_000, 10),
        {"criterion": "poisson"},
    ),
]


def without_ydf(contestants):
    return {name: contestant for name, contestant in contestants.items() if name != "YDF"}


def ensembles(group, contestants):
    for name, load, n in TABLES + SHAPES:
        entered = entrants(name, contestants)
        workload = Workload(group, f"{name}-{n}trees", load, entered, {"n_estimators": n})
        yield workload
        if name.startswith(("ties", "sorted")):
            yield workload.on_one_thread()
    for name, load, options in VARIANTS:
        # Extra trees read their input as forests do, but rank float32 in a way of their own.
        if group is FOREST or options.get("form") in (None, "float64", "sparse"):
            options = {"n_estimators": 10, **options}
            yield Workload(group, f"{name}-10trees", load, without_ydf(contestants), options)


RANKS = rank_matrix_bytes
FOREST = Group("forest", "Forest fit", HELD_OUT, floor=2, mean_floor=3, spare_memory=RANKS)
EXTRA = Group("extra", "Extra trees fit", HELD_OUT, floor=2, spare_memory=RANKS)
CASCADE = Group("cascade", "Cascade forest fit", HELD_OUT, floor=1)
TREE = Group("tree", "Single tree fit", HELD_OUT, floor=5, threads=1, spare_memory=RANKS)
WORKLOADS = [
    *ensembles(FOREST, FORESTS),
    *ensembles(EXTRA, EXTRA_TREES),
    *(Workload(CASCADE, *row, CASCADES) for row in [real("dna"), classes(1_000, 20)]),
    *(Workload(TREE, name, load, entrants(name, TREES)) for name, load, _ in TABLES + SHAPES),
    *(
        Workload(TREE, name, load, TREES, options)
        for name, load, options in VARIANTS
        if options.get("form") in (None, "pandas", "sparse")
    ),
    Workload(
        TREE,
        "values-10000x10-20outputs",
        partial(datasets.generated_outputs, 10_000, 10, 20),
        TREES,
    ),
    Workload(TREE, "values-1000000x10-depth4", values(1_000_000, 10)[1], TREES, {"max_depth": 4}),
]
