"""The capacity of a discrete memoryless channel."""

from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy
from sklearn.exceptions import ConvergenceWarning

from bitgrove._warnings import warn
from bitgrove.info._counts import nats_per_unit, read_counts

_LONGEST_STEP = 1e12
_MOVES_PER_DOUBLING = 100
_TINY = float(np.finfo(np.float64).tiny)


class Capacity(NamedTuple):
    """The result of `channel_capacity`."""

    capacity: float
    input_distribution: np.ndarray


class _Guess(NamedTuple):
    """An input distribution. The capacity lies between its rate and its largest divergence."""

    logs: np.ndarray
    shares: np.ndarray
    divergences: np.ndarray  # Of each input's outputs from the overall output distribution.
    rate: float


def channel_capacity(
    channel: Any, *, base: float = 2, tol: float = 1e-7, max_iter: int = 100_000
) -> Capacity:
    """The most information that one use of a channel can carry, by the Blahut–Arimoto algorithm.

    Parameters
    ----------
    channel : 2-D array
        P(output | input), with a row for each input. Each row sums to 1.
    base : float
        Of the logarithm: 2 gives bits, ``math.e`` nats.
    tol : float
        Stop once the true capacity is proven to be at most this much above the result.
    max_iter : int
        Stop after this many steps, with a warning that gives the remaining gap.

    Returns
    -------
    capacity : float
    input_distribution : ndarray
        The input probabilities that reach it.

    Examples
    --------
    >>> capacity, inputs = channel_capacity([[1, 0], [0.5, 0.5]])
    >>> round(capacity, 6), inputs.round(4)
    (0.321928, array([0.6, 0.4]))
    """
    unit = nats_per_unit(base)
    if not isinstance(tol, Real) or not float(tol) > 0:
        raise ValueError(f"tol must be a positive number, not {tol!r}.")
    if not isinstance(max_iter, Integral) or max_iter < 1:
        raise ValueError(f"max_iter must be a positive integer, not {max_iter!r}.")
    best = _blahut_arimoto(_read_channel(channel), tol * unit, max_iter)
    gap = (best.divergences.max() - best.rate) / unit
    if gap > tol:
        warn(
            f"After {max_iter} steps the capacity may still be {gap:.2g} higher. Raise max_iter "
            "or tol.",
            ConvergenceWarning,
        )
    return Capacity(max(0.0, best.rate) / unit, best.shares)


def _read_channel(channel: Any) -> np.ndarray:
    matrix = read_counts(channel, "channel", 2)[0]
    sums = matrix.sum(axis=1)
    worst = np.abs(sums - 1).argmax()
    if abs(sums[worst] - 1) > 1e-5:
        raise ValueError(
            f"Row {worst} of channel sums to {sums[worst]:.6g}, not 1. Give each input a row of "
            "output probabilities: transpose the matrix, or divide each row by its sum."
        )
    return matrix / sums[:, None]


def _blahut_arimoto(channel: np.ndarray, tolerance: float, max_iter: int) -> _Guess:
    negative_entropies = xlogy(channel, channel).sum(axis=1)

    def evaluate(logs: np.ndarray) -> _Guess:
        logs = logs - logs.max()
        shares = np.exp(logs)
        shares /= shares.sum()
        divergences = negative_entropies - channel @ np.log(np.maximum(shares @ channel, _TINY))
        return _Guess(logs, shares, divergences, float(shares @ divergences))

    # The classic step of 1 never lowers the rate, but crawls. A longer move is kept if the rate is
    # still rising where it ends. The step doubles until a move fails, and from then on each run of
    # kept moves gathers momentum.
    best, step = evaluate(np.zeros(len(channel))), 1.0
    move, n_kept, has_failed = np.zeros(len(channel)), 0, False
    for _ in range(max_iter):
        if best.divergences.max() - best.rate <= tolerance:
            break
        momentum = n_kept / (n_kept + 3) if has_failed else 0
        move = step * (best.divergences - best.rate) + momentum * move
        guess = evaluate(best.logs + move)
        slope = guess.shares @ (move * (guess.divergences - guess.rate))
        if (step == 1 and not momentum) or (slope > 0 and guess.rate >= best.rate - 1e-15):
            best, n_kept = guess, n_kept + 1
            if not momentum or n_kept % _MOVES_PER_DOUBLING == 0:
                step = min(step * 2, _LONGEST_STEP)
        else:
            step, n_kept, has_failed = max(step / 4, 1.0), 0, True
    return best
