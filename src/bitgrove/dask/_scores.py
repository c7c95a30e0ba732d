"""Accuracy and R², from a few sums of each partition."""

from typing import Any

import numpy as np
from distributed import Client

from bitgrove._input.targets import check_total_weight, read_some_weights
from bitgrove.dask._lazy import share
from bitgrove.dask._partitions import Place, locating, read_partitions
from bitgrove.tree._scores import (
    Classifier,
    accuracy,
    find_moments,
    join_r_squared,
    pair_labels,
    pair_numbers,
)


def score_partitions(client: Client, model: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """What ``model.score`` gives on all the rows."""
    partitions = read_partitions(client, X, y, sample_weight)
    arguments = map(list, zip(*partitions, strict=True))
    sent = client.compute(share(model))
    found = client.gather(client.map(_summarize, *arguments, model=sent, pure=False))
    weights = np.array([weight for weight, _ in found])
    with np.errstate(over="ignore"):
        check_total_weight(total := weights.sum())
    shares = weights[weights > 0] / total
    parts = [part for weight, part in found if weight > 0]
    if isinstance(model, Classifier):
        return float(np.average(parts, weights=shares))
    return join_r_squared(parts, shares, partitions[-1].place.stop)


@np.errstate(over="ignore")
def _summarize(place: Place, X: Any, y: Any, sample_weight: Any, model: Any) -> tuple[float, Any]:
    """The rows' weight, and their accuracy or moments."""
    classifies = isinstance(model, Classifier)
    pair, measure = (pair_labels, accuracy) if classifies else (pair_numbers, find_moments)
    with locating(place.number, place.start):
        truths, predicted = pair(y, model.predict(X))
        weights = read_some_weights(sample_weight, place.n_rows)
    weight = place.n_rows if weights is None else float(weights.sum())
    return weight, measure(truths, predicted, weights) if 0 < weight < np.inf else None
