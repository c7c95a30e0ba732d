"""Gaussian mixtures."""

import warnings
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, require

MIXTURE = Group("mixture", "EM iterations from one start", "Mean log likelihood", floor=4)


def first_rows(n_rows, load, *arguments):
    return load(*arguments)[:n_rows].copy()


def mixture(library, X, threads, form, n_components, iterations) -> Trial:
    identity = np.eye(X.shape[1], dtype=X.dtype)
    precisions = {
        "full": np.tile(identity, (n_components, 1, 1)),
        "tied": identity,
        "diag": np.ones_like(X[:n_components]),
        "spherical": np.ones(n_components, X.dtype),
    }
    model = require(f"{library}.mixture").GaussianMixture(
        n_components,
        covariance_type=form,
        tol=0,
        reg_covar=1e-3,
        max_iter=iterations,
        weights_init=np.full(n_components, 1 / n_components, X.dtype),
        means_init=X[np.random.default_rng(0).choice(len(X), n_components, replace=False)],
        precisions_init=precisions[form],
        **({"n_jobs": threads} if library == "bitgrove" else {}),
    )

    def run():
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return model.fit(X)

    return Trial(run, lambda model: float(model.lower_bound_), steps=lambda model: model.n_iter_)


LETTER = "letter-5000x16", partial(first_rows, 5000, datasets.real_points, "letter", "float64")
DNA = "dna-3186x180", partial(datasets.real_points, "dna", "float64")
PLANE = "blobs-20000x2", partial(datasets.blobs, 20_000, 2, 5, "float64")
NOISE = "noise-5000x32-float32", partial(datasets.noise, 5000, 32, "float32")
FASHION = (
    "fashion_mnist-2000x784",
    partial(first_rows, 2000, datasets.fashion_points, "t10k", "float64"),
)
EVERY_FORM = ("full", "tied", "diag", "spherical")
MIXTURES = {"bitgrove": partial(mixture, "bitgrove"), "scikit-learn": partial(mixture, "sklearn")}

WORKLOADS = [
    *(
        Workload(
            MIXTURE,
            f"{label}-{form}-k{k}",
            load,
            MIXTURES,
            {"form": form, "n_components": k, "iterations": iterations},
        )
        for (label, load), k, iterations, forms in [
            (PLANE, 5, 10, ["full"]),
            (LETTER, 26, 5, EVERY_FORM),
            (NOISE, 8, 5, ["full"]),
            (DNA, 8, 5, EVERY_FORM),
            (FASHION, 5, 3, ["full"]),
            (FASHION, 10, 10, ["diag", "spherical"]),
        ]
        for form in forms
    ),
]
