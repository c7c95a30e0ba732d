"""Labels: observations of a discrete variable, as codes that the counting kernels take."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from bitgrove._core.info import numbering
from bitgrove._input import read_weights
from bitgrove._input.categories import plain_levels
from bitgrove._input.columns import Coded, ColumnError, Exact, RawColumn
from bitgrove._input.objects import factorize
from bitgrove._input.sources import Source, open_table, open_vector
from bitgrove._input.spellings import OR_CATEGORICAL, check_spellings
from bitgrove._interrupt import interruptible_if_huge
from bitgrove._limits import MAX_ROWS


class FractionError(ColumnError):
    """A column that should hold labels looks like a continuous variable."""


class Labels(NamedTuple):
    """Codes below `n_levels`, not all of which need occur. Missing values share one code."""

    codes: np.ndarray
    n_levels: int
    missing: np.ndarray | None = None  # A mask of rows.


def read_variables(
    arguments: dict[str, Any], sample_weight: Any, missing: str
) -> tuple[list[Labels], np.ndarray | None]:
    """Read named arguments of equal length, and the weight with which each row counts."""
    variables = {name: _read_variable(values, name) for name, values in arguments.items()}
    lengths = {name: len(labels.codes) for name, labels in variables.items()}
    if len(set(lengths.values())) > 1:
        found = " and ".join(f"{name} has {length}" for name, length in lengths.items())
        raise ValueError(f"The variables need one value for each row, but {found}.")
    labels = list(variables.values())
    weights = read_weights(sample_weight, len(labels[0].codes))
    if drops_missing(missing):
        weights = without_missing(labels, weights)
        if weights is not None and not weights.any():
            raise ValueError("missing='drop' leaves no row to count. Pass missing='keep'.")
    return labels, weights


def drops_missing(missing: str) -> bool:
    if missing not in ("keep", "drop"):
        raise ValueError(f"missing must be 'keep' or 'drop', not {missing!r}.")
    return missing == "drop"


def without_missing(variables: list[Labels], weights: np.ndarray | None) -> np.ndarray | None:
    """Weights that leave out each row in which a variable is missing."""
    for labels in variables:
        if labels.missing is not None:
            weights = np.where(labels.missing, 0.0, 1.0 if weights is None else weights)
    return weights


def _read_variable(values: Any, argument: str) -> Labels:
    """A sequence, or a table whose rows are the observations."""
    if is_fixed_text(values):
        require_countable(len(values), argument)
        return hash_items(values)[0]
    source = open_vector(values, argument)
    if source is not None:
        require_countable(source.n_rows, argument)
        return _label_column(source, 0, source.subject(0, argument))
    if values is None or np.isscalar(values) or _is_mapping_of_numbers(values):
        raise TypeError(
            f"{argument} must be a sequence of observations, not {values!r:.60}. Pass counts or "
            "probabilities as counts=."
        )
    return reduce(join, label_columns(open_table(values, argument), argument))


def is_fixed_text(values: Any) -> bool:
    """Whether a sequence is NumPy's strings of one width, which `hash_items` can code."""
    plain = isinstance(values, np.ndarray) and not np.ma.isMaskedArray(values)
    return plain and values.ndim == 1 and values.dtype.kind in "US" and values.itemsize > 0


def _is_mapping_of_numbers(values: Any) -> bool:
    return isinstance(values, dict) and all(map(np.isscalar, values.values()))


def require_countable(n_rows: int, argument: str) -> None:
    if not 0 < n_rows <= MAX_ROWS:
        raise ValueError(f"{argument} has {n_rows:,} rows, but must have 1 to {MAX_ROWS:,}.")


def label_columns(source: Source, argument: str) -> list[Labels]:
    """Each column of a dense table."""
    require_countable(source.n_rows, argument)
    if source.matrix is not None and not isinstance(source.matrix, np.ndarray):
        raise TypeError(f"{argument} is sparse. Pass {argument}.toarray().")
    return [
        _label_column(source, j, f"Column {name!r} of {argument}")
        for j, name in enumerate(source.names or range(source.n_columns))
    ]


def _label_column(source: Source, j: int, subject: str) -> Labels:
    try:
        column = source.column(j)
        column = factorize(column) if isinstance(column, list) else column
        labels = to_labels(column, fractions=False)
        if source.library and isinstance(column, Coded) and not column.categorical:
            texts = column.levels
            if not column.distinct_text:
                texts = [level for level in texts if isinstance(level, str)]
            check_spellings(texts, OR_CATEGORICAL, lambda: labels.missing is not None)
        return labels
    except ColumnError as error:
        raise error.about(subject) from None


def to_labels(column: RawColumn, fractions: bool = True) -> Labels:
    """Code any column. Without ``fractions``, only a categorical one may hold such numbers."""
    if isinstance(column, list):
        column = factorize(column)
    if isinstance(column, Coded):
        return _label_coded(column, fractions or column.categorical)
    if not isinstance(column, Exact):
        return _label_numbers(column, fractions)
    values = column.values
    labels = to_labels(values.tolist() if values.dtype == object else values)
    return _set_apart(labels, column.missing)


def _set_apart(labels: Labels, missing: np.ndarray) -> Labels:
    if not missing.any():
        return labels
    codes = np.where(missing, np.int32(labels.n_levels), labels.codes)
    return Labels(codes, labels.n_levels + 1, missing)


def _label_coded(column: Coded, fractions: bool) -> Labels:
    # The last entry is the one that the code -1 takes.
    numbers = _merge_levels(column, fractions)
    n_levels = int(numbers.max()) + 1
    codes = numbers.astype(np.uint8 if n_levels <= 256 else np.int32).take(column.codes)
    missing = codes == int(numbers[-1])
    return Labels(codes, n_levels, missing if missing.any() else None)


def _merge_levels(column: Coded, fractions: bool) -> np.ndarray:
    """A number for each level and then for None, which equal ones share."""
    if column.distinct_text:
        return np.arange(len(column.levels) + 1)
    levels = plain_levels(column.levels)
    if not fractions and float in set(map(type, levels)):
        _require_whole(np.array([level for level in levels if type(level) is float]))
    return factorize([*levels, None]).codes


def _require_whole(levels: np.ndarray) -> None:
    fractional = levels > np.floor(levels)
    if fractional.any():
        raise FractionError(
            f"holds the fraction {levels[fractional.argmax()]}, but must hold labels. Pass "
            "probabilities as counts=. Bin a continuous variable, or see "
            "bitgrove.feature_selection. Make fractional labels strings or a categorical."
        )


def _label_numbers(values: np.ndarray, fractions: bool) -> Labels:
    if values.dtype.kind in "bu":
        values = values.view(f"i{values.itemsize}")
    for dtype in (np.uint8, np.uint16):
        codes = np.empty(len(values), dtype)
        n_levels = numbering.subtract_lowest(values, codes)
        if 0 < n_levels <= len(values) + 256:
            return Labels(codes, n_levels)
    if values.dtype.kind != "f":
        return hash_items(values.astype(np.int64, copy=False))[0]
    labels, first_rows = hash_items(values + 0.0)  # The sum turns -0.0 into 0.0.
    levels = values[first_rows]
    if not fractions:
        _require_whole(levels)
    return _set_apart(labels, np.isnan(values)) if np.isnan(levels).any() else labels


@interruptible_if_huge
def hash_items(values: np.ndarray) -> tuple[Labels, np.ndarray]:
    """Code items by their bytes. Also returns the first row of each code."""
    word_size = next(size for size in (8, 4, 1) if values.itemsize % size == 0)
    words = np.ascontiguousarray(values).view(f"u{word_size}").reshape(len(values), -1)
    codes, first_rows = numbering.number_rows(np.require(words, requirements="A"))
    return Labels(codes, len(first_rows)), first_rows


def number_pairs(first: Labels, second: Labels) -> tuple[Labels, np.ndarray]:
    """Code the pairs that occur. Also returns the first row of each."""
    return hash_items(_pair_keys(first, second))


def _pair_keys(first: Labels, second: Labels) -> np.ndarray:
    narrow = first.n_levels * second.n_levels < 2**31
    keys = np.multiply(first.codes, second.n_levels, dtype=np.int32 if narrow else np.int64)
    keys += second.codes
    return keys


def join(first: Labels, second: Labels) -> Labels:
    """The variable whose values are pairs. It is missing where either part is."""
    n_pairs = first.n_levels * second.n_levels
    if n_pairs <= min(len(first.codes) + 256, MAX_ROWS):
        pairs = Labels(_pair_keys(first, second), n_pairs)
    else:
        pairs = number_pairs(first, second)[0]
    masks = [mask for mask in (first.missing, second.missing) if mask is not None]
    return pairs._replace(missing=reduce(np.logical_or, masks) if masks else None)
