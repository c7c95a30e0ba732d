"""The uncertainty of one variable."""

from functools import reduce
from typing import Any

import numpy as np

from bitgrove._core.info import counting
from bitgrove._core.info import shares as kernel
from bitgrove._docstrings import shares_parameters
from bitgrove._input.parameters import read_floats
from bitgrove.info._counts import (
    entropy_of,
    gini_of,
    nats_per_unit,
    read_counts,
    require_one_form,
)
from bitgrove.info._labels import join, read_variables


def self_information(probability: Any, *, base: float = 2) -> Any:
    """The surprise of an event, -log p, for one probability or an array of them.

    Parameters
    ----------
    probability : float or array-like
        From 0 to 1.
    base : float, default=2
        The base of the logarithm.

    Examples
    --------
    >>> self_information(0.125)
    3.0
    """
    unit = nats_per_unit(base)
    shares = read_floats(probability, "probability")
    surprise = np.empty(shares.shape)
    if not kernel.surprise(shares.ravel(), unit, surprise.reshape(-1)):
        outside = ~((shares >= 0) & (shares <= 1))
        raise ValueError(
            f"probability holds {shares[outside][0]}, which is not between 0 and 1. Divide counts "
            "by their sum."
        )
    return surprise if surprise.ndim else float(surprise)


def entropy(
    values: Any = None,
    *,
    counts: Any = None,
    sample_weight: Any = None,
    missing: str = "keep",
    base: float = 2,
) -> float:
    """The Shannon entropy of a discrete variable.

    Parameters
    ----------
    values : sequence or table
        Observations: labels of any type but fractional numbers. Each row of a table is one
        observation of its columns' joint variable.
    counts : sequence or dict
        Instead of `values`, the count or probability of each label. They need not sum to 1.
    sample_weight : sequence
        How many times each row counts.
    missing : {"keep", "drop"}
        Whether missing values are one more label, or their rows are left out.
    base : float
        The base of the logarithm: 2 gives bits, ``math.e`` nats.

    Examples
    --------
    >>> entropy(["是", "否", "否", "是"])
    1.0
    >>> round(entropy(counts=[0.1, 0.9]), 6)
    0.468996
    """
    unit = nats_per_unit(base)
    return entropy_of(*_distribution({"values": values}, counts, 1, sample_weight, missing)) / unit


@shares_parameters(entropy)
def joint_entropy(
    *variables: Any,
    counts: Any = None,
    sample_weight: Any = None,
    missing: str = "keep",
    base: float = 2,
) -> float:
    """The entropy of several variables taken together, H(X, Y, ...).

    Parameters
    ----------
    *variables : sequence or table
        Observations of each variable, paired by position.
    counts : array
        Instead of observations, their counts or probabilities, with one axis for each variable.

    Examples
    --------
    >>> joint_entropy(["a", "a", "b", "b"], [0, 1, 0, 1])
    2.0
    """
    unit = nats_per_unit(base)
    named = {f"variable {i + 1}": values for i, values in enumerate(variables or [None])}
    return entropy_of(*_distribution(named, counts, None, sample_weight, missing)) / unit


@shares_parameters(entropy)
def gini(
    values: Any = None, *, counts: Any = None, sample_weight: Any = None, missing: str = "keep"
) -> float:
    """The Gini impurity, 1 - Σp²: the chance that two draws differ.

    Examples
    --------
    >>> gini(counts=[0.5, 0.5])
    0.5
    """
    return gini_of(*_distribution({"values": values}, counts, 1, sample_weight, missing))


def _distribution(
    arguments: dict[str, Any], counts: Any, ndim: int | None, sample_weight: Any, missing: str
) -> tuple[np.ndarray, float]:
    """The weight of each joint label, and their sum."""
    require_one_form(list(arguments.values()), counts, sample_weight)
    if counts is not None:
        array, total = read_counts(counts, "counts", ndim)
        return array.ravel(), total
    variables, weights = read_variables(arguments, sample_weight, missing)
    labels = reduce(join, variables)
    totals = counting.count(labels.codes, labels.n_levels, weights)
    return totals, float(totals.sum())
