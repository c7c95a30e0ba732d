import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from bitgrove._core import margins
from bitgrove._threads import Pool
from bitgrove.distance import LMNN
from bitgrove.distance._lmnn import _choose_targets, _evaluate

WINE, CULTIVARS = load_wine(return_X_y=True)


def nearest_of_class(X, y, k):
    distances = np.where((y[:, None] == y) & ~np.eye(len(y), dtype=bool), cdist(X, X), np.inf)
    return [[j for j in row.argsort()[:k] if row[j] < np.inf] for row in distances]


def published_loss(mapped, y, targets, push_weight):
    squared = cdist(mapped, mapped, "sqeuclidean")
    return sum(
        (1 - push_weight) * squared[i, j]
        + push_weight * np.maximum(1 + squared[i, j] - squared[i, y != y[i]], 0).sum()
        for i, row in enumerate(targets)
        for j in row
    )


def objective(X, y, n_neighbors, width, push_weight, pool):
    loss = margins.impostors.Loss(y, _choose_targets(X, y, n_neighbors, 1), width, push_weight)
    return lambda mapping: _evaluate(mapping, X, loss, pool)


def with_neighbours(model):
    return make_pipeline(model, KNeighborsClassifier(3))


@parametrize_with_checks([LMNN(n_passes=2)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.kernel
@given(st.integers(0, 999), st.sampled_from([7, 40, 530]), st.integers(1, 18), st.booleans())
def test_loss_is_the_published_one_even_far_from_the_origin(seed, n_rows, width, is_far):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_rows, 5)), np.sort(rng.integers(0, 4, n_rows)).astype(np.int32)
    X += 1e5 * is_far * rng.integers(2, size=(n_rows, 1))
    mapping = rng.normal(size=(width, 5))
    with Pool(1, 0) as pool:
        loss, _ = objective(X, y, 2, width, 0.3, pool)(mapping.ravel())
    expected = published_loss(X @ mapping.T, y, nearest_of_class(X, y, 2), 0.3)
    assert loss == pytest.approx(expected, rel=1e-9)


@pytest.mark.kernel
def test_gradient_is_that_of_finite_differences():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 4)), np.repeat(np.arange(4, dtype=np.int32), [30, 1, 2, 27])
    mapping = rng.normal(size=12)
    with Pool(1, 0) as pool:
        loss = objective(X, y, 3, 3, 0.7, pool)
        assert_allclose(loss(mapping)[1], approx_fprime(mapping, lambda m: loss(m)[0]), rtol=1e-4)


def test_one_pass_ends_at_a_minimum_of_the_published_loss():
    model = LMNN(push_weight=0.5, n_passes=1, tol=1e-7, max_iter=2000).fit(WINE, CULTIVARS)
    targets, mapped = nearest_of_class(scale(WINE), CULTIVARS, 3), model.transform(WINE)
    assert model.loss_ == pytest.approx(published_loss(mapped, CULTIVARS, targets, 0.5))
    for nudge in np.random.default_rng(0).normal(0, 0.01, (4, 13, 13)):
        assert published_loss(mapped + mapped @ nudge, CULTIVARS, targets, 0.5) > model.loss_


def test_wine_is_classified_as_well_as_after_nca():
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    with threadpool_limits(1):
        ours, theirs = (
            cross_val_score(with_neighbours(model), scale(WINE), CULTIVARS, cv=folds).mean()
            for model in (LMNN(), NeighborhoodComponentsAnalysis())
        )
    assert ours >= theirs - 1 / len(WINE)


def test_letter_is_classified_as_well_as_after_nca(data_dir):
    frame = pd.read_parquet(data_dir / "large/letter.parquet")
    y = frame.pop("target").to_numpy()
    X, X_test, y, y_test = train_test_split(
        scale(frame), pd.factorize(y)[0], train_size=3000, test_size=4000, random_state=0
    )
    # scikit-learn 1.9's NCA, which is too slow to fit here, reaches 0.922, and no map 0.854.
    assert with_neighbours(LMNN()).fit(X, y).score(X_test, y_test) > 0.92


def test_units_offsets_and_constant_columns_do_not_count():
    expected = LMNN(n_passes=1).fit(WINE, CULTIVARS).components_
    units = 10.0 ** np.arange(-180, 181, 30)
    changed = np.column_stack([(WINE + 1000) * units, np.full(len(WINE), 0.1)])
    components = LMNN(n_passes=1).fit(changed, CULTIVARS).components_
    assert_allclose(components[:13, :13] * units, expected, atol=1e-5)
    assert not components[:, 13].any()


@pytest.mark.kernel
def test_threads_give_the_same_bits():
    X, y = make_classification(700, 6, n_informative=4, n_classes=3, random_state=0)
    assert_array_equal(*(LMNN(n_passes=2, n_jobs=n).fit(X, y).components_ for n in (1, 3)))


def test_two_components_of_a_frame_keep_the_classes_apart():
    frame, names = load_wine(as_frame=True).data, np.array(["甲", "乙", "丙"])[CULTIVARS]
    model = LMNN(n_components=2).set_output(transform="pandas").fit(frame, names)
    mapped = model.transform(frame[frame.columns[::-1]])
    assert list(mapped) == ["lmnn0", "lmnn1"]
    assert KNeighborsClassifier(3).fit(mapped, names).score(mapped, names) > 0.98


def test_too_few_iterations_warn():
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        LMNN(max_iter=1, n_passes=1).fit(WINE, CULTIVARS)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (LMNN(), np.zeros(178), "only 1 class"),
        (LMNN(), np.arange(178), "no row has a target"),
        (LMNN(), np.column_stack([CULTIVARS] * 2), "2 columns"),
        (LMNN(n_components=14), CULTIVARS, "n_components=14"),
    ],
)
def test_bad_input_is_named(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(WINE, y)
