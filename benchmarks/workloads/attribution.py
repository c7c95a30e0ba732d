"""Contestants that compute path-dependent SHAP values of held-out rows, all for one forest."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.contest import Group, Trial, Workload, require

from .trees import SHAPES, classes, estimator_class, real, values

SHAP = Group("shap", "SHAP values of a forest", "Mean sum of absolute values", floor=2)
INTERACTIONS = Group("interactions", "Interaction strength, which has no peer", "", floor=1)


def fit_forest(table, threads, **parameters):
    forest = estimator_class("bitgrove.ensemble", "RandomForest", table.regression)
    return forest(n_jobs=threads, random_state=0, **parameters).fit(table.codes.X, table.codes.y)


def mean_size(values) -> float:
    return float(np.abs(values).sum(axis=1).mean())


def ours(table, threads, n_rows, **parameters) -> Trial:
    forest = fit_forest(table, threads, **parameters)
    return Trial(lambda: forest.shap_values(table.codes.X_test[:n_rows]), mean_size)


def as_shap_tree(tree, scale) -> dict:
    # shap compares float32 values with thresholds, which is exact for these float32 tables.
    return {
        "children_left": tree.children_left,
        "children_right": tree.children_right,
        "children_default": tree.children_left,
        "features": tree.feature,
        "thresholds": tree.threshold,
        "values": tree.value[:, 0] * scale,
        "node_sample_weight": tree.weighted_n_node_samples,
    }


def shap_package(table, threads, n_rows, **parameters) -> Trial:
    """Its explainer is built outside the timing. It has no threads, so the rows are shared out."""
    shap = require("shap")
    forest = fit_forest(table, threads, **parameters)
    trees = [as_shap_tree(tree.tree_, 1 / len(forest)) for tree in forest.estimators_]
    explainer = shap.TreeExplainer({"trees": trees})
    parts = np.array_split(table.codes.X_test[:n_rows], min(threads, n_rows))

    def run():
        with ThreadPoolExecutor(len(parts)) as pool:
            return np.concatenate(
                list(pool.map(lambda X: explainer.shap_values(X, check_additivity=False), parts))
            )

    return Trial(run, mean_size)


def interactions(table, threads, **parameters) -> Trial:
    forest = fit_forest(table, threads, **parameters)
    return Trial(lambda: forest.interaction_strength(table.codes.X_test))


SHAP_VALUES = {"bitgrove": ours, "shap": shap_package}


# Label, loader, trees in the forest, their depth, and rows to explain.
EXPLAINED = [
    *((*real(name), 100, 6, 1_000) for name in ["adult", "letter", "california_housing"]),
    *((*real(name), 20, None, 64) for name in ["adult", "letter", "california_housing"]),
    (*real("dna"), 100, None, 64),
    (*classes(1_000, 20), 100, 6, 1),
    (*values(10_000, 20), 20, None, 1),
    (*classes(10_000, 20), 1, None, 1_000),
    *((*row[:2], 10, 6, 100) for row in SHAPES if row[0].startswith(("wide", "200classes"))),
]
WORKLOADS = [
    *(
        Workload(
            SHAP,
            f"{name}-{n}trees-depth{depth or 'full'}-{n_rows}rows",
            load,
            SHAP_VALUES,
            {"n_estimators": n, "max_depth": depth, "n_rows": n_rows},
        )
        for name, load, n, depth, n_rows in EXPLAINED
    ),
    *(
        Workload(INTERACTIONS, *row, {"bitgrove": interactions}, {"max_depth": 6})
        for row in [real("adult"), real("california_housing")]
    ),
]
