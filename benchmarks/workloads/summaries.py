"""BIRCH against scikit-learn, and CURE and CHAMELEON, which have no fast peer, at n and 10n."""

from functools import partial

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks import datasets, point_sets
from benchmarks.contest import Group, Trial, Workload, require
from benchmarks.point_sets import in_form, in_order, noise, scattered, tied

BIRCH = Group("birch", "BIRCH", "Subclusters", floor=10)
BIRCH_PREDICT = Group("birch-predict", "BIRCH prediction", "Mean label", floor=1)
CURE = Group("cure", "CURE at n and 10n", "ARI without the noise", floor=1)
CHAMELEON = Group("chameleon", "CHAMELEON at n and 10n", "ARI without the noise", floor=1)

STREAM_BATCH = 1000


def uneven_shapes(n_rows):
    """A large disc, two small ones and two long ellipses, as in CURE's paper. Noise is -1."""
    rng = np.random.default_rng(0)
    centres = np.array([[0, 0], [4.6, 1.1], [4.6, -1.1], [-2, 4.6], [3.5, 4.6]])
    axes = np.array([[3, 3], [0.7, 0.7], [0.7, 0.7], [2.3, 0.6], [2.3, 0.6]])
    y = rng.choice([0, 1, 2, 3, 4, -1], n_rows, p=[0.58, 0.06, 0.06, 0.14, 0.14, 0.02])
    angles, radii = rng.uniform(0, 2 * np.pi, n_rows), np.sqrt(rng.random((n_rows, 1)))
    X = centres[y] + axes[y] * radii * np.column_stack([np.cos(angles), np.sin(angles)])
    X[y < 0] = rng.uniform([-5, -4], [7, 6], (np.count_nonzero(y < 0), 2))
    return X, y


def new_birch(module, threads, **params):
    own = {"n_jobs": threads} if module == "bitgrove.cluster" else {}
    return partial(require(module).Birch, **params, **own)


def count_subclusters(model) -> float:
    return len(model.subcluster_centers_)


def birch_fit(module, X, threads, **params) -> Trial:
    new = new_birch(module, threads, **params)
    return Trial(lambda: new().fit(X), count_subclusters)


def birch_stream(module, X, threads, **params) -> Trial:
    new = new_birch(module, threads, **params)

    def run():
        model = new()
        for start in range(0, len(X), STREAM_BATCH):
            model.partial_fit(X[start : start + STREAM_BATCH])
        return model

    return Trial(run, count_subclusters)


def birch_predict(module, X, threads, batch) -> Trial:
    model = new_birch(module, threads)().fit(X[:5000])
    batches = [X[start : start + batch] for start in range(0, len(X), batch)[:200]]
    return Trial(lambda: np.concatenate([model.predict(rows) for rows in batches]), np.mean)


def fit_shapes(name, data, threads, **params) -> Trial:
    X, y = data
    model = getattr(require("bitgrove.cluster"), name)(5, random_state=0, n_jobs=threads, **params)
    return Trial(
        lambda: model.fit_predict(X), lambda got: adjusted_rand_score(y[y >= 0], got[y >= 0])
    )


def birch(label, load, contestant=birch_fit, group=BIRCH, **options) -> Workload:
    modules = {"bitgrove": "bitgrove.cluster", "scikit-learn": "sklearn.cluster"}
    contestants = {name: partial(contestant, module) for name, module in modules.items()}
    return Workload(group, label, load, contestants, options)


def blobs(n_rows, n_columns, dtype="float64"):
    return partial(datasets.blobs, n_rows, n_columns, 10, dtype)


def alone(group, name, label, n_rows, **options) -> Workload:
    ours = {"bitgrove": partial(fit_shapes, name)}
    return Workload(group, f"{label}_{n_rows}", partial(uneven_shapes, n_rows), ours, options)


def at_two_sizes(group, name, label, n_rows, **options) -> list[Workload]:
    return [alone(group, name, label, size, **options) for size in (n_rows, 10 * n_rows)]


WORKLOADS = [
    birch("blobs_500x4", blobs(500, 4)),
    birch("blobs_50000x2", blobs(50_000, 2)),
    birch("blobs_10000x50", blobs(10_000, 50, "float32"), threshold=6.5),
    birch("unmerged_3000x100", blobs(3000, 100)),
    birch("letter", partial(datasets.real_points, "letter", "float64"), threshold=1.5),
    birch("stream_20000x3", blobs(20_000, 3), birch_stream),
    birch(*point_sets.blobs(100, 4)),
    birch(*in_form("pandas", point_sets.blobs(10_000, 2))),
    birch(*in_order(point_sets.blobs(10_000, 2))),
    birch(*tied(point_sets.blobs(20_000, 3)), threshold=0.1),
    birch(*noise(500, 5000)),
    birch(*scattered(500, 5000)),
    birch(*point_sets.real("letter", 10_000), threshold=1.5).on_one_thread(),
    Workload(
        BIRCH, *point_sets.blobs(1_000_000, 2), {"bitgrove": partial(birch_fit, "bitgrove.cluster")}
    ),
    birch("batch", blobs(200_000, 3), birch_predict, BIRCH_PREDICT, batch=200_000),
    birch("rows", blobs(5000, 3), birch_predict, BIRCH_PREDICT, batch=1),
    *at_two_sizes(CURE, "CURE", "sampled", 100_000),
    *at_two_sizes(CURE, "CURE", "whole", 10_000, sample_size=None),
    alone(CURE, "CURE", "whole", 100, sample_size=None),
    alone(CHAMELEON, "Chameleon", "shapes", 100),
    *at_two_sizes(CHAMELEON, "Chameleon", "shapes", 10_000, noise_share=0.05),
]
