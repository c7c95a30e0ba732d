import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats
from sklearn import mixture
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from bitgrove.mixture import GaussianMixture


@pytest.fixture(autouse=True, scope="module")
def _one_blas_thread():
    """scikit-learn's small products take far longer on a pool of threads."""
    with threadpool_limits(1):
        yield


pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

FORMS = ["full", "tied", "diag", "spherical"]
INITS = ["kmeans", "k-means++", "random", "random_from_data"]
every_form = pytest.mark.parametrize("form", FORMS)


def blobs(n_rows=400, n_columns=3, spread=3.0):
    return make_blobs(n_rows, n_columns, centers=3, cluster_std=spread, random_state=1)[0]


def fit(X, form="full", sample_weight=None, n_components=3, **parameters):
    model = GaussianMixture(n_components, covariance_type=form, random_state=0, **parameters)
    return model.fit(X, sample_weight=sample_weight)


def assert_same(ours, theirs, tolerance=1e-7):
    for name in ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"):
        expected = getattr(theirs, name)
        assert_allclose(getattr(ours, name), expected, atol=tolerance * abs(expected).max())
    assert ours.lower_bound_ == pytest.approx(theirs.lower_bound_, rel=tolerance, abs=tolerance)
    assert (ours.n_iter_, ours.converged_) == (theirs.n_iter_, theirs.converged_)


def both(X, n_components=3, **parameters):
    parameters = {"reg_covar": 1e-3, "random_state": 0} | parameters
    kinds = GaussianMixture, mixture.GaussianMixture
    return [kind(n_components, **parameters).fit(X) for kind in kinds]


@parametrize_with_checks([GaussianMixture(), GaussianMixture(covariance_type="diag")])
def test_estimator_checks(estimator, check):
    check(estimator)


@every_form
@pytest.mark.parametrize("init", INITS)
def test_one_seed_gives_scikit_learns_model(form, init):
    X = blobs()
    # scikit-learn starts a tied mixture on rows with X'X for a covariance.
    given = {"precisions_init": np.eye(3)} if form == "tied" and init in INITS[1::2] else {}
    ours, theirs = both(X, covariance_type=form, init_params=init, **given)
    assert_same(ours, theirs)
    assert_array_equal(ours.labels_, theirs.predict(X))
    assert_array_equal(ours.predict(X), ours.labels_)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), rtol=1e-6, atol=1e-290)
    for method in ("score_samples", "score", "bic", "aic"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), rtol=1e-9)


@pytest.mark.kernel
@given(st.sampled_from(FORMS), st.integers(1, 70), st.integers(1, 9), st.integers(10, 300))
def test_any_shape_follows_scikit_learn(form, n_columns, n_components, n_rows):
    X = np.random.default_rng(n_rows).normal(size=(n_rows, n_columns))
    options = {"init_params": "random", "max_iter": 2, "reg_covar": 0.1}
    assert_same(*both(X, n_components, covariance_type=form, **options))


@pytest.mark.kernel
@every_form
@pytest.mark.parametrize("n_columns", [1, 5, 16, 37, 150])
def test_float32_is_close_to_float64(form, n_columns):
    X = blobs(1500, n_columns).astype(np.float32)
    single, double = (fit(rows, form, max_iter=3, tol=0) for rows in (X, X.astype(float)))
    assert_same(single, double, 1e-4)
    assert single.predict_proba(X).dtype == np.float32


def test_the_most_likely_run_is_kept():
    options = {"init_params": "random_from_data", "max_iter": 2}
    ours, theirs = both(blobs(), 5, n_init=6, **options)
    assert_same(ours, theirs)
    assert ours.lower_bound_ > both(blobs(), 5, **options)[0].lower_bound_


def test_many_columns_follow_scikit_learn():
    X = blobs(1200, 270)
    ours, theirs = both(X, max_iter=2)
    assert_same(ours, theirs)
    assert_array_equal(ours.labels_, theirs.predict(X))


@pytest.mark.kernel
def test_densities_are_scipys():
    X = blobs()
    model = fit(X)
    parts = zip(model.means_, model.covariances_, strict=True)
    logs = np.array([stats.multivariate_normal(*part).logpdf(5 * X) for part in parts]).T
    logs += np.log(model.weights_)
    assert_allclose(model.score_samples(5 * X), special.logsumexp(logs, axis=1), rtol=1e-13)
    assert_allclose(model.predict_proba(5 * X), special.softmax(logs, axis=1), 1e-11, 1e-290)


@every_form
def test_a_given_start_and_a_warm_start_follow_scikit_learn(form):
    X = blobs()
    start = fit(X, form, max_iter=1)
    given = {"weights_init": [0.2, 0.3, 0.5], "means_init": X[:3]}
    given["precisions_init"] = start.precisions_
    ours, theirs = both(X, covariance_type=form, warm_start=True, max_iter=3, **given)
    assert_same(ours, theirs)
    assert_same(ours.fit(X[:200]), theirs.fit(X[:200]))
    unmoved = fit(X, form, max_iter=0, **given)
    assert_allclose(unmoved.covariances_, start.covariances_)


@every_form
def test_weights_are_repeated_rows(form):
    X = blobs()
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    X[counts == 0] = 1e200
    repeated = X.repeat(counts, axis=0)
    start = fit(repeated, form, max_iter=0)
    given = {"weights_init": start.weights_, "means_init": start.means_}
    given["precisions_init"] = start.precisions_
    weighted, plain = fit(X, form, counts, **given), fit(repeated, form, **given)
    assert_same(weighted, plain)
    assert weighted.bic(X, counts) == pytest.approx(plain.bic(repeated))


@pytest.mark.parametrize("init", INITS)
def test_no_start_uses_a_row_without_weight(init):
    X = np.vstack([blobs(), 1000 + blobs()])
    model = fit(X, sample_weight=np.repeat([1, 0], 400), init_params=init, max_iter=0)
    assert model.means_.max() < 100


@every_form
@pytest.mark.parametrize(("scale", "shift"), [(1, 1e8), (1e-4, 0), (1e-100, 0), (1e100, 0)])
def test_offset_and_unit_change_nothing(form, scale, shift):
    X = blobs()
    plain, moved = fit(X, form), fit(X * scale + shift, form)
    assert_array_equal(moved.labels_, plain.labels_)
    assert_allclose(moved.covariances_ / scale**2, plain.covariances_, atol=1e-5)


@every_form
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tight_clusters_far_apart_keep_their_variances(form, dtype):
    noise = np.random.default_rng(0).normal(size=(2, 500, 2))
    X = (noise + np.array([0, 1e5])[:, None, None]).astype(dtype)
    start = {"means_init": [[-4e4, -4e4], [14e4, 14e4]], "max_iter": 1, "reg_covar": 0}
    model = fit(X.reshape(-1, 2), form, n_components=2, **start)
    variances = model.covariances_.diagonal(0, -2, -1) if form in FORMS[:2] else model.covariances_
    assert variances.mean() == pytest.approx(X.astype(float).var(axis=1).mean(), rel=1e-5)


@pytest.mark.parametrize("form", FORMS[:2])
@pytest.mark.parametrize("scale", [1, 1e-25, 1e25])
def test_float32_gives_way_where_it_is_too_coarse(form, scale):
    X = blobs()
    X = (np.column_stack([X, X.sum(axis=1)]) * scale).astype(np.float32)
    single, double = fit(X, form), fit(X.astype(float), form)
    assert_same(single, double, 1e-5)
    assert_array_equal(single.predict(X), double.labels_)


@every_form
@pytest.mark.parametrize("init", INITS)
def test_duplicates_one_row_and_a_constant_column(form, init):
    assert_array_equal(fit([[1, 2]], form, n_components=1, init_params=init).means_, [[1, 2]])
    same = fit(np.full((20, 2), 0.1), form, init_params=init)
    assert_array_equal(same.means_, np.full((3, 2), 0.1))
    assert np.isfinite(same.score([[0.1, 0.1], [5, 5]]))
    if form != "spherical":
        X = blobs()
        padded = fit(np.column_stack([X, np.full(len(X), 1e8 + 0.1)]), form, init_params=init)
        assert_array_equal(padded.labels_, fit(X, form, init_params=init).labels_)


@every_form
def test_threads_change_no_bit(form):
    X = blobs(20_000, 12, spread=8)
    one, three = (fit(X, form, max_iter=3, n_jobs=n_jobs) for n_jobs in (1, 3))
    assert_array_equal(one.covariances_, three.covariances_)
    assert one.lower_bounds_ == three.lower_bounds_


@every_form
def test_samples_come_from_the_mixture(form):
    model = fit(blobs(spread=1) @ [[1, 0.5, 0], [0, 1, 0], [0, 0, 2]], form)
    rows, labels = model.sample(30_000)
    again = fit(rows, form, means_init=model.means_, precisions_init=model.precisions_)
    assert_allclose(np.bincount(labels) / len(labels), model.weights_, atol=0.01)
    assert_allclose(again.means_, model.means_, atol=0.1)
    assert_allclose(again.covariances_, model.covariances_, atol=0.2)


def test_frames_match_by_name_and_models_pickle(capsys):
    frame = pd.DataFrame(blobs(), columns=["甲", "乙", "丙"])
    model = fit(frame, means_init=frame.iloc[:3, ::-1], verbose=1, verbose_interval=1)
    assert "log likelihood" in capsys.readouterr().err
    assert_array_equal(model.means_, fit(frame.to_numpy(), means_init=frame.to_numpy()[:3]).means_)
    assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict(frame.iloc[:, ::-1]), model.labels_
    )


def test_a_row_too_far_to_measure_still_gets_probabilities():
    assert fit(blobs()).predict_proba([[1e300, -1e300, 0]]).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_components": 500}, "n_samples=400 and n_components=500"),
        ({"weights_init": [0.5, 0.5, 0.5]}, "the sum is 1.5"),
        ({"means_init": np.zeros((2, 3))}, r"means_init has shape \(2, 3\)"),
        ({"means_init": np.full((3, 3), np.nan)}, "means_init must hold finite"),
        ({"precisions_init": np.ones((3, 3, 3))}, "positive-definite"),
        ({"form": "tied", "precisions_init": np.eye(3) + np.eye(3, k=1) / 2}, "symmetric"),
        ({"form": "spherical", "precisions_init": [1, 0, 1]}, "must be positive"),
        ({"reg_covar": 0, "init_params": "k-means++"}, "Raise reg_covar"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        fit(blobs(), **parameters)


def test_bad_input_is_refused_and_leaves_no_model():
    model = GaussianMixture(2)
    with pytest.raises(ValueError, match="variance of column 'x1'"):
        model.fit(blobs() * [1, 1e-200, 1])
    with pytest.raises(TypeError, match="sparse"):
        model.fit(sparse.eye_array(5).tocsr())
    with pytest.raises(MemoryError, match="covariance_type='diag'"):
        model.fit(np.zeros((2, 500_000)))
    with pytest.raises(NotFittedError):
        model.sample()


def test_changed_parameters_are_checked_before_use():
    X = blobs()
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        model = fit(X, warm_start=True, max_iter=1)
    with pytest.raises(ValueError, match="warm_start=False"):
        model.set_params(n_components=2).fit(X)
    model.precisions_cholesky_ = np.linalg.cholesky(model.precisions_)
    with pytest.raises(ValueError, match="upper triangular"):
        model.predict(X)
    model.means_ = model.means_[:2]
    with pytest.raises(ValueError, match="means_ has shape"):
        model.predict(X)


@pytest.mark.parametrize("form", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_codes", [1, 200])
def test_a_far_code_for_unknown_does_not_blur_the_other_components(form, dtype, n_codes):
    rows, labels = make_blobs(600, 3, centers=3, random_state=1)
    rows[:n_codes], labels[:n_codes] = 999_999, 3
    model = GaussianMixture(4, covariance_type=form, random_state=0).fit(rows.astype(dtype))
    assert adjusted_rand_score(labels, model.labels_) == 1
    assert model.covariances_.max() < 1.5


def test_a_component_that_spans_far_outliers_stays_definite():
    rows = np.random.default_rng(0).normal(size=(500, 3))
    rows[0] = 1e12
    assert np.isfinite(GaussianMixture().fit(rows).score(rows))
