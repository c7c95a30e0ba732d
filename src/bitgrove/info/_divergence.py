"""How far one distribution is from another."""

import math
from collections.abc import Mapping
from typing import Any

from bitgrove._docstrings import shares_parameters
from bitgrove._input.categories import plain_levels
from bitgrove._input.frames import is_instance
from bitgrove.info._counts import divergence_of, nats_per_unit, read_counts


def kl_divergence(p: Any, q: Any, *, base: float = 2) -> float:
    """The Kullback–Leibler divergence Σ p log(p / q). It is infinite if q rules out what p allows.

    Parameters
    ----------
    p, q : sequence, dict or pandas Series
        Counts or probabilities, each scaled to sum to 1. Dicts and Series are matched by label,
        and an absent label counts 0. Otherwise they are matched by position.
    base : float
        The base of the logarithm: 2 gives bits, ``math.e`` nats.

    Examples
    --------
    >>> kl_divergence({"是": 4}, {"否": 5, "是": 5})
    1.0
    """
    return _divergence(p, q, to_average=False) / nats_per_unit(base)


@shares_parameters(kl_divergence)
def js_divergence(p: Any, q: Any, *, base: float = 2) -> float:
    """The Jensen–Shannon divergence: the mean KL divergence of p and q from their average.

    It is symmetric and at most one bit. Its root is the Jensen–Shannon distance.

    Examples
    --------
    >>> js_divergence([1, 0], [0, 1])
    1.0
    """
    return min(_divergence(p, q, to_average=True) / 2, math.log(2)) / nats_per_unit(base)


def _divergence(p: Any, q: Any, to_average: bool) -> float:
    (p, p_total), (q, q_total) = map(read_counts, _align(p, q), "pq", (1, 1))
    if len(p) != len(q):
        raise ValueError(
            f"p has {len(p)} entries and q has {len(q)}. Give both one count for each label, or "
            "pass dicts of counts."
        )
    return max(0.0, divergence_of(p, p_total, q, q_total, to_average))


def _align(p: Any, q: Any) -> tuple[Any, Any]:
    if not (_is_labelled(p) and _is_labelled(q)):
        return p, q
    if not isinstance(p, Mapping) and not isinstance(q, Mapping) and p.index.equals(q.index):
        return p, q
    p, q = _by_label(p, "p"), _by_label(q, "q")
    labels = p | q
    return [p.get(label, 0) for label in labels], [q.get(label, 0) for label in labels]


def _is_labelled(counts: Any) -> bool:
    return isinstance(counts, Mapping) or is_instance(counts, "pandas", "Series")


def _by_label(counts: Any, argument: str) -> dict[Any, Any]:
    labels = plain_levels(list(counts.keys()))
    found = dict(zip(labels, (count for _, count in counts.items()), strict=True))
    if len(found) < len(labels):
        raise ValueError(f"{argument} lists a label twice. Add up its counts, or pass arrays.")
    return found
