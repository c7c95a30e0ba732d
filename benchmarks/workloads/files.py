"""Saving and loading a fitted forest, beside joblib with scikit-learn's."""

from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, require

from .trees import estimator_class, score

FILES = Group("files", "A 100-tree forest to and from a file", "Held-out accuracy or R²", floor=1)


@cache
def folder() -> TemporaryDirectory:
    return TemporaryDirectory()


def trial(library, save, load, table, threads, step) -> Trial:
    make = estimator_class(f"{library}.ensemble", "RandomForest", table.regression)
    split, path = table.codes, Path(folder().name, library)
    model = make(100, n_jobs=threads, random_state=0).fit(split.X, split.y)
    save(model, path)

    def quality(_):
        return score(table.regression, split.y_test, load(path).predict(split.X_test))

    return Trial(partial(save, model, path) if step == "save" else partial(load, path), quality)


def with_bitgrove(table, threads, step) -> Trial:
    bitgrove = require("bitgrove")
    return trial("bitgrove", bitgrove.save, bitgrove.load, table, threads, step)


def with_joblib(table, threads, step) -> Trial:
    joblib = require("joblib")
    return trial("sklearn", joblib.dump, joblib.load, table, threads, step)


TABLES = {
    "classes-100x4": partial(datasets.generated_classes, 100, 4),
    "adult": partial(datasets.real_table, "adult"),
    "letter": partial(datasets.real_table, "letter"),
    "values-5000x10": partial(datasets.generated_values, 5_000, 10),
}
CONTESTANTS = {"bitgrove": with_bitgrove, "joblib": with_joblib}
WORKLOADS = [
    Workload(FILES, f"{name}-{step}", load, CONTESTANTS, {"step": step})
    for name, load in TABLES.items()
    for step in ("save", "load")
]
