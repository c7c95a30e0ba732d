"""Counts and probabilities as users give them, and the sums of logarithms over them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bitgrove._core.info import shares as kernel
from bitgrove._input.parameters import read_floats
from bitgrove._threads import blocks

# Short sums round little, and BLAS adds this few terms on one thread, in one order.
_BLOCK = 8192


def nats_per_unit(base: float) -> float:
    if not isinstance(base, (int, float, np.number)) or not 1 < base < math.inf:
        raise ValueError(
            f"base must be a number above 1, such as 2 for bits or math.e for nats, not {base!r}."
        )
    return math.log(base)


def read_counts(counts: Any, argument: str, ndim: int | None) -> tuple[np.ndarray, float]:
    """Counts or probabilities, and their positive sum. ``ndim=None`` takes any array."""
    array = read_floats(list(counts.values()) if isinstance(counts, Mapping) else counts, argument)
    if not array.size or not array.ndim or array.ndim != (ndim or array.ndim):
        raise ValueError(
            f"{argument} must be a non-empty {f'{ndim}-D ' if ndim else ''}array, but it has the "
            f"shape {array.shape}."
        )
    total, valid = kernel.add_up(array.ravel())
    if not valid:
        raise ValueError(f"{argument} holds {array.min()}, but every entry must be 0 or more.")
    if not 0 < total < math.inf:
        raise ValueError(f"{argument} sums to {total}, but the sum must be positive and finite.")
    return array, total


def require_one_form(observations: list[Any], counts: Any, sample_weight: Any) -> None:
    """A measure takes either observations or ``counts``."""
    if counts is not None and any(given is not None for given in [*observations, sample_weight]):
        raise TypeError("counts= stands in for the observations and their weights. Pass only one.")


def _in_blocks(array: np.ndarray) -> list[np.ndarray]:
    array = np.ascontiguousarray(array)
    return [array[start:stop] for start, stop in blocks(len(array), _BLOCK)]


def entropy_of(counts: np.ndarray, total: float) -> float:
    """In nats."""
    return max(0.0, sum(kernel.entropy(block, total) for block in _in_blocks(counts)))


def divergence_of(
    p: np.ndarray, p_total: float, q: np.ndarray, q_total: float, to_average: bool = False
) -> float:
    """The sum of p × log(p / q) over the shares, or that of both against their average."""
    pairs = zip(_in_blocks(p), _in_blocks(q), strict=True)
    return sum(kernel.divergence(a, p_total, b, q_total, to_average) for a, b in pairs)


def gini_of(counts: np.ndarray, total: float) -> float:
    shares = (block / total for block in _in_blocks(counts))
    return sum(float(block @ (1 - block)) for block in shares)
