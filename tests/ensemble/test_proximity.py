import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.svm import SVC

from bitgrove import _memory
from bitgrove.ensemble import RandomForestClassifier, RandomForestRegressor


def fitted(n_rows, seed=0, n_trees=7, **parameters):
    X = np.random.default_rng(seed).random((n_rows, 4))
    model = RandomForestRegressor(n_trees, max_features=1, random_state=seed, **parameters)
    return model.fit(X[:500], X[:500].sum(axis=1)), X


@pytest.mark.kernel
@given(
    st.integers(0, 999),
    st.integers(1, 150),
    st.sampled_from([1, 3, None]),
    st.sampled_from([None, 1, 4, 10**30]),
    st.booleans(),
)
def test_proximity_is_the_share_of_common_leaves(seed, n_rows, depth, k, with_itself):
    model, X = fitted(n_rows, seed, max_depth=depth)
    Y = X if with_itself else np.random.default_rng(1).random((seed % 70 + 1, 4))
    expected = (model.apply(X)[:, None] == model.apply(Y)).mean(axis=2)
    order = np.argsort(-expected - (np.eye(n_rows) if with_itself else 0), kind="stable")
    np.put_along_axis(expected, order[:, min(k or len(Y), len(Y)) :], 0, axis=1)
    found = model.proximity(X, None if with_itself else Y, k)
    np.testing.assert_array_equal(found.toarray(), expected)
    assert found.has_canonical_format
    assert found.data.all()


@pytest.mark.parametrize("k", [None, 5])
def test_same_bits_on_many_rows_at_any_thread_count(k):
    model, X = fitted(9000, n_jobs=1)
    one = model.proximity(X, n_neighbors=k)
    assert (one != model.set_params(n_jobs=3).proximity(X, n_neighbors=k)).nnz == 0
    leaves = model.apply(X)
    shares = (leaves == leaves[-1]).mean(axis=1)
    np.testing.assert_array_equal(one[-1].data, shares[one[-1].indices])
    assert one[-1].nnz == (k or np.count_nonzero(shares))


def test_it_serves_as_a_precomputed_kernel():
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = RandomForestClassifier(30, random_state=0).fit(X[::2], y[::2])
    machine = SVC(kernel="precomputed").fit(model.proximity(X[::2]).toarray(), y[::2])
    assert machine.score(model.proximity(X[1::2], X[::2]).toarray(), y[1::2]) > 0.9


def test_a_result_that_cannot_fit_is_refused():
    model, X = fitted(1_000_000, n_trees=2, max_depth=1)
    with pytest.raises(MemoryError, match="n_neighbors"):
        model.proximity(X)


def test_the_size_is_judged_by_entries_and_not_by_their_bounds(monkeypatch):
    model, X = fitted(2000, n_trees=20, max_depth=4)
    expected = model.proximity(X)
    monkeypatch.setattr(_memory, "usable_bytes", lambda: 13 * expected.nnz)
    assert model.proximity(X).nnz == expected.nnz
    monkeypatch.setattr(_memory, "usable_bytes", lambda: 11 * expected.nnz)
    with pytest.raises(MemoryError, match="entries"):
        model.proximity(X)


def test_bad_input_is_named():
    model, X = fitted(20)
    for k in 0, -1, 2.5, "3", True:
        with pytest.raises(ValueError, match="n_neighbors"):
            model.proximity(X, n_neighbors=k)
    with pytest.raises(ValueError, match="3 features"):
        model.proximity(X, X[:, :3])
    with pytest.raises(NotFittedError):
        RandomForestRegressor().proximity(X)
