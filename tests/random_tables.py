"""Seeded random tables with ties, gaps, categories and weights."""

import numpy as np
from scipy import sparse

from bitgrove.tree import DecisionTreeClassifier, DecisionTreeRegressor

CLASS_CRITERIA = ["gini", "entropy", "gain_ratio"]
CRITERIA = ["gini", "entropy", "squared_error", "absolute_error", "poisson"]


def make_tree(criterion, **parameters):
    kind = DecisionTreeClassifier if criterion in CLASS_CRITERIA else DecisionTreeRegressor
    return kind(criterion=criterion, **parameters)


def random_columns(rng, n_rows, n_columns, gaps=True):
    """Columns from two values up to all distinct, some skewed, some with gaps."""
    X = rng.normal(size=(n_rows, n_columns))
    for x in X.T:
        steps = rng.choice([0.4, 2, 20, 1e9])
        x[:] = np.round((x ** rng.choice([1, 3])) * steps) / steps
        if gaps and rng.random() < 0.4:
            x[rng.random(n_rows) < rng.choice([0.05, 0.5])] = np.nan
    return X


def random_targets(rng, X, criterion, n_outputs=1):
    """Targets that follow the columns strongly, weakly or not at all."""
    signal = np.tanh(np.nan_to_num(X, nan=1.5)) @ rng.normal(size=(X.shape[1], n_outputs))
    y = signal * rng.choice([0, 0.3, 5]) + rng.normal(size=signal.shape)
    if criterion in CLASS_CRITERIA:
        y = np.digitize(y, np.sort(np.quantile(y, rng.random(rng.choice([1, 1, 2, 11])))))
    elif criterion == "poisson":
        y = rng.poisson(np.exp(np.tanh(y))).astype(float)
        y[0] += 1
    elif rng.random() < 0.5:
        y = np.round(y**3)
    return y[:, 0] if n_outputs == 1 else y


def random_weights(rng, n_rows):
    """Ones, counts with zeros, or fractions."""
    weights = [np.ones(n_rows), rng.poisson(1, n_rows), rng.lognormal(0, 2, n_rows)][
        rng.integers(3)
    ]
    weights[0] = 1
    return weights.astype(float)


def random_sparse(shape, **options):
    """The same matrix each time. SciPy calls the seed ``rng`` only from version 1.15."""
    return sparse.random_array(shape, random_state=np.random.default_rng(0), **options)
