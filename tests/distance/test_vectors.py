"""The vector and distribution metrics, against SciPy, scikit-learn and their definitions."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.stats import entropy
from sklearn.metrics import pairwise

from bitgrove._state import from_plain, to_plain
from bitgrove.cluster import KMedoids
from bitgrove.distance import paired_distances, pairwise_distances, pairwise_similarity, pdist
from bitgrove.distance._formulas import DISTANCES
from bitgrove.distance._vocabulary import resolve

pytestmark = pytest.mark.kernel

DISTRIBUTIONS = ("chi2", "kl", "jensenshannon", "psi")
CASES = [(name, {}) for name in DISTANCES] + [("minkowski", {"p": p}) for p in (0.5, 1.5, 3, 40)]
every_metric = pytest.mark.parametrize(("name", "params"), CASES, ids=str)
both_types = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def make_rows(name, n_rows, n_columns, dtype=np.float64, seed=0):
    rng = np.random.default_rng(seed)
    if name == "haversine":
        return (rng.uniform(-1, 1, (n_rows, 2)) * [np.pi / 2, np.pi]).astype(dtype)
    rows = rng.normal(size=(n_rows, n_columns))
    holes = rng.random(rows.shape) < 0.2 / (n_columns if name == "kl" else 1)
    holes[:, 0] = False
    if name in DISTRIBUTIONS:
        rows = np.where(holes, 0, np.abs(rows))
    if name == "nan_euclidean":
        rows[holes] = np.nan
    return rows.astype(dtype)


def oracle(name, X, Y, **params):
    X, Y = X.astype(np.float64), Y.astype(np.float64)
    if name == "haversine":
        return pairwise.haversine_distances(X, Y)
    if name == "nan_euclidean":
        return np.sqrt(np.nanmean((X[:, None] - Y) ** 2, axis=2) * X.shape[1])
    if name == "chi2":
        return -pairwise.additive_chi2_kernel(X, Y)
    if name == "kl":
        return entropy(X[:, None], Y[None], axis=2)
    if name == "psi":
        p, q = (np.maximum(Z / Z.sum(axis=1, keepdims=True), 1e-4) for Z in (X, Y))
        return ((p[:, None] - q) * np.log(p[:, None] / q)).sum(axis=2)
    if name == "jensenshannon":  # SciPy takes the root of a rounding error below zero.
        return np.nan_to_num(cdist(X, Y, name))
    return cdist(X, Y, "cityblock" if name == "manhattan" else name, **params)


def assert_close(actual, expected):
    tolerance = 1e-5 if actual.dtype == np.float32 else 1e-11
    assert_allclose(actual, expected, tolerance, tolerance / 4)


@every_metric
@both_types
@pytest.mark.parametrize(
    "shape",
    [(1, 1, 3), (2, 45, 37), (45, 3, 5), (1, 70, 2), (13, 41, 16), (23, 9, 300), (70, 131, 7)],
    ids=str,
)
def test_every_route_matches_the_oracle(name, params, dtype, shape):
    n_rows, n_others, n_columns = shape
    X, Y = make_rows(name, n_rows, n_columns, dtype), make_rows(name, n_others, n_columns, dtype, 1)
    if name == "mahalanobis":
        params = {"VI": np.cov(make_rows(name, n_columns, 3 * n_columns))}
    if name == "seuclidean":
        params = {"V": np.arange(1.0, n_columns + 1)}
    expected = oracle(name, X, Y, **params)
    size = min(n_rows, n_others)
    for convert in (np.asarray, pd.DataFrame):
        found = pairwise_distances(convert(X), convert(Y), name, **params)
        assert found.dtype == dtype
        assert_close(found, expected)
        found = paired_distances(convert(X[:size]), convert(Y[:size]), name, **params)
        assert_close(found, expected.diagonal())
        upper = oracle(name, Y, Y, **params)[np.triu_indices(n_others, 1)]
        assert_close(pdist(convert(Y), name, **params), upper)


@pytest.mark.parametrize("name", ["euclidean", "cosine", "kl", "nan_euclidean"])
@pytest.mark.parametrize("shape", [(1, 40_001), (40_001, 2), (9, 20_001), (20_001, 9)], ids=str)
def test_long_inputs_are_streamed_alike_on_any_threads(name, shape):
    X, Y = (make_rows(name, size, 19, np.float32, size) for size in shape)
    found = pairwise_distances(X, Y, name, n_jobs=1)
    assert_close(found, oracle(name, X, Y))
    assert_array_equal(pairwise_distances(X, Y, name, n_jobs=3), found)


@both_types
def test_long_pairs_are_streamed(dtype):
    X, Y = (make_rows("euclidean", 50_001, 19, dtype, seed) for seed in (0, 1))
    assert_close(paired_distances(X, Y, n_jobs=3), np.linalg.norm(X - Y, axis=1))
    X, Y = (make_rows("cosine", 50_001, 19, dtype, seed) for seed in (0, 1))
    found = paired_distances(X, Y, "cosine", n_jobs=3)
    assert_close(found, pairwise.paired_cosine_distances(X.astype(float), Y.astype(float)))
    assert_array_equal(paired_distances(X, Y, "cosine", n_jobs=1), found)


@every_metric
@both_types
def test_bits_do_not_depend_on_the_block(name, params, dtype):
    metric, items, _ = resolve(name, params, make_rows(name, 150, 21, dtype))
    targets, whole = metric.targets(items), np.empty((150, 150), dtype)
    targets.fill(items, 0, 150, whole)
    framed = np.full((9, 90), -1, dtype)
    targets.fill(items, 5, 12, framed[1:8, 2:79], 64)
    assert_array_equal(framed[1:8, 2:79], whole[5:12, 64:141])
    assert (framed == -1).sum() == 9 * 90 - 7 * 77


@every_metric
@given(st.integers(0, 1000), st.integers(2, 9), st.sampled_from([np.float32, np.float64]))
def test_a_metric_has_the_properties_it_claims(name, params, seed, n_columns, dtype):
    X = make_rows(name, 20, n_columns, dtype, seed)
    X[1] = X[0]
    metric, items, _ = resolve(name, params, X)
    D = pairwise_distances(X, X.copy(), metric)
    assert D.min() == D[0, 1] == D.diagonal().max() == 0
    assert np.array_equal(D, D.T) == metric.symmetric
    if metric.triangle:
        assert (D[:, None] <= (D[:, :, None] + D) * 1.00001 + 1e-6).all()
    if metric.minkowski_p:
        assert_close(D, cdist(items.values, items.values, "minkowski", p=metric.minkowski_p))
    if metric.squared_factor:
        assert_close(D, metric.squared_factor * cdist(items.values, items.values, "sqeuclidean"))


@every_metric
def test_a_stored_metric_reads_new_rows_alike(name, params):
    X = make_rows(name, 30, 4)
    metric, items, _ = resolve(name, params, X)
    assert_array_equal(from_plain(to_plain(metric)).read(X[7:9]).values, items.values[7:9])


@pytest.mark.parametrize(
    ("name", "params"),
    [(name, {}) for name in ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine")]
    + [("braycurtis", {})]
    + [("minkowski", {"p": p}) for p in (0.7, 1, 3, np.inf)],
    ids=str,
)
def test_weights_mean_what_they_mean_to_scipy(name, params):
    X, w = make_rows(name, 12, 4), [0.5, 0, 3, 1]
    assert_close(pairwise_distances(X, None, name, w=w, **params), cdist(X, X, name, w=w, **params))


@pytest.mark.parametrize("name", ["seuclidean", "mahalanobis"])
def test_spreads_are_estimated_from_both_inputs_in_one_piece(name):
    mixing = np.random.default_rng(0).normal(size=(5, 5))
    X, Y = make_rows(name, 20_000, 5) @ mixing, make_rows(name, 40, 5, seed=1)
    found = pairwise_distances(X, Y, name, n_jobs=1)
    assert_close(found, cdist(X, Y, name))
    assert_array_equal(pairwise_distances(X, Y, name, n_jobs=4), found)


@pytest.mark.parametrize("name", ["seuclidean", "mahalanobis"])
def test_estimated_spreads_ignore_offsets_and_units(name):
    X = np.random.default_rng(0).integers(0, 50, (30, 3)).astype(float)
    assert_allclose(pdist((X + 2.0**40) * [2.0**600, 1, 2.0**-600], name), pdist(X, name), 1e-9)


def test_seuclidean_ignores_a_constant_column():
    X = make_rows("seuclidean", 9, 2)
    assert_close(pdist(np.c_[X, np.full(9, 0.1)], "seuclidean"), pdist(X, "seuclidean"))


def test_mahalanobis_takes_a_covariance_or_a_singular_inverse():
    X = make_rows("mahalanobis", 30, 3)
    assert_close(pdist(X, "mahalanobis", V=np.cov(X.T)), pdist(X, "mahalanobis"))
    assert_close(pdist(X, "mahalanobis", VI=np.diag([1, 1, 0])), pdist(X[:, :2]))


@both_types
@pytest.mark.parametrize("weights", [[0, 0], [1, 0], [0.3, -0.7]])
def test_a_singular_covariance_is_explained(dtype, weights):
    X = make_rows("mahalanobis", 500, 2)
    with pytest.raises(ValueError, match=r"singular: column 'x\d' is constant, or a combination"):
        pdist(np.c_[X, X @ weights + 0.1].astype(dtype), "mahalanobis")


@pytest.mark.parametrize("n_rows", [1, 8])
def test_close_float32_rows_keep_their_digits(n_rows):
    X = np.ones((n_rows, 1000), np.float32)
    assert_allclose(pairwise_distances(X, X * np.float32(1.001)), 0.031624, atol=5e-7)


@pytest.mark.parametrize("n_rows", [1, 4])
def test_long_float32_rows_keep_their_digits(n_rows):
    X = np.full((n_rows, 200_000), 0.1, np.float32)
    assert_allclose(pairwise_distances(X, -X, "manhattan"), 40_000, 1e-5)


@pytest.mark.parametrize("name", ["jensenshannon", "cosine"])
def test_nearly_equal_float32_rows_are_a_small_distance_apart(name):
    X = make_rows("jensenshannon", 20, 100, np.float32)
    Y = X * (1 + 1e-4 * make_rows("euclidean", 20, 100, np.float32, 1))
    assert_allclose(paired_distances(X, Y, name), oracle(name, X, Y).diagonal(), 2e-3)
    assert (paired_distances(X, np.nextafter(X, 2 * X), name) < 1e-6).all()


@pytest.mark.parametrize(("dtype", "power"), [(np.float32, 100), (np.float64, 900)])
@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize(
    ("name", "params", "degree"),
    [(name, {}, 1) for name in ("euclidean", "nan_euclidean", "chi2")]
    + [(name, {}, 0) for name in ("cosine", "correlation", "jensenshannon", "kl", "canberra")]
    + [("minkowski", {"p": 30}, 1)],
    ids=str,
)
def test_extreme_units_neither_overflow_nor_vanish(name, params, degree, dtype, power, sign):
    X, unit = make_rows(name, 9, 5, dtype), 2.0 ** (sign * power)
    assert_close(pdist(X * unit, name, **params) / unit**degree, pdist(X, name, **params))


@both_types
@pytest.mark.parametrize("n_queries", [1, 9])
def test_a_vast_value_does_not_swamp_the_other_rows(dtype, n_queries):
    X = make_rows("euclidean", 9, 5, dtype)
    marked = np.vstack([X, np.array([[np.finfo(dtype).min, 0, 0, 0, 0]], dtype)])
    distances = pairwise_distances(X[:n_queries], marked)
    assert_close(distances[:, :-1], oracle("euclidean", X[:n_queries], X))
    assert_allclose(distances[:, -1], np.finfo(dtype).max, 1e-6)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("manhattan", {"w": [1, 2, 3]}),
        ("seuclidean", {"V": [1, 2, 3]}),
        ("mahalanobis", {"VI": np.eye(3) + 0.5}),
    ],
)
def test_an_outlier_costs_scaled_rows_no_digits(name, params):
    X = make_rows(name, 50, 3, np.float32)
    X[0] = 1e9
    assert_close(pairwise_distances(X, X, name, **params), oracle(name, X, X, **params))


@both_types
def test_few_mahalanobis_pairs_are_measured_as_many_are(dtype):
    X, VI = make_rows("mahalanobis", 20, 6, dtype), np.eye(6) + 0.5
    expected = oracle("mahalanobis", X, X, VI=VI)
    for rows, columns in (2, 20), (20, 1):
        found = pairwise_distances(X[:rows], X[:columns], "mahalanobis", VI=VI)
        assert found.dtype == dtype
        assert_close(found, expected[:rows, :columns])
    assert_close(paired_distances(X[1:], X[:-1], "mahalanobis", VI=VI), expected.diagonal(1))
    with pytest.raises(ValueError, match="not positive semi-definite"):
        pairwise_distances(X[:1], X, "mahalanobis", VI=-VI)
    with pytest.raises(ValueError, match="holds NaN"):
        pairwise_distances(X[:1] * np.nan, X, "mahalanobis", VI=VI)


@both_types
@pytest.mark.parametrize("n_columns", [16, 77, 5000])
def test_cosines_of_few_rows_cover_close_blank_and_extreme_ones(dtype, n_columns):
    X = make_rows("cosine", 9, n_columns, dtype)
    X[1], X[2], X[3] = X[0] + X[1] / 1000, 0, -X[0]
    X[4:6] *= np.finfo(dtype).max ** np.array([[0.9], [-0.9]])
    for function in pairwise_distances, pairwise_similarity:
        expected = function(X, X, "cosine")
        assert_close(function(X[:3], X, "cosine"), expected[:3])
        assert_close(function(X, X[4:6], "cosine"), expected[:, 4:6])
    assert_array_equal(paired_distances(X, X, "cosine"), 0)
    assert_allclose(
        paired_distances(X[:1], X[1:2], "cosine"), oracle("cosine", X[:1], X[1:2])[0], 1e-3
    )
    X[8, -1] = np.inf
    with pytest.raises(ValueError, match="holds inf in row 8"):
        pairwise_distances(X[:1], X, "cosine")


def test_vanishing_squares_of_one_pair_are_noticed():
    X = np.array([[3, 4]], np.float32) * 2.0**-100
    assert paired_distances(X, 0 * X) == 5 * 2.0**-100


def test_published_divergences():
    rows = [[0.5, 0.5], [0.9, 0.1]]
    expected = [[0, 0.510826], [0.368064, 0]]
    assert_allclose(pairwise_distances(rows, metric="kl"), expected, atol=1e-6)
    assert_allclose(pdist(rows, "psi"), 0.510826 + 0.368064, atol=1e-6)
    assert_allclose(pdist(rows, "jensenshannon") ** 2, 0.101749, atol=1e-6)


@both_types
def test_empty_bins(dtype):
    least = np.finfo(dtype).smallest_subnormal
    X = np.array([[1, 0], [1, least], [0, 1]], dtype)
    expected = [[0, 0, np.inf], [np.inf, 0, np.inf], [np.inf, -np.log(float(least)), 0]]
    assert_close(pairwise_distances(X, metric="kl"), expected)
    assert_close(pdist(X[::2], "jensenshannon"), np.log(2) ** 0.5)
    before, after = np.array([[50, 50, 0]], dtype), np.array([[35, 35, 30]], dtype)
    moved = 0.3 * np.log(50 / 35)
    assert_close(paired_distances(before, after, "psi"), moved + 0.2999 * np.log(3000))
    assert_close(paired_distances(before, after, "psi", min_share=0.1), moved + 0.2 * np.log(3))


@both_types
@pytest.mark.parametrize("n_columns", [2, 30, 3000])
def test_jensen_shannon_keeps_its_digits_at_every_distance(dtype, n_columns):
    noise = np.geomspace(0.01, 3, 60)[:, None] * make_rows("euclidean", 60, n_columns)
    X = (make_rows("kl", 1, n_columns) * np.exp(noise)).astype(dtype)
    wide = X.astype(np.longdouble)
    shares = wide / wide.sum(axis=1, keepdims=True)
    p, q = np.broadcast_arrays(shares[:8, None], shares[None, 8:])
    terms = (r * np.log(np.divide(2 * r, p + q, np.ones_like(r), where=r > 0)) for r in (p, q))
    expected = np.sqrt(sum(terms).sum(axis=2) / 2).astype(float)
    assert_close(pairwise_distances(X[:8], X[8:], "jensenshannon"), expected)


@both_types
@pytest.mark.parametrize("n_copies", [1, 100])
def test_ratios_cover_blank_opposite_and_extreme_rows(dtype, n_copies):
    X = np.tile(np.array([[0, 0], [1, 0], [-1, 0], [1, 1]], dtype), (n_copies, 1))
    canberra = [[0, 1, 1, 2], [1, 0, 1, 1]]
    bray_curtis = [[0, 1, 1, 1], [1, 0, np.inf, 1 / 3]]
    for unit in 1, np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal:
        assert_close(pairwise_distances(X * unit, metric="canberra")[:2, :4], canberra)
        assert_close(pairwise_distances(X[:2] * unit, X * unit, "braycurtis")[:, :4], bray_curtis)


@both_types
def test_a_fitted_bray_curtis_refuses_rows_whose_sums_could_overflow(dtype):
    X, vast = np.ones((4, 6), dtype), np.full((1, 6), np.finfo(dtype).max)
    with pytest.raises(ValueError, match="out of range"):
        resolve("braycurtis", {}, X)[0].read(vast)
    metric, _, others = resolve("braycurtis", {}, vast, X[:1])
    assert_close(metric.paired(metric.read(vast), others), [1])


def test_integers_give_floats():
    assert_close(pdist(np.array([[100, 0], [100, 100]], np.int8), "cosine"), 1 - 0.5**0.5)
    assert pairwise_distances(np.ones((1, 2), np.float32), np.ones((1, 2))).dtype == np.float64


def test_rows_without_direction_are_one_from_all_others():
    assert_close(pdist([[0, 0, 0], [0, 0, 0], [1, 2, 4]], "cosine"), [0, 1, 1])
    assert_close(pdist([[0.1] * 3, [7] * 3, [1, 2, 4]], "correlation"), [0, 1, 1])


@both_types
def test_haversine_is_right_for_neighbours_and_antipodes(dtype):
    X = np.array([[0, 0], [1e-6, 0], [0, np.pi - 1e-3], [np.pi / 2, 1]], dtype)
    found = pairwise_distances(X[:1], X, "haversine")
    assert_allclose(found[0], [0, X[1, 0], X[2, 1], X[3, 0]], 4 * np.finfo(dtype).eps)


def test_nan_euclidean_matches_scikit_learn():
    X = np.array([[1, np.nan, 3], [np.nan, 2, np.nan], [0, 1, 5], [np.nan] * 3])
    expected = pairwise.nan_euclidean_distances(X)
    assert_close(pairwise_distances(X, metric="nan_euclidean"), expected)
    marked = np.nan_to_num(X, nan=-1)
    assert_close(pairwise_distances(marked, metric="nan_euclidean", missing_values=-1), expected)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_are_matched_by_name(frame):
    X, Y = frame({"身高": [0, 3], "体重": [0.0, 4]}), frame({"体重": [4], "身高": [3]})
    assert_array_equal(pairwise_distances(X, Y), [[5], [0]])
    with pytest.raises(ValueError, match="Y lacks '身高'"):
        pairwise_distances(X, frame({"体重": [4], "年龄": [3]}))


def test_any_layout_is_read():
    X = make_rows("euclidean", 12, 8)
    unaligned = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)
    repeated = np.broadcast_to(X[0], X.shape)
    for rows in (X[::-1], X[::2], X[:, ::2], X[:, :1], X.T, X.astype(">f8"), unaligned, repeated):
        assert_close(pairwise_distances(rows, rows), cdist(rows, rows))
        assert_close(pairwise_distances(rows.tolist(), rows), cdist(rows, rows))


@every_metric
@pytest.mark.parametrize("n_rows", [3, 30_000])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_values_that_are_not_finite_are_located(name, params, n_rows, value):
    if name == "nan_euclidean" and np.isnan(value):
        return
    X, Y = make_rows(name, 2, 21), make_rows(name, n_rows, 21)
    Y[-1, 1] = value
    with pytest.raises(ValueError, match=f"'x1' of Y holds (NaN|-?inf) in row {n_rows - 1}"):
        pairwise_distances(X, Y, name, **params)


@pytest.mark.parametrize(
    ("X", "name", "params", "message"),
    [
        *[([[1, 2], [3, -1]], name, {}, "holds -1.0 in row 1") for name in DISTRIBUTIONS],
        ([[1, 2], [0, 0]], "kl", {}, "Row 1 of X is all zeros"),
        ([[39.9, 116.4]], "haversine", {}, "numpy.radians"),
        ([[0, 0, 0]], "haversine", {}, "needs 2"),
        ([[1, 2]], "minkowski", {"p": 0}, "p must be above 0"),
        ([[1, 2]], "minkowski", {"p": np.nan}, "p must be above 0"),
        ([[1, 2]], "minkowski", {"p": "3"}, "p must be a number"),
        ([[1, 2]], "minkowski", {"w": [1]}, r"w has shape \(1,\)"),
        ([[1, 2]], "minkowski", {"w": [1, -1]}, r"w\[1\] is -1"),
        ([[1, 2]], "minkowski", {"w": [1, np.nan]}, "w holds NaN"),
        ([[1, 2]], "euclidean", {"p": 3}, "p= was given"),
        ([[1, 2]], "seuclidean", {}, "1 sample"),
        ([[1, 2]], "seuclidean", {"V": [1, 0]}, r"V\[1\] is 0"),
        ([[1, 2], [3, 5]], "mahalanobis", {}, "2 rows are too few for 2 columns"),
        ([[1, 2]], "mahalanobis", {"VI": [[1, 2], [2, 1]]}, "not positive semi-definite"),
        ([[1, 2]], "psi", {"min_share": 0}, "min_share must be above 0"),
        ([[1, 2]], "euclidian", {}, "Did you mean 'euclidean'"),
        ([1, 2], "euclidean", {}, "Reshape your data"),
        ([[]], "euclidean", {}, "empty"),
    ],
    ids=str,
)
def test_bad_input_is_explained(X, name, params, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pairwise_distances(np.array(X, float), metric=name, **params)


def test_mismatched_shapes_are_explained():
    with pytest.raises(ValueError, match="Row 2 of X has 1 values"):
        pdist([[1, 2], [3, 4], [5]])
    with pytest.raises(ValueError, match=r"Y has 3 features, but .* 2 features"):
        pairwise_distances(np.ones((2, 2)), np.ones((2, 3)))
    with pytest.raises(ValueError, match="X has 2 items and Y has 3"):
        paired_distances(np.ones((2, 2)), np.ones((3, 2)))


def test_the_kernel_refuses_rows_of_another_shape():
    metric, items, _ = resolve("euclidean", {}, np.ones((4, 3)))
    _, narrow, _ = resolve("euclidean", {}, np.ones((4, 2)))
    with pytest.raises(ValueError, match="do not match"):
        metric.targets(narrow).fill(items, 0, 4, np.empty((4, 4)))
    with pytest.raises(ValueError, match="do not match"):
        metric.targets(items).fill(items, 0, 4, np.empty((4, 5)))
    with pytest.raises(ValueError, match="do not match"):
        metric.paired(items, narrow)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_copies", [1, 100])
def test_nan_euclidean_refuses_an_unnamed_mark_for_no_data(dtype, n_copies):
    mark = np.finfo(dtype).min
    X = np.tile(np.array([[0, 1], [3, 5], [mark, np.nan]], dtype), (n_copies, 1))
    with pytest.raises(ValueError, match="pass it as missing_values="):
        pairwise_distances(X, metric="nan_euclidean")
    assert pairwise_distances(X, metric="nan_euclidean", missing_values=mark)[0, 1] == 5


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n_rows", "n_columns"), [(1, 1), (2, 19), (70, 5), (30, 300)])
def test_weighted_canberra_matches_scipy(dtype, n_rows, n_columns):
    random = np.random.default_rng(0)
    X, Y = np.rint(2 * random.normal(size=(2, n_rows, n_columns))).astype(dtype)
    w = random.integers(4, size=n_columns) / 3
    expected = cdist(X, Y, "canberra", w=w)
    for unit in 1, np.finfo(dtype).max / 16:
        found = pairwise_distances(X * unit, Y * unit, "canberra", w=w)
        assert found.dtype == dtype
        assert_allclose(found, expected, rtol=1e-5)
    found = paired_distances(X, Y, "canberra", w=w)
    assert_allclose(found, expected.diagonal(), rtol=1e-5)


def test_a_stored_model_keeps_canberras_weights():
    X, w = np.random.default_rng(0).normal(size=(40, 3)), [2, 0, 1]
    model = KMedoids(3, metric="canberra", metric_params={"w": w}, random_state=0).fit(X)
    found = pickle.loads(pickle.dumps(model)).transform(X)
    assert_allclose(found, cdist(X, model.cluster_centers_, "canberra", w=w))
