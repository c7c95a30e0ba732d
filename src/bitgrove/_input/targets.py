"""Class labels, regression targets and row weights."""

from itertools import compress
from typing import Any

import numpy as np
from scipy.sparse import issparse

from bitgrove._input.categories import unique, used_levels
from bitgrove._input.columns import Coded, ColumnError, Exact, RawColumn
from bitgrove._input.frames import is_instance
from bitgrove._input.objects import is_missing, parse
from bitgrove._input.reading import match_numbers
from bitgrove._input.schema import TIME_KINDS, ColumnType, object_array
from bitgrove._input.sources import Source, open_table, open_vector
from bitgrove._input.spellings import check_classes
from bitgrove._input.stray_rows import check_last_value
from bitgrove._input.table import find_non_finite


def read_labels(y: Any, n_rows: int) -> tuple[list[np.ndarray], np.ndarray]:
    """The sorted classes of each output, and int32 codes of shape (n_rows, n_outputs)."""
    source = _open_outputs(y, n_rows)
    classes = []
    codes = np.empty((n_rows, source.n_columns), np.int32)
    for j in range(source.n_columns):
        try:
            levels, codes[:, j] = _encode_labels(raw := source.column(j))
            declared = isinstance(raw, Coded) and raw.categorical
            if source.library and levels.dtype == object and not declared:
                check_classes(levels.tolist())
        except ColumnError as error:
            raise error.about(source.subject(j, "y")) from None
        classes.append(_restore_text_dtype(levels, y))
    return classes, codes


def read_targets(y: Any, n_rows: int) -> np.ndarray:
    """Finite targets, as C-contiguous float64 of shape (n_rows, n_outputs)."""
    return _read_floats(_open_outputs(y, n_rows), "y")


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """One float64 weight per row, in an array of its own. A single number stands for all rows."""
    weights = read_some_weights(sample_weight, n_rows)
    if weights is not None:
        with np.errstate(over="ignore"):
            check_total_weight(weights.sum())
    return weights


def read_some_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """As `read_weights`, for a part of the rows, which may all weigh nothing."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    source = open_vector(sample_weight, "sample_weight")
    if source is None or source.n_rows != n_rows:
        found = "is not 1-D" if source is None else f"has {source.n_rows}"
        raise ValueError(f"sample_weight needs one number for each of {n_rows} rows, but {found}.")
    weights = _read_floats(source, "sample_weight")[:, 0]
    lowest = weights.argmin()
    if weights[lowest] < 0:
        raise ValueError(
            f"Negative values in sample_weight are not allowed, but row {lowest} has "
            f"{weights[lowest]}. Give a row the weight 0 to leave it out."
        )
    return weights


def check_total_weight(total: float) -> None:
    if total == 0:
        raise ValueError("Every sample_weight is zero. At least one weight must be non-zero.")
    if total == np.inf:
        raise ValueError("The sum of sample_weight is too large for float64. Scale the weights.")


def _open_outputs(y: Any, n_rows: int) -> Source:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if issparse(y):
        raise TypeError("y is sparse, but dense data is required. Pass y.toarray().")
    source = open_vector(y, "y") or open_table(y, "y")
    if source.n_rows != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} and {source.n_rows} rows."
        )
    return source


def _read_floats(source: Source, argument: str) -> np.ndarray:
    columns = []
    for j in range(source.n_columns):
        try:
            columns.append(match_numbers(source.column(j)).astype(np.float64, copy=False))
            _require_finite(columns[-1])
            if source.library and argument == "y":
                check_last_value(columns[-1])
        except ColumnError as error:
            raise error.about(source.subject(j, argument)) from None
    return np.stack(columns, axis=1)


def _require_finite(values: np.ndarray) -> None:
    row = find_non_finite(values)
    if row is None:
        return
    if np.isnan(values[row]):
        raise _missing_error(row)
    raise ColumnError(f"contains infinity in row {row}. Drop such rows, or correct them.")


def _missing_error(row: Any) -> ColumnError:
    return ColumnError(
        f"contains NaN (a missing value) in row {row}. Drop such rows, or fill them."
    )


def _encode_labels(raw: RawColumn) -> tuple[np.ndarray, np.ndarray]:
    column = parse(raw)
    if isinstance(column, Coded):
        return _sort_coded(column)
    if isinstance(column, Exact):
        if column.missing.any():
            raise _missing_error(column.missing.argmax())
        classes, codes = unique(column.values)
        if column.kind in TIME_KINDS:
            classes = ColumnType(column.kind, unit=column.unit).to_values(classes)
        return classes, codes
    if column.dtype.kind == "f":
        _require_finite(column)
        fractional = column != np.floor(column)
        if fractional.any():
            raise ColumnError(
                f"holds the fraction {column[fractional.argmax()]}. Unknown label type: "
                "continuous. Use a regressor, or turn the classes into integers or strings."
            )
    return unique(column)


def _sort_coded(column: Coded) -> tuple[np.ndarray, np.ndarray]:
    missing = np.array([*map(is_missing, column.levels), True])
    if (missing[:-1].any() or column.codes.min() < 0) and (rows := missing[column.codes]).any():
        raise _missing_error(rows.argmax())
    used = used_levels(column)
    levels = list(compress(column.levels, used))
    codes = np.zeros(len(used), np.int32)
    if isinstance(parse(levels), Coded):
        classes, codes[used] = _sort_objects(levels)
    else:
        classes, codes[used] = _encode_labels(levels)
    return classes, codes.take(column.codes)


def _sort_objects(levels: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    try:
        return np.unique(object_array(levels), return_inverse=True)
    except TypeError:
        examples = {type(level): level for level in levels}.values()
        raise ColumnError(
            f"holds labels that cannot be sorted, such as {' and '.join(map(repr, examples))}. "
            "Unknown label type: mixed. Convert them all to strings."
        ) from None


def _restore_text_dtype(classes: np.ndarray, y: Any) -> np.ndarray:
    """Text classes get the dtype of ``np.asarray(y)``, as they do in scikit-learn."""
    if classes.dtype != object or not isinstance(classes[0], (str, bytes)):
        return classes
    if isinstance(y, np.ndarray):
        return classes if y.dtype.names else classes.astype(y.dtype)
    if isinstance(y, (list, tuple)) or is_instance(y, "polars", "Series"):
        return np.array(classes.tolist())
    return classes
