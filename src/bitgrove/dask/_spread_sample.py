"""A sample whose blocks lie on the workers, in the units that it would have in one process."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from distributed import Client, Future

from bitgrove._core.distance.points import Points
from bitgrove._input import Schema, read_table
from bitgrove._input.targets import check_total_weight, read_some_weights
from bitgrove._threads import Pool
from bitgrove.cluster._sample import (
    Units,
    find_origin,
    is_safe,
    largest_size,
    mean_variance,
    origin_rows,
    rescale,
    sum_moments,
)
from bitgrove.dask._partitions import Partition, Place, locating, read_partitions


@dataclass(frozen=True)
class _Summary:
    """What the client learns of one partition."""

    n_columns: int
    names: list[str] | None
    dtype: np.dtype
    is_sparse: bool
    is_ready: bool  # Whether kernels can read the partition as it is.
    origin_rows: np.ndarray
    n_weighted: int
    largest_weight: float
    total_weight: float


class SpreadSample:
    """Checked rows and weights, as futures.

    Attributes
    ----------
    places, matrices, weights : list
        One for each block. A block's weights are None if none were given.
    dtype : dtype
        That of the rows as given. Rows of extreme size have another in `units`.
    n_weighted : int
        How many rows have a positive weight.
    """

    def __init__(self, client: Client, X: Any, sample_weight: Any, owner: str) -> None:
        self.client = client
        partitions = read_partitions(client, X, None, sample_weight)
        self.places = [partition.place for partition in partitions]
        self.n_rows = self.places[-1].stop
        survey = partial(_survey, owner, self.n_rows)
        summaries = self._gather(survey, *zip(*partitions, strict=True))
        self.schema = _agree_columns(summaries, self.places)
        self.dtype = np.result_type(*{summary.dtype for summary in summaries})
        self.n_weighted = sum(summary.n_weighted for summary in summaries)
        check_total_weight(sum(summary.total_weight for summary in summaries))
        weight_exponent = 0
        if sample_weight is not None:
            weight_exponent = math.frexp(max(summary.largest_weight for summary in summaries))[1]

        self.weights = [self._scale_weights(each, weight_exponent) for each in partitions]
        self.matrices = [
            partition.X
            if summary.is_ready and summary.dtype == self.dtype
            else client.submit(_to_matrix, partition.X, owner, self.dtype)
            for partition, summary in zip(partitions, summaries, strict=True)
        ]
        del partitions  # Workers may now drop each one as soon as it is converted.
        origin = find_origin(np.vstack([summary.origin_rows for summary in summaries]))
        self.units = Units(self.dtype, None, weight_exponent, origin, self._find_variance(origin))
        if not is_safe(self.units.variance, self.dtype, self.n_rows * self.schema.n_columns):
            self._rescale()

    def _gather(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self.client.gather(self.client.map(task, *map(list, arguments), pure=False))

    def _scale_weights(self, partition: Partition, exponent: int) -> Future | None:
        if partition.sample_weight is None:
            return None
        return self.client.submit(_to_weights, partition.sample_weight, exponent)

    def _find_variance(self, origin: np.ndarray) -> float:
        moments = self._gather(partial(_sum_moments, origin), self.matrices)
        with np.errstate(over="ignore", invalid="ignore"):
            return mean_variance(np.sum(moments, axis=0), self.n_rows)

    def _rescale(self) -> None:
        exponent = math.frexp(max(self._gather(_find_largest, self.matrices)))[1]
        self.matrices = self.client.map(rescale, self.matrices, exponent=exponent)
        origin = rescale(self.units.origin, exponent)
        variance = self._find_variance(origin)
        self.units = Units(origin.dtype, exponent, self.units.weight_exponent, origin, variance)


def _survey(owner: str, n_rows: int, place: Place, X: Any, _: None, sample_weight: Any) -> _Summary:
    with locating(place.number, place.start):
        table = read_table(X)
        points = Points(table.to_averaged(owner))
        weights = read_some_weights(sample_weight, points.n_rows)
    weighing = points.n_rows, 1.0, float(points.n_rows)
    if weights is not None:
        with np.errstate(over="ignore"):
            weighing = int(np.count_nonzero(weights)), float(weights.max()), float(weights.sum())
    form = points.dtype, points.is_sparse, points.matrix is X
    some = origin_rows(points, place.start, n_rows)
    return _Summary(points.n_columns, table.schema.name_list, *form, some, *weighing)


def _agree_columns(summaries: list[_Summary], places: list[Place]) -> Schema:
    """Dask takes it on trust that partitions are alike."""
    forms = [
        f"{'sparse' if each.is_sparse else 'dense'} with {each.names or each.n_columns} columns"
        for each in summaries
    ]
    for form, place in zip(forms, places, strict=True):
        if form != forms[0]:
            raise ValueError(
                f"The partitions of X must be alike, but number {places[0].number} is {forms[0]} "
                f"and number {place.number} is {form}."
            )
    names = summaries[0].names
    return Schema(summaries[0].n_columns, None if names is None else np.array(names, object))


def _to_matrix(X: Any, owner: str, dtype: np.dtype) -> Any:
    return read_table(X).to_numeric(owner, finite=False, exact=False).astype(dtype, copy=False)


def _to_weights(sample_weight: Any, exponent: int) -> np.ndarray:
    weights: Any = read_some_weights(sample_weight, len(sample_weight))
    return np.ldexp(weights, -exponent)


def _sum_moments(origin: np.ndarray, matrix: Any) -> np.ndarray:
    with Pool(1, 0) as pool:
        return sum_moments(Points(matrix), origin, pool)


def _find_largest(matrix: Any) -> float:
    return largest_size(Points(matrix))
