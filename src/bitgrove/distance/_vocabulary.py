"""The names that ``metric=`` takes, and the module that serves each.

Each module has a factory, ``build(name, params, X, Y) -> Resolved``. ``name`` is never an alias,
``params`` is a dict that it must not change, and ``Y`` may be None. The factory checks the
parameters, freezes whatever it estimates from X and Y together, and reads both.
"""

from collections.abc import Callable
from difflib import get_close_matches
from functools import cache
from importlib import import_module
from typing import Any

from scipy.sparse import issparse

from bitgrove.distance._given import build_callable
from bitgrove.distance._metric import Metric, Resolved, check_parameters

_NAMES = {
    "_vectors": (
        "euclidean sqeuclidean manhattan chebyshev minkowski seuclidean mahalanobis cosine "
        "canberra braycurtis correlation haversine nan_euclidean chi2 kl jensenshannon psi"
    ),
    "_sets": "hamming hamming_count jaccard dice rogerstanimoto russellrao sokalsneath yule",
    "_gower": "gower",
    "_strings": "levenshtein",
    "_series": "dtw",
    "_given": "precomputed",
}
MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}
ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "p": "minkowski",
    "matching": "hamming",
}


def resolve(metric: Any, params: dict[str, Any] | None, X: Any, Y: Any = None) -> Resolved:
    """The `Metric` for a name, a callable or a metric, with the items of X and of Y.

    Without Y, the items of X are given twice, as the same object.
    """
    params = params or {}
    if isinstance(metric, str):
        name = canonical_name(metric)
        module = MODULES[name]
        if module == "_vectors" and (issparse(X) or issparse(Y)):
            module = "_sparse"
        return factory(module)(name, params, X, Y)
    if isinstance(metric, Metric):
        check_parameters(metric.name, params)
        return metric.with_items(X, Y)
    if isinstance(getattr(metric, "metric_", None), Metric):
        raise TypeError(f"metric is a fitted {type(metric).__name__}. Pass its metric_ instead.")
    if callable(metric):
        return build_callable(metric, params, X, Y)
    raise TypeError(
        f"metric must be a name such as 'euclidean', or a function of two rows, not {metric!r:.80}."
    )


def canonical_name(name: str) -> str:
    """The metric that a name or an alias stands for."""
    if name in MODULES:
        return name
    if name in ALIASES:
        return ALIASES[name]
    close = get_close_matches(name.lower(), [*MODULES, *ALIASES], 1, 0.75)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise ValueError(
        f"metric={name!r} is not known.{hint} Choose from {', '.join(sorted(MODULES))}, or pass a "
        "function of two rows."
    )


@cache
def factory(module: str) -> Callable[[str, dict[str, Any], Any, Any], Resolved]:
    """A module's ``build``."""
    return import_module(f"bitgrove.distance.{module}").build
