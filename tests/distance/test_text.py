import dataclasses
import pickle

import bm25s
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer

from bitgrove.distance.text import (
    BM25,
    TFIDF,
    tfidf_similarity,
    tokenize,
    word_movers_distance,
    word_movers_distances,
)

NEWS = [
    "今天北京天气很好",
    "决策树的剪枝方法",
    "随机森林由许多决策树组成",
    "Random forests of trees",
]
VECTORS = dict(zip("abcdefgh", np.random.default_rng(0).normal(size=(8, 5)), strict=True))
words = st.lists(st.sampled_from("abcdefgh"), min_size=1, max_size=8)


def zipf_texts(count, longest, seed):
    rng = np.random.default_rng(seed)
    return [
        [f"w{word}" for word in rng.zipf(1.3, size) % 500]
        for size in rng.integers(1, longest, count)
    ]


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Don't stop: CAFÉ 42", ["don", "t", "stop", "café", "42"]),
        ("ＧＰＵ很快，好", ["gpu", "很", "很快", "快", "好"]),
        ("cafe\u0301 हिन्दी", ["café", "हिन्दी"]),
        ("𠮷野", ["𠮷", "𠮷野", "野"]),
        (" ，。🙂\ud800\x00", []),
    ],
)
def test_default_tokens(text, tokens):
    assert tokenize(text) == tokens


def test_segmenter_cuts_only_unspaced_runs():
    assert tokenize("用BM25搜索文档", lambda run: [run]) == ["用", "bm25", "搜索文档"]


@pytest.mark.parametrize(("k1", "b"), [(1.5, 0.75), (0.9, 0), (2, 1)])
def test_bm25_scores_are_those_of_bm25s(k1, b):
    documents, queries = zipf_texts(300, 40, 0), zipf_texts(20, 8, 1)
    peer = bm25s.BM25(k1=k1, b=b, dtype="float64", auto_compile=False)
    peer.index(documents, show_progress=False)
    expected = [peer.get_scores(query) for query in queries]
    assert_allclose(BM25(k1=k1, b=b).fit(documents).scores(queries), expected, rtol=1e-6)


def test_a_term_in_one_of_two_documents_scores():
    assert_allclose(BM25().fit(["a b", "c d"]).scores("a"), [np.log(2) / 2.5, 0])


@pytest.mark.parametrize("sublinear_tf", [False, True])
def test_tfidf_is_that_of_scikit_learn(sublinear_tf):
    X, Y = zipf_texts(40, 30, 0), zipf_texts(30, 30, 1)
    peer = TfidfVectorizer(analyzer=list, sublinear_tf=sublinear_tf).fit(X)
    expected = (peer.transform(Y) @ peer.transform(X).T).toarray()
    assert_allclose(TFIDF(sublinear_tf=sublinear_tf).fit(X).scores(Y), expected)
    own = peer.transform(X)
    assert_allclose(tfidf_similarity(X, sublinear_tf=sublinear_tf), (own @ own.T).toarray())
    peer.fit(X + Y)
    expected = (peer.transform(X) @ peer.transform(Y).T).toarray()
    assert_allclose(tfidf_similarity(X, Y, sublinear_tf=sublinear_tf), expected)


@pytest.mark.kernel
def test_one_minus_tfidf_similarity_is_a_valid_distance_matrix():
    distances = 1 - tfidf_similarity(zipf_texts(60, 30, 0) * 2)
    assert_array_equal(distances, distances.T)
    assert distances.min() == 0
    assert not distances.diagonal().any()


@pytest.mark.parametrize("k", [1, 10, 700])
@pytest.mark.parametrize("model", [BM25(), BM25(k1=0)], ids=repr)
@pytest.mark.kernel
def test_search_is_a_stable_sort_of_the_scores_on_any_threads(model, k):
    documents, queries = zipf_texts(12_000, 12, 0), zipf_texts(40, 30, 1)
    everything = model.fit(documents).scores(queries)
    expected = np.argsort(-everything, axis=1, kind="stable")[:, :k]
    for n_jobs in (1, 3):
        scores, found = model.set_params(n_jobs=n_jobs).search(queries, k)
        assert_array_equal(found, expected)
        assert_array_equal(scores, np.take_along_axis(everything, expected, 1))


@given(st.lists(words | st.just([]), min_size=1, max_size=90), words, st.integers(1, 12))
@pytest.mark.kernel
def test_search_lists_the_highest_scores_once_each(documents, query, k):
    for model in (BM25().fit(documents), TFIDF().fit(documents)):
        (scores,), (found,) = model.search([query], k)
        everything = model.scores([query])[0]
        assert_array_equal(scores, np.sort(everything)[::-1][:k])
        assert_array_equal(scores, everything[found])
        assert len(set(found)) == len(found)


@pytest.mark.parametrize("model", [BM25, TFIDF])
@pytest.mark.parametrize("column", [list, iter, np.array, pd.Series, pl.Series, pa.array])
def test_chinese_is_found_in_any_column_with_gaps(model, column):
    scores, found = model().fit(column([*NEWS, None])).search("北京的天气")
    assert found.tolist() == [0, 1, 2, 3, 4]
    assert scores[0] > scores[1] > scores[2] == 0


def test_a_tokenizer_serves_documents_and_queries():
    model = BM25(tokenizer=lambda text: iter(text.split("|"))).fit(["New York|x", "new|york"])
    assert list(model.vocabulary_) == ["New York", "x", "new", "york"]
    assert model.n_documents_ == 2
    assert (model.scores("New York|y") > 0).tolist() == [True, False]


def test_no_queries_and_no_tokens_give_empty_and_zero_results():
    assert BM25().fit(NEWS).search([], 2)[0].shape == (0, 2)
    assert not tfidf_similarity(["", "。"]).any()


def test_an_index_pickles_and_a_damaged_one_is_refused():
    model = BM25(k1=1).fit([*NEWS, ["__record__"]])
    assert_array_equal(pickle.loads(pickle.dumps(model)).scores(NEWS), model.scores(NEWS))
    with pytest.raises(NotFittedError):
        clone(model).search("树")
    good = model._postings
    for damage in (
        {"n_documents": 2},
        {"documents": good.documents * 0},
        {"starts": good.starts[1:]},
    ):
        model._postings = dataclasses.replace(good, **damage)
        with pytest.raises(ValueError, match="damaged"):
            pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: BM25().fit("one text"), TypeError, "documents must be a sequence"),
        (lambda: BM25().fit([]), ValueError, "documents is empty"),
        (lambda: BM25().fit(["a", 3]), TypeError, "Text 1 of documents is 3"),
        (lambda: BM25().fit([["a", 3]]), TypeError, "Tokens must be strings"),
        (lambda: BM25().fit(pd.DataFrame({"a": NEWS})), TypeError, "Pass its column"),
        (lambda: BM25(b=2).fit(NEWS), ValueError, "'b'"),
        (lambda: BM25(tokenizer=str.lower).fit(NEWS), TypeError, "tokenizer must return"),
        (lambda: BM25().fit(NEWS).search("a", 0), ValueError, "k must be"),
        (lambda: tfidf_similarity([[]] * 600_000), MemoryError, "batches"),
        (lambda: word_movers_distance("a", "z", VECTORS), ValueError, "Text b has no word"),
        (lambda: word_movers_distances(["a", ""], vectors=VECTORS), ValueError, "Text 1 of X"),
        (lambda: word_movers_distance("a", "b", np.eye(2)), TypeError, "vectors must map"),
        (lambda: word_movers_distance("a", "b", {"a": [1], "b": [1, 2]}), ValueError, "equally"),
        (lambda: word_movers_distance("a", "a", {"a": [np.nan]}), ValueError, "NaN"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@given(words, words)
def test_word_movers_distance_is_an_assignment_of_equal_parts(a, b):
    costs = cdist([VECTORS[w] for w in a * len(b)], [VECTORS[w] for w in b * len(a)])
    expected = costs[linear_sum_assignment(costs)].mean()
    assert word_movers_distance(a, b, VECTORS) == pytest.approx(expected, abs=1e-12)


@given(st.lists(words, min_size=3, max_size=3))
def test_word_movers_distance_is_a_metric(texts):
    full = word_movers_distances(texts, texts, vectors=VECTORS)
    assert_allclose(word_movers_distances(texts, vectors=VECTORS), full, atol=1e-12)
    assert full[0, 2] <= full[0, 1] + full[1, 2] + 1e-12


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_word_movers_distance_scales_with_the_vectors(unit):
    scaled = {word: unit * vector for word, vector in VECTORS.items()}
    expected = word_movers_distance("a b c d", "e f g", VECTORS)
    assert word_movers_distance("a b c d", "e f g", scaled) / unit == pytest.approx(expected)


def test_words_are_found_by_case_and_by_longest_match():
    vectors = {"北京": [0], "北京大学": [1], "大学": [7], "Apple": [2], "apple": [4]}
    assert word_movers_distance("北京", "北京", vectors) == 0
    assert word_movers_distance("在北京大学", "北京", vectors) == 1
    assert word_movers_distance("Apple", "APPLE", vectors) == 2


def test_too_many_distinct_words_are_refused():
    vectors = {str(i): [i] for i in range(2001)}
    with pytest.raises(ValueError, match="2,001 distinct words"):
        word_movers_distance(list(vectors), "1", vectors)
