import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from bitgrove._state import from_plain, to_plain
from bitgrove.distance import (
    hamming_count,
    paired_distances,
    pairwise_distances,
    pairwise_similarity,
    pdist,
)
from bitgrove.distance._blocks import full_matrix
from bitgrove.distance._vocabulary import resolve

DEFINITIONS = {
    "hamming_count": lambda a, b: len(a ^ b),
    "jaccard": lambda a, b: len(a ^ b) / (len(a | b) or 1),
    "dice": lambda a, b: len(a ^ b) / (len(a) + len(b) or 1),
}


def by_definition(name, X, Y):
    return np.array([[DEFINITIONS[name](set(a), set(b)) for b in Y] for a in X], float)


def against_frozen(name, fitted, new):
    """As a fitted model measures new items, after its state has been stored."""
    state = to_plain(resolve(name, {}, fitted)[:2])
    metric, targets = from_plain(pickle.loads(pickle.dumps(state)))
    return full_matrix(metric, metric.read(new), targets.take(np.arange(len(targets))), 1, "")


@pytest.mark.kernel
@pytest.mark.parametrize(
    "name", ["hamming", "jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule"]
)
@pytest.mark.parametrize("n_columns", [1, 7, 64, 249, 2100])
@pytest.mark.parametrize("density", [0.01, 0.5, 1])
def test_flags_agree_with_scipy_to_the_bit(name, n_columns, density):
    rng = np.random.default_rng(n_columns)
    X, Y = (rng.random((n_rows, n_columns)) < density for n_rows in (23, 131))
    expected = np.nan_to_num(cdist(X, Y, name))
    for convert in np.asarray, np.asfortranarray, np.float32, sparse.csr_array, sparse.csc_matrix:
        assert_array_equal(pairwise_distances(convert(X), convert(Y), name), expected)
        assert_array_equal(paired_distances(convert(X), Y[:23], name), expected.diagonal())
    assert_array_equal(against_frozen(name, Y, X[:2]), expected[:2])
    if name in ("jaccard", "dice"):
        assert_allclose(pairwise_similarity(X, Y, name), 1 - expected, atol=1e-15)


@pytest.mark.kernel
@pytest.mark.parametrize("n_columns", [1, 9, 600])
@pytest.mark.parametrize("first", [[0, 1], [0, 1, 255], [0, 1, 256], [-0.0, 1, 0.5, -1]])
@pytest.mark.parametrize("second", [[1], [0, 1, 255], [0.0, 0.5, 1]])
def test_codes_of_any_two_widths_agree_with_scipy(n_columns, first, second):
    rng = np.random.default_rng(0)
    X, Y = rng.choice(first, (70, n_columns)), rng.choice(second, (70, n_columns))
    expected = cdist(X, Y, "hamming")
    assert_array_equal(pairwise_distances(X, Y, "hamming"), expected)
    assert_array_equal(against_frozen("hamming", X, Y), expected.T)
    assert_array_equal(against_frozen("hamming", Y, X[:2]), expected[:2])
    assert_allclose(paired_distances(X, Y, "hamming_count"), n_columns * expected.diagonal())


@pytest.mark.parametrize(("name", "levels"), [("jaccard", 2), ("hamming", 4), ("hamming", 300)])
def test_many_blocks_on_many_threads(name, levels):
    X = np.random.default_rng(0).integers(0, levels, (1300, 20))
    expected = cdist(X, X, name)
    assert_array_equal(pairwise_distances(X, metric=name, n_jobs=3), expected)
    assert_array_equal(pairwise_distances(X[:3], X, name), expected[:3])
    assert_array_equal(pdist(X, name), expected[np.triu_indices(len(X), 1)])


@pytest.mark.kernel
@pytest.mark.parametrize("name", ["hamming", "hamming_count", "jaccard", "dice", "yule"])
@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "i4", "u4", "i8", ">i8", "f2", "f4", "f8"])
def test_small_arrays_give_what_frames_do(name, dtype):
    X = np.random.default_rng(0).integers(0, 3, (9, 70)).astype(dtype)[:, ::2]
    frame = pd.DataFrame(X.astype(int))
    assert_array_equal(pairwise_distances(X, X[:4], name), pairwise_distances(frame, X[:4], name))
    assert_array_equal(pdist(X, name), pdist(frame, name))


ELEMENTS = st.one_of(st.integers(0, 400), st.sampled_from(["北京", "a", (1, 2)]))
SETS = st.lists(st.frozensets(ELEMENTS, max_size=8), min_size=1, max_size=40)


@pytest.mark.kernel
@given(X=SETS, Y=SETS, name=st.sampled_from(list(DEFINITIONS)))
def test_sets_agree_with_the_definitions(X, Y, name):
    expected = by_definition(name, X, Y)
    assert_array_equal(pairwise_distances(X, Y, name), expected)
    assert_array_equal(against_frozen(name, Y, X), expected)
    frozen = resolve(name, {}, Y)[0]
    distances = pairwise_distances(X, metric=frozen)
    assert_array_equal(distances, by_definition(name, X, X))
    if frozen.triangle:
        assert (distances[:, None] <= distances[:, :, None] + distances + 1e-15).all()


@pytest.mark.parametrize("name", list(DEFINITIONS))
def test_small_sets_of_many_elements(name):
    rng = np.random.default_rng(0)
    sets = [set(rng.integers(0, 900, rng.integers(8)).tolist()) for _ in range(300)]
    assert not resolve(name, {}, sets[:200])[0].packed
    assert_array_equal(pairwise_distances(sets, metric=name), by_definition(name, sets, sets))
    expected = by_definition(name, sets[200:], sets[:200])
    assert_array_equal(against_frozen(name, sets[:200], sets[200:]), expected)


def test_two_empty_sets_are_equal():
    for X in [set(), set()], np.zeros((2, 3), bool), sparse.csr_array((2, 3)):
        for name in "jaccard", "dice":
            assert_array_equal(pairwise_distances(X, metric=name), 0)
            assert_array_equal(pairwise_similarity(X, metric=name), 1)


@pytest.mark.parametrize("convert", [list, tuple, np.array, pd.Series, pl.Series])
def test_strings_are_positions_to_hamming_and_sets_to_jaccard(convert):
    words = ["toned", "roses", "北京😀es"]
    assert_array_equal(pdist(convert(words), "hamming_count"), [3, 4, 3])
    assert_array_equal(pdist(convert(words), "hamming"), [0.6, 0.8, 0.6])
    expected = by_definition("jaccard", words, words)
    assert_array_equal(pairwise_distances(convert(words), metric="jaccard"), expected)


def test_lists_of_words_are_sets():
    baskets = [[], ["米", "油", "米"], ["油"]]
    assert_array_equal(pdist(baskets, "jaccard"), [1, 1, 0.5])
    assert_array_equal(pdist([{1, 2}, {2, 3, 4}], "hamming"), [0.75])


def test_hamming_compares_a_table_by_value():
    X = pd.DataFrame(
        {
            "city": ["北京", "上海"],
            "id": [2**60, 2**60 + 1],
            "hash": np.array([2**64 - 1, 2**64 - 2], np.uint64),
            "day": pd.to_datetime(["2024-01-01", "2024-01-01"]),
        }
    )
    Y = X[X.columns[::-1]].assign(city=["广州", "北京"])
    assert_array_equal(pairwise_distances(X, Y, "hamming_count"), [[1, 2], [3, 1]])
    assert_array_equal(against_frozen("hamming_count", X, Y), [[1, 3], [2, 1]])


def test_stored_zeros_are_not_elements():
    X = sparse.csr_array(([0.0, 2.0, 3.0], [0, 1, 1], [0, 2, 3]), (2, 500))
    assert_array_equal(pdist(X, "jaccard"), [0])
    assert X.nnz == 3


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("a", "b", "count"),
    [
        ("1011101", "1001001", 2),
        ("toned", "roses", 3),
        ("北京😀", "南京😀", 1),
        ("", "", 0),
        (b"ab", b"ac", 1),
        ("ab", ["a", "c"], 1),
        ([1, "1", 2.0], ["1", "1", 2], 1),
        (np.array([True, False]), pd.Series([1, 1]), 1),
        ({1, 2}, {2, 3}, 2),
    ],
)
def test_hamming_count(a, b, count):
    assert hamming_count(a, b) == count
    assert type(hamming_count(b, a)) is int


@pytest.mark.parametrize("alphabet", ["ab", "\0\x7f\x80\xff", "a乐", "a乐😀"])
def test_hamming_count_of_strings_of_every_length(alphabet):
    random = np.random.default_rng(0)
    for length in range(40):
        drawn = random.integers(len(alphabet), size=(2, length))
        a, b = ("".join(alphabet[k] for k in row) for row in drawn)
        assert hamming_count(a, b) == hamming_count(b=b, a=a) == (drawn[0] != drawn[1]).sum()
    assert pickle.loads(pickle.dumps(hamming_count)) is hamming_count


def test_hamming_count_gives_its_own_name_when_an_argument_is_missing():
    with pytest.raises(TypeError, match=r"^hamming_count\(\) takes"):
        hamming_count("a")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hamming_count("ab", "abc"), "length 2 and b has length 3.*levenshtein"),
        (lambda: hamming_count([1, None], [1, 2]), r"a\[1\] is missing"),
        (lambda: hamming_count([1], np.eye(1)), "b must be a string or a flat sequence"),
        (lambda: hamming_count(5, 6), "a must be a string or a flat sequence"),
        (lambda: pdist(["ab", "abc"], "hamming"), r"X\[1\] has 3 characters.*levenshtein"),
        (lambda: pdist(["ab", None], "hamming"), r"X\[1\] is None"),
        (lambda: pairwise_distances(["a"], {"b": [1]}, "hamming"), "Y must be a list"),
        (lambda: pdist([{1}, None], "dice"), r"X\[1\] is None"),
        (lambda: pdist([["a", []]], "dice"), "must be hashable"),
        (lambda: pdist({"c": ["a", None]}, "hamming"), "'c' holds a missing value.*gower"),
        (lambda: pdist({"c": ["a", "b"]}, "jaccard"), "'c' holds categories.*gower"),
        (lambda: pdist({"c": [10**30, 1]}, "hamming"), "'c' holds integers past 64 bits"),
        (lambda: pdist(np.array([[np.nan]]), "jaccard"), "missing value"),
        (lambda: pdist(2 * sparse.eye_array(2), "hamming"), "holds 2.0.*only 0 and 1"),
        (lambda: pdist([[1]], "dice", w=[1]), "takes no parameters"),
        (lambda: pairwise_distances([{1}], np.eye(2), "dice"), "Y must be a list"),
        (lambda: pairwise_distances(np.eye(2), np.eye(3), "dice"), "Y has 3 features"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.kernel
@pytest.mark.parametrize("n_levels", [2, 5])
def test_a_matrix_that_is_written_past_the_cache(n_levels):
    rows = np.random.default_rng(0).integers(n_levels, size=(1501, 9))
    assert np.array_equal(pairwise_distances(rows, metric="hamming"), cdist(rows, rows, "hamming"))
