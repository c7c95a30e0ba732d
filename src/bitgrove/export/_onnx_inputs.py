"""An ONNX model's inputs, and the steps that turn them into the numbers that its trees compare."""

from typing import Any

import numpy as np

from bitgrove._input import Table, require_dense
from bitgrove._input.schema import CATEGORY_KINDS, object_array
from bitgrove.export._graph import Graph
from bitgrove.export._subject import Subject

# NumPy's NaT, as an integer.
NO_INTEGER = np.iinfo(np.int64).min


def onnx_inputs(model: Any, X: Any) -> dict[str, np.ndarray]:
    """A table as the inputs of ``to_onnx(model)``, for ``InferenceSession.run``.

    Parameters
    ----------
    model : tree, random forest or extra trees
    X : table
        Whatever ``model.predict`` takes, but dense.

    Returns
    -------
    dict of arrays
    """
    subject = Subject.of(model, 0)
    require_dense(X, "an ONNX model")
    table = model._read(X)
    if subject.schema.is_numeric:
        return {"X": np.column_stack(table.columns).astype(np.float64, copy=False)}
    each = range(subject.schema.n_columns)
    return {subject.schema.label(j): _feed(subject, table, j) for j in each}


def _feed(subject: Subject, table: Table, j: int) -> np.ndarray:
    if j in table.ticks:
        values, missing = table.ticks[j]
        return np.where(missing, NO_INTEGER, _as_int64(np.where(missing, 0, values), subject, j))
    if not _has_categories(subject, j):
        return table.columns[j].astype(np.float64)
    levels = _keys(subject, j)
    gap: str | float
    if levels.dtype == object:
        # A text that is no level stands for a missing one.
        gap = "?" * (max(map(len, levels), default=0) + 1) if "" in levels else ""
    else:
        gap = NO_INTEGER if levels.dtype == np.int64 else np.nan
    codes = np.nan_to_num(table.columns[j], nan=-1).astype(np.intp)
    return np.append(levels, np.array([gap], levels.dtype))[codes]


def add_inputs(graph: Graph, subject: Subject) -> str:
    """Declare the inputs, and return a matrix of them as the trees see them: NaN is missing."""
    schema, each = subject.schema, range(subject.schema.n_columns)
    if schema.is_numeric:
        matrix = graph.input("X", np.float64, schema.n_columns)
        if not subject.cuts:
            return matrix
        columns = [graph.add("Gather", matrix, np.int64(j), axis=1) for j in each]
    else:
        columns = [_add_column(graph, subject, j) for j in each]
    for j, cuts in (
        dict.fromkeys(sorted(schema.wide), np.empty(0, np.int64)) | subject.cuts
    ).items():
        if j in schema.types:
            missing, cuts = graph.add("Equal", columns[j], NO_INTEGER), _as_int64(cuts, subject, j)
        else:
            missing = graph.add("IsNaN", columns[j])
        places = graph.cast(_count_below(graph, columns[j], cuts), np.float64)
        columns[j] = graph.add("Where", missing, np.nan, places)
    return graph.add("Concat", *(graph.add("Unsqueeze", column, [1]) for column in columns), axis=1)


def _add_column(graph: Graph, subject: Subject, j: int) -> str:
    name, kind = subject.schema.label(j), subject.schema.types.get(j)
    if not name:
        raise ValueError("A column has an empty name, which an ONNX input cannot. Rename it.")
    if not _has_categories(subject, j):
        return graph.input(name, np.float64 if kind is None or kind.kind == "boolean" else np.int64)
    keys = _keys(subject, j)
    values = graph.input(name, keys.dtype)
    if not len(keys):
        return graph.add("Expand", np.nan, graph.add("Shape", values))
    codes = graph.add(
        "LabelEncoder",
        values,
        keys_tensor=keys,
        values_tensor=np.arange(len(keys)),
        default_tensor=np.array([-1]),
    )
    return graph.add("Gather", np.append(np.arange(len(keys)), [np.nan]), codes)


def _count_below(graph: Graph, values: str, cuts: np.ndarray) -> str:
    """``searchsorted``, as a bisection of a fixed number of steps."""
    n_steps = len(cuts).bit_length()
    top = np.inf if cuts.dtype.kind == "f" else np.iinfo(np.int64).max
    padded = graph.constant(np.append(cuts, np.full(2**n_steps - len(cuts), top, cuts.dtype)))
    count = graph.add("Expand", 0, graph.add("Shape", values))
    for step in (1 << power for power in reversed(range(n_steps))):
        cut = graph.add("Gather", padded, graph.add("Add", count, step - 1))
        is_above = graph.cast(graph.add("Greater", values, cut), np.int64)
        count = graph.add("Add", count, graph.add("Mul", is_above, step))
    return count


def _has_categories(subject: Subject, j: int) -> bool:
    return j in subject.schema.types and subject.schema.types[j].kind in CATEGORY_KINDS


def _keys(subject: Subject, j: int) -> np.ndarray:
    """A column's levels in the type of its input. Booleans are floats, so that they can be NaN."""
    levels, kind = object_array(subject.levels(j)), subject.level_type(j)
    if kind is str:
        return levels
    return _as_int64(levels, subject, j) if kind is int else levels.astype(np.float64)


def _as_int64(values: np.ndarray, subject: Subject, j: int) -> np.ndarray:
    """The lowest int64 is refused too, since it stands for a missing value."""
    if len(values) and not NO_INTEGER < int(values.min()) <= int(values.max()) < 2**63:
        raise ValueError(
            f"Column {subject.schema.label(j)!r} holds values past the range of int64 or at its "
            "bottom, which ONNX cannot compare exactly. Add or subtract an offset, or convert it "
            "to text."
        )
    return values.astype(np.int64)
