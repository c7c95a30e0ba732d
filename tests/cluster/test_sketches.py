"""Screening by 16-bit sketches changes no bit of any result."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bitgrove.cluster import KMeans, _sketches

pytestmark = [
    pytest.mark.kernel,
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]

SHAPES = {
    "noise": lambda X: X,
    "ties": np.rint,
    "twins": lambda X: X[np.arange(len(X)) % 23],
    "near twins": lambda X: X[np.arange(len(X)) % 7] + 1e-4 * X,
    "offset": lambda X: X + 1e4,
    "tiny": lambda X: X * 1e-11,
    "huge": lambda X: X * 1e9,
    "heavy tails": lambda X: X * np.exp(4 * X[:, :1]),
    "one column": lambda X: X * np.r_[1e5, np.ones(X.shape[1] - 1)],
    "placeholder": lambda X: np.vstack([X, np.full_like(X[:1], 1e30)]),
}


def assert_same_with_sketches(X, weights=None, **parameters):
    def fit(sketched):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(_sketches, "sketches_pay", lambda *_: sketched)
            model = KMeans(max_iter=8, random_state=0, **parameters).fit(X, sample_weight=weights)
            return model, model.predict(np.vstack([X, X * 1.5, X[:9] * 1e7]))

    (exact, expected), (screened, predicted) = fit(False), fit(True)
    assert_array_equal(predicted, expected)
    assert_array_equal(screened.labels_, exact.labels_)
    assert_array_equal(screened.cluster_centers_, exact.cluster_centers_)
    assert (screened.inertia_, screened.n_iter_) == (exact.inertia_, exact.n_iter_)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("n_columns", "n_clusters"), [(1, 5), (17, 150), (201, 41)])
def test_awkward_rows(dtype, shape, n_columns, n_clusters):
    X = SHAPES[shape](np.random.default_rng(0).normal(size=(1500, n_columns)))
    assert_same_with_sketches(X.astype(dtype), n_clusters=n_clusters)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("far", [1e4, 1e13, 1e300])
def test_a_start_far_from_all_rows(dtype, far):
    X = np.random.default_rng(0).normal(size=(500, 40)).astype(dtype)
    assert_same_with_sketches(X, n_clusters=70, init=np.vstack([X[:69], np.full(40, far)]))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 99), st.integers(1, 70), st.integers(1, 70), st.sampled_from(list(SHAPES)))
def test_random_weighted_tables(seed, n_columns, n_clusters, shape):
    random = np.random.default_rng(seed)
    X = SHAPES[shape](random.normal(size=(n_clusters + 23 + random.integers(400), n_columns)))
    weights = random.exponential(size=len(X)) ** 9 * (np.arange(len(X)) % 5 < 4)
    assert_same_with_sketches(X.astype("fd"[seed % 2]), weights, n_clusters=n_clusters)
