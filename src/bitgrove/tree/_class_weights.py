"""Row weights that follow from the weights of classes."""

from typing import Any

import numpy as np

from bitgrove.tree._targets import Targets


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
