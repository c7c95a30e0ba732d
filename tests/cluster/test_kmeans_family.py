"""What every model with numeric centres has to do, from every kind of start."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitgrove.cluster import BisectingKMeans, KMeans, KMedians, MiniBatchKMeans

MODELS = [KMeans, MiniBatchKMeans, BisectingKMeans, KMedians]
STARTS = ["k-means++", "k-means||", "canopy", "random"]
LAYOUTS = [np.asarray, sparse.csr_array]
# Multiples of 1/1024 survive a shift without rounding.
X = np.round(make_blobs(600, 4, centers=6, cluster_std=0.3, random_state=0)[0] * 1024) / 1024
RANDOM_START = "Repeating a row changes which rows the seeded draws pick."


@parametrize_with_checks(
    [MiniBatchKMeans(n_init=2), BisectingKMeans(), KMedians(n_init=2)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": RANDOM_START,
        "check_sample_weight_equivalence_on_sparse_data": RANDOM_START,
    },
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_distances_to_the_centres(make, layout):
    model = pickle.loads(pickle.dumps(make(5, random_state=0).fit(layout(X))))
    metric, power = ("cityblock", 1) if make is KMedians else ("euclidean", 2)
    distances = cdist(X + 1, model.cluster_centers_, metric)
    assert_allclose(model.transform(layout(X + 1)), distances)
    assert_allclose(model.score_samples(layout(X + 1)), -distances.min(axis=1))
    assert model.score(layout(X + 1)) == pytest.approx(-(distances.min(axis=1) ** power).sum())


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize("init", STARTS)
@pytest.mark.parametrize(("shift", "scale"), [(1e8, 1), (0, 1e-4), (0, 2.0**-700), (0, 2.0**700)])
def test_offset_and_unit_do_not_matter(make, init, shift, scale):
    plain, moved = (
        make(6, init=init, n_init=1, random_state=0).fit(rows) for rows in (X, X * scale + shift)
    )
    assert np.mean(moved.labels_ == plain.labels_) > 0.99
    assert np.abs(moved.transform(X * scale + shift) / scale - plain.transform(X)).mean() < 0.05


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize("init", STARTS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("n_distinct", [1, 4])
def test_more_clusters_than_distinct_points_stops_and_warns(make, init, layout, n_distinct):
    rows = layout((X[:n_distinct] / 3).repeat(51, axis=0))
    with pytest.warns(ConvergenceWarning, match=rf"distinct clusters \({n_distinct}\)"):
        model = make(20, init=init, n_init=1, random_state=0).fit(rows)
    assert model.cluster_centers_.shape == (20, 4)
    assert model.inertia_ < 1e-12


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize("init", STARTS)
def test_rows_without_weight_attract_no_centre(make, init):
    rows = np.vstack([X + 1e3, X[:40]])
    model = make(5, init=init, n_init=1, random_state=0)
    model.fit(rows, sample_weight=np.arange(640) >= 600)
    assert model.cluster_centers_.max() < 20


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("make", "init"),
    [(KMeans, "k-means||"), (KMeans, "canopy"), *((make, "k-means++") for make in MODELS[1:])],
)
def test_same_bits_at_any_thread_count(make, init):
    random = np.random.default_rng(0)
    rows, weights = random.normal(size=(40_000, 11)).astype(np.float32), random.random(40_000)
    first, *others = (
        make(9, init=init, max_iter=4, random_state=0, n_jobs=n).fit(rows, sample_weight=weights)
        for n in (1, 2, 7)
    )
    for other in others:
        assert_array_equal(other.cluster_centers_, first.cluster_centers_)
        assert_array_equal(other.labels_, first.labels_)
        assert other.inertia_ == first.inertia_


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize("cells", [["a", "b"], [1.0, None]])
def test_strings_and_gaps_point_to_gower(make, cells):
    with pytest.raises(ValueError, match=r"(?i)城市.*gower"):
        make(1).fit(pd.DataFrame({"x": [1, 2], "城市": cells}))


@pytest.mark.parametrize("make", MODELS)
def test_verbose_shows_a_bar(make, capsys):
    make(4, verbose=True, random_state=0).fit(X)
    assert make.__name__ in capsys.readouterr().err


def finds_every_centre(model, truth):
    """The centroid index is zero: each true centre is the nearest to one of the model's."""
    return len(set(cdist(model.cluster_centers_, truth).argmin(axis=1))) == len(truth)


@pytest.mark.parametrize("name", ["sipu_s1", "sipu_a3", "sipu_unbalance"])
def test_true_centres_are_found_as_often_as_by_scikit_learn(name, data_dir):
    frame = pd.read_csv(data_dir / "shapes" / f"{name}.csv")
    truth, rows = frame.groupby("target").mean().to_numpy(), frame[["x0", "x1"]].to_numpy(float)

    def count(make, init):
        models = (make(len(truth), init=init, n_init=10, random_state=seed) for seed in range(4))
        return sum(finds_every_centre(model.fit(rows), truth) for model in models)

    theirs = count(sklearn.cluster.KMeans, "k-means++")
    assert theirs > 0
    for init in STARTS[:3]:
        assert count(KMeans, init) >= theirs, init


@pytest.mark.parametrize("Model", [KMeans, KMedians])
@pytest.mark.parametrize("shape", [(40, 3), (40, 21), (300, 100)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_prediction_names_a_value_that_is_not_finite(Model, shape, dtype):
    rows = np.random.default_rng(0).normal(size=shape).astype(dtype)
    model = Model(len(rows) // 4, max_iter=2, random_state=0).fit(rows)
    expected = model.predict(rows)
    for value, name in (np.nan, "a missing value .NaN."), (-np.inf, "infinity"):
        rows[37, 2] = value
        with pytest.raises(ValueError, match=f"'x2' holds {name} in row 37"):
            model.predict(rows)
    rows[37, 2] = np.finfo(dtype).max
    assert (model.predict(rows)[:37] == expected[:37]).all()
