"""Dynamic time warping, against dtaidistance."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dtaidistance import dtw as peer
from dtaidistance import dtw_ndim
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from bitgrove.distance import dtw, dtw_path, paired_distances, pairwise_distances, pdist


def make_series(count, shortest, longest, n_channels=1):
    generator = np.random.default_rng(0)
    lengths = generator.integers(shortest, longest + 1, count)
    return [generator.normal(size=(length, n_channels)).cumsum(0) for length in lengths]


def expected(X, window=None):
    return np.array(
        [[dtw_ndim.distance_fast(x, y, window=window, use_pruning=False) for y in X] for x in X]
    )


@pytest.mark.kernel
@pytest.mark.parametrize("window", [None, 1, 2, 9])
@pytest.mark.parametrize("n_channels", [1, 3])
@pytest.mark.parametrize(("shortest", "longest"), [(1, 4), (1, 60), (33, 33)])
def test_every_route_matches_dtaidistance_with_the_same_bits(window, n_channels, shortest, longest):
    X = make_series(45, shortest, longest, n_channels)
    options = {"metric": "dtw", "window": window}
    matrix = pairwise_distances(X, X[:], **options)
    np.testing.assert_allclose(matrix, expected(X, window), rtol=1e-12)
    assert np.array_equal(matrix, matrix.T)
    assert np.array_equal(matrix, [[dtw(x, y, window=window) for y in X] for x in X])
    assert np.array_equal(pairwise_distances(X, X[:3], **options), matrix[:, :3])
    assert np.array_equal(pdist(X, **options), matrix[np.triu_indices(len(X), 1)])
    assert np.array_equal(paired_distances(X[1:], X[:-1], **options), matrix.diagonal(1))


@pytest.mark.kernel
@pytest.mark.parametrize("power", [-470, -520, -700, -1000])
@pytest.mark.parametrize("n_channels", [1, 2])
def test_a_tiny_unit_changes_neither_distances_nor_paths(power, n_channels):
    X = make_series(40, 5, 30, n_channels)
    tiny = [np.ldexp(x, power) for x in X]
    matrix = pairwise_distances(tiny, metric="dtw", window=6)
    np.testing.assert_allclose(np.ldexp(matrix, -power), expected(X, 6), rtol=1e-12)
    assert np.array_equal(
        paired_distances(tiny[1:], tiny[:-1], "dtw", window=6), matrix.diagonal(1)
    )
    assert dtw(tiny[0], tiny[1], window=6) == matrix[0, 1]
    assert np.array_equal(dtw_path(tiny[0], tiny[1]), dtw_path(X[0], X[1]))


@pytest.mark.kernel
@pytest.mark.parametrize("gap", [1e-200, 5e-324])
def test_a_tiny_difference_counts_beside_the_largest_values(gap):
    x, y = [1e140, 0, -1e140, 3], [1e140, 1e140, gap, -1e140, 3]
    assert dtw(x, y) == gap
    assert dtw_path(x, y).tolist() == [[0, 0], [0, 1], [1, 2], [2, 3], [3, 4]]


@pytest.mark.kernel
def test_many_series_and_one_very_long_one():
    X = make_series(1100, 2, 9) + make_series(1, 70_000, 70_000)
    matrix = pairwise_distances(X[:3], X, "dtw")
    assert np.array_equal(matrix, [[dtw(x, y) for y in X] for x in X[:3]])


@pytest.mark.kernel
@pytest.mark.parametrize("window", [None, 1, 4])
def test_path_is_that_of_dtaidistance_even_with_ties(window):
    X = [series[:, 0].round() for series in make_series(30, 1, 40)]
    for x, y in zip(X, X[::-1], strict=True):
        path = dtw_path(x, y, window=window)
        assert path.tolist() == [list(step) for step in peer.warping_path(x, y, window=window)]


@pytest.mark.kernel
@pytest.mark.parametrize("window", [None, 1, 30])
def test_path_covers_both_series_and_costs_the_distance(window):
    x, y = make_series(2, 200, 400, 2)
    path = dtw_path(x, y, window=window)
    assert path[[0, -1]].tolist() == [[0, 0], [len(x) - 1, len(y) - 1]]
    assert set(map(tuple, np.diff(path, axis=0))) <= {(0, 1), (1, 0), (1, 1)}
    assert np.linalg.norm(x[path[:, 0]] - y[path[:, 1]]) == pytest.approx(dtw(x, y, window=window))


def test_path_that_cannot_fit_is_refused_and_a_window_mends_it():
    x = np.zeros(3_000_000)
    with pytest.raises(MemoryError, match="narrower window"):
        dtw_path(x, x)
    assert len(dtw_path(x, x, window=2)) == len(x)


def by_table(x, y, window):
    table = np.full((len(x) + 1, len(y) + 1), np.inf)
    table[0, 0] = 0
    for i, j in np.ndindex(len(x), len(y)):
        if -max(len(x) - len(y), 0) - window < j - i < max(len(y) - len(x), 0) + window:
            best = min(table[i, j], table[i, j + 1], table[i + 1, j])
            table[i + 1, j + 1] = best + (x[i] - y[j]) ** 2
    return np.sqrt(table[-1, -1])


@pytest.mark.kernel
@given(
    st.lists(st.lists(st.integers(-9, 9), min_size=1, max_size=12), min_size=1, max_size=10),
    st.integers(1, 13),
)
def test_any_series_match_the_table(X, window):
    truth = [[by_table(x, y, window) for y in X] for x in X]
    assert pairwise_distances(X, metric="dtw", window=window).tolist() == truth
    assert [dtw(X[0], y, window) for y in X] == truth[0]


def test_threads_do_not_change_the_bits():
    X = make_series(150, 20, 60)
    alone, together = (pdist(X, "dtw", window=7, n_jobs=n_jobs) for n_jobs in (1, 3))
    assert np.array_equal(alone, together)


def test_properties():
    x, y = make_series(2, 50, 50)
    assert dtw(x, np.repeat(x, 3)) == 0
    assert dtw(x, y, window=1) == pytest.approx(np.linalg.norm(x - y))
    assert dtw(x, y) <= dtw(x, y, window=5) <= dtw(x, y, window=1)
    assert dtw(x * 2.0**-300, y * 2.0**-300) == dtw(x, y) * 2.0**-300
    assert dtw(x, y, window=10**30) == dtw(x, y)


ROWS = [[0, 1, 2], [0, 0, 5], [3, 1, 1]]
RAGGED = [[0.0, 1.0], [2.0], [3.0, 1.0, 1.0]]


@pytest.mark.parametrize(
    ("X", "lists"),
    [
        (np.asfortranarray(ROWS), ROWS),
        (np.array(ROWS, object), ROWS),
        (np.array(ROWS, np.uint8)[:, :, None], ROWS),
        (pd.DataFrame(ROWS), ROWS),
        (pd.DataFrame({"only": [1, 4]}), [[1], [4]]),
        (pl.DataFrame(ROWS, orient="row"), ROWS),
        ([pd.Series(row) for row in RAGGED], RAGGED),
        ([pl.DataFrame({"load": row}) for row in RAGGED], RAGGED),
        (np.array(RAGGED, object), RAGGED),
        (pd.Series(RAGGED), RAGGED),
        (pd.DataFrame({"load": RAGGED}), RAGGED),
        (pl.Series(RAGGED), RAGGED),
        (pl.DataFrame({"load": RAGGED}), RAGGED),
        (pa.array(RAGGED), RAGGED),
    ],
)
def test_series_as_users_hold_them(X, lists):
    truth = [[dtw(x, y) for y in lists] for x in lists]
    assert pairwise_distances(X, metric="dtw").tolist() == truth


def test_float32_gives_float32_and_is_summed_in_float64():
    X = np.array(make_series(40, 20, 20, 2), np.float32)
    found = pairwise_distances(X, metric="dtw")
    assert found.dtype == paired_distances(X, X, "dtw").dtype == np.float32
    assert np.array_equal(found, pairwise_distances(X.astype(float), metric="dtw").astype("f4"))


def test_channels_of_frames_match_by_name():
    frame = pd.DataFrame({"温度": [1, 2, 3], "湿度": [9, 7, 8]})
    swapped = frame[["湿度", "温度"]]
    assert dtw(frame, swapped) == 0
    assert not pairwise_distances([frame, swapped], [swapped], "dtw").any()
    assert dtw(frame, frame.add_prefix("室外")) == 0
    with pytest.raises(ValueError, match="y has the channels"):
        dtw(frame, swapped.rename(columns={"温度": "气压"}))


@pytest.mark.parametrize(
    ("Y", "options", "error", "message"),
    [
        ([[1], [2, np.nan]], {}, ValueError, "Step 1 of series 1 of Y is missing"),
        ([[1, None]], {}, ValueError, "Step 1 of series 0 of Y is missing"),
        ([pd.Series([pd.NA, True], dtype="boolean")], {}, ValueError, "Step 0 .* is missing"),
        (np.ma.masked_equal([[1, 2]], 2), {}, ValueError, "Step 1 of series 0 of Y is missing"),
        (pd.DataFrame({"a": [1], "b": [np.nan]}), {}, ValueError, "'b'"),
        ([[1], None], {}, ValueError, "series 1 of Y is the NoneType"),
        ([[1, np.inf]], {}, ValueError, "is inf"),
        ([[1e200]], {}, ValueError, "rescale"),
        ([[1], []], {}, ValueError, "one or more steps"),
        ([], {}, ValueError, "Y is empty"),
        (np.arange(3), {}, ValueError, "lone series in a list"),
        ([["1", "2"]], {}, TypeError, "needs real numbers"),
        ([[1j]], {}, TypeError, "needs real numbers"),
        ([[[1, 2], [3]]], {}, TypeError, "as many in each step"),
        (np.ones((1, 4, 2)), {}, ValueError, "Y has 2 channel"),
        ([[1], [[1, 2]]], {}, ValueError, "Series 1 of Y has 2 channel"),
        (sparse.eye_array(2), {}, TypeError, "dense array"),
        ([[1]], {"window": 0}, ValueError, "at least 1"),
        ([[1]], {"window": 0.1}, TypeError, "whole number"),
    ],
)
def test_bad_input_is_named(Y, options, error, message):
    with pytest.raises(error, match=message):
        pairwise_distances([[1, 2]], Y, "dtw", **options)
