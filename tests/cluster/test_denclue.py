import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KernelDensity

from bitgrove.cluster import DENCLUE

pytestmark = pytest.mark.kernel


def density(X, bandwidth, points):
    """In rows, as DENCLUE counts it."""
    logarithms = KernelDensity(bandwidth=bandwidth, rtol=1e-6).fit(X).score_samples(points)
    return np.exp(logarithms) * len(X) * (2 * np.pi * bandwidth**2) ** (X.shape[1] / 2)


def level_set_labels(image, places, level):
    return ndimage.label(image >= level, np.ones((3,) * image.ndim))[0][tuple(places.T)]


def is_finer(fine, coarse):
    return len(set(zip(fine, coarse, strict=True))) == len(set(fine))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("n_columns", "n_rows", "width"), [(1, 60, 60), (2, 150, 22)])
def test_clusters_are_the_parts_of_a_level_set(seed, n_columns, n_rows, width):
    X = np.random.default_rng(seed).uniform(3, 3 + width, (n_rows, n_columns))
    shape = (8 * (width + 6),) * n_columns
    image = density(X, 1, np.argwhere(np.ones(shape)) / 8).reshape(shape)
    for level in (0.5, 1.2, 2, 3):
        for shortcut in (0, 0.5):
            model = DENCLUE(1, level, shortcut=shortcut).fit(X)
            assert_array_equal(model.attractor_labels_ >= 0, model.attractor_densities_ >= level)
            # The picture's pixels blur passes that are within a hair of the level.
            clear = model.attractor_densities_ > level * 1.02
            places, labels = (
                (model.attractors_[clear] * 8).round().astype(int),
                model.attractor_labels_[clear],
            )
            assert is_finer(level_set_labels(image, places, level * 1.01), labels)
            assert is_finer(labels, level_set_labels(image, places, level * 0.99))


@pytest.mark.parametrize("n_columns", [1, 2, 3, 7])
def test_rows_reach_the_attractors_of_plain_hill_climbing(n_columns):
    X = make_blobs(300, n_columns, centers=5, center_box=(-5, 5), random_state=0)[0]
    bandwidth, ends = 0.35 * n_columns**0.5, X
    for _ in range(300):
        influences = np.exp(-cdist(ends, X, "sqeuclidean") / (2 * bandwidth**2))
        ends = influences @ X / influences.sum(axis=1, keepdims=True)
    for shortcut, agreement in ((0, 0.98), (0.5, 0.85)):
        model = DENCLUE(bandwidth, shortcut=shortcut).fit(X)
        gaps = np.linalg.norm(model.attractors_[model.attractor_indices_] - ends, axis=1)
        assert (gaps < 0.1 * bandwidth).mean() >= agreement
        expected = density(X, bandwidth, model.attractors_)
        assert_allclose(model.attractor_densities_, expected, rtol=5e-3)


def test_defaults_join_many_attractors_into_curved_clusters():
    X, truth = make_moons(3000, noise=0.05, random_state=0)
    model = DENCLUE().fit(np.vstack([X, [[5, 5]]]))
    assert adjusted_rand_score(truth, model.labels_[:-1]) > 0.99
    assert model.labels_[-1] == -1
    assert len(model.attractors_) > 10


@pytest.mark.parametrize("shortcut", [0, 0.5])
def test_new_rows_climb_the_fitted_density(shortcut):
    X = make_blobs(400, centers=[[0, 0], [7, 0], [3, 7]], random_state=0)[0]
    model = DENCLUE(0.8, 10, shortcut=shortcut).fit(X)
    assert model.n_clusters_ == 3
    assert_array_equal(model.predict(X), model.labels_)
    new = ends = X + np.random.default_rng(0).normal(0, 0.7, X.shape)
    for _ in range(100):
        influences = np.exp(-cdist(ends, X, "sqeuclidean") / (2 * 0.8**2))
        ends = influences @ X / influences.sum(axis=1, keepdims=True)
    expected = model.attractor_labels_[cdist(ends, model.attractors_).argmin(axis=1)]
    assert (model.predict(new) == expected).mean() > 0.99
    assert model.predict([[30, 30], [1.7e308, -1.7e308]]).tolist() == [-1, -1]


def test_threads_do_not_change_a_bit():
    X = make_blobs(8000, 3, random_state=0)[0]
    one, three = (DENCLUE(n_jobs=n_jobs).fit(X) for n_jobs in (1, 3))
    assert_array_equal(one.attractors_, three.attractors_)
    assert_array_equal(one.labels_, three.labels_)


def test_extreme_levels_and_bandwidths():
    X = np.random.default_rng(0).random((50, 2))
    assert set(DENCLUE(noise_level=1e9).fit_predict(X)) == {-1}
    assert set(DENCLUE(1e300).fit_predict(X)) == {0}
    assert DENCLUE(1e-6, 1).fit(X).n_clusters_ == 50
    with pytest.raises(ValueError, match="raise the bandwidth"):
        DENCLUE(1e-300).fit(X)
