"""The population stability index."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

from bitgrove.info import psi, psi_report
from runtime_calls import assert_same, flatten

REFERENCE = np.random.default_rng(0).standard_normal(5000)
weighted_rows = st.lists(st.tuples(st.none() | st.integers(0, 30), st.integers(0, 3)), max_size=60)


def plain_psi(before, after):
    before, after = (np.maximum(np.divide(c, sum(c)), 1e-4) for c in (before, after))
    return sum((a - b) * math.log(a / b) for a, b in zip(after, before, strict=True))


def test_psi_is_the_sum_of_both_divergences():
    assert psi([0, 1], [0] * 9 + [1]) == approx(0.510826 + 0.368064, abs=1e-6)


def test_quantile_bins_and_given_cuts_match_numpy():
    current = np.clip(np.random.default_rng(1).normal(0.3, 1, 3000), -3, 3)
    cuts = np.quantile(REFERENCE, np.arange(1, 10) / 10, method="inverted_cdf")
    counts = [np.bincount(np.digitize(x, cuts, right=True)) for x in (REFERENCE, current)]
    assert psi(REFERENCE, current) == approx(plain_psi(*counts))
    assert psi(REFERENCE, current, bins=cuts) == approx(plain_psi(*counts))


@pytest.mark.parametrize("stray", [np.nan, 100, -100, np.inf])
def test_values_that_turn_missing_or_leave_the_range(stray):
    assert psi(REFERENCE, np.where(np.arange(5000) < 1500, stray, REFERENCE)) > 1


@pytest.mark.parametrize("stray", [None, "新"])
def test_categories_that_turn_missing_or_unseen(stray):
    expected = plain_psi([5, 5, 0], [4, 3, 3])
    assert psi(["a", "b"] * 5, [*"aaaabbb", stray, stray, stray]) == approx(expected)
    assert expected > 1


def test_a_dominant_value_does_not_hide_a_shift():
    reference = np.append(np.arange(50), np.full(950, 100))
    assert psi(reference, np.append(np.arange(500) % 50, np.full(500, 100))) > 1


@given(weighted_rows, weighted_rows, st.booleans())
def test_weights_are_repeated_rows(before, after, categorical):
    (r, r_weights), (c, c_weights) = (
        np.array([*rows, (5, 1)], float).T for rows in (before, after)
    )
    options = {"bins": 4, "categorical": categorical}
    expected = psi(r.repeat(r_weights.astype(int)), c.repeat(c_weights.astype(int)), **options)
    weights = {"reference_weight": r_weights / 10, "current_weight": c_weights}
    assert psi(r, c, **weights, **options) == approx(expected)
    assert psi(r, r[::-1], **options) == 0


def test_large_integers_and_times_are_exact():
    before, after = np.arange(100), np.arange(100) // 2 + 70
    expected = psi(before, after)
    assert psi(before + 10**18, after + 10**18) == expected
    assert psi(before.astype("M8[s]"), after.astype("M8[s]").astype("M8[ns]")) == expected
    times = [x.astype("M8[D]") for x in (before, after, np.array([80]))]
    assert psi(*times[:2], bins=times[2]) == psi(before, after, bins=[80])


def test_a_reference_without_values():
    for gap in (None, np.nan):
        assert psi([gap, gap], [1.5, gap]) == approx(plain_psi([0, 2], [1, 1]))


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_report_adds_up_in_the_library_that_went_in(make):
    before = {"城市": ["京", "沪", "京", None], "额": [1.0, 2, 3, 4], "新": [True, False] * 2}
    after = {"额": [0.5, 2, None, 4], "新": [False, True] * 2, "城市": ["京", "深", "京", "沪"]}
    report = psi_report(make(before), make(after), bins={"额": [2]})
    assert type(report.columns) is type(report.bins) is type(make(before))
    columns, bins = (pd.DataFrame(t if make is dict else pa.table(t).to_pydict()) for t in report)
    expected = [psi(before[name], after[name], bins=[2] if name == "额" else 10) for name in before]
    assert columns["psi"].tolist() == approx(expected)
    assert columns["shift"].tolist() == ["major", "major", "stable"]
    assert bins.groupby("column", sort=False)["psi"].sum().tolist() == approx(expected)
    assert bins["bin"].tolist()[:7] == [
        "京",
        "沪",
        "(unseen)",
        "(missing)",
        "<= 2",
        "> 2",
        "(missing)",
    ]
    assert bins["current_count"].tolist()[:7] == [2, 1, 1, 0, 2, 1, 1]


def test_close_edges_get_distinct_names():
    column = {"x": 1 + np.arange(100) * 1e-12}
    names = psi_report(column, column).bins["bin"].tolist()
    assert len(set(names)) == len(names) == 13


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bins": 0}, "positive integer"),
        ({"bins": 2.5}, "positive integer"),
        ({"bins": []}, "list of cuts"),
        ({"bins": [2, 1]}, "increasing"),
        ({"bins": {"z": 3}}, "'z', which is not a column"),
        ({"bins": {"y": 3}}, "one bin each"),
        ({"min_share": 0}, "min_share"),
        ({"current_weight": [1]}, "current_weight needs one number"),
    ],
)
def test_bad_options_are_named(options, message):
    table = {"x": [1, 2], "y": ["a", "b"]}
    with pytest.raises(ValueError, match=message):
        psi_report(table, table, **options)


def test_bad_samples_are_named():
    with pytest.raises(ValueError, match="pass categorical=True"):
        psi(["1.5", "2.5"], ["1.5"])
    with pytest.raises(ValueError, match=r"lacks 'a'.*columns of reference"):
        psi_report({"a": [1]}, {"b": [1]})


@pytest.mark.parametrize("bins", [10, [0.1, 0.2]])
@pytest.mark.parametrize("form", [np.asarray, pd.Series, pl.Series, pa.array])
def test_float32_against_float64_is_no_drift(form, bins):
    double = np.array([0.1, 0.2, 0.3, np.nan] * 9)
    single = form(double.astype(np.float32))
    assert psi(single, double, bins=bins) == psi(double, single, bins=bins) == 0


@pytest.mark.parametrize("library", [pd, pl])
def test_a_float32_column_among_others_is_no_drift(library):
    double = np.array([0.1, 0.2, 0.3] * 9)
    before = library.DataFrame({"a": double.astype(np.float32), "b": double})
    after = library.DataFrame({"a": double, "b": double})
    assert list(psi_report(before, after).columns["psi"]) == [0, 0]


def test_text_against_numbers_is_refused():
    with pytest.raises(ValueError, match="only one is text"):
        psi(["1", "2"], [1, 2])
    with pytest.raises(ValueError, match="only one is text"):
        psi([1, 2], ["1", "2"], categorical=True)
    assert psi(["a", "b"], ["c", "d"]) > 1


def test_labels_keep_whole_numbers_and_mark_utc():
    times = pd.to_datetime(["2020-01-01 08:00", "2020-01-02 09:30"]).tz_localize("Asia/Shanghai")
    table = pd.DataFrame({"day": [20180131.0, 20190131.0], "time": times})
    labels = set(psi_report(table, table).bins["bin"])
    assert {"< 20180131", "> 20190131", "< 2020-01-01T00:00Z", "> 2020-01-02T01:30Z"} <= labels


def test_a_report_on_many_rows_is_the_same_on_any_number_of_threads():
    before, after = np.random.default_rng(0).normal(size=(2, 20_000, 9))
    alone, *shared = (psi_report(before, after, n_jobs=n_jobs) for n_jobs in (1, 2, 7))
    for report in shared:
        assert_same(flatten(report), flatten(alone), "psi_report")
