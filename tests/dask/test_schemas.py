"""Partitions agree on the schema that the whole table has."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bitgrove._input import read_table
from bitgrove._state import to_plain
from bitgrove.dask._schemas import agree_schema, describe_columns
from mixed_tables import mixed_table


def agree(parts, listed=None):
    return agree_schema([describe_columns(part, listed, i)[1] for i, part in enumerate(parts)])


def agree_column(*parts):
    return agree([pd.DataFrame({"a": part, "b": 0.5}) for part in parts]).types.get(0)


def ordered(*levels):
    return pd.Categorical(levels, levels, ordered=True)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sets(st.integers(1, 39), max_size=6), st.booleans())
def test_any_cut_gives_the_schema_of_the_whole(seed, cuts, lists):
    X, _ = mixed_table(np.random.default_rng(seed), 40, gaps=0.6)
    X["nothing"] = np.nan
    listed = ["count", "when"] if lists else None
    edges = [0, *sorted(cuts), 40]
    parts = [X[start:stop] for start, stop in pairwise(edges)]
    np.testing.assert_equal(to_plain(agree(parts, listed)), to_plain(read_table(X, listed).schema))


@pytest.mark.parametrize("blank", [[np.nan], [None], [pd.NaT], pd.array([None], "string")])
@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["b", "a"], "category"),
        ([2**60], "integer"),
        ([pd.Timestamp(0)], "datetime"),
        ([1.5], None),
    ],
)
def test_a_blank_partition_has_no_say(blank, values, kind):
    assert getattr(agree_column(blank, values, blank), "kind", None) == kind


def test_numbers_take_the_type_that_holds_them_all():
    assert agree_column([1, 2], [2**60]).kind == "integer"
    assert agree_column([True], [False]).kind == "boolean"
    assert agree_column([True], [2.5]) is None


def test_times_take_the_finest_unit():
    assert agree_column(np.array([1], "M8[s]"), np.array([1], "M8[ns]")).unit == "ns"


def test_unknown_categories_are_united():
    found = agree_column(pd.Categorical(["z"], ["z", "unused"]), pd.Categorical(["a", "z"]))
    assert found.categories.tolist() == ["z", "a"]
    assert found.declared.tolist() == ["z", "unused", "a"]


def test_orders_are_united_where_they_leave_no_doubt():
    assert list(agree_column(ordered(*"SL"), ordered(*"SML")).categories) == list("SML")
    assert list(agree_column(ordered(1, 3), ordered(2, 4)).categories) == [1, 2, 3, 4]


def test_text_is_judged_on_all_rows():
    assert len(agree_column(["1.5", "2.5"], ["red", "blue"] * 5).categories) == 4
    with pytest.raises(ValueError, match="'a' holds both"):
        agree_column(["red"], ["red "])
    with pytest.raises(ValueError, match="two spellings"):
        agree_column(["red"], ["Red"])
    with pytest.raises(ValueError, match="empty cells"):
        agree_column(["red", "?"], [None])
    with pytest.raises(ValueError, match="'a' holds numbers as text"):
        agree_column(["1,5", "2,5"] * 30, ["oops"])


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ([1.5], ["x"], "'a' holds numbers in partition 0 and categories in partition 1"),
        ([pd.Timestamp(0)], [pd.Timestamp(0, tz="UTC")], "datetimes with a time zone"),
        (ordered(*"SM"), ordered(*"LS"), "no one order"),
        (ordered(*"SML"), ordered(*"LM"), "no one order"),
    ],
)
def test_conflicts_name_the_column(first, second, message):
    with pytest.raises(ValueError, match=message):
        agree_column(first, second)


def test_other_columns_are_refused():
    with pytest.raises(ValueError, match="Partitions 0 and 1 of X have different columns"):
        agree([pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]})])
