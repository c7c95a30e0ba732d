"""Finding rows of a spreadsheet that are not observations: headers and totals."""

import math
from collections.abc import Callable

import numpy as np

from bitgrove._input.columns import ColumnError
from bitgrove._input.schema import CATEGORY_KINDS
from bitgrove._input.table import Table

_TOTALS = frozenset(
    spelling + colon
    for word in [
        "total",
        "totals",
        "grand total",
        "sum",
        "合计",
        "合 计",
        "总计",
        "總計",
        "合計",
        "汇总",
    ]
    for spelling in (word, word.title(), word.capitalize(), word.upper())
    for colon in ("", ":", "\N{FULLWIDTH COLON}")
)
# A sum counts as one only at so many times its largest term, which chance hardly gives.
_LEAST_TERMS = 4
# A small count does equal the sum of some others by chance, so it needs a second column.
_LEAST_COUNT = 100
_DROP_IT = "It looks like a row of totals: drop it. If it is an observation,"


def check_rows(table: Table, is_categorical: Callable[[int], bool]) -> None:
    """Refuse a data frame that holds a header or totals among its rows."""
    schema = table.schema
    texts = {j: column.codes for j, column in schema.types.items() if column.kind == "category"}
    if len(texts) == schema.n_columns > 1:  # Otherwise a header shows as numbers left as text.
        _check_headers(table)
    for j, codes in texts.items():
        for word in codes.keys() & _TOTALS:
            rows = np.flatnonzero(table.columns[j] == codes[word])
            if len(rows) == 1 and _holds_totals(table, rows[0], j) and not is_categorical(j):
                raise ValueError(
                    f"Column {schema.label(j)!r} holds {word!r} in row {rows[0]}. {_DROP_IT} "
                    "give the column a categorical dtype."
                )
    _check_last_row(table)


def check_last_value(values: np.ndarray) -> None:
    """Refuse a target that ends with its own total."""
    if _ends_with_sum(values) and not _is_small_count(values[-1]):
        raise _sum_error(values)


def _check_headers(table: Table) -> None:
    names, types = table.schema.name_list, table.schema.types
    if names is None:
        return
    if all(name.startswith("Unnamed: ") for name in names[1:]):
        raise ValueError(
            f"Column {names[1]!r} and those after it have no names, so {names[0]!r} is probably a "
            "title above the header. Read the file with skiprows or header, or name the columns."
        )
    # A basket's column holds its own name or nothing.
    if all(name in types[j].codes and len(types[j].categories) > 1 for j, name in enumerate(names)):
        own = [table.columns[j] == types[j].codes[name] for j, name in enumerate(names)]
        repeats = np.logical_and.reduce(own)
        # A name that other rows hold too is a real value, as "smoker" is beside "non-smoker".
        if all(np.array_equal(rows, repeats) for rows in own):
            raise ValueError(
                f"Column {names[0]!r}, like every other, holds its own name in row "
                f"{repeats.argmax()}. It looks like a repeated header: drop it. If it is an "
                "observation, rename a column."
            )


def _holds_totals(table: Table, row: int, labelled: int) -> bool:
    """Whether a row is otherwise empty or outweighs the rest, which may be only a sample."""
    others = {j: column for j, column in enumerate(table.columns) if j != labelled}
    if len(others) > 1 and all(np.isnan(column[row]) for column in others.values()):
        return True
    for j in others.keys() - table.schema.types.keys():
        total, largest = _sum_and_largest(np.delete(others[j], row))
        if float(others[j][row]) * (1 + 1e-6) >= total > 2 * largest:
            return True
    return False


def _check_last_row(table: Table) -> None:
    """Totals have no label if its column was left out. Then every number must be a sum."""
    summed = {}
    for j in range(table.schema.n_columns):
        if j not in table.schema.types:
            column = table.columns[j] if table.matrix is None else table.matrix[:, j]
            if _ends_with_sum(column):
                summed[j] = column
            elif not math.isnan(column[-1]):
                return
    for j, column in summed.items():
        if (len(summed) > 1 or not _is_small_count(column[-1])) and not _ends_as_others_do(table):
            raise _sum_error(column).about(f"Column {table.schema.label(j)!r}")


def _ends_as_others_do(table: Table) -> bool:
    """Whether the last row has categories, and shares each with another row, as totals do not."""
    types = table.schema.types
    columns = [table.columns[j] for j in types if types[j].kind in CATEGORY_KINDS]
    return bool(columns) and all((column[:-1] == column[-1]).any() for column in columns)


def _is_small_count(value: float) -> bool:
    return bool(value < _LEAST_COUNT and value % 1 == 0)


def _ends_with_sum(values: np.ndarray) -> bool:
    last = float(values[-1])
    if not 0 < last < math.inf or last < _LEAST_TERMS * float(values[0]):
        return False
    # A few rows nearly always settle it.
    if _LEAST_TERMS * max(values[:-1][:16].tolist(), default=last) > last:
        return False
    total, largest = _sum_and_largest(values[:-1])
    return math.isclose(last, total, rel_tol=1e-9) and last >= _LEAST_TERMS * largest


def _sum_and_largest(values: np.ndarray) -> tuple[float, float]:
    values = values[np.isfinite(values)].astype(np.float64, copy=False)
    with np.errstate(over="ignore", invalid="ignore"):
        return float(values.sum()), float(np.abs(values).max(initial=0))


def _sum_error(values: np.ndarray) -> ColumnError:
    return ColumnError(
        f"ends with {values[-1]}, the sum of all its other rows. {_DROP_IT} move it from the end."
    )
