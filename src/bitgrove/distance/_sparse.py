"""Metrics on sparse rows of numbers, and between those and dense ones."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from bitgrove._checks import require, require_type
from bitgrove._input import Schema, read_like, read_table
from bitgrove.distance._metric import Resolved, Targets, TypedMetric, check_parameters
from bitgrove.distance._postings import Measure, SparseRows, SparseTargets

_METRICS = ("euclidean", "sqeuclidean", "manhattan", "cosine")
_SIMILARITIES = {"dot": "dot", "cosine": "cosine_similarity"}
_MINKOWSKI: dict[Any, str] = {1: "manhattan", 2: "euclidean"}


@dataclass(frozen=True, eq=False)
class SparseMetric(TypedMetric):
    """Sums are float64, whatever the type of the results."""

    formula: str
    schema: Schema
    type_name: str

    @property
    def name(self) -> str:
        return self.formula

    @property
    def triangle(self) -> bool:
        return self.formula in ("euclidean", "manhattan")

    @property
    def measure(self) -> Measure:
        return Measure(self.formula, self.schema.n_columns)

    def read(self, X: Any, argument: str = "X") -> SparseRows:
        owner = f"metric={self.name!r}"
        table = read_like(X, self.schema, owner, argument=argument)
        return self.measure.read(table.to_numeric(owner), argument)

    def targets(self, items: SparseRows) -> Targets:
        return SparseTargets(self.measure, items)

    def paired(self, a: SparseRows, b: SparseRows) -> np.ndarray:
        return self.measure.paired(a, b).astype(self.dtype, copy=False)

    def seconds_per_pair(self, a: SparseRows, b: SparseRows) -> float:
        return self.measure.seconds_per_pair(a, b)

    def check(self) -> None:
        super().check()
        require(self.formula in (*_METRICS, *_SIMILARITIES.values()), "the metric is not known")

    def check_items(self, items: Any) -> None:
        require_type(items, "the items", SparseRows)
        items.check_width(self.schema.n_columns)


def build(name: str, params: dict[str, Any], X: Any, Y: Any) -> Resolved:
    """The factory of the vector metrics, when X or Y is sparse."""
    params = dict(params)
    if params.pop("w", None) is not None:
        raise TypeError(
            f"metric={name!r} takes w= only with dense input. Scale the sparse columns instead."
        )
    if name == "euclidean" and params.pop("squared", False):
        name = "sqeuclidean"
    p = params.get("p", 2)
    if name == "minkowski" and isinstance(p, Real) and p in _MINKOWSKI:
        check_parameters(name, params, "p")
        return _resolve(_MINKOWSKI[p], X, Y)
    if name not in _METRICS:
        with_p = f" with p={p!r}" if name == "minkowski" else ""
        raise TypeError(
            f"metric={name!r}{with_p} does not take sparse input. Convert it with toarray(), or "
            f"use {', '.join(_METRICS)}, jaccard or dice."
        )
    check_parameters(name, params)
    return _resolve(name, X, Y)


def build_similarity(name: str, params: dict[str, Any], X: Any, Y: Any) -> Resolved:
    """The factory of dot and cosine, when X or Y is sparse."""
    check_parameters(name, params)
    return _resolve(_SIMILARITIES[name], X, Y)


def _resolve(formula: str, X: Any, Y: Any) -> Resolved:
    owner = f"metric={formula!r}"
    table = read_table(X)
    matrices = {"X": table.to_numeric(owner)}
    if Y is not None:
        matrices["Y"] = read_like(Y, table.schema, owner, argument="Y").to_numeric(owner)
    dtype = np.result_type(*(matrix.dtype for matrix in matrices.values()))
    metric = SparseMetric(formula, table.schema, dtype.name)
    items = [metric.measure.read(matrix, argument) for argument, matrix in matrices.items()]
    return metric, items[0], items[-1]
