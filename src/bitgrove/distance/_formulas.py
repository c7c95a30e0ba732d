"""The table of metrics on dense rows: how the kernel prepares the rows and measures them."""

from functools import lru_cache
from math import inf, log
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from bitgrove._core.distance.points import load_kernel

MIN_SHARE = 1e-4


class Formula(NamedTuple):
    """The arguments of the kernel's ``Measure``. The times are rough, and per byte of a row."""

    form: str
    step: str
    pair_seconds: float = 4e-10
    term_seconds: float = 6e-12
    rooted: bool = False
    factor: float = 1.0
    low: float = 0.0
    high: float = inf
    parameter: float = 0.0
    unit: float = 1.0


_EUCLIDEAN = Formula("finite", "squares", rooted=True)
# Half the squared distance of unit vectors is 1 - cos, without its cancellation.
_COSINE = Formula("direction", "squares", factor=0.5, high=2.0)
_NAN_EUCLIDEAN = Formula("with gaps", "known squares", 1e-9, 2e-11, rooted=True)

DISTANCES = {
    "euclidean": _EUCLIDEAN,
    "seuclidean": _EUCLIDEAN,
    "mahalanobis": _EUCLIDEAN,
    "sqeuclidean": Formula("finite", "squares"),
    "manhattan": Formula("finite", "absolute", term_seconds=1e-11),
    "chebyshev": Formula("finite", "largest", term_seconds=1e-11),
    "minkowski": Formula("finite", "powers", 2e-9, 1e-10, parameter=2.0),
    "canberra": Formula("finite", "canberra", term_seconds=5e-11),
    "braycurtis": Formula("finite", "bray curtis", 6e-10, 2e-11),
    "cosine": _COSINE,
    "correlation": _COSINE._replace(form="centred direction"),
    "haversine": Formula("sphere", "chords", 2e-9),
    "nan_euclidean": _NAN_EUCLIDEAN,
    "chi2": Formula("non-negative", "chi square", term_seconds=5e-11),
    "kl": Formula("log shares", "kl"),
    "psi": Formula("log shares", "psi", parameter=MIN_SHARE),
    "jensenshannon": Formula("entropy shares", "entropies", 1e-9, 8e-11, True, 0.5, high=log(2)),
}
SIMILARITIES = {
    "dot": Formula("finite", "products", low=-inf),
    "cosine": Formula("direction", "products", low=-1.0, high=1.0),
    "pearson": Formula("centred direction", "products", low=-1.0, high=1.0),
    "covariance": Formula("centred", "products", low=-inf),
}


def vector_kernel(dtype: np.dtype) -> ModuleType:
    return load_kernel("distance.vectors", dtype)


@lru_cache(256)
def compile_formula(formula: Formula, dtype: np.dtype) -> Any:
    """The kernel's ``Measure`` for a formula."""
    return vector_kernel(dtype).Measure(*formula)
