"""``choose_k``: fit a clusterer for several counts, score each, and pick one."""

import warnings
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import stdtrit
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_scalar
from tqdm import tqdm

from bitgrove._input import make_table
from bitgrove._input.frames import is_instance
from bitgrove._input.parameters import read_random_state
from bitgrove._limits import MAX_REPEATS
from bitgrove._warnings import warn
from bitgrove.cluster._references import find_reference
from bitgrove.cluster._trials import Trial, mean_silhouette
from bitgrove.distance._metric import Items, Metric

_CRITERIA = ("auto", "silhouette", "gap", "bic")
_DEFAULT_LARGEST = 10
# The chance of finding structure in a reference, over all counts together.
_FALSE_ALARMS = 0.01
# The spread of fewer references is so uncertain that even the clearest gain is not significant.
_LEAST_REFERENCES = 5
# No reference has quite the data's outline, so among many rows tiny gains are significant.
_LEAST_GAIN = 0.02
# Kaufman and Rousseeuw's bound for "no substantial structure".
_WEAK_SILHOUETTE = 0.25
_SQUARES_LIMIT = 1e290


@dataclass(frozen=True)
class ClusterChoice:
    """What `choose_k` found.

    Attributes
    ----------
    table : table
        One row a count: ``k``, ``sse``, ``silhouette``, ``gap``, its standard error ``gap_se``,
        ``bic`` if the estimator has one, and ``chosen``. What is not defined is NaN.
    k : int
        The pick.
    model : estimator
        A clone of the estimator, fitted with that count.
    has_structure : bool
        Whether the data show clusters at all.
    message : str
        The pick and its reason, in words.
    criterion : {"silhouette", "gap", "bic"}
        The score that was gone by.
    """

    table: Any
    k: int
    model: Any
    has_structure: bool
    message: str
    criterion: str


class NoStructureWarning(UserWarning):
    """The data fall into clusters no better than data made without any."""


def choose_k(
    estimator: Any,
    X: Any,
    ks: Iterable[int] | None = None,
    *,
    criterion: str = "auto",
    n_references: int = 10,
    sample_size: int | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> ClusterChoice:
    """Pick the number of clusters, and say whether there are any.

    Parameters
    ----------
    estimator : clusterer or Pipeline that ends in one
        It needs ``n_clusters`` or ``n_components``. Scores use its ``metric``, and in a pipeline
        are taken on what reaches the clusterer.
    X : whatever the estimator takes
    ks : iterable of int, optional
        The counts to try: by default 1 to 10. Without structure the pick is 1, if that is one.
    criterion : {"auto", "silhouette", "gap", "bic"}
        The highest silhouette; the fewest clusters whose gap is within a standard error of the
        highest; or the lowest BIC. "auto" is BIC where it exists, and else the silhouette.
    n_references : int, default=10
        Tables without clusters to fit for the gap statistic: 0 to skip it, or at least 5.
    sample_size : int, optional
        Take silhouettes among only this many random rows. Their time grows with its square.
    random_state : int, RandomState or None
        Seeds the references, the sample, and an estimator that has no seed of its own.
    n_jobs : int, optional
        Threads for the scores; every core by default. The estimator keeps its own setting.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    ClusterChoice

    Warns
    -----
    NoStructureWarning
        If the data show no clusters.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from bitgrove.cluster import KMeans, choose_k
    >>> X, _ = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> choose_k(KMeans(), X, random_state=0).k
    3
    """
    _check_options(criterion, n_references, sample_size)
    seed = int(read_random_state(random_state).randint(2**31 - 1))
    rng, library = np.random.default_rng(seed), _library(X)
    steps = clone(estimator).steps if isinstance(estimator, Pipeline) else [("", estimator)]
    if len(steps) > 1:
        before = Pipeline(steps[:-1])
        X, steps = before.fit_transform(X), [*before.steps, steps[-1]]
    trial = Trial.of(steps[-1][1], seed, n_jobs)
    metric, items = trial.read(X)
    counts = _read_counts(ks, len(items))
    has_bic = hasattr(trial.estimator, "bic")
    draw = find_reference(X, trial.metric) if n_references else None
    criterion = _settle_criterion(criterion, has_bic, draw is not None)

    # One cluster is always fitted: it is what the other counts have to improve on.
    tried = sorted({1, *counts})
    n_tables = 1 + n_references * (draw is not None)
    with tqdm(total=n_tables, desc="choose_k") if verbose else nullcontext() as bar:
        advance = (lambda: None) if bar is None else bar.update
        models, labelings, sse, bic = trial.fit_all(X, tried)
        rows = None if sample_size is None else rng.permutation(len(items))[:sample_size]
        silhouette = np.array([mean_silhouette(metric, items, c, rows, n_jobs) for c in labelings])
        if draw is not None:
            _require_squares(sse[0], metric, items)
        advance()
        references: list[tuple[np.ndarray, np.ndarray]] = []
        while draw is not None and len(references) < n_references:
            with warnings.catch_warnings(action="ignore"):  # They are not about the user's data.
                references.append(trial.fit_all(draw(rng), tried)[2:])
            advance()

    columns = {"k": np.array(tried), "sse": sse, "silhouette": silhouette}
    if references:
        reference_sse, reference_bic = np.array(references).transpose(1, 0, 2)
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.log(reference_sse) - np.log(sse)
            columns["gap"], columns["gap_se"] = _mean_and_error(logs)
            has_structure = _gains((reference_bic - bic) / len(items) if has_bic else logs)
    else:
        columns["gap"], columns["gap_se"] = np.full((2, len(tried)), np.nan)
        has_structure = bool(bic.argmin() if has_bic else (silhouette > _WEAK_SILHOUETTE).any())
    if has_bic:
        columns["bic"] = bic
    columns = {name: values[np.isin(tried, counts)] for name, values in columns.items()}

    k = 1 if not has_structure and 1 in counts else _pick(columns, criterion)
    message = _explain(k, counts, criterion, has_structure, bool(references), has_bic)
    if not has_structure:
        warn(message, NoStructureWarning)
    model = models[tried.index(k)]
    if isinstance(estimator, Pipeline):
        model = clone(estimator).set_params(steps=[*steps[:-1], (steps[-1][0], model)])
    table = make_table(columns | {"chosen": columns["k"] == k}, library)
    return ClusterChoice(table, k, model, has_structure, message, criterion)


def _require_squares(total: float, metric: Metric, items: Items) -> None:
    """Squares that overflow or vanish would pass for data without structure."""
    if _SQUARES_LIMIT > total > 1 / _SQUARES_LIMIT:
        return
    if total or metric.paired(items, items.take(np.zeros(len(items), np.intp))).any():
        raise ValueError(
            f"The squared distances in X add up to {total:.3g}, which is too near the limits of "
            "float64 for the gap statistic. Change the unit of X, or pass n_references=0."
        )


def _mean_and_error(by_reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    spread = by_reference.std(axis=0, ddof=1)
    return by_reference.mean(axis=0), spread * np.sqrt(1 + 1 / len(by_reference))


def _gains(gaps: np.ndarray) -> bool:
    """Whether some count's gap is above that of one cluster, by more than chance."""
    gain, error = _mean_and_error(gaps[:, 1:] - gaps[:, :1])
    margin = stdtrit(len(gaps) - 1, 1 - _FALSE_ALARMS / max(len(gain), 1)) * error
    return bool(((gain > np.maximum(margin, _LEAST_GAIN)) | np.isposinf(gain)).any())


def _pick(columns: dict[str, np.ndarray], criterion: str) -> int:
    """The best count above 1. A score that is not defined loses."""
    several = columns["k"] > 1
    scores = -columns["bic"] if criterion == "bic" else columns[criterion]
    scores = np.where(np.isnan(scores), -np.inf, scores)[several]
    slack = np.nan_to_num(columns["gap_se"][several][scores.argmax()]) if criterion == "gap" else 0
    return int(columns["k"][several][np.argmax(scores >= scores.max() - slack)])


def _explain(
    k: int, counts: list[int], criterion: str, has_structure: bool, by_gap: bool, has_bic: bool
) -> str:
    reason = {
        "silhouette": "has the highest silhouette",
        "gap": "is the least count whose gap is within a standard error of the highest",
        "bic": "has the lowest BIC",
    }[criterion]
    if has_structure:
        edge = " It is the largest count tried, so try more." if k == counts[-1] else ""
        return f"k = {k} {reason}.{edge}"
    evidence = f"no silhouette is above {_WEAK_SILHOUETTE}"
    if by_gap:
        evidence = "splitting them gains no more than splitting data made without clusters"
    elif has_bic:
        evidence = "one component has the lowest BIC"
    pick = f" k = {k} {reason}, but its clusters only divide the data up." if k > 1 else ""
    return f"The data show no cluster structure up to k = {counts[-1]}: {evidence}.{pick}"


def _library(X: Any) -> str | None:
    frames = {"pandas": "DataFrame", "polars": "DataFrame", "pyarrow": "Table"}
    return next((name for name, cls in frames.items() if is_instance(X, name, cls)), None)


def _check_options(criterion: Any, n_references: Any, sample_size: Any) -> None:
    if criterion not in _CRITERIA:
        raise ValueError(f"criterion must be one of {_CRITERIA}, not {criterion!r}.")
    check_scalar(n_references, "n_references", Integral, min_val=0, max_val=MAX_REPEATS)
    if 0 < n_references < _LEAST_REFERENCES:
        raise ValueError(
            f"n_references={n_references} is too few to tell clusters from chance. Pass at least "
            f"{_LEAST_REFERENCES}, or 0 to skip the gap statistic."
        )
    if sample_size is not None:
        check_scalar(sample_size, "sample_size", Integral, min_val=3)


def _settle_criterion(criterion: str, has_bic: bool, has_gap: bool) -> str:
    if criterion == "bic" and not has_bic:
        raise ValueError("criterion='bic' needs an estimator with bic, such as GaussianMixture.")
    if criterion == "gap" and not has_gap:
        raise ValueError(
            "criterion='gap' needs references: a dense table, a named metric over its columns, "
            "and n_references above 0. Choose criterion='silhouette'."
        )
    return criterion if criterion != "auto" else "bic" if has_bic else "silhouette"


def _read_counts(ks: Any, n_rows: int) -> list[int]:
    if n_rows < 3:
        raise ValueError(f"choose_k needs at least 3 rows, but X has {n_rows}.")
    if ks is None:
        return list(range(1, min(_DEFAULT_LARGEST, n_rows - 1) + 1))
    if not isinstance(ks, Iterable):
        raise TypeError(f"ks must be the counts to try, such as range(1, 11), not {ks!r}.")
    counts = set()
    for k in ks:
        if not isinstance(k, Integral) or not 0 < int(k) < n_rows:
            raise ValueError(f"ks holds {k!r}, but X has room for 1 to {n_rows - 1} clusters.")
        counts.add(int(k))
    if not counts - {1}:
        raise ValueError("ks must hold a count above 1, such as range(1, 11) does.")
    return sorted(counts)
