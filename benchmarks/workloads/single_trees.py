"""Contestants that use one fitted tree: to predict, and to find leaves and paths."""

from functools import partial

from benchmarks.contest import Group, Trial, Workload, require
from benchmarks.interfaces import FORMS

from .prediction import row_by_row, stretched
from .trees import SHAPES, classes, estimator_class, real, values

TREE_PREDICTION = Group("tree-predict", "Using a single tree on new rows", "", floor=1, threads=1)


def trial(model, X, method, n_rows) -> Trial:
    """With one row, it makes 100 calls."""
    call = getattr(model, method)
    return row_by_row(call, X) if n_rows == 1 else Trial(partial(call, X))


def cart(library, table, threads, method="predict", n_rows=None, form="float32") -> Trial:
    split, make = table.codes, estimator_class(f"{library}.tree", "DecisionTree", table.regression)
    # Trying every column of a wide table would make the fit most of the run.
    model = make(max_features=min(split.X.shape[1], 100), random_state=0)
    model.fit(FORMS[form](split.X), split.y)
    X = split.X_test if n_rows in (None, 1) else stretched(split.X_test, n_rows)
    return trial(model, FORMS[form](X), method, n_rows)


def multiway(name, table, threads, method="predict", n_rows=None) -> Trial:
    """No library that Python can call grows these trees."""
    model = getattr(require("bitgrove.tree"), name)().fit(table.raw.X, table.raw.y)
    return trial(model, table.raw.X_test, method, n_rows)


CARTS = {"bitgrove": partial(cart, "bitgrove"), "scikit-learn": partial(cart, "sklearn")}
BASE = classes(10_000, 20)
VARIANTS = {
    **{method: {"method": method} for method in ["predict", "predict_proba", "apply"]},
    "decision_path": {"method": "decision_path"},
    "one-row-a-call": {"n_rows": 1},
    **{f"{n_rows}rows": {"n_rows": n_rows} for n_rows in [100, 1_000_000]},
    **{form: {"form": form} for form in FORMS if form != "float32"},
}
OTHER_TABLES = [
    real("adult"),
    values(10_000, 20),
    *(row[:2] for row in SHAPES if row[0].startswith(("wide", "200classes", "noise"))),
]
WORKLOADS = [
    *(
        Workload(TREE_PREDICTION, f"{BASE[0]}-{label}", BASE[1], CARTS, options)
        for label, options in VARIANTS.items()
    ),
    *(Workload(TREE_PREDICTION, *row, CARTS) for row in OTHER_TABLES),
    *(
        Workload(
            TREE_PREDICTION,
            f"adult-{name}-{label}",
            real("adult")[1],
            {"bitgrove": partial(multiway, name)},
            VARIANTS[label],
        )
        for name in ["C45Classifier", "ID3Classifier"]
        for label in ["predict_proba", "one-row-a-call"]
    ),
]
