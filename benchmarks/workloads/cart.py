"""Contestants for CART with surrogates, and for pruning by cross-validation."""

import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.contest import Group, Trial, Unavailable, Workload
from benchmarks.datasets import Split, Table

from .trees import HELD_OUT, classes, estimator_class, fit_estimator, real, score, values

SURROGATES = Group("surrogates", "CART with surrogates", HELD_OUT, floor=5, threads=1)
PRUNING = Group("pruning", "Pruning by 10-fold cross-validation", HELD_OUT, floor=1, threads=1)

# Only the work that bitgrove does too: no cross-validation, and no competing splits kept.
RPART = """
library(rpart)
table <- read.csv("table.csv", stringsAsFactors = TRUE, na.strings = "")
if (!{regression}) table$y <- factor(table$y)
train <- table[seq_len({n_train}), ]
fit <- function() rpart(y ~ ., train, cp = {cp}, xval = 0, maxcompete = 0)
times <- c()
while (sum(times) < 1 && length(times) < 20) {{
  start <- Sys.time()
  model <- fit()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}}
kind <- if ({regression}) "vector" else "class"
cat(min(times), as.character(predict(model, table[-seq_len({n_train}), ], type = kind)))
"""


def as_frames(table: Table) -> Split:
    """The raw columns if there are any, with the targets as numbers."""
    split = table.raw or table.codes
    return Split(
        pd.DataFrame(split.X), pd.DataFrame(split.X_test), table.codes.y, table.codes.y_test
    )


def surrogate_tree(table, threads, cp) -> Trial:
    """With rpart's defaults."""
    split = as_frames(table)
    risk = split.y.var() if table.regression else 1 - np.bincount(split.y).max() / len(split.y)
    make = partial(
        estimator_class("bitgrove.tree", "DecisionTree", table.regression),
        missing_strategy="surrogate",
        min_samples_split=20,
        min_samples_leaf=7,
        max_depth=30,
        category_guard=False,
        prune_cost="error",
        ccp_alpha=cp * risk,
    )
    return Trial(
        lambda: make().fit(split.X, split.y),
        lambda model: score(table.regression, split.y_test, model.predict(split.X_test)),
    )


def rpart(table, threads, cp) -> Trial:
    if not shutil.which("Rscript"):
        raise Unavailable("Debian's r-cran-rpart is not installed")
    split = as_frames(table)
    frame = pd.concat([split.X, split.X_test]).assign(y=np.concatenate([split.y, split.y_test]))
    script = RPART.format(regression=int(table.regression), n_train=len(split.y), cp=cp)

    def run():
        with tempfile.TemporaryDirectory() as folder:
            frame.to_csv(Path(folder, "table.csv"), index=False)
            Path(folder, "fit.R").write_text(script)
            return np.array(
                subprocess.check_output(["Rscript", "fit.R"], cwd=folder).split(), float
            )

    return Trial(
        run,
        quality=lambda numbers: score(table.regression, split.y_test, numbers[1:]),
        seconds=lambda numbers: numbers[0],
    )


def cross_validated_tree(table, threads) -> Trial:
    return fit_estimator("bitgrove.tree", "DecisionTree", table, ccp_alpha="cv")


def fifteen_plain_fits(table, threads) -> Trial:
    one = fit_estimator("bitgrove.tree", "DecisionTree", table)
    return Trial(lambda: [one.run() for _ in range(15)][-1], one.quality)


SURROGATE_TREES = {"bitgrove": surrogate_tree, "rpart": rpart}
CROSS_VALIDATION = {"bitgrove": cross_validated_tree, "15 plain fits": fifteen_plain_fits}


CART_TABLES = [
    *map(real, ["adult", "bank_marketing", "california_housing", "covertype_15k", "letter"]),
    classes(1_000, 20),
    values(100_000, 10),
]
WORKLOADS = [
    *(
        Workload(SURROGATES, f"{name}-cp{cp}", load, SURROGATE_TREES, {"cp": cp})
        for name, load in CART_TABLES
        for cp in (0.01, 0)
    ),
    *(Workload(PRUNING, *row, CROSS_VALIDATION) for row in CART_TABLES),
]
