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


def balancing_weights(targets: Targets, weights: np.ndarray | None) -> np.ndarray:
    """Row weights under which each class that occurs weighs the same, multiplied over outputs."""
    balanced = np.ones(len(targets.values))
    for labels in targets.values.T:
        totals = np.bincount(labels, weights)
        even = totals.sum() / np.count_nonzero(totals)
        balanced *= np.divide(even, totals, out=np.zeros(len(totals)), where=totals > 0)[labels]
    return balanced


def combine_weights(
    weights: np.ndarray | None, class_weight: Any, targets: Targets, *, by_weight: bool = False
) -> np.ndarray | None:
    """Multiply row weights by class weights. "balanced" counts rows, unless ``by_weight``."""
    if class_weight is None:
        return weights
    if isinstance(class_weight, str):
        combined = balancing_weights(targets, weights if by_weight else None)
    else:
        combined = _class_weights(class_weight, targets)
    with np.errstate(over="ignore"):
        combined = combined if weights is None else combined * weights
    if not 0 < combined.max() < np.inf:
        raise ValueError(
            "class_weight times sample_weight must be finite, and above zero for some row."
        )
    return combined


def _class_weights(class_weight: Any, targets: Targets) -> np.ndarray:
    """Row weights from a dict of class weights, or from a list with one dict an output."""
    assert targets.classes is not None
    tables = [class_weight] if isinstance(class_weight, dict) else class_weight
    if len(tables) != len(targets.classes) or not all(isinstance(t, dict) for t in tables):
        raise ValueError(
            f"class_weight needs one dict for each of the {len(targets.classes)} output(s) of y, "
            f"in a list if there are several, but it is {class_weight!r}."
        )
    for table, classes in zip(tables, targets.classes, strict=True):
        # A subset of rows may lack a class, so a stray key is a mistake only beside a gap.
        labels = set(classes.tolist())
        if table.keys() - labels and labels - table.keys():
            raise ValueError(
                f"class_weight has the keys {list(table)}, but y's classes are {classes.tolist()}."
            )
    of_class = np.array(
        [
            table.get(label, 1)
            for table, classes in zip(tables, targets.classes, strict=True)
            for label in classes.tolist()
        ],
        np.float64,
    )
    if not (np.isfinite(of_class) & (of_class >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative: {class_weight!r}.")
    return of_class[targets.values].prod(axis=1)
