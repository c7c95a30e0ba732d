"""Contestants that predict with a forest that was grown in full, outside the timing."""

from functools import partial
from itertools import cycle, islice

import numpy as np
import pandas as pd

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, refuse_fallback, require
from benchmarks.interfaces import by_name

from .trees import (
    HELD_OUT,
    TABLES,
    entrants,
    estimator_class,
    score,
    ydf_learner,
)

BATCH = Group("predict", "Forest prediction of the held-out rows", HELD_OUT, floor=2)
ARRAY_ROW = Group("array-row", "Forest prediction of 100 NumPy rows, one a call", "", floor=1)
FRAME_ROW = Group(
    "frame-row", "Forest prediction of 100 pandas rows, one a call", "", floor=20, threads=1
)

# A different row each call, since a repeated one trains the branch predictor.
SINGLE_ROWS = 100
# The last forest of each library, which several contestants and workloads share.
_forests = {}


def grown(library, table, threads, n_estimators, raw=False):
    split = table.raw if raw else table.codes
    key = (split.X.shape, table.codes.X.dtype, table.regression, threads, n_estimators)
    if _forests.get((library, raw), [None])[0] != key:
        if library == "ydf":
            model = ydf_learner(table, threads, n_estimators).train(
                {**by_name(split.X), "y": split.y}
            )
        else:
            make = estimator_class(f"{library}.ensemble", "RandomForest", table.regression)
            model = make(n_estimators, n_jobs=threads, random_state=0).fit(split.X, split.y)
            refuse_fallback(model)
        _forests[library, raw] = key, model
    return _forests[library, raw][1]


def batch(table, run) -> Trial:
    """``run`` gives labels, numbers, or probabilities for all classes or for the second of two."""

    def quality(answer):
        answer = np.asarray(answer).reshape(len(table.codes.y_test), -1)
        if answer.dtype.kind in "OU":
            answer = np.unique(table.raw.y).searchsorted(answer)
        if not table.regression:
            answer = answer.argmax(axis=1) if answer.shape[1] > 1 else answer.round()
        return score(table.regression, table.codes.y_test, answer.ravel())

    return Trial(run, quality)


def estimator(library, table, threads, n_estimators, method, raw=False) -> Trial:
    model = grown(library, table, threads, n_estimators, raw)
    X = (table.raw if raw else table.codes).X_test
    return batch(table, lambda: getattr(model, method)(X))


def onnx_session(table, threads, n_estimators):
    runtime, model = require("onnxruntime"), grown("sklearn", table, threads, n_estimators)
    if _forests.get("onnx", [None])[0] is not model:
        options = None if table.regression else {"zipmap": False}
        example = table.codes.X[:1].astype(np.float32)
        graph = require("skl2onnx").to_onnx(model, example, options=options)
        settings = runtime.SessionOptions()
        settings.intra_op_num_threads = threads
        _forests["onnx"] = model, runtime.InferenceSession(graph.SerializeToString(), settings)
    return _forests["onnx"][1]


def onnx(table, threads, n_estimators, method) -> Trial:
    session = onnx_session(table, threads, n_estimators)
    output = [session.get_outputs()[method == "predict_proba"].name]
    X = table.codes.X_test.astype(np.float32, copy=False)
    return batch(table, lambda: session.run(output, {"X": X})[0])


def treelite(table, threads, n_estimators, method) -> Trial:
    library = require("treelite")
    model = library.sklearn.import_model(grown("sklearn", table, threads, n_estimators))
    return batch(table, lambda: library.gtil.predict(model, table.codes.X_test, nthread=threads))


def ydf(table, threads, n_estimators, method) -> Trial:
    model, columns = grown("ydf", table, threads, n_estimators), by_name(table.codes.X_test)

    def quality(answer):
        labels = answer if table.regression else model.predict_class(columns).astype(int)
        return score(table.regression, table.codes.y_test, labels)

    return Trial(lambda: model.predict(columns, num_threads=threads), quality)


def row_by_row(predict, X) -> Trial:
    rows = cycle([X[i : i + 1] for i in range(min(len(X), 20 * SINGLE_ROWS))])
    return Trial(lambda: [predict(row) for row in islice(rows, SINGLE_ROWS)])


def array_rows(table, threads, n_estimators) -> Trial:
    return row_by_row(grown("bitgrove", table, threads, n_estimators).predict, table.codes.X_test)


def onnx_rows(table, threads, n_estimators) -> Trial:
    session = onnx_session(table, threads, n_estimators)
    output = [session.get_outputs()[0].name]
    return row_by_row(lambda row: session.run(output, {"X": row}), table.codes.X_test)


def frame_rows(library, table, threads, n_estimators, raw=False) -> Trial:
    """One thread, which is scikit-learn's fastest for one row."""
    split = table.raw if raw else table.codes
    X, X_test = (part if raw else pd.DataFrame(by_name(part)) for part in (split.X, split.X_test))
    make = estimator_class(f"{library}.ensemble", "RandomForest", table.regression)
    model = make(n_estimators, n_jobs=-1, random_state=0).fit(X, split.y)
    return row_by_row(model.set_params(n_jobs=threads).predict, X_test)


BATCHES = {
    "bitgrove": partial(estimator, "bitgrove"),
    "scikit-learn": partial(estimator, "sklearn"),
    "intelex": partial(estimator, "sklearnex"),
    "ONNX Runtime": onnx,
    "YDF": ydf,
    "Treelite": treelite,
}
ARRAY_ROWS = {"bitgrove": array_rows, "ONNX Runtime": onnx_rows}
FRAME_ROWS = {
    "bitgrove": partial(frame_rows, "bitgrove"),
    "scikit-learn": partial(frame_rows, "sklearn"),
}


def predictions(name, load, n_estimators):
    """A table's workloads follow one another, so that they can share the fitted forests."""
    label, options = f"{name}-{n_estimators}trees", {"n_estimators": n_estimators}
    numeric = name.startswith("values") or name in datasets.REGRESSION_TABLES
    for method in ["predict"] if numeric else ["predict", "predict_proba"]:
        contestants = entrants(name, BATCHES)
        yield Workload(BATCH, f"{label}-{method}", load, contestants, {**options, "method": method})
    if n_estimators >= 50:
        yield Workload(ARRAY_ROW, label, load, ARRAY_ROWS, options)
    if name in ("adult", "dna", "letter"):
        yield Workload(FRAME_ROW, label, load, entrants(name, FRAME_ROWS), options)


WORKLOADS = [each for row in TABLES if "1000000x" not in row[0] for each in predictions(*row)]
