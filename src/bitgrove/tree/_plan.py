"""The growth parameters that trees and forests share, checked and resolved against a table."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from bitgrove._input import Schema
from bitgrove._input.parameters import read_floats
from bitgrove.tree._targets import Targets

# The values are those of `Criterion` in _core/tree/node.pxd.
CLASS_CRITERIA = {"gini": 0, "entropy": 1, "log_loss": 1, "gain_ratio": 1}
NUMBER_CRITERIA = {"squared_error": 2, "poisson": 3, "absolute_error": 4}
_CRITERIA = CLASS_CRITERIA | NUMBER_CRITERIA
_DERIVABLE = {_CRITERIA[name]: name for name in ("gini", "entropy", "squared_error")}
UNLIMITED = 2**31 - 1

GROWTH_CONSTRAINTS: dict[str, Any] = {
    "max_depth": [Interval(Integral, 1, None, closed="left"), None],
    "min_samples_split": [
        Interval(Integral, 2, None, closed="left"),
        Interval(RealNotInt, 0, 1, closed="right"),
    ],
    "min_samples_leaf": [
        Interval(Integral, 1, None, closed="left"),
        Interval(RealNotInt, 0, 1, closed="neither"),
    ],
    "min_weight_fraction_leaf": [Interval(Real, 0, 0.5, closed="both")],
    "max_features": [
        Interval(Integral, 1, None, closed="left"),
        Interval(RealNotInt, 0, 1, closed="right"),
        StrOptions({"sqrt", "log2"}),
        None,
    ],
    "max_leaf_nodes": [Interval(Integral, 2, None, closed="left"), None],
    "min_impurity_decrease": [Interval(Real, 0, None, closed="left")],
    "min_impurity": [Interval(Real, 0, None, closed="left")],
    "ccp_alpha": [Interval(Real, 0, None, closed="left")],
    "prune_cost": [StrOptions({"impurity", "error"})],
    "monotonic_cst": ["array-like", dict, None],
    "categorical_features": ["array-like", None],
    "category_guard": ["boolean"],
    "random_state": ["random_state"],
}


@dataclass(frozen=True)
class Plan:
    """What the grower needs to know, in rows and columns."""

    criterion: int
    by_ratio: bool
    max_depth: int
    max_leaves: int  # 0 grows depth first, without a limit
    min_split_rows: int
    min_leaf_rows: int
    min_leaf_share: float
    min_decrease: float
    min_impurity: float
    max_features: int
    shuffle_columns: bool
    random_cuts: bool
    guard_levels: bool
    missing_strategy: str
    directions: np.ndarray | None
    impurity_exponent: int  # as `Targets` gives it
    # None leaves the tree as grown.
    ccp_alpha: float | None
    prune_cost: str
    packs: bool

    @property
    def derived_by(self) -> str:
        """The criterion by which inner nodes' statistics follow from the leaves', if any."""
        return _DERIVABLE.get(self.criterion, "") if self.directions is None else ""

    @property
    def scaled_ccp_alpha(self) -> float:
        with np.errstate(over="ignore"):
            return float(np.ldexp(float(self.ccp_alpha or 0), -self.impurity_exponent))

    @property
    def surrogates(self) -> bool:
        return self.missing_strategy == "surrogate"


def make_plan(model: Any, schema: Schema, targets: Targets, *, in_forest: bool) -> Plan:
    n_rows = len(targets.values)
    max_features = _count_features(model.max_features, schema.n_columns)
    impurity_exponent = targets.impurity_exponent(model.criterion)
    with np.errstate(over="ignore"):
        min_decrease, min_impurity = np.ldexp(
            [float(model.min_impurity_decrease), float(model.min_impurity)], -impurity_exponent
        )
    directions = _read_directions(model.monotonic_cst, schema, targets)
    missing_strategy = "learn" if in_forest else model.missing_strategy
    if directions is not None and missing_strategy == "surrogate":
        raise ValueError(
            'monotonic_cst cannot hold with missing_strategy="surrogate", as a surrogate may run '
            'either way. Use "learn" or "impute".'
        )
    # Under the error cost, even alpha 0 prunes: it removes the splits that correct no row.
    prunes = model.ccp_alpha != "cv" and (model.ccp_alpha > 0 or model.prune_cost == "error")
    return Plan(
        criterion=_CRITERIA[model.criterion],
        by_ratio=model.criterion == "gain_ratio",
        max_depth=min(model.max_depth or UNLIMITED, UNLIMITED),
        max_leaves=min(model.max_leaf_nodes or 0, UNLIMITED),
        min_split_rows=max(_count_rows(model.min_samples_split, n_rows), 2),
        min_leaf_rows=_count_rows(model.min_samples_leaf, n_rows),
        min_leaf_share=model.min_weight_fraction_leaf,
        min_decrease=min_decrease,
        min_impurity=min_impurity,
        max_features=max_features,
        shuffle_columns=in_forest or max_features < schema.n_columns,
        random_cuts=(model._splitter if in_forest else model.splitter) == "random",
        guard_levels=model.category_guard,
        missing_strategy=missing_strategy,
        directions=directions,
        impurity_exponent=impurity_exponent,
        ccp_alpha=model.ccp_alpha if prunes else None,
        prune_cost=model.prune_cost,
        packs=in_forest,
    )


def _count_rows(size: float, n_rows: int) -> int:
    return min(int(size), UNLIMITED) if isinstance(size, Integral) else math.ceil(size * n_rows)


def _count_features(max_features: Any, n_columns: int) -> int:
    if max_features is None:
        return n_columns
    if isinstance(max_features, str):
        return max(int((math.sqrt if max_features == "sqrt" else math.log2)(n_columns)), 1)
    if isinstance(max_features, Integral):
        return min(int(max_features), n_columns)
    return max(int(max_features * n_columns), 1)


def _read_directions(monotonic_cst: Any, schema: Schema, targets: Targets) -> np.ndarray | None:
    if monotonic_cst is None:
        return None
    if isinstance(monotonic_cst, dict):
        names = [] if schema.names is None else list(schema.names)
        if unknown := monotonic_cst.keys() - names:
            raise ValueError(f"monotonic_cst names {unknown}, which X has no column for.")
        monotonic_cst = [monotonic_cst.get(schema.label(j), 0) for j in range(schema.n_columns)]
    directions = read_floats(monotonic_cst, "monotonic_cst")
    if directions.shape != (schema.n_columns,):
        raise ValueError(
            f"monotonic_cst has shape {directions.shape} but X has {schema.n_columns} features."
        )
    if not np.isin(directions, (-1, 0, 1)).all():
        raise ValueError(f"monotonic_cst must hold only -1, 0 and 1, but it is {monotonic_cst}.")
    if targets.values.shape[1] > 1 or targets.n_classes > 2:
        raise ValueError(
            "Monotonicity constraints are not supported with multiple outputs or with multiclass "
            "classification: there is no one value to keep in order."
        )
    for j, column_type in schema.types.items():
        if directions[j] and column_type.kind == "category":
            raise ValueError(
                f"monotonic_cst constrains column {schema.label(j)!r}, whose categories have no "
                "order. Make it an ordered categorical, or set its constraint to 0."
            )
    return directions.astype(np.int8) if directions.any() and targets.n_classes != 1 else None
