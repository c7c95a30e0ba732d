"""Rows for clusterers. Each function gives a label, and a call that loads the rows."""

from functools import partial

import numpy as np
from scipy import sparse

from . import datasets
from .interfaces import FORMS


def after(change, load):
    return change(load())


def changed(suffix, change, points):
    label, load = points
    return f"{label}-{suffix}", partial(after, change, load)


def in_form(form, points):
    """The same rows through another interface."""
    return changed(form, FORMS[form], points)


def by_first_column(X):
    return X[X[:, 0].argsort()]


def in_order(points):
    return changed("sorted", by_first_column, points)


def five_values(X):
    return np.clip(np.rint(X / X.std(axis=0)), -2, 2) / 3


def tied(points):
    """Each column takes five values, so that in few columns nearly every row is a repeat."""
    return changed("tied", five_values, points)


def blobs(n_rows, n_columns, n_blobs=10):
    load = partial(datasets.blobs, n_rows, n_columns, n_blobs, "float64")
    return f"blobs-{n_rows}x{n_columns}", load


def noise(n_rows, n_columns):
    return f"noise-{n_rows}x{n_columns}", partial(datasets.noise, n_rows, n_columns, "float64")


def sparse_rows(n_rows, n_columns):
    shape, generator = (n_rows, n_columns), np.random.default_rng(0)
    return sparse.random_array(shape, density=20 / n_columns, format="csr", rng=generator)


def scattered(n_rows, n_columns):
    """Sparse rows with about 20 values each."""
    return f"sparse-{n_rows}x{n_columns}", partial(sparse_rows, n_rows, n_columns)


def first_rows(n_rows, load, *arguments):
    return load(*arguments)[:n_rows].copy()


def real(name, n_rows, dtype="float64"):
    """The first rows of a real table's numbers."""
    return f"{name}-{n_rows}", partial(first_rows, n_rows, datasets.real_points, name, dtype)


def as_array(X):
    """For a peer that takes nothing else."""
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def weights_for(X, weighted):
    return datasets.fractional_weights(X.shape[0]) if weighted else None
