import itertools
import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics as reference

from bitgrove import metrics

SHARED = [
    "homogeneity_score",
    "completeness_score",
    "v_measure_score",
    "rand_score",
    "adjusted_rand_score",
    "mutual_info_score",
    "normalized_mutual_info_score",
    "adjusted_mutual_info_score",
]
AVERAGES = ["arithmetic", "geometric", "min", "max"]
labelings = st.lists(st.tuples(st.integers(-1, 4), st.integers(0, 7)), min_size=1, max_size=40).map(
    lambda rows: np.array(rows).T
)


def assert_as_reference(name, a, b, **options):
    found = getattr(metrics, name)(a, b, **options)
    assert type(found) is float
    assert found == pytest.approx(getattr(reference, name)(a, b, **options), abs=1e-10)


@pytest.mark.kernel
@given(labelings)
def test_scores_equal_scikit_learns(pair):
    for name in SHARED:
        assert_as_reference(name, *pair)


@pytest.mark.parametrize("name", SHARED)
def test_degenerate_labelings(name):
    kinds = [[0] * 6, list(range(6)), [0, 0, 1, 1, 2, 2], [0, 1, 0, 1, 0, 1], [5, 5, 5, 5, 5, 1]]
    for a, b in [*itertools.product(kinds, repeat=2), ([3], [7]), ([0, 1], [1, 0])]:
        assert_as_reference(name, a, b)
    assert getattr(metrics, name)([], []) == (name != "mutual_info_score")


@pytest.mark.parametrize("average", AVERAGES)
@pytest.mark.parametrize(("n_rows", "n_classes", "n_clusters"), [(3000, 3, 7), (600, 150, 400)])
def test_averages(average, n_rows, n_classes, n_clusters):
    rng = np.random.default_rng(0)
    a = rng.geometric(1 / n_classes, n_rows)
    b = np.where(rng.random(n_rows) < 0.5, a, rng.integers(0, n_clusters, n_rows))
    assert_as_reference("adjusted_mutual_info_score", a, b, average_method=average)
    assert_as_reference("normalized_mutual_info_score", a, b, average_method=average)
    assert_as_reference("v_measure_score", a, b, beta=2.5)


def test_chance_is_the_mean_over_all_shuffles():
    a, b = [0, 0, 0, 1, 1, 2], [0, 0, 1, 1, 1, 1]
    scores = [metrics.adjusted_mutual_info_score(a, list(c)) for c in itertools.permutations(b)]
    assert np.mean(scores) == pytest.approx(0, abs=1e-14)


def test_worked_numbers():
    a, b = [0, 0, 1, 1], [0, 0, 0, 1]
    expected = (0.311278, 0.383689, 0.343711)
    assert metrics.homogeneity_completeness_v_measure(a, b) == pytest.approx(expected, abs=1e-6)
    assert metrics.purity_score(a, b) == 0.75


@given(labelings)
def test_purity_counts_the_commonest_class(pair):
    a, b = pair
    commonest = sum(max(Counter(a[b == cluster]).values()) for cluster in set(b))
    assert metrics.purity_score(a, b) == commonest / len(a)


def test_adjusted_rand_is_exact_for_millions_of_rows():
    rng = np.random.default_rng(0)
    a = rng.integers(0, 2, 3_000_000)
    b = np.where(rng.random(len(a)) < 0.001, a, rng.integers(0, 3, len(a)))
    both, same_a, same_b = (
        sum(math.comb(int(size), 2) for size in np.bincount(x)) for x in (3 * a + b, a, b)
    )
    chance = Fraction(same_a * same_b, math.comb(len(a), 2))
    expected = (both - chance) / (Fraction(same_a + same_b, 2) - chance)
    assert metrics.adjusted_rand_score(a, b) == float(expected)


NAMES = np.array(["甲", "乙", "丙丁", ""])
FORMS = {
    "text": lambda codes: NAMES[codes],
    "objects": lambda codes: NAMES[codes].astype(object),
    "list": lambda codes: NAMES[codes].tolist(),
    "mixed": lambda codes: [[1, "1", 2, b"x"][code] for code in codes],
    "tuples": lambda codes: [divmod(code, 2) for code in codes],
    "floats": lambda codes: codes - 1.0,
    "ids": lambda codes: codes + 2**62,
    "huge": lambda codes: [2**70 + int(code) for code in codes],
    "dates": lambda codes: codes.astype("datetime64[D]"),
    "strided": lambda codes: np.repeat(codes, 2)[::2],
    "pandas": lambda codes: pd.Series(NAMES[codes]),
    "categorical": lambda codes: pd.Categorical.from_codes(codes, [*NAMES, "unused"]),
    "frame": lambda codes: pd.DataFrame({"label": codes}),
    "polars": lambda codes: pl.Series(NAMES[codes]),
    "arrow": lambda codes: pa.array(NAMES[codes]),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_any_label_type(form):
    a, b = np.random.default_rng(1).integers(0, 4, (2, 50))
    for name in [*SHARED, "purity_score"]:
        score = getattr(metrics, name)
        assert score(form(a), form(b)) == pytest.approx(score(a, b), abs=1e-14)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.coo_matrix])
def test_contingency_table(form):
    table = np.array([[3, 0, 1], [0, 0, 0], [2, 5, 0]])
    found = metrics.mutual_info_score(None, None, contingency=form(table))
    assert found == pytest.approx(reference.mutual_info_score(None, None, contingency=table))


def test_fractions_warn():
    with pytest.warns(UserWarning, match="labels_pred holds fractions"):
        assert metrics.rand_score([0, 0, 1], [0.5, 0.5, 0.25]) == 1


@pytest.mark.parametrize(
    ("a", "b", "options", "message"),
    [
        ([0, 1], [0], {}, "labels_true has 2 labels and labels_pred has 1"),
        ([0, 1], [0, np.nan], {}, "labels_pred has a missing value .* row 1"),
        ([None, "a"], [0, 1], {}, "labels_true has a missing value .* row 0"),
        (np.eye(2), [0, 1], {}, "labels_true must be 1D"),
        (3, [0, 1], {}, "labels_true must be a sequence"),
        ([0, 1], [0, 1], {"average_method": "mean"}, "average_method must be one of"),
    ],
)
def test_bad_input(a, b, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        metrics.adjusted_mutual_info_score(a, b, **options)
