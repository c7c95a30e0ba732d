"""Gaussian mixtures."""

import warnings
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, require

from .kmeans import answers

MIXTURE = Group("mixture", "EM iterations from one start", "Mean log likelihood", floor=4)
DEFAULT = Group("mixture-default", "Default mixture fit", "Mean log likelihood", floor=4)
DENSITY = Group("mixture-predict", "Mixture prediction", "Mean answer", floor=2)


def first_rows(n_rows, load, *arguments):
    return load(*arguments)[:n_rows].copy()


def new_mixture(library, threads, form, n_components, **parameters):
    parameters |= {"n_jobs": threads} if library == "bitgrove" else {}
    make = require(f"{library}.mixture").GaussianMixture
    return make(n_components, covariance_type=form, reg_covar=1e-3, random_state=0, **parameters)


def fitting(model, X) -> Trial:
    def run():
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return model.fit(X)

    return Trial(run, lambda model: float(model.lower_bound_), steps=lambda model: model.n_iter_)


def default_fit(library, X, threads, form, n_components) -> Trial:
    return fitting(new_mixture(library, threads, form, n_components), X)


def prediction(library, X, threads, form, n_components, method, **options) -> Trial:
    return answers(new_mixture(library, threads, form, n_components, tol=1), method, X, **options)


def mixture(library, X, threads, form, n_components, iterations) -> Trial:
    identity = np.eye(X.shape[1], dtype=X.dtype)
    precisions = {
        "full": np.tile(identity, (n_components, 1, 1)),
        "tied": identity,
        "diag": np.ones_like(X[:n_components]),
        "spherical": np.ones(n_components, X.dtype),
    }
    model = new_mixture(
        library,
        threads,
        form,
        n_components,
        tol=0,
        max_iter=iterations,
        weights_init=np.full(n_components, 1 / n_components, X.dtype),
        means_init=X[np.random.default_rng(0).choice(len(X), n_components, replace=False)],
        precisions_init=precisions[form],
    )
    return fitting(model, X)


def both(job):
    return {"bitgrove": partial(job, "bitgrove"), "scikit-learn": partial(job, "sklearn")}


LETTER = "letter-5000x16", partial(first_rows, 5000, datasets.real_points, "letter", "float64")
DNA = "dna-3186x180", partial(datasets.real_points, "dna", "float64")
PLANE = "blobs-20000x2", partial(datasets.blobs, 20_000, 2, 5, "float64")
NOISE = "noise-5000x32-float32", partial(datasets.noise, 5000, 32, "float32")
FASHION = (
    "fashion_mnist-2000x784",
    partial(first_rows, 2000, datasets.fashion_points, "t10k", "float64"),
)
TINY = "blobs-100x4", partial(datasets.blobs, 100, 4, 3, "float64")
LONG = "blobs-1000000x3-float32", partial(datasets.blobs, 1_000_000, 3, 4, "float32")
WIDE = "blobs-500x5000", partial(datasets.blobs, 500, 5000, 4, "float64")
MANY = "blobs-10000x8", partial(datasets.blobs, 10_000, 8, 200, "float64")
EVERY_FORM = ("full", "tied", "diag", "spherical")
MIXTURES = both(mixture)


def density(method, points, form, k, variant="", **options):
    options |= {"form": form, "n_components": k, "method": method}
    label = f"{method}-{points[0]}-{form}-k{k}{variant}"
    return Workload(DENSITY, label, points[1], both(prediction), options)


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
            (TINY, 3, 5, ["full"]),
            (LONG, 4, 2, ["full"]),
            (WIDE, 4, 2, ["diag"]),
            (MANY, 200, 2, ["full"]),
        ]
        for form in forms
    ),
    *(
        Workload(DEFAULT, f"{label}-{form}-k{k}", load, both(default_fit), options)
        for (label, load), form, k in [(TINY, "full", 3), (LETTER, "full", 8), (DNA, "diag", 8)]
        for options in [{"form": form, "n_components": k}]
    ),
    *(density("predict_proba", LETTER, form, 26) for form in EVERY_FORM),
    density("predict", LONG, "full", 4),
    density("predict", DNA, "full", 8),
    density("score_samples", FASHION, "diag", 10),
    density("predict", LETTER, "full", 26, "-one-row", one_by_one=True),
]
WORKLOADS += [
    workload.on_one_thread()
    for workload in WORKLOADS
    if workload.group is MIXTURE
    and workload.label in ("letter-5000x16-full-k26", "dna-3186x180-diag-k8")
]
