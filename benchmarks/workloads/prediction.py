"""Contestants that predict with a forest that was grown in full, outside the timing."""

from dataclasses import replace
from functools import partial
from itertools import cycle, islice

import numpy as np
import pandas as pd
from sklearn.base import clone

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, refuse_fallback, require
from benchmarks.interfaces import FORMS, by_name

from .trees import (
    HELD_OUT,
    SHAPES,
    TABLES,
    classes,
    entrants,
    estimator_class,
    score,
    values,
    ydf_learner,
)

BATCH = Group("predict", "Forest prediction of the held-out rows", HELD_OUT, floor=2)
LEAVES = Group("leaves", "The leaves and paths of new rows in a forest", "", floor=2)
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
    sample = table.codes.X[:100].tobytes(), table.codes.y[:100].tobytes()
    key = (split.X.shape, sample, threads, n_estimators)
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


def in_form(library, table, threads, n_estimators, method, form) -> Trial:
    model, X = grown(library, table, threads, n_estimators), FORMS[form](table.codes.X_test)
    if hasattr(X, "columns"):  # Names are checked only by a forest that was fitted with them.
        model = clone(model).fit(FORMS[form](table.codes.X), table.codes.y)
    return batch(table, lambda: getattr(model, method)(X))


def leaves(library, table, threads, n_estimators, method) -> Trial:
    call = getattr(grown(library, table, threads, n_estimators), method)
    return Trial(partial(call, table.codes.X_test))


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
LEAF_FINDERS = {
    "bitgrove": partial(leaves, "bitgrove"),
    "scikit-learn": partial(leaves, "sklearn"),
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


def stretched(rows: np.ndarray, n_rows: int) -> np.ndarray:
    """The first so many, or the rows over again."""
    return np.resize(rows, (n_rows, *rows.shape[1:]))


def with_held_out(load, n_rows):
    table = load()
    X_test, y_test = (stretched(part, n_rows) for part in (table.codes.X_test, table.codes.y_test))
    return replace(table, codes=replace(table.codes, X_test=X_test, y_test=y_test))


def variant(name, load, n_estimators, suffix="", contestants=BATCHES) -> Workload:
    """Of probabilities, which need every tree, or else of values."""
    method = "predict" if name.startswith(("values", "sorted")) else "predict_proba"
    label = f"{name}-{n_estimators}trees-{method}{suffix}"
    options = {"n_estimators": n_estimators, "method": method}
    return Workload(BATCH, label, load, entrants(name, contestants), options)


def in_forms(name, load, n_estimators, forms):
    """The compiled peers keep the dense float32 rows that suit them."""
    for form in forms:
        contestants = BATCHES | {
            contestant: partial(in_form, library, form=form)
            for contestant, library in [("bitgrove", "bitgrove"), ("scikit-learn", "sklearn")]
        }
        yield variant(name, load, n_estimators, f"-{form}", contestants)


BASE = (*classes(10_000, 20), 20)
WORDS = ("words-5000x2000", partial(datasets.sparse_classes, 5_000, 2_000), 10)
WORKLOADS = [
    *(each for row in TABLES if "1000000x" not in row[0] for each in predictions(*row)),
    *(variant(*row) for row in SHAPES),
    variant("gaps-10000x20", partial(datasets.gappy_classes, 10_000, 20), 10),
    *in_forms(*WORDS, ["sparse"]),
    *in_forms(*BASE, [form for form in FORMS if form != "sparse"]),
    *(
        variant(BASE[0], partial(with_held_out, BASE[1], n_rows), n_trees, f"-{n_rows}rows")
        for n_rows, n_trees in [(100, 20), (1_000_000, 10)]
    ),
    variant(*BASE).on_one_thread(),
    variant(*values(10_000, 20), 10).on_one_thread(),
    *(
        Workload(
            LEAVES,
            f"{name}-{n}trees-{method}",
            load,
            LEAF_FINDERS,
            {"n_estimators": n, "method": method},
        )
        for name, load, n in [BASE, (*values(10_000, 20), 10)]
        for method in ["apply", "decision_path"]
    ),
]
