"""The mutual information of each column with a target."""

from numbers import Integral
from typing import Any

import numpy as np

from bitgrove._core.info import counting
from bitgrove._docstrings import shares_parameters
from bitgrove._input import read_labels, read_targets, read_weights
from bitgrove._input.parameters import read_random_state
from bitgrove._interrupt import interruptible
from bitgrove._threads import Pool, blocks
from bitgrove.feature_selection._estimators import Estimator, make_continuous
from bitgrove.feature_selection._features import Features
from bitgrove.info._cells import cross_tabulate
from bitgrove.info._labels import Labels, to_labels

# A shorter task is mostly Python's work, and threads would only contend for the GIL.
_SECONDS_FOR_THREADS = 1e-4


@interruptible
def mutual_info_classif(
    X: Any,
    y: Any,
    *,
    discrete_features: Any = "auto",
    n_neighbors: int = 3,
    copy: bool = True,
    random_state: Any = None,
    n_jobs: int | None = None,
    sample_weight: Any = None,
) -> np.ndarray:
    """Estimate each column's mutual information with a class, in nats.

    Discrete columns are counted. Continuous ones get the nearest-neighbour estimate of Ross
    (2014), or 0 where that is negative. A missing value is one more value that a column can take.

    Parameters
    ----------
    X : table
        An array, a sparse matrix or a data frame, which may hold strings, times and gaps.
    y : sequence
        The class of each row.
    discrete_features : "auto", bool, list of names or positions, or a mask
        Which columns of numbers are labels. "auto" means all if `X` is sparse, and otherwise none.
        String and categorical columns are always discrete.
    n_neighbors : int
        More neighbours give less variance and more bias.
    copy : bool
        A hint without effect: `X` is never changed.
    random_state : int, RandomState or None
        Seeds the slight noise that parts equal values of a continuous variable.
    n_jobs : int or None
        Threads. None uses every core. The result does not depend on it.
    sample_weight : sequence
        How many times each row counts. Every column must then be discrete.

    Returns
    -------
    ndarray of shape (n_columns,)

    Examples
    --------
    >>> X = {"天气": ["晴", "晴", "雨", "雨"], "有风": ["是", "否", "是", "否"]}
    >>> mutual_info_classif(X, [1, 1, 0, 0]).round(3)
    array([0.693, 0.   ])
    """
    _check_neighbors(n_neighbors)
    features = Features(X, discrete_features)
    classes, codes = read_labels(y, features.n_rows)
    target = Labels(_only_column(codes), len(classes[0]))
    weights = read_weights(sample_weight, features.n_rows)
    if features.discrete.all():
        return _count_columns(features, target, weights, n_jobs)
    if weights is not None:
        raise ValueError(
            f"Column {features.names[features.discrete.argmin()]!r} is continuous, and its "
            "estimate cannot use sample_weight. Bin it and list it in discrete_features."
        )
    return _estimate_columns(features, target, n_neighbors, random_state, n_jobs)


@shares_parameters(mutual_info_classif)
@interruptible
def mutual_info_regression(
    X: Any,
    y: Any,
    *,
    discrete_features: Any = "auto",
    n_neighbors: int = 3,
    copy: bool = True,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Estimate each column's mutual information with a continuous target, in nats.

    Continuous columns get the first estimator of Kraskov, Stögbauer and Grassberger (2004), and
    discrete ones that of Ross (2014).

    Parameters
    ----------
    y : sequence
        The target of each row: a number.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
    >>> scores = mutual_info_regression(X, X[:, 0] ** 2, random_state=0)
    >>> (scores > 1).tolist()
    [True, False]
    """
    _check_neighbors(n_neighbors)
    features = Features(X, discrete_features)
    target = _only_column(read_targets(y, features.n_rows))
    if n_neighbors >= features.n_rows and not features.discrete.all():
        raise ValueError(
            f"n_neighbors is {n_neighbors}, but X has only {features.n_rows} rows. It must be "
            "less than the number of rows."
        )
    return _estimate_columns(features, target, n_neighbors, random_state, n_jobs)


def _check_neighbors(n_neighbors: int) -> None:
    if not isinstance(n_neighbors, Integral) or n_neighbors < 1:
        raise ValueError(f"n_neighbors must be a positive integer, not {n_neighbors!r}.")


def _only_column(outputs: np.ndarray) -> np.ndarray:
    if outputs.shape[1] > 1:
        raise ValueError(f"y has {outputs.shape[1]} columns. Score against one at a time.")
    return outputs[:, 0]


def _open_pool(n_jobs: int | None, features: Features, seconds_each: float) -> Pool:
    worthwhile = seconds_each > _SECONDS_FOR_THREADS
    return Pool(n_jobs, seconds_each * len(features.names) if worthwhile else 0)


def _count_columns(
    features: Features, target: Labels, weights: np.ndarray | None, n_jobs: int | None
) -> np.ndarray:
    class_totals = counting.count(target.codes, target.n_levels, weights)

    def count_dense(j: int) -> float:
        return cross_tabulate(to_labels(features.column(j)), target, weights).mutual_information()

    def count_sparse(j: int) -> float:
        # One weighted row for each class stands for all the zeros that are not stored.
        rows, values = features.stored(j)
        classes = target.codes[rows]
        stored = np.ones(len(rows)) if weights is None else weights[rows]
        zeros = np.maximum(class_totals - counting.count(classes, target.n_levels, stored), 0)
        x = to_labels(np.concatenate([values, np.zeros(len(zeros))]))
        y = Labels(np.concatenate([classes, np.arange(len(zeros), dtype=np.int32)]), len(zeros))
        return cross_tabulate(x, y, np.concatenate([stored, zeros])).mutual_information()

    dense = features.sparse is None
    with _open_pool(n_jobs, features, 3e-9 * features.n_rows if dense else 0) as pool:
        return np.array(
            pool.map(count_dense if dense else count_sparse, range(len(features.names)))
        )


def _estimate_columns(
    features: Features,
    y: Labels | np.ndarray,
    n_neighbors: int,
    random_state: Any,
    n_jobs: int | None,
) -> np.ndarray:
    generator = read_random_state(random_state)
    continuous = np.flatnonzero(~features.discrete).tolist()
    noise = _draw_noise(generator, features.n_rows, len(continuous))
    noise_of = dict(zip(continuous, noise, strict=True))
    target = y if isinstance(y, Labels) else make_continuous(y, generator.standard_normal(len(y)))

    def estimate(j: int) -> float:
        if j in noise_of:
            return estimator.estimate(make_continuous(features.floats(j), noise_of[j]), target)
        return estimator.estimate(to_labels(features.column(j)), target)

    with _open_pool(n_jobs, features, 6e-8 * features.n_rows) as pool:
        estimator = Estimator(features.n_rows, int(n_neighbors), pool)
        return np.array(pool.map(estimate, range(len(features.names))))


def _draw_noise(generator: np.random.RandomState, n_rows: int, n_columns: int) -> np.ndarray:
    """Draw row by row, as scikit-learn does, so that one seed parts ties in the same way."""
    noise = np.empty((n_columns, n_rows))
    for start, stop in blocks(n_rows, 2**16 // (n_columns + 1) + 8):
        noise[:, start:stop] = generator.standard_normal((stop - start, n_columns)).T
    return noise
