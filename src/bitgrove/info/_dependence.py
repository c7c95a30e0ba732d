"""What one discrete variable tells about another."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from bitgrove._docstrings import shares_parameters
from bitgrove._input import make_table, read_weights
from bitgrove._input.selection import require_distinct
from bitgrove._input.sources import open_table
from bitgrove._threads import Pool
from bitgrove.info._cells import Cells, cross_tabulate, from_table
from bitgrove.info._counts import (
    divergence_of,
    entropy_of,
    nats_per_unit,
    read_counts,
    require_one_form,
)
from bitgrove.info._entropy import entropy
from bitgrove.info._labels import drops_missing, label_columns, read_variables, without_missing

# Below this, a pair is mostly Python's work, and threads would only contend for the GIL.
_ROWS_FOR_THREADS = 30_000


class ChiSquare(NamedTuple):
    """The result of `chi_square`."""

    statistic: float
    degrees_of_freedom: int
    p_value: float


def _tabulate(arguments: dict[str, Any], counts: Any, sample_weight: Any, missing: str) -> Cells:
    require_one_form(list(arguments.values()), counts, sample_weight)
    if counts is not None:
        return from_table(read_counts(counts, "counts", 2)[0])
    (first, second), weights = read_variables(arguments, sample_weight, missing)
    return cross_tabulate(first, second, weights)


@shares_parameters(entropy)
def mutual_information(
    x: Any = None,
    y: Any = None,
    *,
    counts: Any = None,
    sample_weight: Any = None,
    missing: str = "keep",
    base: float = 2,
) -> float:
    """The mutual information I(X; Y) of two discrete variables.

    This is also the information gain of an attribute `x` about a class `y`: H(Y) - H(Y | X).

    Parameters
    ----------
    x, y : sequence or table
        Observations, paired by position. A table stands for its columns' joint variable.
    counts : 2-D array
        Instead of observations, their contingency table, with a row for each label of `x`.

    Examples
    --------
    >>> mutual_information(["晴", "晴", "雨", "雨"], [1, 1, 0, 0])
    1.0
    """
    unit = nats_per_unit(base)
    return _tabulate({"x": x, "y": y}, counts, sample_weight, missing).mutual_information() / unit


information_gain = mutual_information


@shares_parameters(entropy)
def conditional_entropy(
    values: Any = None,
    given: Any = None,
    *,
    counts: Any = None,
    sample_weight: Any = None,
    missing: str = "keep",
    base: float = 2,
) -> float:
    """H(values | given): the entropy of `values` that is left once `given` is known.

    Parameters
    ----------
    values, given : sequence or table
        Observations, paired by position. A table stands for its columns' joint variable.
    counts : 2-D array
        Instead of observations, their contingency table, with a row for each label of `values`.

    Examples
    --------
    >>> conditional_entropy([0, 1, 1, 1], given=["a", "a", "b", "b"])
    0.5
    """
    unit = nats_per_unit(base)
    cells = _tabulate({"values": values, "given": given}, counts, sample_weight, missing)
    given_totals = cells.column_totals.take(cells.columns)
    return max(0.0, -divergence_of(cells.weights, cells.total, given_totals, cells.total)) / unit


@shares_parameters(mutual_information)
def gain_ratio(
    x: Any = None,
    y: Any = None,
    *,
    counts: Any = None,
    sample_weight: Any = None,
    missing: str = "keep",
) -> float:
    """The information gain of attribute `x` about class `y`, over the entropy of `x`.

    It is 0 for a constant attribute.

    Examples
    --------
    >>> gain_ratio(["a", "b", "c", "d"], [0, 0, 1, 1])
    0.5
    """
    cells = _tabulate({"x": x, "y": y}, counts, sample_weight, missing)
    split_information = entropy_of(cells.row_totals, cells.total)
    return min(cells.mutual_information() / split_information, 1.0) if split_information else 0.0


@shares_parameters(mutual_information)
def gini_gain(
    x: Any = None,
    y: Any = None,
    *,
    counts: Any = None,
    sample_weight: Any = None,
    missing: str = "keep",
) -> float:
    """The fall in the Gini impurity of class `y` when each label of `x` gets a branch.

    Examples
    --------
    >>> gini_gain(["a", "a", "b", "b"], [0, 0, 1, 1])
    0.5
    """
    cells = _tabulate({"x": x, "y": y}, counts, sample_weight, missing)
    in_branch = cells.weights / cells.row_totals.take(cells.rows)
    overall = cells.column_totals.take(cells.columns) / cells.total
    return max(0.0, float((cells.weights / cells.total * (in_branch - overall)).sum()))


@shares_parameters(mutual_information)
def chi_square(
    x: Any = None,
    y: Any = None,
    *,
    counts: Any = None,
    sample_weight: Any = None,
    missing: str = "keep",
    correction: bool = False,
) -> ChiSquare:
    """Pearson's test that two discrete variables are independent.

    Weights and `counts` are numbers of cases, and labels with none are left out.

    Parameters
    ----------
    correction : bool, default=False
        Apply Yates's continuity correction to a 2 × 2 table.

    Examples
    --------
    >>> statistic, degrees_of_freedom, p_value = chi_square(counts=[[30, 10], [10, 30]])
    >>> statistic, degrees_of_freedom, round(p_value, 8)
    (20.0, 1, 7.74e-06)
    """
    cells = _tabulate({"x": x, "y": y}, counts, sample_weight, missing)
    n_rows, n_columns = (int(np.count_nonzero(m)) for m in (cells.row_totals, cells.column_totals))
    freedom = (n_rows - 1) * (n_columns - 1)
    if not freedom:
        return ChiSquare(0.0, 0, 1.0)
    row_shares = cells.row_totals.take(cells.rows) / cells.total
    column_totals = cells.column_totals.take(cells.columns)
    expected = row_shares * column_totals
    excess = cells.weights - expected
    with np.errstate(over="ignore"):
        statistic = float((excess / column_totals * (excess / row_shares)).sum())
    if len(expected) < n_rows * n_columns:  # An empty cell adds its expected count.
        statistic += max(0.0, float(excess.sum()))
    if correction and freedom == 1:
        deviation = abs(float(excess[0]))  # The same in all four cells.
        statistic *= (1 - 0.5 / deviation) ** 2 if deviation > 0.5 else 0.0
    return ChiSquare(statistic, freedom, float(chdtrc(freedom, statistic)))


@shares_parameters(entropy)
def mutual_information_matrix(
    X: Any,
    *,
    sample_weight: Any = None,
    missing: str = "keep",
    base: float = 2,
    n_jobs: int | None = None,
) -> Any:
    """The mutual information of every two discrete columns, with their entropies on the diagonal.

    A data frame gives a square frame of its library, and any other table an array.
    ``missing="drop"`` leaves rows out pair by pair, and a pair with no row left gets NaN.

    Parameters
    ----------
    X : table
        Columns of labels.
    n_jobs : int, optional
        Threads to use; every core by default.

    Examples
    --------
    >>> mutual_information_matrix([["a", 0], ["a", 0], ["b", 0], ["c", 1]]).round(3)
    array([[1.5  , 0.811],
           [0.811, 0.811]])
    """
    unit, drop = nats_per_unit(base), drops_missing(missing)
    source = open_table(X)
    require_distinct(source.names or [])
    columns = label_columns(source, "X")
    weights = read_weights(sample_weight, source.n_rows)
    matrix = np.empty((len(columns), len(columns)))

    def fill_row(i: int) -> None:
        for j in range(i, len(columns)):
            pool.checkpoint()
            x, y = columns[i], columns[j]
            cells = cross_tabulate(x, y, without_missing([x, y], weights) if drop else weights)
            matrix[i, j] = matrix[j, i] = cells.mutual_information() if cells.total else np.nan

    seconds = 3e-10 * source.n_rows * matrix.size if source.n_rows > _ROWS_FOR_THREADS else 0
    with Pool(n_jobs, seconds) as pool:
        pool.map(fill_row, range(len(columns)))
    matrix /= unit
    if source.library is None:
        return matrix
    names = source.names or map(str, range(len(columns)))
    table = make_table(dict(zip(names, matrix, strict=True)), source.library)
    if source.library == "pandas":
        table.index = table.columns = X.columns
    return table
