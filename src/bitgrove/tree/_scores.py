"""The ``score`` of classifiers and regressors, with y and weights read as ``fit`` reads them."""

from typing import Any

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
        predicted = self.predict(X)
        classes, codes = read_labels(y, len(predicted))
        predicted = _by_output(predicted, codes.shape[1])
        labels = np.column_stack([own.take(j) for own, j in zip(classes, codes.T, strict=True)])
        label, prediction = labels[0, :1].tolist()[0], predicted[0, :1].tolist()[0]
        if isinstance(label, str) != isinstance(prediction, str):
            raise ValueError(
                f"y holds labels such as {label!r}, but the model predicts ones such as "
                f"{prediction!r}. Give y the type that it had in fit."
            )
        return accuracy(labels, predicted, read_weights(sample_weight, len(labels)))


class Regressor(RegressorMixin):
    @shares_parameters(LABELLED_ROWS)
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of y's variance that the predictions explain, averaged over the outputs."""
        predicted = self.predict(X)
        truths = read_targets(y, len(predicted))
        predicted = _by_output(predicted, truths.shape[1])
        return r_squared(truths, predicted, read_weights(sample_weight, len(truths)))


def _by_output(predicted: np.ndarray, n_outputs: int) -> np.ndarray:
    predicted = predicted.reshape(len(predicted), -1)
    if predicted.shape[1] != n_outputs:
        raise ValueError(f"y has {n_outputs} output(s), and the model has {predicted.shape[1]}.")
    return predicted


def accuracy(labels: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> float:
    right = (labels == predicted).reshape(len(labels), -1).all(axis=1)
    return float(np.average(right, weights=weights))


@np.errstate(all="ignore")
def r_squared(
    truths: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """As scikit-learn's ``r2_score``, in units where the squares neither overflow nor vanish."""
    if len(truths) < 2:
        message = "R^2 score is not well-defined with less than two samples."
        warn(message, UndefinedMetricWarning)
        return np.nan
    if weights is not None:
        weights = weights / weights.max()
        truths, predicted, weights = (each[weights > 0] for each in (truths, predicted, weights))
    exponents = -np.frexp(np.abs(truths).max(axis=0))[1]
    truths, predicted = np.ldexp(truths, exponents), np.ldexp(predicted, exponents)
    errors = np.average((truths - predicted) ** 2, axis=0, weights=weights)
    truths = truths - truths[0]  # A constant then has no variance, not even by rounding.
    centred = truths - np.average(truths, axis=0, weights=weights)
    variances = np.average(centred**2, axis=0, weights=weights)
    return float(np.mean(np.where(variances > 0, 1 - errors / variances, errors == 0)))
