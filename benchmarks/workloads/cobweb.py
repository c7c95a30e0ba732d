"""COBWEB against concept_formation."""

import random
import warnings
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, require

COBWEB = Group("cobweb", "Growing a COBWEB tree", "Accuracy on a hidden column", floor=20)
HELD_OUT_ROWS = 200


def shuffled_table(name, n_rows):
    frame, target = datasets.read_frame(name)
    frame = frame.assign(target=target.astype(str)).sample(n_rows + HELD_OUT_ROWS, random_state=0)
    return frame[:n_rows], frame[n_rows:]


def records(frame):
    """A dict for each row, without its gaps."""
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return [{str(name): x for name, x in row.items() if x is not None} for row in rows]


def our_tree(data, threads, streaming) -> Trial:
    (frame, held_out), Cobweb = data, require("bitgrove.cluster").Cobweb
    rows = frame.to_dict("records")

    def run():
        model = Cobweb(shuffle=False, n_jobs=threads)
        if not streaming:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # Many levels.
                return model.fit(frame)
        for row in rows:
            model.partial_fit([row])
        return model

    def accuracy(model):
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return float((model.predict_column(held_out, "target") == held_out["target"]).mean())

    return Trial(run, accuracy)


def concept_formation_tree(data, threads, streaming) -> Trial:
    (frame, held_out), rows = data, records(data[0])
    if frame.select_dtypes("number").empty:
        make = require("concept_formation.cobweb").CobwebTree
    else:
        make = require("concept_formation.cobweb3").Cobweb3Tree

    def run():
        random.seed(0)
        tree = make()
        for row in rows:
            tree.ifit(row)
        return tree

    def accuracy(tree):
        leaves = map(tree.categorize, records(held_out.drop(columns="target")))
        return float(([leaf.predict("target") for leaf in leaves] == held_out["target"]).mean())

    return Trial(run, accuracy)


TREES = {"bitgrove": our_tree, "concept_formation": concept_formation_tree}


def growing(label, load, streaming=False) -> Workload:
    return Workload(
        COBWEB, label + "-row-by-row" * streaming, load, TREES, {"streaming": streaming}
    )


def real(name, n_rows):
    return f"{name}-{n_rows}", partial(shuffled_table, name, n_rows)


def many_levels(n_rows, n_levels):
    """Words from a large vocabulary beside three numbers. The target is the first number's sign."""
    X = datasets.noise(n_rows + HELD_OUT_ROWS, 3, "float64")
    words = [f"word{code}" for code in np.random.default_rng(0).integers(n_levels, size=len(X))]
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(word=words, target=X[:, 0] > 0)
    return frame[:n_rows], frame[n_rows:]


def alone(label, load) -> Workload:
    """The peer would take minutes."""
    return Workload(COBWEB, label, load, {"bitgrove": our_tree}, {"streaming": False})


WORKLOADS = [
    alone(*real("adult", 10_000)),
    alone("words-20000-10000levels", partial(many_levels, 20_000, 10_000)),
    growing(*real("titanic", 100)),
    growing(*real("dna", 40)),
    growing(*real("adult", 300)),
    growing(*real("letter", 200)),
    growing(*real("adult", 300), streaming=True),
]
