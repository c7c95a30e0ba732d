"""What a STING cell knows of an attribute, and what it infers from that.

The statistics of a union follow from those of its parts, so cells merge without their rows.
"""

import math
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy.special import ndtr

from bitgrove._state import Record

DISTRIBUTIONS = ("none", "normal", "uniform", "exponential")
NONE, NORMAL, UNIFORM, EXPONENTIAL = range(4)

_FEWEST_TO_TEST = 8
# The 99th percentile of chi-square with two degrees of freedom.
_CRITICAL_VALUE = 9.21
# The share of a parent's rows that may conflict with its distribution, as in the paper.
_MOST_CONFLICT = 0.05
# A child is like its parent if its mean and deviation are within so many standard errors.
_ALIKE_ERRORS = 4


@dataclass(frozen=True, eq=False)
class CellStatistics(Record):
    """One attribute, with an entry for each cell. Skewness and kurtosis serve the tests of fit."""

    mean: np.ndarray
    deviation: np.ndarray
    skewness: np.ndarray
    kurtosis: np.ndarray
    minimum: np.ndarray
    maximum: np.ndarray

    @classmethod
    def of_rows(cls, values: np.ndarray) -> Self:
        """Each row as a cell of its own."""
        values, zeros = values.astype(np.float64), np.broadcast_to(0.0, len(values))
        return cls(values, zeros, zeros, zeros, values, values)

    def take(self, cells: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[cells] for field in fields(self)))

    def followed_by(self, other: Self) -> Self:
        names = [field.name for field in fields(self)]
        return type(self)(*(np.r_[getattr(self, name), getattr(other, name)] for name in names))

    def merge(self, counts: np.ndarray | None, parents: np.ndarray) -> Self:
        """The statistics of the parents, each of which has a child."""
        totals = np.bincount(parents, counts)
        shares = (1 if counts is None else counts) / totals[parents]
        low, high = np.full(len(totals), np.inf), np.full(len(totals), -np.inf)
        np.minimum.at(low, parents, self.minimum)
        np.maximum.at(high, parents, self.maximum)
        # Moments are taken about the mean and in units of the range: none cancels or overflows.
        with np.errstate(over="ignore"):
            spans = np.where(high > low, high - low, 1)
        if not np.isfinite(spans).all():
            raise ValueError("The range of an attribute is too wide for float64. Rescale it.")
        span = spans[parents]
        gap, spread = (self.mean - low[parents]) / span, self.deviation / span
        mean = np.bincount(parents, shares * gap)
        gap -= mean[parents]
        square = gap * gap
        powers = [square, square * gap, square * square]
        if spread.any():
            second, third = spread**2, self.skewness * spread**3
            powers[0] = square + second
            powers[1] += 3 * gap * second + third
            powers[2] += 6 * square * second + 4 * gap * third + self.kurtosis * second**2
        second, third, fourth = (np.bincount(parents, shares * power) for power in powers)
        unit = np.where(second > 0, second, 1)
        spread = np.sqrt(second)
        skewness, kurtosis = third / unit / np.sqrt(unit), fourth / unit / unit
        return type(self)(low + mean * spans, spread * spans, skewness, kurtosis, low, high)

    @np.errstate(all="ignore")
    def test_distributions(self, counts: np.ndarray) -> np.ndarray:
        """Each bottom cell's likeliest distribution, unless its shape rejects that one too."""
        tail = (self.mean - self.minimum) / self.deviation
        width = (self.maximum - self.minimum) / self.deviation
        # The exponential of each fitted distribution's entropy: the least is the likeliest.
        entropies = [np.full_like(tail, (2 * np.pi * math.e) ** 0.5), width, math.e * tail]
        likeliest = np.argmin(entropies, axis=0)
        # Two measures of shape, each over its asymptotic variance. The first is Jarque and Bera's.
        misfits = [
            self.skewness**2 / 6 + (self.kurtosis - 3) ** 2 / 24,
            self.skewness**2 * 35 / 72 + (self.kurtosis - 1.8) ** 2 * 875 / 1152,
            (self.skewness - 2) ** 2 / 72 + (tail - 1) ** 2,
        ]
        fits = counts * np.choose(likeliest, misfits) <= _CRITICAL_VALUE
        testable = (counts >= _FEWEST_TO_TEST) & (self.deviation > 0)
        return np.where(fits & testable, likeliest + 1, NONE)

    def pass_distributions_up(
        self, counts: np.ndarray, distributions: np.ndarray, parents: np.ndarray, merged: Self
    ) -> np.ndarray:
        """The paper's rule: the commonest type among the children, unless too many conflict."""
        votes = np.array([np.bincount(parents, counts * (distributions == k)) for k in range(4)])
        commonest, totals = votes.argmax(axis=0), votes.sum(axis=0)
        slack = _ALIKE_ERRORS * merged.deviation[parents] / np.sqrt(counts)
        unlike = (np.abs(self.mean - merged.mean[parents]) > slack) | (
            np.abs(self.deviation - merged.deviation[parents]) > slack
        )
        conflict = np.where(np.bincount(parents, unlike) > 0, totals, totals - votes.max(axis=0))
        return np.where(conflict > _MOST_CONFLICT * totals, NONE, commonest)

    def overlaps(self, low: float, high: float) -> np.ndarray:
        return (self.maximum >= low) & (self.minimum <= high)

    @np.errstate(all="ignore")
    def share_within(self, low: float, high: float, distributions: np.ndarray) -> np.ndarray:
        """The estimated share of each cell's rows from ``low`` to ``high``.

        Where no distribution fits, it is the most that Cantelli's inequality allows.
        """
        edges = np.array([[low], [high]])
        scores, above = (edges - self.mean) / self.deviation, np.maximum(edges - self.minimum, 0)
        below_edges = [
            ndtr(scores),
            np.minimum(above / (self.maximum - self.minimum), 1),
            -np.expm1(-above / (self.mean - self.minimum)),
        ]
        bound = 1 / (1 + np.maximum(np.maximum(scores[0], -scores[1]), 0) ** 2)
        shares = np.choose(distributions, [bound, *(below[1] - below[0] for below in below_edges)])
        shares[(self.minimum >= low) & (self.maximum <= high)] = 1
        return np.where(self.overlaps(low, high), shares, 0)
