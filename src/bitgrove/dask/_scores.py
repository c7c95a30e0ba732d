"""Accuracy and R², from a few sums of each partition."""

from typing import Any

import numpy as np
from distributed import Client

from bitgrove._input import read_targets
from bitgrove._input.targets import check_total_weight, read_some_weights
from bitgrove.dask._lazy import share
from bitgrove.dask._partitions import Place, locating, read_partitions
from bitgrove.tree._model import Classifying
from bitgrove.tree._targets import held_out_targets


def score_partitions(client: Client, model: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """What ``model.score`` gives on all the rows."""
    partitions = read_partitions(client, X, y, sample_weight)
    arguments = map(list, zip(*partitions, strict=True))
    sent = client.compute(share(model))
    found = client.gather(client.map(_summarize, *arguments, model=sent, pure=False))
    weights = np.array([weight for weight, _ in found])
    with np.errstate(over="ignore"):
        check_total_weight(total := weights.sum())
    parts = weights[weights > 0] / total
    means = np.array([means for weight, means in found if weight > 0])
    if isinstance(model, Classifying):
        return float(np.average(means, weights=parts))
    exponents, centres, *squares = means.transpose(1, 0, 2)
    shifts = (exponents - exponents.max(axis=0)).astype(np.int32)
    centres, (variances, errors) = np.ldexp(centres, shifts), np.ldexp(squares, 2 * shifts)
    centres = centres - centres[0]  # So that a constant target has no variance at all.
    variance, error = parts @ (variances + (centres - parts @ centres) ** 2), parts @ errors
    # As in scikit-learn, a constant target scores 1 if it is met and otherwise 0.
    unexplained = np.divide(error, variance, out=(error > 0).astype(float), where=variance > 0)
    return float(1 - unexplained.mean())


def _summarize(place: Place, X: Any, y: Any, sample_weight: Any, model: Any) -> tuple[float, Any]:
    """The rows' weight; and the share that is right, or else the outputs' `_find_moments`."""
    classifies = isinstance(model, Classifying)
    with locating(place.number, place.start):
        weights = read_some_weights(sample_weight, place.n_rows)
        if classifies:
            truths = held_out_targets(y, place.n_rows, model._classes, "").values
        else:
            truths = read_targets(y, place.n_rows)
        if truths.shape[1] != model.n_outputs_:
            raise ValueError(
                f"y has {truths.shape[1]} output(s), and the forest predicts {model.n_outputs_}."
            )
        averages = model._average(X)
    weight = place.n_rows if weights is None else float(weights.sum())
    if not weight:
        return 0, None
    if classifies:
        firsts = np.cumsum([0, *map(len, model._classes[:-1])])
        chosen = np.column_stack([shares.argmax(axis=1) for shares in model._by_output(averages)])
        return weight, np.average((chosen + firsts == truths).all(axis=1), weights=weights)
    return weight, _find_moments(truths, averages, weights)


def _find_moments(truths: np.ndarray, predicted: np.ndarray, weights: Any) -> np.ndarray:
    """A power of two in which no square overflows; and in that unit, mean, variance and error."""
    if weights is not None:
        weights = weights / weights.max()
        truths, predicted, weights = (each[weights > 0] for each in (truths, predicted, weights))
    sizes = np.maximum(np.abs(truths), np.abs(predicted))
    exponents = np.frexp(sizes.max(axis=0, initial=np.finfo(float).tiny))[1]
    truths, predicted = np.ldexp(truths, -exponents), np.ldexp(predicted, -exponents)
    centre = truths[0] + np.average(truths - truths[0], 0, weights)
    squares = [np.average((truths - other) ** 2, 0, weights) for other in (centre, predicted)]
    return np.array([exponents, centre, *squares])
