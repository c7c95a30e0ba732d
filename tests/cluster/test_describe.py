import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import ks_2samp

from bitgrove.cluster import describe_clusters


def customers(n=600):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=n)
    frame = pd.DataFrame(
        {
            "income": rng.normal(np.array([30.0, 55, 80])[labels], 12),
            "visits": rng.poisson(np.array([9, 2, 4])[labels]),
            "city": np.where(rng.random(n) < 0.8, np.array(list("abc"))[labels], "d"),
            "noise": rng.random(n),
            "name": [f"n{i}" for i in range(n)],
        }
    )
    return frame, labels


def evaluate(frame, text):
    """Read a rule back with pandas, which knows nothing of how it was made."""
    text = text.replace(" = ", " == ").replace("{", "[").replace("}", "]")
    return frame.eval(text, engine="python").to_numpy()


@pytest.mark.parametrize("digits", [None, 1, 3])
def test_every_share_is_that_of_the_printed_condition(digits):
    frame, labels = customers()
    found = describe_clusters(frame, labels, digits=digits, n_contrasts=5)
    for row in found.summary.itertuples():
        met, members = evaluate(frame, row.rule), labels == row.cluster
        assert row.size == members.sum()
        assert row.precision == pytest.approx(members[met].mean())
        assert row.coverage == pytest.approx(met[members].mean())
        assert min(row.precision, row.coverage) > 0.75
    assert set(found.contrasts.feature) == {"income", "visits", "city"}
    for row in found.contrasts.itertuples():
        met, members = evaluate(frame, row.condition), labels == row.cluster
        assert (row.inside, row.outside) == pytest.approx(
            (met[members].mean(), met[~members].mean())
        )


def test_typical_values_are_medians_and_modes():
    frame, labels = customers()
    frame.loc[::7, "income"] = np.nan
    typical, groups = describe_clusters(frame, labels).typical, frame.groupby(labels)
    for name in "income", "visits", "noise":
        np.testing.assert_allclose(typical[name], groups[name].median())
    assert typical.city.tolist() == ["a", "b", "c"]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(-8, 8), st.booleans()), min_size=2, max_size=40))
def test_a_numbers_lead_is_the_kolmogorov_smirnov_statistic(rows):
    values, labels = map(np.array, zip(*rows, (0, True), (0, False), strict=True))
    expected = ks_2samp(values[labels], values[~labels], method="asymp").statistic
    leads = describe_clusters(values[:, None] / 3, labels).contrasts["lead"]
    if abs(expected - 0.2) > 1e-9:
        np.testing.assert_allclose(leads, [expected] * 2 if expected > 0.2 else [])


def test_times_big_integers_orders_and_flags_keep_their_values():
    big = 2**62
    frame = pd.DataFrame(
        {
            "joined": pd.to_datetime(["2020-01-01", "2020-01-03", "2020-01-02", None, None, None]),
            "id": [big + i for i in range(6)],
            "tier": pd.Categorical(list("llmhhm"), categories=list("lmh"), ordered=True),
            "vip": [False, False, True, True, True, True],
            "cluster": 1.5,
        }
    )
    found = describe_clusters(frame, list("xxxyyy"), n_contrasts=9)
    assert found.typical.iloc[0].tolist() == [
        "x",
        pd.Timestamp("2020-01-02"),
        big + 1,
        "l",
        False,
        1.5,
    ]
    assert pd.isna(found.typical.joined[1])
    assert found.contrasts.condition.tolist()[:2] == ["joined is not missing", f"id <= {big + 2}"]
    assert "joined is missing" in found.contrasts.condition.tolist()
    assert found.summary.precision.tolist() == found.summary.coverage.tolist() == [1, 1]


def test_a_rule_says_when_it_takes_in_gaps():
    found = describe_clusters({"收入": [1, 2, None, 8, 9, 10]}, list("低低低高高高"), language="zh")
    assert found.summary["rule"].tolist() == ["收入 ≤ 5（含缺失）", "收入 > 5"]
    assert "规则：收入 > 5（精确率 100%，覆盖率 100%）" in str(found)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_tables_come_back_in_the_library_that_went_in(convert):
    frame, labels = customers(100)
    found = describe_clusters(convert(frame), labels)
    assert type(found.typical) is type(convert(frame))
    assert str(found) == str(describe_clusters(frame, labels))


@pytest.mark.filterwarnings("ignore:Clustering metrics expect discrete")
@pytest.mark.parametrize("form", [list, pd.Series])
@pytest.mark.parametrize(
    ("low", "high"), [(("b", 1), ("a", 2)), (1, "one"), (2.5, 0.5), ("b", "a"), (7, -1)]
)
def test_labels_of_any_type_name_their_clusters(low, high, form):
    found = describe_clusters([[1], [2], [3], [9]], form([low, low, low, high]))
    assert dict(zip(found.typical["cluster"], found.typical["x0"], strict=True)) == {
        low: 2,
        high: 9,
    }
    assert found.summary["size"].tolist() == ([3, 1] if high == "one" else [1, 3])


def test_typical_times_with_a_zone_are_the_same_instants():
    times = pd.date_range("2020-01-01", periods=6, tz="Asia/Shanghai")
    found = describe_clusters(pd.DataFrame({"joined": times}), [0, 0, 0, 1, 1, 1])
    assert found.typical.joined.tolist() == [times[1], times[4]]


def test_one_cluster_and_constant_columns_have_nothing_to_tell_apart():
    for X, labels in ([[1.0], [2.0]], [0, 0]), ([[1.0, np.nan]] * 4, [0, 0, 1, -1]):
        found = describe_clusters(X, labels)
        assert set(found.summary["rule"]) == {"always"}
        assert not len(found.contrasts["lead"])


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="X has 2 rows, but labels has 3"):
        describe_clusters([[1], [2]], [0, 1, 1])
    with pytest.raises(ValueError, match="labels has a missing value"):
        describe_clusters([[1], [2]], [0, None])
    with pytest.raises(TypeError, match="sparse"):
        describe_clusters(sparse.eye_array(2), [0, 1])


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_the_contrasts_kept_are_the_clearest_of_each_column_alone(n_jobs):
    random = np.random.default_rng(0)
    labels = np.arange(240) % 3
    X = np.rint(2 * random.normal(size=(240, 40)) + 3 * random.normal(size=(3, 40))[labels])
    alone = np.zeros((3, 40))
    for j in range(40):
        found = describe_clusters(X[:, [j]], labels, max_depth=1).contrasts
        alone[found["cluster"], j] = found["lead"]
    leads = describe_clusters(X, labels, n_jobs=n_jobs).contrasts["lead"]
    assert leads.tolist() == np.sort(alone)[:, :-4:-1].ravel().tolist()


@pytest.mark.parametrize("seed", range(4))
def test_no_column_with_gaps_or_levels_is_passed_over_for_a_worse_one(seed):
    random, labels = np.random.default_rng(seed), np.arange(150) % 3
    draws = random.normal(size=(2, 150, 12)) + random.normal(size=(2, 3, 12))[:, labels]
    frame = pd.DataFrame(np.rint(2 * draws[0])).mask(draws[1] > 1).add_prefix("c")
    frame = frame.astype(dict.fromkeys(frame.columns[::2], "category"))
    found = describe_clusters(frame, labels, n_contrasts=2)
    everything = describe_clusters(frame, labels, n_contrasts=12).contrasts
    assert found.contrasts.values.tolist() == everything.groupby("cluster").head(2).values.tolist()
    for name in frame.columns[::2]:
        modes = [part.mode().iloc[0] for _, part in frame[name].groupby(labels)]
        assert found.typical[name].tolist() == modes
