"""The ``score`` of classifiers and regressors, with y and weights read as ``fit`` reads them."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import UndefinedMetricWarning

from bitgrove._docstrings import LABELLED_ROWS, shares_parameters
from bitgrove._input import read_labels, read_targets, read_weights
from bitgrove._warnings import warn


class Classifier(ClassifierMixin):
    @shares_parameters(LABELLED_ROWS)
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows, by weight, that are predicted rightly in every output."""
        labels, predicted = pair_labels(y, self.predict(X))
        return accuracy(labels, predicted, read_weights(sample_weight, len(labels)))


class Regressor(RegressorMixin):
    @shares_parameters(LABELLED_ROWS)
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of y's variance that the predictions explain, averaged over the outputs."""
        truths, predicted = pair_numbers(y, self.predict(X))
        return r_squared(truths, predicted, read_weights(sample_weight, len(truths)))


def pair_labels(y: Any, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The true and the predicted labels, as [row, output]."""
    classes, codes = read_labels(y, len(predicted))
    predicted = _by_output(predicted, codes.shape[1])
    labels = np.column_stack([own.take(j) for own, j in zip(classes, codes.T, strict=True)])
    label, prediction = labels[0, :1].tolist()[0], predicted[0, :1].tolist()[0]
    if isinstance(label, str) != isinstance(prediction, str):
        raise ValueError(
            f"y holds labels such as {label!r}, but the model predicts ones such as "
            f"{prediction!r}. Give y the type that it had in fit."
        )
    return labels, predicted


def pair_numbers(y: Any, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The true and the predicted numbers, as [row, output]."""
    truths = read_targets(y, len(predicted))
    return truths, _by_output(predicted, truths.shape[1])


def _by_output(predicted: np.ndarray, n_outputs: int) -> np.ndarray:
    predicted = predicted.reshape(len(predicted), -1)
    if predicted.shape[1] != n_outputs:
        raise ValueError(f"y has {n_outputs} output(s), and the model has {predicted.shape[1]}.")
    return predicted


def accuracy(labels: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> float:
    right = (labels == predicted).reshape(len(labels), -1).all(axis=1)
    return float(np.average(right, weights=weights))


def r_squared(
    truths: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """As scikit-learn's ``r2_score``, in units where the squares neither overflow nor vanish."""
    return join_r_squared([find_moments(truths, predicted, weights)], np.ones(1), len(truths))


class Moments(NamedTuple):
    """What R² needs of some rows, for each output. The unit is ``2 ** exponent``."""

    exponent: np.ndarray
    # The mean is their sum. Kept apart, they lose no digits to a large offset.
    first: np.ndarray
    offset: np.ndarray
    variance: np.ndarray
    # The mean squared error has a unit of its own, since predictions may be of any size.
    error_exponent: np.ndarray
    error: np.ndarray


@np.errstate(all="ignore")
def find_moments(truths: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None) -> Moments:
    """Some row must have weight."""
    if weights is not None:
        weights = weights / weights.max()
        truths, predicted, weights = (each[weights > 0] for each in (truths, predicted, weights))
    truths, predicted = (each.reshape(len(each), -1) for each in (truths, predicted))
    exponent = _find_exponent(truths)
    error_exponent = np.maximum(exponent, _find_exponent(predicted))
    misses = np.ldexp(truths, -error_exponent) - np.ldexp(predicted, -error_exponent)
    truths = np.ldexp(truths, -exponent)
    shifted = truths - truths[0]  # A constant then has no variance, not even by rounding.
    offset = np.average(shifted, 0, weights)
    variance, error = (np.average(each**2, 0, weights) for each in (shifted - offset, misses))
    return Moments(exponent, truths[0], offset, variance, error_exponent, error)


def _find_exponent(values: np.ndarray) -> np.ndarray:
    """Zeros get the lowest, so that they leave the choice of a unit to other groups."""
    largest = np.abs(values, dtype=float).max(axis=0, initial=np.finfo(float).smallest_subnormal)
    return np.asarray(np.frexp(largest)[1])


@np.errstate(all="ignore")
def join_r_squared(parts: list[Moments], shares: np.ndarray, n_rows: int) -> float:
    """R² of all the rows, from groups that have these shares of their weight."""
    if n_rows < 2:
        message = "R^2 score is not well-defined with less than two samples."
        warn(message, UndefinedMetricWarning)
        return np.nan
    each = Moments(*map(np.array, zip(*parts, strict=True)))
    unit = each.exponent.max(axis=0)
    firsts, offsets = np.ldexp([each.first, each.offset], each.exponent - unit)
    variances = np.ldexp(each.variance, 2 * (each.exponent - unit))
    errors = np.ldexp(each.error, 2 * (each.error_exponent - unit))
    means = firsts - firsts[0] + offsets
    variance, error = shares @ (variances + (means - shares @ means) ** 2), shares @ errors
    # As in scikit-learn, a constant target scores 1 if it is met and otherwise 0.
    return float(np.mean(np.where(variance > 0, 1 - error / variance, error == 0)))
