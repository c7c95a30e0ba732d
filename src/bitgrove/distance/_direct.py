"""A short cut for arrays, when the call is small or reads each row only a few times.

Reading the tables and packing the targets would then take longer than measuring. The kernel checks
the rows as it goes. Anything amiss gives None, and is left for the general route to explain.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from bitgrove._input.arrays import KERNEL_DTYPES
from bitgrove._input.columns import LARGEST_PLAIN_INTEGER, has_large_integers
from bitgrove._threads import INLINE_SECONDS, Pool, check_n_jobs
from bitgrove.distance._blocks import new_matrix
from bitgrove.distance._formulas import DISTANCES, SIMILARITIES, compile_formula, vector_kernel
from bitgrove.distance._sets import SET_METRICS, measure_small
from bitgrove.distance._strings import measure_few_words
from bitgrove.distance._vectors import SCALED_METRICS, settle_parameter
from bitgrove.distance._vocabulary import ALIASES

# With more values than this on the shorter side, it would not stay in the cache.
_SHORT_VALUES = 1 << 16
_FEW_ROWS = 4
# A smaller square is negative, or may have lost digits.
_LEAST_SQUARE = 1e-280
_SECONDS_PER_BYTE = 1e-10
_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)


@lru_cache(256)
def _find_measures(name: str, similarity: bool, p: float | None = None) -> dict[np.dtype, Any]:
    """The kernel's measure for each type, unless the metric depends on the data."""
    name, formulas = ALIASES.get(name, name), SIMILARITIES if similarity else DISTANCES
    if name not in formulas or name in (*SCALED_METRICS, "covariance"):
        return {}
    kind, parameter = settle_parameter(name, {} if p is None else {"p": p})
    formula = formulas[kind]._replace(parameter=parameter) if parameter else formulas[kind]
    return {dtype: compile_formula(formula, dtype) for dtype in (_SINGLE, _DOUBLE)}


def measure_directly(
    metric: Any,
    params: dict[str, Any],
    X: Any,
    Y: Any,
    n_jobs: int | None,
    paired: bool = False,
    similarity: bool = False,
) -> np.ndarray | None:
    """All the results or the paired ones, or None."""
    if n_jobs is not None:
        check_n_jobs(n_jobs)
    if type(metric) is not str:
        return None
    if metric in SET_METRICS and type(X) is type(Y) is np.ndarray and not (params or paired):
        return measure_small(metric, X, Y, similarity)
    if metric == "levenshtein" and type(X) is type(Y) is list:
        return None if params or paired or similarity else measure_few_words(X, Y)
    if not params:
        measures = _find_measures(metric, similarity)
    elif metric == "minkowski" and len(params) == 1 and type(params.get("p")) in (int, float):
        measures = _find_measures(metric, similarity, params["p"])
    elif metric == "mahalanobis" and params.keys() == {"VI"} and not similarity and X is not Y:
        return _apply_inverse(X, Y, params["VI"], paired)
    else:
        return None
    if not measures:
        return None
    if type(X) is type(Y) is np.ndarray and (measure := measures.get(X.dtype)):
        out = measure.at_once(X, Y, paired, INLINE_SECONDS)
        if out is not None:
            return out
        if measure.can_read(X, Y, paired):
            return _stream(measure, X, Y, n_jobs, paired)
    if (X := _small_array(X)) is None or (Y := _small_array(Y)) is None:
        return None
    dtype = _SINGLE if X.dtype == Y.dtype == _SINGLE else _DOUBLE
    X, Y = np.ascontiguousarray(X, dtype), np.ascontiguousarray(Y, dtype)
    return measures[dtype].at_once(X, Y, paired, INLINE_SECONDS)


def _apply_inverse(X: Any, Y: Any, VI: Any, paired: bool) -> np.ndarray | None:
    """Mahalanobis distances for so few pairs that factoring VI would take far longer."""
    if (X := _small_array(X)) is None or (Y := _small_array(Y)) is None or X.ndim != 2:
        return None
    width = X.shape[1]
    fits = Y.shape[1:] == (width,) and type(VI) is np.ndarray and VI.shape == (width, width)
    if not (fits and X.size and Y.size and VI.dtype in KERNEL_DTYPES):
        return None
    if len(X) != len(Y) if paired else min(len(X), len(Y)) >= _FEW_ROWS:
        return None
    with np.errstate(all="ignore"):
        gaps = np.subtract(X if paired else X[:, None], Y, dtype=_DOUBLE)
        flat = gaps.reshape(-1, width)
        squares = np.vecdot(flat @ VI, flat)
        sound = squares.max() < np.inf and not flat[squares < _LEAST_SQUARE].any()
        out = np.sqrt(squares).astype(_SINGLE if X.dtype == Y.dtype == _SINGLE else _DOUBLE)
    return out.reshape(gaps.shape[:-1]) if sound else None


def _small_array(X: Any) -> np.ndarray | None:
    """A small array or list of lists, if it holds plain numbers."""
    if type(X) is list and X and type(X[0]) is list and len(X) * len(X[0]) <= _SHORT_VALUES:
        try:
            X = np.array(X)
        except ValueError:  # The rows differ in length.
            return None
        # NumPy has rounded any large integer that had floats beside it.
        if X.dtype == _DOUBLE and np.abs(X).max(initial=0) > LARGEST_PLAIN_INTEGER:
            return None
    plain = type(X) is np.ndarray and X.dtype in KERNEL_DTYPES
    return X if plain and X.size <= _SHORT_VALUES and not has_large_integers(X) else None


def _stream(
    measure: Any, X: np.ndarray, Y: np.ndarray, n_jobs: int | None, paired: bool
) -> np.ndarray | None:
    (n_short, n_long), width = sorted((len(X), len(Y))), X.shape[1]
    packs = vector_kernel(X.dtype).packs_rows(n_short, paired)
    if packs and (n_short * width > _SHORT_VALUES or n_long < 16 * n_short):
        return None
    shape = (len(X),) if paired else (len(X), len(Y))
    out = new_matrix(shape, X.dtype, "Pass the rows in batches, or use nearest_neighbors.")

    def run(start: int, stop: int) -> float:
        part = slice(start, stop)
        if len(X) < len(Y):
            return measure.stream(X, Y[part], out[:, part], paired, n_short)
        return measure.stream(X[part], Y[part] if paired else Y, out[part], paired, n_short)

    seconds = out.size * measure.seconds_per_pair(width) + (X.nbytes + Y.nbytes) * _SECONDS_PER_BYTE
    with Pool(n_jobs, seconds) as pool:
        bound = max(pool.map_ranges(run, n_long, seconds))
    return out if measure.trusts(bound) else None
