"""Labelings: a class or a cluster for each row, of any type, read as codes."""

from contextlib import suppress
from typing import Any

import numpy as np

from bitgrove._input.columns import ColumnError
from bitgrove._input.schema import object_array
from bitgrove._input.sources import open_table, open_vector
from bitgrove._interrupt import interruptible
from bitgrove._warnings import warn
from bitgrove.info._cells import Cells, cross_tabulate, from_table
from bitgrove.info._labels import (
    FractionError,
    Labels,
    hash_items,
    is_fixed_text,
    require_countable,
    to_labels,
)


def read_labeling(values: Any, argument: str) -> Labels:
    """A sequence of labels, or a table of one column. It may be empty."""
    if isinstance(values, (list, tuple)) and values and isinstance(values[0], tuple):
        values = np.fromiter(values, object, len(values))
    source = open_vector(values, argument)
    if source is None:
        if values is None or np.isscalar(values):
            raise TypeError(f"{argument} must be a sequence of labels, not {values!r:.60}.")
        source = open_table(values, argument)
        if source.n_columns != 1 or not isinstance(source.matrix, np.ndarray | None):
            raise ValueError(
                f"{argument} must be 1D, with one label for each row, but its shape is "
                f"{(source.n_rows, source.n_columns)}. For indicator columns, pass their argmax."
            )
    if not source.n_rows:
        return Labels(np.empty(0, np.uint8), 0)
    require_countable(source.n_rows, argument)
    if is_fixed_text(values):
        return hash_items(values)[0]
    try:
        try:
            labels = to_labels(source.column(0), fractions=False)
        except FractionError:
            warn(
                f"Clustering metrics expect discrete values, but {argument} holds fractions. Each "
                "distinct value is taken for a label.",
            )
            labels = to_labels(source.column(0))
    except ColumnError as error:
        raise error.about(argument) from None
    if labels.missing is not None:
        raise ValueError(
            f"{argument} has a missing value (NaN or None) in row {labels.missing.argmax()}. Give "
            "such rows a label of their own, or drop them."
        )
    return labels


def tabulate(labels_true: Any, labels_pred: Any) -> Cells:
    """The contingency table, with a row for each class and a column for each cluster."""
    classes = read_labeling(labels_true, "labels_true")
    clusters = read_labeling(labels_pred, "labels_pred")
    if len(classes.codes) != len(clusters.codes):
        raise ValueError(
            f"labels_true has {len(classes.codes)} labels and labels_pred has "
            f"{len(clusters.codes)}, but both need one for each row."
        )
    return cross_tabulate(classes, clusters) if len(classes.codes) else from_table(np.zeros((1, 1)))


def read_clusters(labels: Any, n_rows: int) -> np.ndarray:
    """The code of the cluster of each row of ``X``. Not every code need occur."""
    codes = read_labeling(labels, "labels").codes
    if len(codes) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows, but labels has {len(codes)}. Give each row a label."
        )
    return codes


@interruptible
def name_clusters(labels: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The labels that occur, and each row's place among them.

    They are sorted, or in order of appearance if they cannot be compared.
    """
    codes = read_clusters(labels, n_rows)
    _, firsts, clusters = np.unique(codes, return_index=True, return_inverse=True)
    if isinstance(labels, list | tuple) and not isinstance(labels[0], list):
        names = object_array([labels[row] for row in firsts])
        if len(set(map(type, names))) == 1 and np.isscalar(names[0]):
            names = np.array(names.tolist(), object if isinstance(names[0], str) else None)
    else:
        names = np.asarray(labels).reshape(n_rows)[firsts]
    order = firsts.argsort()
    with suppress(TypeError):
        order = names.argsort()
    return names[order], order.argsort()[clusters]
