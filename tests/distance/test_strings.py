"""Levenshtein distances, against rapidfuzz and the textbook's table."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from bitgrove.distance import levenshtein, paired_distances, pairwise_distances, pdist
from bitgrove.distance._strings import Strings
from bitgrove.distance._vocabulary import resolve

ALPHABETS = {
    "binary": "ab",
    "latin": "abcdefgh\0é",
    "chinese": "".join(map(chr, range(0x4E00, 0x5200, 7))) + "a，",
    # These differ in one byte only.
    "planes": "a\u0161\U00010061\U00010161\U0010ff61\ud861",
}
COSTS = [(1, 1, 1), (3, 3, 3), (1, 1, 2), (2, 1, 5), (2, 3, 4), (2, 2, 1), (0, 1, 1), (1, 1, 0)]


def make_strings(alphabet, count, longest, seed=0):
    """Random strings, half of which are edited copies of earlier ones."""
    generator = np.random.default_rng(seed)

    def draw(length):
        return "".join(alphabet[i] for i in generator.integers(len(alphabet), size=length))

    strings = []
    for i in range(count):
        string = strings[generator.integers(i)] if i % 2 else draw(generator.integers(longest + 1))
        for _ in range(i % 2 * generator.integers(8)):
            place = generator.integers(len(string) + 1)
            rest = string[place + generator.integers(3) :]
            string = string[:place] + draw(generator.integers(3)) + rest
        strings.append(string)
    return strings


def expected(X, Y, cutoff=None, costs=(1, 1, 1)):
    exact = cdist(X, Y, scorer=Levenshtein.distance, scorer_kwargs={"weights": costs})
    return exact if cutoff is None else np.minimum(exact, cutoff + 1)


def by_table(a, b, insertion, deletion, substitution):
    row = [j * insertion for j in range(len(b) + 1)]
    for i, x in enumerate(a, 1):
        above, row = row, [i * deletion]
        for j, y in enumerate(b):
            change = above[j] + substitution * (x != y)
            row.append(min(change, above[j + 1] + deletion, row[j] + insertion))
    return row[-1]


def test_known_distances():
    pairs = [("hallo", "hello"), ("我樂了", "我怒了"), ("我樂了", "我樂了啊"), ("", "😀")]
    assert [levenshtein(*pair) for pair in pairs] == [1, 1, 1, 1]
    assert levenshtein("", "") == 0
    assert repr(levenshtein("kitten", "sitting", cutoff=np.int64(1))) == "2"
    assert repr(levenshtein("ab", "b", costs=(1, 5, 1))) == "5"
    assert repr(levenshtein("ab", "b", costs=(1, 0.5, 1))) == "0.5"


@pytest.mark.kernel
@pytest.mark.parametrize("alphabet", ALPHABETS)
@pytest.mark.parametrize(("count", "longest"), [(1100, 12), (400, 70), (70, 400), (8, 4000)])
@pytest.mark.parametrize("cutoff", [None, 0, 5, 70])
def test_matrix_and_pairs_match_rapidfuzz(alphabet, count, longest, cutoff):
    Y = make_strings(ALPHABETS[alphabet], count, longest)
    X = Y[:40]
    truth = expected(X, Y, cutoff)
    assert np.array_equal(pairwise_distances(X, Y, "levenshtein", cutoff=cutoff), truth)
    singly = [[levenshtein(a, b, cutoff=cutoff) for b in X] for a in X]
    assert np.array_equal(singly, truth[:, : len(X)])


@pytest.mark.kernel
@pytest.mark.parametrize("costs", COSTS)
@pytest.mark.parametrize("cutoff", [None, 7])
@pytest.mark.parametrize("longest", [20, 200])
def test_costs_in_every_shape_of_block(costs, cutoff, longest):
    X = ["", *make_strings("abc好", 70, longest)]
    options = {"metric": "levenshtein", "costs": costs, "cutoff": cutoff}
    truth = expected(X, X, cutoff, costs)
    assert np.array_equal(pairwise_distances(X, **options), truth)
    assert np.array_equal(pairwise_distances(X, X[:5], **options), truth[:, :5])
    assert np.array_equal(pairwise_distances(X[:2], X[:2], **options), truth[:2, :2])
    assert np.array_equal(pdist(X, **options), truth[np.triu_indices(len(X), 1)])
    assert np.array_equal(paired_distances(X[1:], X[:-1], **options), truth.diagonal(-1))


@pytest.mark.kernel
@pytest.mark.parametrize("costs", [(0.3, 0.3, 0.3), (0.1, 0.7, 0.9), (0.3, 0.7, 0.45)])
def test_fractional_costs_give_the_same_bits_alone_and_in_a_matrix(costs):
    X = make_strings("abc", 40, 12)
    matrix = pairwise_distances(X, metric="levenshtein", costs=costs, cutoff=0.8)
    truth = np.minimum([[by_table(a, b, *costs) for b in X] for a in X], 1.8)
    np.testing.assert_allclose(matrix, truth, rtol=1e-12)
    assert matrix[3].tolist() == [levenshtein(X[3], b, cutoff=0.8, costs=costs) for b in X]


@pytest.mark.kernel
def test_lengths_at_the_edges_of_lanes_and_blocks():
    text = "".join(np.random.default_rng(0).choice(list("ab好"), 17_100))
    for edge in (16, 32, 64, 128):
        X = [text[i : i + edge + extra] for extra in (0, 1) for i in range(130)]
        assert np.array_equal(pairwise_distances(X, X[:], "levenshtein"), expected(X, X))
    X = ["", "ab", text[:70], text[:16_383], text[9:16_393], text]
    assert np.array_equal(pairwise_distances(X, metric="levenshtein"), expected(X, X))


@pytest.mark.kernel
@pytest.mark.parametrize("alphabet", ["ab", "acgt", ALPHABETS["chinese"]], ids=len)
def test_trimmed_bands_keep_paths_that_stray_from_the_diagonal(alphabet):
    generator = np.random.default_rng(0)
    text = "".join(generator.choice(list(alphabet), 3000))

    def splice():
        starts, lengths = np.sort(generator.integers(2600, size=5)), generator.integers(500, size=5)
        return "".join(text[i : i + n] for i, n in zip(starts, lengths, strict=True))

    X = [splice() for _ in range(16)]
    truth = expected(X, X)
    for (i, j), distance in np.ndenumerate(truth.astype(int)):
        for cutoff in (None, int(distance), max(int(distance) - 1, 0), int(distance) // 2):
            wanted = distance if cutoff is None else min(distance, cutoff + 1)
            assert levenshtein(X[i], X[j], cutoff) == wanted
    for cutoff in np.quantile(truth, [0.1, 0.5, 1]).astype(int):
        found = pairwise_distances(X, X[:], "levenshtein", cutoff=cutoff)
        assert np.array_equal(found, np.minimum(truth, cutoff + 1))


@pytest.mark.kernel
@pytest.mark.parametrize("length", [70, 129, 256, 401])
def test_shifted_copies_are_found_up_to_the_edge_of_the_band(length):
    text = "".join(map(chr, range(0x4E00, 0x4E00 + 2 * length)))
    shifts = [0, 1, length // 4, *range(length // 2 - 3, length // 2 + 3)]
    X = [text[i : i + length + extra] for i in shifts for extra in (-5, 0, 1, 60)]
    for part in X, X[1::4]:
        assert np.array_equal(pairwise_distances(X, part[:], "levenshtein"), expected(X, part))


def test_long_strings_that_are_alike_take_little_work():
    a = "".join(np.random.default_rng(0).choice(list("acgt"), 1_000_000))
    assert levenshtein("x" + a[:500_000] + a[500_003:] + "y", a) == 5


@pytest.mark.kernel
@given(
    st.lists(st.text("ab好😀", max_size=20), min_size=1, max_size=6),
    st.none() | st.integers(0, 12),
    st.tuples(*[st.integers(0, 4)] * 3),
)
def test_any_costs_match_the_table_by_every_route(X, cutoff, costs):
    truth = np.array([[by_table(a, b, *costs) for b in X] for a in X])
    truth = truth if cutoff is None else np.minimum(truth, cutoff + 1)
    found = pairwise_distances(X, metric="levenshtein", cutoff=cutoff, costs=costs)
    assert np.array_equal(found, truth)
    for given_costs in (costs, list(costs)):
        row = [levenshtein(X[0], b, cutoff, given_costs) for b in X]
        assert repr(row) == repr(truth[0].tolist())


@pytest.mark.kernel
@pytest.mark.parametrize("costs", COSTS)
def test_one_pair_on_either_side_of_the_stack_limits(costs):
    text = "".join(np.random.default_rng(0).choice(list("ab好"), 1100))
    for length in (400, 401, 512, 513):
        a, b = text[:length], text[-length:]
        assert levenshtein(a, b, costs=costs) == Levenshtein.distance(a, b, weights=costs)


@pytest.mark.parametrize(("count", "longest"), [(1, 0), (2, 1500), (90, 12), (256, 20), (257, 20)])
def test_short_lists_match_rapidfuzz(count, longest):
    random = np.random.default_rng(0)
    X, Y = (
        ["".join(random.choice(list("ab乐"), random.integers(longest + 1))) for _ in range(size)]
        for size in (count, 5)
    )
    for first, second in (X, Y), (Y, X):
        assert (pairwise_distances(first, second, "levenshtein") == expected(first, second)).all()
    assert (pdist(Y, "levenshtein") == expected(Y, Y)[np.triu_indices(5, 1)]).all()


def test_huge_numbers():
    assert levenshtein("abc", "", cutoff=10**400) == 3
    assert levenshtein("a" * 20_000, "", costs=(1, 2**49, 2**50)) == 20_000 * 2**49
    with pytest.raises(ValueError, match="costs must be from 0"):
        levenshtein("a", "b", costs=(1, 1, 10**400))


def test_is_a_metric():
    X = make_strings("abc", 60, 15)
    for options in ({}, {"cutoff": 3}, {"costs": (2, 2, 3)}):
        D = pairwise_distances(X, X[:], "levenshtein", **options)
        assert np.array_equal(D, D.T)
        assert np.array_equal(D == 0, np.equal.outer(X, X))
        assert (D[:, None] <= D[:, :, None] + D).all()


WORDS = ["北京", "北京市", "", "南京"]


@pytest.mark.parametrize(
    "make",
    [
        tuple,
        np.array,
        lambda words: np.array(words, np.dtypes.StringDType()),
        lambda words: np.array(words, object)[:, None],
        lambda words: [[word] for word in words],
        pd.Series,
        pd.Index,
        lambda words: pd.Series(words, dtype="category"),
        lambda words: pd.DataFrame({"城市": words}),
        lambda words: pd.DataFrame(words),
        pl.Series,
        lambda words: pl.DataFrame({"城市": words}),
        pa.array,
        lambda words: pa.table({"城市": words}),
    ],
)
def test_strings_as_users_hold_them(make):
    found = pairwise_distances(make(WORDS), metric="levenshtein")
    assert np.array_equal(found, expected(WORDS, WORDS))


@pytest.mark.parametrize(
    ("Y", "options", "error", "message"),
    [
        (["a", None], {}, ValueError, "Item 1 of Y is missing"),
        (pd.Series(["a", None]), {}, ValueError, "Item 1 of Y is missing"),
        (pd.Series(["a", None], dtype="string"), {}, ValueError, "Item 1 of Y is missing"),
        (pl.Series([None, "a"]), {}, ValueError, "Item 0 of Y is missing"),
        (["a", 7], {}, TypeError, "Item 1 of Y is the int 7"),
        (np.array([b"a"]), {}, TypeError, "Decode it"),
        ("word", {}, TypeError, "single string in a list"),
        (pd.DataFrame({"a": ["x"], "b": ["y"]}), {}, TypeError, "Select the column"),
        ([], {}, ValueError, "Y is empty"),
        (["a"], {"cutoff": -1}, ValueError, "cutoff must be 0 or more"),
        (["a"], {"cutoff": "2"}, TypeError, "cutoff must be a number"),
        (["a"], {"costs": (1, 1)}, TypeError, "three numbers"),
        (["a"], {"costs": (1, np.nan, 1)}, ValueError, "costs must be from 0"),
        (["a"], {"window": 1}, TypeError, "only cutoff, costs"),
    ],
)
def test_bad_input_is_named(Y, options, error, message):
    with pytest.raises(error, match=message):
        pairwise_distances(["a"], Y, "levenshtein", **options)


def test_bad_arguments_of_one_pair_are_named():
    with pytest.raises(ValueError, match="Argument b is missing"):
        levenshtein("a", None)
    with pytest.raises(ValueError, match="cutoff must be 0 or more"):
        levenshtein("a", "b", cutoff=-1)


def test_taken_items_are_copies_and_damaged_ones_are_refused():
    metric, items, _ = resolve("levenshtein", {}, WORDS)
    assert metric.paired(items.take(np.array([1, 1, 2, 0])), items).tolist() == [1, 0, 0, 1]
    for damaged in (
        Strings(items.values, items.lengths + 1),
        Strings(items.values, np.array([9, -2, 0, 0])),
        Strings(items.values + 0x110000, items.lengths),
    ):
        with pytest.raises(ValueError, match="stored"):
            metric.paired(damaged, items)
    with pytest.raises(ValueError, match="stored"):
        Strings(items.values, items.lengths / 1)
