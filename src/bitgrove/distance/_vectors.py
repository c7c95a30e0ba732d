"""Metrics on dense rows of numbers: vectors and distributions."""

from dataclasses import dataclass, replace
from math import inf, nan
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from scipy.sparse import issparse

from bitgrove._checks import require, require_array, require_finite, require_type
from bitgrove._input import Schema, Table, read_like, read_table
from bitgrove._memory import require_memory
from bitgrove._threads import TASK_SECONDS, blocks, checkpoint
from bitgrove.distance._formulas import (
    DISTANCES,
    MIN_SHARE,
    SIMILARITIES,
    Formula,
    compile_formula,
    vector_kernel,
)
from bitgrove.distance._metric import (
    DenseRows,
    Resolved,
    Targets,
    TypedMetric,
    check_parameters,
)
from bitgrove.distance._scalings import Scaling, standardising, weighting, whitening

_PARAMETERS = {
    "euclidean": ("w", "squared"),
    "sqeuclidean": ("w",),
    "manhattan": ("w",),
    "chebyshev": ("w",),
    "minkowski": ("p", "w"),
    "seuclidean": ("V",),
    "mahalanobis": ("VI", "V"),
    "canberra": ("w",),
    "braycurtis": ("w",),
    "cosine": ("w",),
    "nan_euclidean": ("missing_values",),
    "psi": ("min_share",),
}
# These learn their scales from the rows, unless they are given.
SCALED_METRICS = "seuclidean", "mahalanobis"
_NORMS = {"manhattan": 1.0, "euclidean": 2.0, "chebyshev": inf}
_NORM_NAMES = {p: name for name, p in _NORMS.items()}


@dataclass(frozen=True, eq=False)
class VectorMetric(TypedMetric):
    """A metric on rows that have the columns of `schema`.

    Attributes
    ----------
    kind : str
        The name.
    parameter : float
        Minkowski's p, or PSI's least share.
    scaling : Scaling or None
        Applied to the rows first. Canberra's terms have no scale, so there each row is followed by
        the scales, as weights.
    unit : float
        A power of two that rows are divided by, if their squares would overflow or vanish.
    missing_value : float
        What stands for a gap, besides NaN.
    """

    kind: str
    schema: Schema
    type_name: str
    parameter: float = 0.0
    scaling: Scaling | None = None
    unit: float = 1.0
    missing_value: float = nan

    @property
    def name(self) -> str:
        return self.kind

    @property
    def symmetric(self) -> bool:
        return self.kind != "kl"

    @property
    def triangle(self) -> bool:
        return self._norm >= 1 or self.kind in ("canberra", "haversine", "jensenshannon")

    @property
    def minkowski_p(self) -> float | None:
        return self._norm if self._norm >= 1 and self.unit == 1 else None

    @property
    def squared_factor(self) -> float | None:
        formula = self.formula
        return formula.factor if formula.step == "squares" and not formula.rooted else None

    @property
    def _norm(self) -> float:
        """The p of a p-norm, or else 0."""
        if self.kind in SCALED_METRICS:
            return 2.0
        return self.parameter if self.kind == "minkowski" else _NORMS.get(self.kind, 0.0)

    @property
    def _carries_weights(self) -> bool:
        return self.kind == "canberra" and self.scaling is not None

    @property
    def formula(self) -> Formula:
        formula = DISTANCES[self.kind]
        if self._carries_weights:
            formula = formula._replace(step="weighted canberra")
        if self.unit > 1 and formula.step == "squares":
            # Beside one vast value, such as a mark for "no data", the squares of ordinary
            # differences would vanish. Minkowski's step scales each pair by itself.
            return DISTANCES["minkowski"]._replace(unit=self.unit)
        if self.parameter or self.unit != 1:
            return formula._replace(parameter=self.parameter, unit=self.unit)
        return formula

    @property
    def measure(self) -> Any:
        return compile_formula(self.formula, self.dtype)

    def read(self, X: Any, argument: str = "X") -> DenseRows:
        values = _numbers(read_like(X, self.schema, "the metric", argument=argument), self.kind)
        items, largest = self.prepare(values, argument)
        # The unit is settled by now, and two sums that overflow would give the distance 0.
        if self.kind == "braycurtis" and self.measure.safe_unit(largest) != 1:
            self.refuse(values, argument)
        return items

    def prepare(self, given: np.ndarray, argument: str) -> tuple[DenseRows, float]:
        """The items for a matrix of numbers, and a bound on the magnitude of their values."""
        values = given
        if self.missing_value == self.missing_value:
            values = np.where(values == self.missing_value, nan, values)
        if self.scaling is not None or self.unit != 1 or values.dtype != self.dtype:
            with np.errstate(over="ignore", invalid="ignore"):  # The kernel finds what comes of it.
                if self.scaling is not None and self._carries_weights:
                    values = np.hstack([values, np.broadcast_to(self.scaling.scales, values.shape)])
                elif self.scaling is not None:
                    values = self.scaling.apply(values, self.dtype)
                if self.unit != 1:
                    values = values / self.unit
                values = values.astype(self.dtype, copy=False)
        values, largest = self.measure.prepare(values)
        if largest == inf:
            self.refuse(given, argument)
        return DenseRows(values), largest

    def refuse(self, values: np.ndarray, argument: str) -> NoReturn:
        """Say what the kernel found wrong with some rows."""
        form, needs = self.formula.form, f"but metric={self.kind!r} needs"
        for faults, explanation in _faults(values, form):
            if faults.any():
                row, j = np.unravel_index(faults.argmax(), faults.shape)
                found = "NaN" if np.isnan(values[row, j]) else values[row, j]
                raise ValueError(
                    f"Column {self.schema.label(int(j))!r} of {argument} holds {found} in row "
                    f"{row}, {needs} {explanation}"
                )
        if form.endswith("shares") and not (filled := values.any(axis=1)).all():
            raise ValueError(
                f"Row {filled.argmin()} of {argument} is all zeros, {needs} counts or "
                "probabilities that can be scaled to sum to 1. Drop the row."
            )
        raise ValueError(
            f"{argument} holds values that are out of range for {self.type_name}, in which "
            f"metric={self.kind!r} is computed here. Rescale them."
        )

    def targets(self, items: DenseRows) -> Targets:
        return vector_kernel(self.dtype).Panels(self.measure, items.values)

    def paired(self, a: DenseRows, b: DenseRows) -> np.ndarray:
        out, measure = np.empty(len(a), self.dtype), self.measure
        for start, stop in blocks(len(a), int(TASK_SECONDS / self.seconds_per_pair(a, b)) + 1):
            checkpoint()
            measure.paired(a.values[start:stop], b.values[start:stop], out[start:stop])
        return out

    def seconds_per_pair(self, a: DenseRows, b: DenseRows) -> float:
        return self.measure.seconds_per_pair(a.values.shape[1])

    def check(self) -> None:
        super().check()
        form, n_columns = self.formula.form, self.schema.n_columns
        require(form != "sphere" or n_columns == 2, "points on a sphere need 2 columns")
        require(0 < self.unit < inf, "the metric's unit is no positive number")
        limit = {"minkowski": inf, "psi": 1}.get(self.kind)
        usable = 0 < self.parameter < limit if limit else self.parameter == 0
        require(usable, f"{self.kind} cannot have the parameter {self.parameter}")
        if self.scaling is not None:
            require(len(self.scaling.centre) == n_columns, "the scales do not fit the columns")

    def check_items(self, items: Any) -> None:
        require_type(items, "the items", DenseRows)
        n_columns = self.schema.n_columns
        # First, so that the row which shows the width is no larger than the stored ones.
        require(len(items) and items.values.shape[1] >= n_columns, "the rows lack columns")
        width = self.measure.prepare(np.ones((1, n_columns), self.dtype))[0].shape[1]
        require_array(
            items.values, "the rows", self.dtype, None, width * (1 + self._carries_weights)
        )
        if self.formula.form not in ("with gaps", "log shares"):
            require_finite(items.values, "a value in the rows")


@dataclass(frozen=True, eq=False)
class VectorSimilarity(VectorMetric):
    """A similarity, computed as if it were a symmetric metric."""

    @property
    def formula(self) -> Formula:
        formula = SIMILARITIES[self.kind]
        if self.kind == "covariance":
            return formula._replace(factor=1 / (self.schema.n_columns - 1))
        return formula


def _faults(values: np.ndarray, form: str) -> list[tuple[np.ndarray, str]]:
    """Masks of the values that a form refuses, each with what is needed instead."""
    faults = [(np.isinf(values), "finite numbers. Replace infinity, or drop its rows.")]
    if form != "with gaps":
        way_out = "Fill in missing values, drop their rows, or use 'nan_euclidean' or 'gower'."
        faults.append((np.isnan(values), f"finite numbers. {way_out}"))
    if form == "non-negative" or form.endswith("shares"):
        way_out = "Negative values in data suit a vector metric, such as 'euclidean'."
        faults.append((values < 0, f"counts or probabilities. {way_out}"))
    if form == "sphere":
        way_out = "Put latitude before longitude, and convert degrees with numpy.radians."
        beyond = np.abs(values[:, :1]) > np.pi / 2
        faults.append((beyond, f"a latitude in radians, from -π/2 to π/2. {way_out}"))
    return faults


def _numbers(table: Table, name: str) -> np.ndarray:
    values = table.to_numeric(f"metric={name!r}", finite=False)
    if issparse(values):  # New rows for a metric that was fitted on dense ones.
        n_bytes = values.shape[0] * values.shape[1] * values.dtype.itemsize
        require_memory(n_bytes, "A dense copy of the rows", "Fit on sparse rows too.")
        return values.toarray()
    return values


def _read_samples(name: str, X: Any, Y: Any) -> tuple[Schema, str, list[np.ndarray]]:
    """The columns of X, the type to compute in, and the numbers of X and of Y if it is given."""
    table = read_table(X)
    samples = [_numbers(table, name)]
    if Y is not None:
        samples.append(_numbers(read_like(Y, table.schema, "the metric", argument="Y"), name))
    single = all(values.dtype == np.float32 for values in samples)
    return table.schema, "float32" if single else "float64", samples


def _with_samples(metric: VectorMetric, samples: list[np.ndarray]) -> Resolved:
    items, largest = zip(*map(metric.prepare, samples, "XY"), strict=True)
    if metric.kind in ("dot", "covariance"):
        _require_finite_products(metric, largest[0], largest[-1])
    if (unit := metric.measure.safe_unit(max(largest))) != 1:
        if unit > 1 and metric.kind == "nan_euclidean":
            _require_one_scale(metric, items, unit)
        metric = replace(metric, unit=unit)
        items = tuple(DenseRows(rows.values / unit) for rows in items)
    return metric, items[0], items[-1]


def _require_finite_products(metric: VectorMetric, first: float, second: float) -> None:
    """A sum that overflows on the way ends as NaN, or as an infinity of either sign."""
    if first * second * metric.schema.n_columns > float(np.finfo(metric.dtype).max):
        raise ValueError(
            f"Products of values as large as {first:.3g} and {second:.3g} can overflow "
            f"{metric.type_name}, in which metric={metric.kind!r} is computed here. Rescale them."
        )


def _require_one_scale(metric: VectorMetric, items: tuple[DenseRows, ...], unit: float) -> None:
    """All pairs share the unit, in which the least difference of two values needs a square."""
    limits = np.finfo(metric.dtype)
    sizes = np.abs(np.concatenate([rows.values for rows in items]))
    least, largest = sizes[sizes > 0].min(), np.nanmax(sizes)
    if least / unit * limits.eps < np.sqrt(limits.tiny):
        raise ValueError(
            f"Values of size {largest:.8g} and {least:.3g} are too far apart for "
            f"metric='nan_euclidean' in {metric.type_name}. If the large one marks a gap, pass it "
            "as missing_values=, or make it NaN."
        )


def _read_number(params: dict[str, Any], key: str, default: float) -> float:
    value = params.get(key, default)
    if not isinstance(value, Real):
        raise TypeError(f"{key} must be a number, such as {default}, not {value!r:.80}.")
    return float(value)


def settle_parameter(name: str, params: dict[str, Any]) -> tuple[str, float]:
    """The plainest name for a metric, and its `VectorMetric.parameter`."""
    if name == "minkowski":
        if not (p := _read_number(params, "p", 2)) > 0:
            raise ValueError(f"p must be above 0, such as 1, 2 or numpy.inf, not {params['p']!r}.")
        return (_NORM_NAMES[p], 0.0) if p in _NORM_NAMES else (name, p)
    if name == "psi":
        if not 0 < (share := _read_number(params, "min_share", MIN_SHARE)) < 1:
            raise ValueError(f"min_share must be above 0 and below 1, such as 1e-4, not {share}.")
        return name, share
    return "sqeuclidean" if params.get("squared") else name, 0.0


def _find_scaling(
    metric: VectorMetric, params: dict[str, Any], samples: list[np.ndarray]
) -> Scaling:
    for values, argument in zip(samples, "XY", strict=False):
        if not np.isfinite(values).all():
            metric.refuse(values, argument)
    if metric.kind == "seuclidean":
        return standardising(samples, params.get("V"))
    if metric.kind == "mahalanobis":
        labels = list(map(metric.schema.label, range(metric.schema.n_columns)))
        return whitening(samples, params.get("VI"), params.get("V"), labels)
    if metric.kind in ("braycurtis", "canberra"):
        return weighting(samples, params["w"], 1, centring=False)
    exponent = metric.parameter or _NORMS.get(metric.kind, 2.0)
    return weighting(samples, params["w"], exponent, centring=metric.kind != "cosine")


def build(name: str, params: dict[str, Any], X: Any, Y: Any) -> Resolved:
    """The factory of the vector and distribution metrics."""
    check_parameters(name, params, *_PARAMETERS.get(name, ()))
    kind, parameter = settle_parameter(name, params)
    missing_value = _read_number(params, "missing_values", nan)
    schema, type_name, samples = _read_samples(name, X, Y)
    if kind == "haversine" and schema.n_columns != 2:
        raise ValueError(
            f"X has {schema.n_columns} features, but metric='haversine' needs 2: latitude and "
            "longitude, in radians."
        )
    metric = VectorMetric(kind, schema, type_name, parameter, missing_value=missing_value)
    if kind in SCALED_METRICS or params.get("w") is not None:
        metric = replace(metric, scaling=_find_scaling(metric, params, samples))
    return _with_samples(metric, samples)


def build_similarity(name: str, params: dict[str, Any], X: Any, Y: Any) -> Resolved:
    """The factory of dot, cosine, covariance and pearson."""
    check_parameters(name, params)
    schema, type_name, samples = _read_samples(name, X, Y)
    if name == "covariance" and schema.n_columns < 2:
        raise ValueError(
            "X has 1 feature, but the covariance of two rows needs at least 2. To compare "
            "columns, pass the transpose."
        )
    return _with_samples(VectorSimilarity(name, schema, type_name), samples)
