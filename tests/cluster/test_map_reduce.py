"""The reduce steps of Lloyd's algorithm and k-means‖, over rows that lie in several blocks."""

import pickle
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from bitgrove._threads import Pool
from bitgrove.cluster import KMeans
from bitgrove.cluster._lloyd import Partition, iterate, map_here
from bitgrove.cluster._oversampling import Coverage, draw_rows, oversample
from bitgrove.cluster._sample import Sample

X = make_blobs(1200, 3, centers=12, shuffle=False, random_state=0)[0]
WEIGHTS = np.random.default_rng(0).exponential(size=len(X)) * (np.arange(len(X)) >= 100)
POOL = Pool(1, 0)


def cut(layout):
    """One block has no weight, and one has a single row."""
    sample = Sample(layout(X), WEIGHTS, POOL)
    return sample, [
        Sample.block(sample, start, sample.points.matrix[start:stop], sample.weights[start:stop])
        for start, stop in pairwise([0, 100, 101, 700, len(X)])
    ]


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_stranded", [0, 3])
def test_lloyd_over_blocks_gives_the_local_result(layout, n_stranded):
    sample, parts = cut(layout)
    centres = X[100::110].copy()
    centres[:n_stranded] += 1e3
    local = KMeans(10, init=centres, tol=0).fit(X, sample_weight=WEIGHTS)
    blocks = [Partition(part, centres, None, POOL) for part in parts]
    outcome = iterate(map_here(blocks), centres, sample.origin, 300, 0)
    assert outcome == (local.n_iter_, 10)
    assert_allclose(centres, local.cluster_centers_)
    assert_array_equal(np.concatenate([block.labels for block in blocks]), local.labels_)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_candidates_are_oversampled_and_weigh_what_they_attract(layout):
    sample, parts = cut(layout)
    blocks = [Coverage(part, POOL) for part in parts]
    candidates, weights = oversample(map_here(blocks), 12, np.random.RandomState(0))
    distances = cdist(X, sparse.csr_array(candidates).toarray())
    assert 90 < len(weights) < 150  # Five rounds of about twice twelve.
    assert not distances[100:].min(axis=0).any()
    assert_allclose(weights, np.bincount(distances.argmin(axis=1), sample.weights))
    whole = oversample(map_here([Coverage(sample, POOL)]), 12, np.random.RandomState(0))[0]
    assert_array_equal(sparse.csr_array(whole).toarray(), sparse.csr_array(candidates).toarray())


def test_distinct_rows_are_drawn_by_weight():
    sample, random = Sample(np.arange(4.0)[:, None], [1, 0, 3, 6], POOL), np.random.RandomState(0)
    blocks = map_here([Coverage(sample, POOL)])
    drawn = np.array([draw_rows(blocks, 3, random).ravel() for _ in range(2000)], int)
    assert (np.sort(drawn) == [0, 2, 3]).all()
    assert_allclose(np.bincount(drawn[:, 0]) / 2000, [0.1, 0, 0.3, 0.6], atol=0.03)


@pytest.mark.kernel
@pytest.mark.parametrize("other_cpu", [False, True])
def test_a_saved_partition_goes_on_alike_and_is_left_as_it_was(other_cpu):
    random = np.random.default_rng(0)
    sample = Sample(random.normal(size=(2000, 40)), random.exponential(size=2000), POOL)
    centres = sample.points.matrix[:150].copy()
    unbroken, resumed = (Partition(sample, centres, None, POOL) for _ in range(2))
    unbroken.follow(centres)
    resumed.follow(centres)
    for _ in range(4):
        centres = centres + random.normal(size=centres.shape) / 50
        saved = resumed.save()
        if other_cpu:
            saved = saved._replace(level="other", groups=None, bounds=None)
        before = pickle.dumps(saved)
        resumed = saved.resume(sample, POOL)
        np.testing.assert_equal(resumed.follow(centres), unbroken.follow(centres))
        assert_array_equal(resumed.labels, cdist(sample.points.matrix, centres).argmin(axis=1))
        assert pickle.dumps(saved) == before


@pytest.mark.parametrize("init", ["k-means||", "canopy"])
@pytest.mark.parametrize("n_columns", [2, 60])
def test_inertia_is_level_with_kmeans_plusplus(init, n_columns):
    rows = make_blobs(3000, n_columns, centers=25, random_state=0)[0]

    def mean_inertia(init):
        models = (KMeans(25, init=init, random_state=seed) for seed in range(5))
        return np.mean([model.fit(rows).inertia_ for model in models])

    assert mean_inertia(init) < 1.03 * mean_inertia("k-means++")
