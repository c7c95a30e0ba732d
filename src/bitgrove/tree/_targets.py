"""What a tree is to predict, in the form that the grower reads."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bitgrove._input import read_labels, read_targets
from bitgrove._limits import require_at_most
from bitgrove._warnings import warn

# Beyond this, sums of squares could overflow or vanish, so values are scaled by a power of two.
_SAFE_EXPONENT = 100
_LARGEST_TARGET = 1e300
# If every row has its own class all cuts tie, so the tree is a chain and takes cubic time.
MAX_RARE_CLASSES = 5000


@dataclass(frozen=True)
class Targets:
    # [row, output]: class numbers that run on from one output to the next, or numbers.
    values: np.ndarray
    # For each output. None in regression.
    classes: list[np.ndarray] | None = None
    # The numbers are the user's times 2**-exponent.
    exponent: int = 0

    @property
    def n_classes(self) -> int:
        return sum(map(len, self.classes or ()))

    def impurity_exponent(self, criterion: str) -> int:
        """Impurities of these numbers, times 2 to this power, are those of the user's."""
        return self.exponent * (2 if criterion == "squared_error" else 1)

    def in_order(self, order: np.ndarray) -> "Targets":
        return replace(self, values=self.values[order])

    def beside(self, predictions: np.ndarray) -> "Targets":
        """The numbers in a unit that also suits these predictions, which are in the user's."""
        values = np.ldexp(self.values, self.exponent)
        exponent = safe_exponent(max(np.abs(values).max(), np.abs(predictions).max()))
        return Targets(np.ldexp(values, -exponent), exponent=exponent)

    def as_given(self) -> np.ndarray:
        """The labels or numbers of y, in one dimension if there is one output."""
        if self.classes is None:
            values = np.ldexp(self.values, self.exponent)
        else:
            values = np.concatenate(self.classes)[self.values]
        return values[:, 0] if values.shape[1] == 1 else values

    def numbered_as(self, classes: list[np.ndarray]) -> "Targets":
        """The same labels, numbered by the classes of an earlier fit. New ones are -1."""
        assert self.classes is not None
        numbers: list[int] = []
        first = 0
        for own, known in zip(self.classes, classes, strict=True):
            number_of = {label: first + k for k, label in enumerate(known.tolist())}
            numbers += [number_of.get(label, -1) for label in own.tolist()]
            first += len(known)
        return Targets(np.array(numbers, np.int32)[self.values], classes)

    def class_order(self) -> np.ndarray | None:
        """The rows sorted by class, in which order the grower needs a single output."""
        if self.classes is None or len(self.classes) > 1:
            return None
        narrow = self.values[:, 0].astype(np.min_scalar_type(self.n_classes))  # for a radix sort
        return np.argsort(narrow, kind="stable").astype(np.int32)

    def rank(self) -> np.ndarray:
        ranks = [np.unique(output, return_inverse=True)[1] for output in self.values.T]
        return np.ascontiguousarray(np.column_stack(ranks), np.uint32)


def safe_exponent(largest: float) -> int:
    """The power of two to divide by, which is 0 for values of any ordinary size."""
    exponent = math.frexp(largest)[1]
    return exponent if abs(exponent) > _SAFE_EXPONENT else 0


def class_targets(y: Any, n_rows: int) -> Targets:
    targets = _read_classes(y, n_rows)
    assert targets.classes is not None
    warn_of_quantity(targets.classes, n_rows)
    return targets


def warn_of_quantity(classes: list[np.ndarray], n_rows: int) -> None:
    n_classes = max(map(len, classes))
    if n_classes > n_rows / 2:
        way_out = "It looks like an ID or a quantity: choose another target, or use a regressor."
        require_at_most(n_classes, MAX_RARE_CLASSES, "y", "classes of under two rows each", way_out)
    if len(classes) == 1 and n_rows > 20 and len(classes[0]) > round(n_rows / 2):
        warn(
            "The number of unique classes is greater than 50% of the number of samples. "
            "If y is a quantity, use a regressor.",
        )


def held_out_targets(
    y: Any, n_rows: int, classes: list[np.ndarray] | None, criterion: str
) -> Targets:
    """Targets to test a fitted model on, whose classes are given."""
    if classes is None:
        return number_targets(y, n_rows, criterion, fitting=False)
    targets = _read_classes(y, n_rows)
    return targets.numbered_as(classes) if targets.values.shape[1] == len(classes) else targets


def _read_classes(y: Any, n_rows: int) -> Targets:
    classes, codes = read_labels(y, n_rows)
    if len(classes) > 1:
        codes = codes + np.cumsum([0, *map(len, classes[:-1])], dtype=np.int32)
    return Targets(np.ascontiguousarray(codes), classes)


def number_targets(y: Any, n_rows: int, criterion: str, *, fitting: bool = True) -> Targets:
    values = read_targets(y, n_rows)
    lowest, highest = values.min(), values.max()
    if criterion == "poisson" and lowest < 0:
        raise ValueError(f"Poisson loss needs y >= 0, but some values are negative: {lowest}.")
    if criterion == "poisson" and fitting and not values.any(axis=0).all():
        raise ValueError("Poisson loss needs a positive sum of y, but an output is all zero.")
    if max(-lowest, highest) > _LARGEST_TARGET:
        raise ValueError(f"y has values beyond ±{_LARGEST_TARGET}. Rescale it.")
    exponent = safe_exponent(max(-lowest, highest))
    return Targets(np.ldexp(values, -exponent) if exponent else values, exponent=exponent)
