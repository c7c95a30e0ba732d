"""The survey: what all partitions must agree on before a tree is grown. No row leaves a worker."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from distributed import Client
from scipy.sparse import issparse

from bitgrove._input import Schema, Table, read_labels
from bitgrove._input.targets import check_total_weight, read_some_weights
from bitgrove.dask._partitions import Partition, Place, locating
from bitgrove.dask._schemas import Description, agree_schema, describe_columns
from bitgrove.ensemble._forest import BaseForest
from bitgrove.tree._model import Classifying
from bitgrove.tree._targets import number_targets

_RANK_BYTES = 4


class Footprint(NamedTuple):
    """The bytes that X takes while trees grow on it."""

    # If a worker has it as pieces, as a whole and as ranks; and if it reads one piece at a time.
    at_once: int
    by_piece: int
    largest_piece: int
    is_sparse: bool


@dataclass(frozen=True)
class Survey:
    """All the rows, in figures."""

    n_rows: int
    schema: Schema
    library: str | None
    n_outputs: int
    # For each output, and the rows of each class in them all. None in regression.
    classes: list[np.ndarray] | None
    class_sizes: np.ndarray | None
    # None if the rows have no weights.
    total_weight: float | None
    footprint: Footprint


@dataclass(frozen=True)
class _Findings:
    """One partition, in figures."""

    columns: Description
    # For each output, its classes and their rows; or else its largest value, and None.
    outputs: list[tuple[np.ndarray, np.ndarray | None]]
    # Whether y is a series that does not declare its classes, and so may misspell them.
    free_text: bool
    weight: float | None
    footprint: Footprint


def take_survey(client: Client, partitions: list[Partition], forest: BaseForest) -> Survey:
    """Check every partition, and agree on the columns' types and on the classes."""
    arguments = map(list, zip(*partitions, strict=True))
    found = client.gather(client.map(_inspect, *arguments, forest=forest, pure=False))
    schema = agree_schema([part.columns for part in found])
    if len(widths := {len(part.outputs) for part in found}) > 1:
        raise ValueError(f"The partitions of y have {sorted(widths)} columns. Give all the same.")
    outputs = list(zip(*(part.outputs for part in found), strict=True))
    classes = class_sizes = total_weight = None
    if isinstance(forest, Classifying):
        agreed = [_agree_classes(*zip(*output, strict=True)) for output in outputs]
        classes, class_sizes = [pair[0] for pair in agreed], np.hstack([pair[1] for pair in agreed])
        if found[0].free_text and classes[0].dtype == object:
            read_labels(pd.Series(classes[0]), len(classes[0]))  # For its check of spellings.
    else:  # An output that is all zero is refused by its largest values as by all.
        largest = [max(float(value) for value, _ in output) for output in outputs]
        number_targets([largest], 1, forest.criterion)
    if found[0].weight is not None:
        check_total_weight(total_weight := sum(part.weight for part in found))
    return Survey(
        partitions[-1].place.stop,
        schema,
        found[0].columns.library,
        len(outputs),
        classes,
        class_sizes,
        total_weight,
        _add_footprints([part.footprint for part in found]),
    )


def _inspect(
    place: Place, X: object, y: object, sample_weight: object, forest: BaseForest
) -> _Findings:
    outputs: list[tuple[np.ndarray, np.ndarray | None]]
    with locating(place.number, place.start):
        table, columns = describe_columns(X, forest.categorical_features, place.number)
        if isinstance(forest, Classifying):
            classes, codes = read_labels(y, place.n_rows)
            outputs = list(zip(classes, map(np.bincount, codes.T), strict=True))
        else:
            targets = number_targets(y, place.n_rows, forest.criterion, fitting=False)
            largest = np.ldexp(targets.values.max(axis=0), targets.exponent)
            outputs = [(value, None) for value in largest]
        weights = read_some_weights(sample_weight, place.n_rows)
    with np.errstate(over="ignore"):
        weight = None if weights is None else float(weights.sum())
    free_text = isinstance(y, pd.Series) and not isinstance(y.dtype, pd.CategoricalDtype)
    return _Findings(columns, outputs, free_text, weight, _measure(table))


def _measure(table: Table) -> Footprint:
    if issparse(matrix := table.matrix):
        stored = matrix.data.nbytes + matrix.indices.nbytes + 8 * table.n_rows
        needed = 2 * stored + _RANK_BYTES * matrix.nnz  # It is also transposed.
        return Footprint(stored + needed, needed, stored, True)
    stored = sum(column.nbytes for column in table.columns)
    ranks = table.n_rows * sum(min(column.itemsize, _RANK_BYTES) for column in table.columns)
    # Ticks have a mask and stand-ins. Those that are Python ints take 40 bytes more.
    ticks = table.n_rows * sum(60 if t.values.dtype == object else 20 for t in table.ticks.values())
    return Footprint(2 * (stored + ticks) + ranks, ticks + ranks, stored + ticks, False)


def _add_footprints(parts: list[Footprint]) -> Footprint:
    at_once, by_piece, pieces, is_sparse = zip(*parts, strict=True)
    if any(is_sparse):  # Dense partitions are then made sparse, with up to 12 bytes a value.
        by_piece = tuple(part.by_piece * (1 if part.is_sparse else 7) for part in parts)
    return Footprint(sum(at_once), sum(by_piece), max(pieces), any(is_sparse))


def _agree_classes(
    classes: tuple[np.ndarray, ...], sizes: tuple[np.ndarray, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """One output's sorted classes and their rows, from those of each partition."""
    listed = np.concatenate(classes)
    (agreed,), codes = read_labels(listed, len(listed))
    return agreed, np.bincount(codes[:, 0], np.concatenate(sizes))
