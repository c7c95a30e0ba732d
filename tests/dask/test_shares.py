"""Dealing rows into shares, and trees into batches."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from bitgrove._input import read_table
from bitgrove.dask._room import Room
from bitgrove.dask._scheduling import plan_batches
from bitgrove.dask._shares import FEWEST_OF_CLASS, Dealer, Rows, join_pieces
from bitgrove.dask._survey import Footprint, Survey
from bitgrove.ensemble import RandomForestClassifier


def deal(y, n_shares, weights=None, cuts=(), seed=0):
    """The shares of a table whose one column numbers its rows."""
    table, sizes = read_table(np.arange(len(y))[:, None]), np.bincount(y)
    total = None if weights is None else weights.sum()
    survey = Survey(len(y), table.schema, None, 1, [np.unique(y)], sizes, total, None)
    dealer = Dealer(survey, n_shares, n_shares, seed)
    dealt = [
        dealer.split(Rows(table.take(r), y[r, None], None if total is None else weights[r]), r[0])
        for r in np.split(np.arange(len(y)), sorted(cuts))
    ]
    return [join_pieces(pieces, table.schema) for pieces in zip(*dealt, strict=True)]


def numbers(share):
    return share.table.matrix[:, 0]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(2, 300), st.sets(st.integers(1, 999), max_size=4), st.integers(0, 2**31 - 2))
def test_shares_divide_the_rows_evenly_whatever_the_partitions(n_shares, cuts, seed):
    y = np.zeros(1000, int)
    shares = list(map(numbers, deal(y, n_shares, cuts=cuts, seed=seed)))
    assert sorted(np.concatenate(shares)) == list(range(1000))
    assert np.ptp(list(map(len, shares))) <= 1
    np.testing.assert_equal(shares, list(map(numbers, deal(y, n_shares, seed=seed))))


def test_a_period_in_the_rows_does_not_show_in_the_shares():
    y = np.arange(40_000) % 4
    shares = deal(y, 4)
    for share in shares:
        np.testing.assert_allclose(np.bincount(share.targets[:, 0]), 2500, atol=200)
    other = deal(y, 4, seed=1)[0]
    assert abs(np.isin(numbers(other), numbers(shares[0])).mean() - 0.25) < 0.02


def test_rare_classes_reach_every_share_and_keep_their_weight():
    sizes = np.array([20_000, 3, 100])
    shares = deal(np.repeat(np.arange(3), sizes), 10)
    for share in shares:
        labels = share.targets[:, 0]
        assert np.bincount(labels)[1] == 3
        assert np.bincount(labels)[2] >= FEWEST_OF_CLASS
        np.testing.assert_allclose(np.bincount(labels, share.discounts), sizes / 10, rtol=0.05)


def test_heavy_rows_reach_every_share_and_keep_their_weight():
    weights = np.ones(10_000)
    weights[[5, 7000]] = 5000
    for share in deal(np.zeros(10_000, int), 10, weights):
        assert {5, 7000} <= set(numbers(share))
        np.testing.assert_allclose(share.weights.sum(), weights.sum() / 10, rtol=0.01)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.integers(1, 60), st.integers(1, 70), st.integers(1, 9), st.integers(1, 60))
def test_each_tree_is_in_one_batch_of_its_share(n_trees, n_shares, n_workers, most_trees):
    batches = plan_batches(np.arange(n_trees) + 100, n_shares, n_workers, most_trees, 1)
    assert sorted(np.concatenate([batch.seeds for batch in batches]) - 100) == list(range(n_trees))
    assert len(batches) >= min(n_trees, n_workers)
    for batch in batches:
        assert (batch.numbers % n_shares == batch.share).all()
        assert len(batch.numbers) <= most_trees


def room_for(n_rows, table_bytes, spare, n_threads):
    footprint = Footprint(5 * table_bytes // 2, table_bytes // 2, 0, False)
    survey = Survey(n_rows, read_table([[0]]).schema, None, 1, None, None, None, footprint)
    return Room(spare, n_threads, RandomForestClassifier(), survey)


def test_the_copy_is_given_up_before_threads_are_and_threads_before_rows():
    roomy, enough, tight, small = (room_for(10**6, 10**9, n, 8) for n in (8e9, 3e9, 1e9, 5e8))
    assert [room.count_shares() for room in (roomy, enough, tight)] == [1, 1, 1]
    assert [room.can_join(1) for room in (roomy, enough, tight)] == [True, False, False]
    assert enough.count_threads(1) == 8 > tight.count_threads(1)
    n_shares = small.count_shares()
    assert small.count_threads(n_shares) == 8 > small.count_threads(n_shares - 1)


def test_a_share_has_no_more_rows_than_a_tree_takes():
    assert room_for(2**32, 0, 1e15, 1).count_shares() > 4
