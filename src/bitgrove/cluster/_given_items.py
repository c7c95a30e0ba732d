"""Some of the items of a fit, kept in the terms in which the user gave them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from bitgrove._checks import require
from bitgrove._input import Schema, read_like
from bitgrove._input.schema import object_array
from bitgrove._state import Record
from bitgrove.cluster._metric_estimator import schema_of
from bitgrove.cluster._values import user_table, user_values
from bitgrove.distance._given import PrecomputedMetric
from bitgrove.distance._metric import Metric
from bitgrove.distance._sequences import as_list


@dataclass(frozen=True, eq=False)
class CentreColumns(Record):
    """Centres that are rows of a mixed table, and the data frame library that it came in."""

    columns: dict[str, np.ndarray]
    library: str | None

    def check(self) -> None:
        shapes = {column.shape for column in self.columns.values()}
        require(len(shapes) == 1 and len(shapes.pop()) == 1, "the centres' columns differ in shape")

    def to_table(self, schema: Schema) -> Any:
        return user_table(self.columns, schema, self.library)


def as_given(X: Any, metric: Metric, rows: np.ndarray) -> np.ndarray | CentreColumns | None:
    """Some items of X in the user's terms. The metric's own may be scaled, coded or packed."""
    if isinstance(metric, PrecomputedMetric):
        return None
    if issparse(X):
        return X.tocsr()[rows].toarray()
    schema = schema_of(metric)
    if schema is None:
        listed = None if getattr(X, "ndim", 1) > 1 and isinstance(X, np.ndarray) else as_list(X)
        return np.asarray(X)[rows] if listed is None else object_array([listed[i] for i in rows])
    table = read_like(X, schema, "the model")
    if schema.is_numeric and table.matrix is not None:
        return table.matrix[rows]
    if not schema.types:
        return np.column_stack([column[rows] for column in table.columns])
    columns = {schema.label(j): user_values(table, j, rows) for j in range(schema.n_columns)}
    return CentreColumns(columns, table.library)
