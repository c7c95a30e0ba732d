import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cophenet, is_monotonic, is_valid_linkage
from scipy.spatial.distance import cdist, squareform

from bitgrove.cluster import DivisiveClustering

FROM_R = json.loads((Path(__file__).parents[1] / "data" / "diana" / "answers.json").read_text())


def published_diana(distances):
    """The height at which each two rows are parted, with every mean taken afresh."""
    parted, pending = np.zeros(distances.shape), [list(range(len(distances)))]
    while pending:
        rest = pending.pop()
        diameter = distances[np.ix_(rest, rest)].max()
        splinter = [rest.pop(distances[np.ix_(rest, rest)].sum(axis=1).argmax())]
        while len(rest) > 1:
            own = distances[np.ix_(rest, rest)].sum(axis=1) * len(splinter)
            gains = own - distances[np.ix_(rest, splinter)].sum(axis=1) * (len(rest) - 1)
            if gains.max() <= 0:
                break
            splinter.append(rest.pop(gains.argmax()))
        parted[np.ix_(rest, splinter)] = parted[np.ix_(splinter, rest)] = diameter
        pending += [sorted(part) for part in (rest, splinter) if len(part) > 1]
    return squareform(parted)


@pytest.mark.parametrize("name", FROM_R)
def test_matches_r(name):
    case = FROM_R[name]
    model = DivisiveClustering(metric=case["metric"]).fit(case["rows"])
    order, heights = np.array(case["order"]) - 1, case["heights"]
    parted = squareform(cophenet(model.linkage_matrix_))[np.ix_(order, order)]
    for place in range(len(order)):
        assert_allclose(parted[place, place + 1 :], np.maximum.accumulate(heights[place:]))
    assert_allclose(model.divisive_coefficient_, case["coefficient"])


@pytest.mark.kernel
@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=2, max_size=40))
def test_tied_rows_match_the_published_steps(rows):
    matrix = DivisiveClustering(1, metric="manhattan").fit(rows).linkage_matrix_
    assert is_valid_linkage(matrix)
    assert is_monotonic(matrix)
    assert_array_equal(cophenet(matrix), published_diana(cdist(rows, rows, "cityblock")))


@pytest.mark.parametrize("outlier", [0, 1e18])
def test_an_outlier_does_not_spoil_the_sums_that_carry_over(outlier):
    X = np.random.default_rng(0).standard_t(2, size=(200, 3))
    X[7] = outlier
    matrix = DivisiveClustering().fit(X).linkage_matrix_
    assert_allclose(cophenet(matrix), published_diana(cdist(X, X)))


def test_offset_unit_constant_columns_and_given_distances_change_nothing():
    X = np.random.default_rng(1).normal(size=(150, 2)) + 1e8
    expected = DivisiveClustering(6).fit_predict(X - 1e8)
    for same in X, (X - 1e8) * 1e-200, (X - 1e8) * 1e200, np.column_stack([X, np.ones(150)]):
        assert_array_equal(DivisiveClustering(6).fit_predict(same), expected)
    upper = np.triu(cdist(X, X))
    assert_array_equal(DivisiveClustering(6, metric="precomputed").fit_predict(upper), expected)


def test_a_threshold_bounds_the_diameters_and_new_rows_join_the_nearest_on_average():
    X, new = np.random.default_rng(2).normal(size=(2, 120, 2))
    model = DivisiveClustering(None, distance_threshold=2).fit(X)
    clusters = [X[model.labels_ == label] for label in range(model.n_clusters_)]
    assert max(cdist(rows, rows).max() for rows in clusters) < 2
    assert model.distances_[1 - model.n_clusters_] >= 2
    means = [cdist(new, rows).mean(axis=1) for rows in clusters]
    assert_array_equal(model.predict(new), np.argmin(means, axis=0))


def test_a_matrix_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="BisectingKMeans"):
        DivisiveClustering().fit(np.zeros((2_000_000, 1)))
