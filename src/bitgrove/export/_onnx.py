"""``to_onnx``: a tree or a forest as an ONNX model."""

from typing import Any

import numpy as np

from bitgrove.export._ensemble import Ensemble
from bitgrove.export._graph import Graph
from bitgrove.export._onnx_inputs import add_inputs
from bitgrove.export._subject import Subject
from bitgrove.tree._nodes import Nodes

# An ONNX file is one protocol buffer, of at most 2 GiB. A node takes about 50 bytes.
_MAX_NODES = 2**31 // 64


def to_onnx(model: Any, *, target: int | None = None) -> Any:
    """An ONNX model that gives a fitted tree's or forest's answers. It needs the "onnx" extra.

    A model of numbers and booleans takes one float64 matrix, ``X``. Any other takes one input for
    each column, by name. `onnx_inputs` makes either from a table.

    Parameters
    ----------
    model : tree, random forest or extra trees
    target : int, optional
        The output to export, if the model has several.

    Returns
    -------
    onnx.ModelProto
        With the outputs ``label`` and ``probabilities``, or for a regressor ``variable``.
    """
    subject, graph = Subject.of(model, target), Graph()
    if (n_nodes := sum(map(len, model._trees.stored))) > _MAX_NODES:
        raise ValueError(
            f"The model has {n_nodes:,} nodes, and an ONNX file holds about {_MAX_NODES:,}. Fit "
            "fewer or shallower trees."
        )
    matrix = add_inputs(graph, subject)
    if subject.spreads_missing and len(model._trees[0]) > 1:
        means = _divide_rows(graph, matrix, subject, *next(subject.trees()))
    else:
        means = _average(graph, matrix, subject)
    if subject.labels is None:
        graph.output("variable", graph.add("Squeeze", means, [1]), np.float64)
    else:
        labels = _plain_labels(subject.labels)
        scores = graph.add("Add", means, subject.head_starts) if subject.has_tie_order else means
        best = graph.add("ArgMax", scores, axis=1, keepdims=0)
        graph.output("label", graph.add("Gather", labels, best), labels.dtype)
        graph.output("probabilities", means, np.float64, len(labels))
    return graph.to_model(type(model).__name__)


def _average(graph: Graph, matrix: str, subject: Subject) -> str:
    """Added up in the order of ``predict``, so that the bits and the ties are the same."""
    ensemble, tables = Ensemble(subject.schema, subject.cuts), []
    for tree, values in subject.trees():
        leaves = np.flatnonzero(tree.is_leaf)
        distinct, places = np.unique(values[leaves], axis=0, return_inverse=True)
        ensemble.add_tree(tree, np.flatnonzero(~tree.is_leaf).tolist(), leaves, places.ravel())
        tables.append(distinct)
    found = graph.add("Transpose", ensemble.add_to(graph, matrix))
    total = ""
    for t, table in enumerate(tables):
        term = graph.add("Gather", table, graph.add("Gather", found, t))
        total = graph.add("Add", total, term) if total else term
    return graph.add("Div", total, float(len(tables)))


def _divide_rows(
    graph: Graph, matrix: str, subject: Subject, tree: Nodes, values: np.ndarray
) -> str:
    """C4.5: the share of each row that reaches each leaf, times the leaves' values."""
    inner, ensemble = np.flatnonzero(~tree.is_leaf), Ensemble(subject.schema, subject.cuts)
    for node, first, n in zip(
        inner, tree.first_children[inner], tree.n_children[inner], strict=True
    ):
        children = np.arange(first, first + n)
        ensemble.add_tree(tree, [int(node)], children, children)
    parents = np.maximum(tree.parents, 0)
    taken = graph.add("Gather", ensemble.add_to(graph, matrix), inner.searchsorted(parents), axis=1)
    whole = graph.cast(graph.add("Equal", taken, np.arange(len(tree))), np.float64)
    missing = graph.add("Gather", graph.add("IsNaN", matrix), tree.columns[parents], axis=1)
    reach = graph.add("Where", missing, tree.weights / tree.weights[parents], whole)
    reach = graph.add("Where", np.arange(len(tree)) == 0, 1.0, reach)
    # Each step doubles the length of the path above a node that its share takes in.
    while parents.any():
        reach = graph.add("Mul", reach, graph.add("Gather", reach, parents, axis=1))
        parents = parents[parents]
    return graph.add("MatMul", reach, values * tree.is_leaf[:, None])


def _plain_labels(labels: np.ndarray) -> np.ndarray:
    if labels.dtype.kind in "biuf":
        return labels
    if all(isinstance(label, str) for label in labels.tolist()):
        return labels.astype(object)
    raise ValueError(
        f"y has labels such as {labels[0]!r}, and ONNX takes only text, booleans and numbers of up "
        "to 64 bits. Give the classes other labels, and fit again."
    )
