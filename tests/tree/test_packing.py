"""The packed form loses nothing, and every way of walking it gives the plain walk's answer."""

import ctypes
import mmap
import pickle
import sys
from dataclasses import replace

import numpy as np
import pytest
import sklearn.ensemble
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import make_classification, make_friedman1

from bitgrove.ensemble import RandomForestClassifier, RandomForestRegressor
from bitgrove.tree import DecisionTreeRegressor
from bitgrove.tree._nodes import Kind
from bitgrove.tree._packed import Packed
from random_tables import CRITERIA, make_tree, random_columns, random_targets, random_weights
from split_oracle import right_levels

pytestmark = [
    pytest.mark.kernel,
    pytest.mark.filterwarnings("ignore:The number of unique classes"),
    pytest.mark.filterwarnings("ignore:Categories not seen"),
]


def walk_by_hand(arrays, row):
    node = 0
    while arrays.children_left[node] >= 0:
        value = float(row[arrays.feature[node]])
        left = (
            arrays.missing_go_to_left[node] if np.isnan(value) else value <= arrays.threshold[node]
        )
        node = (arrays.children_left if left else arrays.children_right)[node]
    return node


@pytest.mark.parametrize("scale", [1, 1e-42, 1e-60, 1e38, 1e200])
@pytest.mark.parametrize("seed", range(3))
def test_values_on_and_beside_every_threshold(seed, scale):
    rng = np.random.default_rng(seed)
    X = random_columns(rng, 80, 3) * scale
    tree = DecisionTreeRegressor().fit(X, rng.normal(size=80))
    cuts = tree.tree_.threshold[tree.tree_.children_left >= 0]
    with np.errstate(over="ignore"):
        single = cuts.astype(np.float32)
    near = [np.nextafter(c, to) for c in (cuts, single) for to in (-np.inf, np.inf)]
    values = np.concatenate([cuts, single, *near, [np.nan, np.inf, -np.inf, 0.0, -0.0]])
    new = rng.choice(values, size=(1500, 3))
    with np.errstate(over="ignore"):
        forms = [
            new,
            np.asfortranarray(new),
            new.astype(np.float32),
            np.nan_to_num(new.astype("f4")),
        ]
    for form in forms:
        expected = [walk_by_hand(tree.tree_, row) for row in form]
        assert_array_equal(tree.apply(form), expected)
        assert_array_equal(tree.apply(csr_array(form)), expected)
        assert_array_equal([tree.apply(form[i : i + 1])[0] for i in range(200)], expected[:200])


@given(st.integers(0, 10**6), st.sampled_from(CRITERIA), st.integers(1, 2))
def test_unpacking_restores_the_tree_as_grown(seed, criterion, n_outputs):
    rng = np.random.default_rng(seed)
    X = random_columns(rng, 200, 5)
    X[:, :3] = np.floor(np.abs(X[:, :3]) * [3, 20, 90]) % [20, 60, 200]
    y, w = random_targets(rng, X, criterion, n_outputs), random_weights(rng, 200)
    options = {"categorical_features": [0, 1, 2], "min_samples_leaf": rng.choice([1, 5])}
    packed = make_tree(criterion, **options).fit(X, y, w)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bitgrove.tree._grove.pack", lambda tree, *_: tree)
        plain = make_tree(criterion, **options).fit(X, y, w)
    assert isinstance(packed._trees.stored[0], Packed)
    a, b = packed._trees[0], plain._trees[0]
    assert_array_equal([a.columns, a.missing_children], [b.columns, b.missing_children])
    numeric = b.kinds == Kind.THRESHOLD
    assert_array_equal(a.splits[numeric], b.splits[numeric])
    for node in np.flatnonzero(~numeric & ~b.is_leaf):
        assert_array_equal(right_levels(a, node), right_levels(b, node))
    assert_array_equal(a.n_rows, b.n_rows)
    assert_allclose(a.weights, b.weights, rtol=1e-12)
    assert_allclose(a.impurities, b.impurities, rtol=1e-9, atol=1e-12)
    assert_allclose(packed.tree_.value, plain.tree_.value, rtol=1e-9, atol=1e-12)
    new = rng.permuted(X, axis=0)
    for rows in new, new[:1]:
        assert_array_equal(packed.apply(rows), plain.apply(rows))
        assert_array_equal(packed._average(rows), plain._average(rows))


@pytest.mark.parametrize("n_columns", [3, 300, 20_000])
@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_rows_get_the_same_bits_alone_in_batches_and_from_unpacked_trees(kind, n_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(70, n_columns))
    forest = kind(270, max_features=3, min_samples_leaf=3, random_state=0).fit(X, np.arange(70) % 3)
    expected = forest._average(X)
    for size in 1, 5, 17:
        assert_array_equal(forest._average(X[:size]), expected[:size])
    trees = forest._trees
    half_plain = [trees[t] if t % 2 else stored for t, stored in enumerate(trees.stored)]
    forest._trees = replace(trees, stored=half_plain)
    assert_array_equal(forest._average(X), expected)


def test_a_tree_too_large_for_the_links_stays_unpacked():
    X = csr_array((np.arange(1.0, 5001), (np.arange(5000), np.full(5000, 2**20))))
    tree = DecisionTreeRegressor().fit(X, np.arange(5000))
    assert not isinstance(tree._trees.stored[0], Packed)
    assert_array_equal(tree.predict(X), np.arange(5000))


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("weighted", [False, True])
def test_hard_voting_is_the_plurality_of_the_trees(n_outputs, weighted):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 4)), rng.integers(3, size=(300, n_outputs)).squeeze()
    forest = RandomForestClassifier(
        15, voting="hard", max_depth=4, bootstrap=not weighted, random_state=0
    ).fit(X, y, rng.random(300) if weighted else None)
    votes = np.mean([np.eye(3)[tree.predict(X)] for tree in forest], axis=0)
    shares = forest.predict_proba(X)
    assert_allclose(shares if n_outputs == 1 else np.stack(shares, axis=1), votes)
    assert_array_equal(forest.predict(X), votes.argmax(axis=-1))
    assert_array_equal(forest.predict(X[:1]), votes.argmax(axis=-1)[:1])
    assert (forest.predict(X) != forest.set_params(voting="soft").predict(X)).any()


@pytest.mark.parametrize("min_samples_leaf", [1, 3])
@pytest.mark.parametrize(("n_classes", "floor"), [(0, 4), (2, 4), (26, 10)])
def test_a_pickle_is_a_fraction_of_scikit_learns(n_classes, floor, min_samples_leaf):
    if n_classes:
        X, y = make_classification(5000, n_informative=12, n_classes=n_classes, random_state=0)
    else:
        X, y = make_friedman1(5000, random_state=0)
    kind = RandomForestClassifier if n_classes else RandomForestRegressor
    ours, theirs = (
        len(pickle.dumps(make(5, min_samples_leaf=min_samples_leaf, random_state=0).fit(X, y)))
        for make in (kind, getattr(sklearn.ensemble, kind.__name__))
    )
    assert ours * floor < theirs


def unpacked(forest):
    plain = pickle.loads(pickle.dumps(forest))
    plain._trees = replace(forest._trees, stored=list(forest._trees))
    return plain


@pytest.mark.parametrize("n_levels", [5, 31, 50, 700, 90_000])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_many_rows_are_sifted_as_the_plain_walk_sends_them(n_levels, gaps):
    rng = np.random.default_rng(n_levels)
    X = rng.normal(size=(max(3000, 2 * n_levels), 3))
    X[:, 0] = rng.integers(n_levels, size=len(X))
    y = rng.normal(size=n_levels)[X[:, 0].astype(int)] + X[:, 1]
    X[rng.random(X.shape) < gaps] = np.nan
    forest = RandomForestRegressor(3, max_depth=11, categorical_features=[0], random_state=0)
    plain = unpacked(forest.fit(X, y))
    X = rng.permuted(X, axis=0)
    for rows in X, X.astype(np.float32), X[:33], X[:1001]:
        assert_array_equal(forest.apply(rows), plain.apply(rows))
        assert_array_equal(forest.predict(rows), plain.predict(rows))


def before_unreadable_page(X):
    size = -(-X.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    page = ctypes.c_void_p(memory.ctypes.data + size), ctypes.c_size_t(mmap.PAGESIZE)
    assert ctypes.CDLL(None).mprotect(*page, 0) == 0
    moved = memory[size - X.nbytes : size].view(X.dtype).reshape(X.shape)
    moved[:] = X
    return moved


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
def test_close_calls_in_a_short_last_block_read_nothing_past_the_table():
    X = 1.7e9 + 100 * np.random.default_rng(0).random((20_000, 3))  # alike in float32
    forest = RandomForestRegressor(5, max_depth=6, random_state=0)
    expected = unpacked(forest.fit(X[:2000], X[:2000].sum(axis=1))).predict(X)
    for n_rows in range(19_990, 20_000):
        assert_array_equal(forest.predict(before_unreadable_page(X[:n_rows])), expected[:n_rows])


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
def test_a_wide_table_is_read_in_place(dtype):
    rng = np.random.default_rng(0)
    X = 3 * rng.normal(size=(400, 2000))
    forest = RandomForestRegressor(3, max_features=1, random_state=0).fit(X.round(), X[:, 0])
    X = (2 * X).round() / 2 + rng.choice([0, 1e-12], X.shape)
    if dtype != "i2":
        X[rng.random(X.shape) < 0.1] = np.nan
    for rows in X.astype(dtype), X.astype(dtype, order="F"):
        assert_array_equal(forest.apply(rows), unpacked(forest).apply(rows))


@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize(("n_trees", "n_classes"), [(4, 2), (10, 2), (41, 3), (60, 30)])
def test_skipping_trees_for_decided_rows_changes_no_class(n_trees, n_classes, voting):
    X, y = make_classification(3000, n_informative=8, n_classes=n_classes, random_state=0)
    forest = RandomForestClassifier(n_trees, min_samples_leaf=2, voting=voting, random_state=0)
    forest.fit(X[:1000], y[:1000])
    assert_array_equal(forest.predict(X), forest.predict_proba(X).argmax(axis=1))


def test_a_forests_paths_are_its_trees_paths_side_by_side():
    X, y = make_friedman1(3000, random_state=0)
    forest = RandomForestRegressor(7, n_jobs=2, max_depth=7, random_state=0).fit(X, y)
    paths, firsts = forest.decision_path(X)
    for tree, first, end in zip(forest, firsts, firsts[1:], strict=False):
        own = paths[:, first:end].toarray()
        left, right = tree.tree_.children_left, tree.tree_.children_right
        inner = left >= 0
        assert own[:, 0].all()
        assert_array_equal(own[:, inner], own[:, left[inner]] + own[:, right[inner]])
        assert own[np.arange(len(X)), tree.apply(X)].all()
