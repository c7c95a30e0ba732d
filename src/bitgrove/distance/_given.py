"""Distances that the user gives: as a matrix, or as a Python function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from bitgrove._checks import FLOATS, INTEGERS, require, require_array, require_type, require_within
from bitgrove._input import Schema, read_like, read_table
from bitgrove._input.schema import object_array
from bitgrove.distance._metric import Items, Metric, Resolved, TypedMetric, check_parameters


@dataclass(frozen=True, eq=False)
class GivenRows(Items):
    """Rows of a matrix of distances. As a target, an item stands for its column in `ids`.

    `ids` is None while the rows are all there and in order.
    """

    values: np.ndarray
    ids: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray) -> Self:
        ids = np.arange(len(self)) if self.ids is None else self.ids
        return type(self)(self.values.take(rows, axis=0), ids.take(rows))

    def take_targets(self, rows: np.ndarray) -> Self:
        """As targets, rows need no values."""
        ids = rows if self.ids is None else self.ids.take(rows)
        return type(self)(np.empty((len(rows), 0), self.values.dtype), ids)

    def check(self) -> None:
        n_rows, _ = require_array(self.values, "the distances", FLOATS, None, None)
        if self.ids is not None:
            require_array(self.ids, "the items' columns", INTEGERS, n_rows)


@dataclass(frozen=True)
class _Columns:
    count: int
    ids: np.ndarray | None

    def __len__(self) -> int:
        return self.count

    def fill(
        self, items: GivenRows, start: int, stop: int, out: np.ndarray, first_target: int = 0
    ) -> None:
        columns = slice(first_target, first_target + out.shape[1])
        out[:] = items.values[start:stop, columns if self.ids is None else self.ids[columns]]


@dataclass(frozen=True, eq=False)
class PrecomputedMetric(TypedMetric):
    """Each row holds its distances to `n_targets` items. Nothing is assumed of them."""

    n_targets: int
    type_name: str

    name = "precomputed"
    symmetric = False

    def read(self, X: Any, argument: str = "X") -> GivenRows:
        values = _read_distances(X, argument)
        if values.shape[1] != self.n_targets:
            raise ValueError(
                f"{argument} has {values.shape[1]} features, but metric='precomputed' is expecting "
                f"{self.n_targets} features as input: the distance to each item measured against."
            )
        return GivenRows(values.astype(self.dtype, copy=False))

    def targets(self, items: GivenRows) -> _Columns:
        return _Columns(len(items), items.ids)

    def paired(self, a: GivenRows, b: GivenRows) -> np.ndarray:
        rows = np.arange(len(a))
        return a.values[rows, rows if b.ids is None else b.ids]

    def seconds_per_pair(self, a: GivenRows, b: GivenRows) -> float:
        return 1e-9

    def with_items(self, X: Any, Y: Any) -> Resolved:
        return build(self.name, {}, X, Y)

    def check(self) -> None:
        super().check()
        require(self.n_targets > 0, "the distances have no columns")

    def check_items(self, items: Any) -> None:
        require_type(items, "the items", GivenRows)
        require(items.values.shape[1] in (0, self.n_targets), "the distances lack columns")
        ids = len(items) - 1 if items.ids is None else items.ids
        require_within(ids, "an item's column", 0, self.n_targets - 1)


def _read_distances(X: Any, argument: str, check: bool = True) -> np.ndarray:
    if issparse(X):
        raise TypeError(
            f"{argument} is sparse, but metric='precomputed' needs every distance. Pass a dense "
            "matrix, or the rows themselves with a named metric."
        )
    table, owner = read_table(X), "metric='precomputed'"
    values = table.to_numeric(owner, finite=False)
    # Read as unsigned integers, negative numbers and NaN lie beyond infinity: one pass finds all.
    bits = f"u{values.itemsize}"
    suspect = check and values.view(bits).max() >= np.array(np.inf, values.dtype).view(bits)
    if suspect and table.to_numeric(owner).min() < 0:
        row, column = np.unravel_index(values.argmin(), values.shape)
        raise ValueError(
            f"Negative values in data: {argument}[{row}, {column}] is {values[row, column]}, but "
            "metric='precomputed' needs distances. Turn similarities into distances first."
        )
    return values


def build(name: str, params: dict[str, Any], X: Any, Y: Any, check: bool = True) -> Resolved:
    """X holds the distances. As in scikit-learn, Y only says how many targets there are.

    Without ``check``, the caller looks for negative, infinite and missing values itself.
    """
    check_parameters(name, params)
    values = _read_distances(X, "X", check)
    if not (Y is None or hasattr(Y, "__len__")):
        raise TypeError(f"Y must be the items that X's columns stand for, not {Y!r:.60}.")
    n_targets = len(values) if Y is None else Y.shape[0] if hasattr(Y, "shape") else len(Y)
    if values.shape[1] != n_targets:
        wanted = "a square matrix" if Y is None else f"a column for each of Y's {n_targets} rows"
        raise ValueError(f"X has shape {values.shape}, but metric='precomputed' needs {wanted}.")
    items = GivenRows(values)
    others = items if Y is None else GivenRows(np.empty((n_targets, 0), values.dtype))
    return PrecomputedMetric(n_targets, values.dtype.name), items, others


@dataclass(frozen=True, eq=False)
class CallableItems(Items):
    """A function's arguments: the rows of a matrix, or the entries of a 1-D object array."""

    values: Any

    def __len__(self) -> int:
        return self.values.shape[0]

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.values[rows])

    def to_list(self) -> list[Any]:
        if issparse(self.values):
            return [self.values[[row]] for row in range(len(self))]
        return list(self.values)


@dataclass(frozen=True)
class _Arguments:
    metric: "CallableMetric"
    arguments: list[Any]

    def __len__(self) -> int:
        return len(self.arguments)

    def fill(
        self, items: CallableItems, start: int, stop: int, out: np.ndarray, first_target: int = 0
    ) -> None:
        others = self.arguments[first_target : first_target + out.shape[1]]
        for row, item in enumerate(CallableItems(items.values[start:stop]).to_list()):
            out[row] = self.metric.call([item] * len(others), others)


@dataclass(frozen=True, eq=False)
class CallableMetric(Metric):
    """``function(x, y, **params)``, taken to be symmetric as in SciPy and scikit-learn.

    `schema` is None unless the items are rows of numbers.
    """

    function: Callable[..., float]
    params: dict[str, Any]
    schema: Schema | None

    name = "callable"

    def read(self, X: Any, argument: str = "X") -> CallableItems:
        if self.schema is None:
            if isinstance(X, str) or not hasattr(X, "__len__") or getattr(X, "ndim", 1) == 0:
                raise TypeError(f"{argument} must be a table or a list of items, not {X!r:.60}.")
            rows = getattr(X, "ndim", 1) == 2 or hasattr(X, "columns")
            return CallableItems(np.asarray(X) if rows else object_array(X))
        table = read_like(X, self.schema, "the metric", argument=argument)
        if issparse(table.matrix):
            return CallableItems(table.matrix.tocsr())
        table.require_float_exact("the metric")
        values = np.column_stack(table.columns) if table.matrix is None else table.matrix
        return CallableItems(values if values.dtype.kind in "bf" else values.astype(np.float64))

    def targets(self, items: CallableItems) -> _Arguments:
        return _Arguments(self, items.to_list())

    def paired(self, a: CallableItems, b: CallableItems) -> np.ndarray:
        return self.call(a.to_list(), b.to_list())

    def call(self, firsts: list[Any], seconds: list[Any]) -> np.ndarray:
        function, params = self.function, self.params
        results = [function(x, y, **params) for x, y in zip(firsts, seconds, strict=True)]
        try:
            distances = np.array(results, np.float64).reshape(len(results))
        except (TypeError, ValueError):
            raise TypeError(
                f"The metric must return one number for two items, but gave {results[0]!r:.80}."
            ) from None
        if np.isnan(distances).any():
            where = int(np.isnan(distances).argmax())
            raise ValueError(
                f"The metric returned {results[where]} for {firsts[where]!r:.80} and "
                f"{seconds[where]!r:.80}. Make it return a number for every pair."
            )
        return distances

    def seconds_per_pair(self, a: CallableItems, b: CallableItems) -> float:
        return 5e-6

    def check_items(self, items: Any) -> None:
        require_type(items, "the items", CallableItems)


def build_callable(
    function: Callable[..., float], params: dict[str, Any], X: Any, Y: Any
) -> Resolved:
    """Tables of numbers give the function rows of floats. Other items reach it as they are."""
    schema = None
    if _is_table(X):
        schema = read_table(X).schema
        if not schema.is_numeric:
            schema = None
    return CallableMetric(function, dict(params), schema).with_items(X, Y)


def _is_table(X: Any) -> bool:
    if isinstance(X, list | tuple):
        rows = all(isinstance(row, list | tuple | np.ndarray) for row in X)
        try:
            return rows and (array := np.asarray(X)).ndim == 2 and array.dtype.kind in "biuf"
        except ValueError:  # The rows differ in length.
            return False
    return getattr(X, "ndim", 1) == 2 or hasattr(X, "columns")
