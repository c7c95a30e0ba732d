"""Every kind of table gives the same columns."""

import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from bitgrove._input import categories, make_table, read_like, read_table
from bitgrove._state import from_plain, to_plain
from bitgrove.tree import DecisionTreeRegressor


def rows_of(data):
    return [list(row) for row in zip(*data.values(), strict=True)]


def chunked(data):
    table = pa.table(data)
    return pa.concat_tables([table[:1], table[:0], table[1:]])


BUILDERS = {
    "dict": dict,
    "rows": rows_of,
    "dicts": lambda data: [dict(zip(data, row, strict=True)) for row in rows_of(data)],
    "objects": lambda data: np.array(rows_of(data), dtype=object),
    "pandas objects": lambda data: pd.DataFrame(data, dtype=object),
    "pandas nullable": lambda data: pd.DataFrame({k: pd.array(v) for k, v in data.items()}),
    "pandas arrow": lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": chunked,
    "batch": pa.record_batch,
}
every_library = pytest.mark.parametrize("build", BUILDERS.values(), ids=BUILDERS)


def decode(table, j):
    """A column as Python values, with None for missing."""
    column_type = table.schema.types.get(j)
    if j in table.ticks:
        values, missing = table.ticks[j]
        return np.where(missing, None, column_type.to_values(values).astype(object)).tolist()
    values = [None if x != x else x for x in table.columns[j].tolist()]
    if column_type and column_type.kind != "boolean":
        return [None if x is None else column_type.categories[int(x)] for x in values]
    return values


MIXED = {
    "text": ["否", None, "是", "a'\"\n"],
    "code": ["010", "0755", "010", "021"],
    "float": [1.5, None, np.inf, 1e308],
    "small": [3, None, -1, 2**52],
    "large": [10**17, 10**17 + 1, None, -5],
    "flag": [True, None, False, True],
    "when": [dt.datetime(2024, 1, 1, 0, 0, 0, 1), None, *[dt.datetime(1600, 1, 1)] * 2],
    "day": [dt.date(2024, 2, 29), dt.date(1, 1, 1), None, dt.date(9999, 12, 31)],
    "wait": [dt.timedelta(1), None, dt.timedelta(0, -3), dt.timedelta(0)],
    "price": [Decimal("1.25"), None, Decimal("2.50"), Decimal("-3.00")],
    "nothing": [None] * 4,
}
KINDS = {0: "category", 1: "category", 4: "integer", 5: "boolean", 6: "datetime", 7: "datetime"}


@every_library
@pytest.mark.parametrize("repeats", [1, 40])
def test_every_library_gives_the_same_values(build, repeats):
    data = {name: values * repeats for name, values in MIXED.items()}
    table = read_table(build(data))
    kinds = {j: column.kind for j, column in table.schema.types.items()}
    assert kinds == KINDS | {8: "timedelta", 10: "category"}
    assert table.schema.types[0].categories.tolist() == ["a'\"\n", "否", "是"]
    schema = from_plain(pickle.loads(pickle.dumps(to_plain(table.schema))))
    for other in [table, *(read_like(b(data), schema, "Model") for b in BUILDERS.values())]:
        assert [decode(other, j) for j in range(len(data))] == list(data.values())


@every_library
def test_a_row_with_gaps_needs_no_types(build):
    schema = read_table(MIXED).schema
    table = read_like(build({name: values[1:2] for name, values in MIXED.items()}), schema, "M")
    assert [decode(table, j)[0] for j in range(len(MIXED))] == [v[1] for v in MIXED.values()]


@given(st.lists(st.none() | st.text("ab是\0", max_size=3), min_size=1), st.integers(1, 70))
def test_text_decodes_to_itself(values, repeats):
    values = values * repeats
    for build in BUILDERS.values():
        table = read_table(build({"a": values}))
        assert decode(table, 0) == values
        assert table.schema.types[0].categories.tolist() == sorted(set(values) - {None})


@given(st.lists(st.none() | st.integers() | st.integers(-(2**64), 2**64), min_size=1))
def test_integers_of_any_size_are_exact(values):
    table = read_table({"a": values})
    assert decode(table, 0) == values
    assert decode(read_like({"a": values}, table.schema, "Model"), 0) == values


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8", "u8", "f4", "f8"])
def test_a_matrix_is_not_copied(dtype):
    X = np.arange(24).reshape(4, 6).astype(dtype)[::-1, ::2]
    X.flags.writeable = False
    table = read_table(X)
    assert table.matrix is X
    assert read_like(X, table.schema, "Model").matrix is X
    assert np.shares_memory(table.columns[1], X)
    assert np.shares_memory(read_table(pd.DataFrame(X, copy=False)).matrix, X)


def test_unusual_arrays_become_native():
    X = np.arange(6.0).reshape(3, 2)
    unaligned = np.zeros(49, "u1")[1:].view("f8").reshape(3, 2)
    unaligned[:] = X
    odd = [X.astype(dtype) for dtype in (">f8", ">i2", "f2", np.longdouble)]
    schema = read_table(X).schema
    for array in [*odd, unaligned, X.view(np.matrix), np.ma.array(X), X.tolist(), list(X)]:
        for matrix in read_table(array).matrix, read_like(array, schema, "Model").matrix:
            assert type(matrix) is np.ndarray
            assert matrix.flags.aligned
            assert matrix.dtype in ("f8", "f4", "i2")
            assert_array_equal(matrix, X)


@pytest.mark.parametrize("dtype", ["f4", "i8", "U3", "O", "m8[s]"])
def test_masked_cells_are_missing(dtype):
    X = np.ma.array(np.array([[1, 2], [3, 4]]).astype(dtype), mask=[[0, 1], [0, 0]])
    for table in read_table(X[::-1]), read_table(list(X[::-1])):
        assert np.isnan(table.columns).tolist() == [[False, False], [False, True]]


@pytest.mark.parametrize("n_rows", [1, 70])
def test_less_common_column_types(n_rows):
    columns = [
        (pa.array(["a"] * n_rows, pa.string_view()), "a"),
        (pa.array([b"a"] * n_rows), b"a"),
        (pa.array(np.full(n_rows, 1.5, "f2")), 1.5),
        (pa.array([dt.date.max] * n_rows, pa.date64()), dt.datetime(9999, 12, 31)),
        (pl.Series([2**100] * n_rows, dtype=pl.Int128), 2**100),
        (pl.Series([dt.time(1)] * n_rows), dt.timedelta(hours=1)),
        (pd.array(["a"] * n_rows, "string[python]"), "a"),
        (pd.array([2**64 - 1] * n_rows, "UInt64"), 2**64 - 1),
        (pd.arrays.SparseArray([2] * n_rows), 2),
        (np.array(["a"] * n_rows, np.dtypes.StringDType()), "a"),
        ([Decimal(10**17 + 1)] * n_rows, 10**17 + 1),
    ]
    for column, value in columns:
        assert decode(read_table({"a": column}), 0) == [value] * n_rows


def test_structured_and_unsigned_arrays():
    X = np.array([(2**64 - 1, "a"), (2**64 - 2, "b")], dtype=[("id", ">u8"), ("name", "U1")])
    table = read_table(X)
    assert table.schema.names.tolist() == ["id", "name"]
    assert decode(table, 0) == [2**64 - 1, 2**64 - 2]
    assert decode(read_table([[10**17 + 1, 0.5], [1, 2.5]]), 0) == [10**17 + 1, 1]
    assert read_table(np.array([[10**17, 1]])).matrix is None


def test_declared_order_and_unseen_levels():
    order, values = ["低", "中", "高", "极高"], ["高", None, "低", "中"]
    series = pd.Categorical(values, order, ordered=True)
    polars = pl.Series(values, dtype=pl.Enum(order))
    for column in series, pa.array(series), polars:
        table = read_table({"a": column})
        column_type = table.schema.types[0]
        assert column_type.kind == "ordered"
        assert column_type.categories.tolist() == order
        assert column_type.declared.tolist() == order
        assert_array_equal(table.columns[0], [2, np.nan, 0, 1])
        for other in pd.Categorical(values), pl.Series(values, dtype=pl.Categorical), values:
            assert decode(read_like({"a": other}, table.schema, "Model"), 0) == values


def test_an_ordered_level_without_rows_keeps_its_place():
    def frame(values, order="低中高"):
        return pd.DataFrame({"a": pd.Categorical(list(values), list(order), ordered=True)})

    tree = DecisionTreeRegressor(monotonic_cst=[1]).fit(frame("低低低中"), [0, 0, 0, 1])
    assert tree.predict(frame("低中高")).tolist() == [0, 1, 1]
    schema = read_table(frame("低高")).schema
    assert read_like(frame("中"), schema, "Model", extend=True).columns[0].tolist() == [1]
    with pytest.raises(ValueError, match="'a' holds '微', which has no place"):
        read_like(frame("微", "微低中高"), schema, "Model", extend=True)


@pytest.mark.parametrize("other", [1.0, "b"])
@pytest.mark.parametrize("gap", [None, np.nan])
def test_a_column_that_was_empty_takes_text(gap, other):
    schema = read_table(pd.DataFrame({"a": [gap] * 2, "b": [other] * 2})).schema
    schema = from_plain(to_plain(schema))
    new = [{"a": "x", "b": other}]
    with pytest.warns(UserWarning, match="'a' has 'x'"):
        assert np.isnan(read_like(new, schema, "Model").columns[0]).all()
    assert decode(read_like(new, schema, "Model", extend=True), 0) == ["x"]


def test_a_column_with_any_number_refuses_text():
    empty = read_table(np.full((3, 1), np.nan)).schema
    X = np.array([[np.nan], [1], [np.nan]])
    for table in read_table(X), read_like(X, empty, "Model", extend=True):
        with pytest.raises(ValueError, match="must hold numbers"):
            read_like([["x"]], table.schema, "Model")


def test_chunked_dictionaries_keep_their_nulls():
    chunks = [["b", None, "a"], ["c", "a", None], ["c", None]]
    modes = ["mask", "mask", "encode"]
    parts = [pa.array(c).dictionary_encode(m) for c, m in zip(chunks, modes, strict=True)]
    table = read_table(pa.table({"a": pa.chunked_array(parts)}))
    assert decode(table, 0) == [value for chunk in chunks for value in chunk]
    empty = pa.DictionaryArray.from_arrays(pa.array([None], "uint8"), pa.array([], "string"))
    assert decode(read_like({"a": empty}, table.schema, "Model"), 0) == [None]


def test_integer_categories_stay_integers():
    for column in [3.0, np.nan, 10.0], pd.array([3, None, 10]), pd.Categorical([3.0, None, 10.0]):
        schema = read_table(pd.DataFrame({"a": column}), ["a"]).schema
        assert repr(schema.types[0].categories.tolist()) == "[3, 10]"
        assert_array_equal(read_like(np.array([[10], [3]]), schema, "Model").columns[0], [1, 0])


def test_intervals_periods_and_clock_times():
    frame = pd.DataFrame(
        {
            "band": pd.cut([15, 1], [0, 5, 20]),
            "month": pd.period_range("2024-01", periods=2, freq="M"),
            "clock": [dt.time(1), dt.time(0, 0, 1)],
        }
    )
    for X in frame, frame.astype({"month": object}):
        table = read_table(X)
        assert decode(table, 0) == ["(5, 20]", "(0, 5]"]
        assert decode(table, 1) == [dt.datetime(2024, 1, 1), dt.datetime(2024, 2, 1)]
        assert decode(table, 2) == [dt.timedelta(hours=1), dt.timedelta(seconds=1)]


def test_times_match_across_units_and_zones():
    times = pd.Series(pd.date_range("2024-03-30", periods=3, unit="us"))
    utc = times.dt.tz_localize("UTC")
    shanghai = utc.dt.tz_convert("Asia/Shanghai").dt.as_unit("ns")
    aware = [shanghai, pa.array(shanghai), pl.from_pandas(shanghai), shanghai.tolist()]
    aware += [shanghai.dt.to_pydatetime(), shanghai.astype("category")]
    naive = [times.dt.date, times.to_numpy().astype(">M8[h]"), pa.array(times), times.tolist()]
    for listed in None, ["t"]:
        for fitted, alike, unlike in (utc, aware, naive), (times, naive, aware):
            table = read_table({"t": fitted}, listed)
            for other in alike:
                found = read_like({"t": other}, table.schema, "Model")
                assert decode(found, 0) == decode(table, 0)
            for other in unlike:
                with pytest.raises(ValueError, match=r"'t' .*time zone.*tz_localize"):
                    read_like({"t": other}, table.schema, "Model")
            gap = read_like({"t": np.array(["NaT"], "M8[s]")}, table.schema, "Model")
            assert decode(gap, 0) == [None]
    for columns, zone in (aware, "Asia/Shanghai"), (naive, None):
        assert {read_table({"t": t}).schema.types[0].time_zone for t in columns} == {zone}
    with pytest.raises(ValueError, match="'t' mixes times with and without"):
        read_table({"t": [times[0], utc[0]]})


NANOSECONDS = {"D": 86400 * 10**9, "s": 10**9, "us": 1000, "ns": 1}


@given(st.integers(1 - 2**63, 2**63 - 1), *[st.sampled_from(list(NANOSECONDS))] * 2)
def test_times_round_up_and_never_wrap(tick, unit, fitted_unit):
    schema = read_table(np.zeros((1, 1), f"M8[{fitted_unit}]")).schema
    table = read_like(np.array([[tick]]).astype(f"M8[{unit}]"), schema, "Model")
    found, step = int(table.ticks[0].values[0]), NANOSECONDS[fitted_unit]
    assert (found - 1) * step < tick * NANOSECONDS[unit] <= found * step


@given(st.floats(allow_nan=False), st.integers(-(2**70), 2**70))
def test_floats_compare_exactly_with_integer_cuts(value, cut):
    schema = read_table([[2**60]]).schema
    tick = int(read_like(np.array([[value]]), schema, "Model").ticks[0].values[0])
    assert (tick <= cut) == (value <= cut)
    assert tick >= value or value == np.inf


def test_unseen_categories_warn_once_or_extend():
    schema = read_table({"房": ["是", "否"], "b": ["x", "y"]}).schema
    new = {"b": ["a", "y"], "房": ["否 ", "否"]}
    with pytest.warns(UserWarning, match=r"'房' has '否 ' .*; column 'b' has 'a'") as caught:
        table = read_like(new, schema, "Model")
    assert [warning.filename for warning in caught] == [__file__]
    assert_array_equal(table.columns, [[np.nan, 0], [np.nan, 1]])
    table = read_like(new, schema, "Model", extend=True)
    assert table.schema.types[1].categories.tolist() == ["x", "y", "a"]
    assert_array_equal(table.columns[1], [2, 1])
    assert schema.types[1].categories.tolist() == ["x", "y"]


def test_columns_match_by_name():
    frame = pd.DataFrame(np.arange(6.0).reshape(2, 3), columns=["a", "b", "c"])
    schema = read_table(frame).schema
    shuffled = frame[["c", "a", "b"]].copy()
    for X in shuffled, pl.from_pandas(shuffled), shuffled.astype("category"), frame.to_numpy():
        assert_array_equal(read_like(X, schema, "Model").to_numeric("Model"), frame)
    rows = [{"c": 1, "a": None}, {"b": 2}]
    assert_array_equal(
        read_like(rows, schema, "Model").columns, [[np.nan] * 2, [np.nan, 2], [1, np.nan]]
    )
    for X in [{"c": 1}], [{"c": 1}] * 2, frame[["c"]]:
        with pytest.raises(ValueError, match=r"X lacks 'a', 'b'\. Pass"):
            read_like(X, schema, "Model")
    with pytest.raises(ValueError, match="has 'd' in addition"):
        read_like([dict.fromkeys("abcd", 1)], schema, "Model")
    with pytest.raises(ValueError, match="lacks 'b' and has 'B' in addition"):
        read_like(frame.rename(columns={"b": "B"}), schema, "Model")


@pytest.mark.parametrize("selection", [["b"], [1], [-1], np.array([False, True]), pd.Index(["b"])])
def test_categorical_features(selection):
    assert list(read_table(pd.DataFrame({"a": [1], "b": [2]}), selection).schema.types) == [1]


@pytest.mark.parametrize("selection", ["b", ["c"], [2], [True], [0.5], 1])
def test_bad_categorical_features(selection):
    with pytest.raises(ValueError, match="categorical_features"):
        read_table({"a": [1], "b": [2]}, selection)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([], "empty"),
        ([1, 2], "Reshape your data"),
        (["ab", "cd"], "Reshape your data"),
        (pd.Series([1.0]), "Reshape your data"),
        (np.zeros((2, 2, 2)), "3-D"),
        ([[1, 2], [1], [3, 4]], "Row 1 of X has 1 values"),
        ({"a": [1], "b": [1, 2]}, "'b' of X has 2 rows"),
        ({"a": 1}, "put it in a list"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "more than one column named 'a'"),
        (pl.DataFrame({"a": [[1]]}), "'a' holds the list"),
        ([[1, [2]]], "'x1' holds the list"),
        (pl.LazyFrame({"a": [1]}), "Collect"),
        ("table.csv", "must be a table"),
        ({"a": [dt.date(2024, 1, 1), 3]}, "'a' mixes"),
        ({"a": [0.5, 10**17 + 1]}, "'a' mixes"),
        ({"a": [1j]}, "'a' holds complex"),
    ],
)
def test_bad_tables_name_the_cause(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        read_table(X)


@pytest.mark.parametrize(
    ("fitted", "new", "message"),
    [
        ([1.5], ["2", "?"], r"'a' must hold numbers, but it holds '\?'"),
        ([1.5], [dt.date(2024, 1, 1)], "must hold numbers, but it holds '2024-01-01'"),
        ([dt.date(2024, 1, 1)], ["2024-01-01"], "must hold datetimes"),
        ([dt.date(2024, 1, 1)], [5], "must hold datetimes, but it holds 5"),
    ],
)
def test_a_column_cannot_change_type(fitted, new, message):
    with pytest.raises(ValueError, match=message):
        read_like({"a": new}, read_table({"a": fitted}).schema, "Model")


def test_too_many_levels(monkeypatch):
    monkeypatch.setattr(categories, "MAX_LEVELS", 2)
    with pytest.raises(ValueError, match="'a' has 3 categories"):
        read_table({"a": ["x", "y", "z"]})


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
@pytest.mark.parametrize("dtype", ["?", "i1", "f4", "f8"])
def test_sparse_formats(layout, dtype):
    dense = np.array([[0, 2, 0], [1, 0, 3]]).astype(dtype)
    X = sparse.coo_matrix(dense).asformat(layout)
    matrix = read_table(X).matrix
    assert matrix.format == ("csc" if layout == "csc" else "csr")
    assert matrix.dtype == ("f4" if dtype == "f4" else "f8")
    assert_array_equal(matrix.toarray(), dense)
    assert X.dtype == dtype


def test_sparse_is_made_canonical_on_a_copy():
    X = sparse.csr_array(([1.0, 2.0, 3.0], [2, 0, 2], [0, 3]), shape=(1, 3))
    X.has_canonical_format = True
    matrix = read_table(X).matrix
    assert (matrix.indices.tolist(), matrix.data.tolist()) == ([0, 2], [2, 4])
    assert (X.indices.tolist(), X.data.tolist()) == ([2, 0, 2], [1, 2, 3])
    assert np.shares_memory(read_table(matrix).matrix.data, matrix.data)
    with pytest.raises(ValueError, match="sparse, but column 'x1'"):
        read_table(X, [1])


@pytest.mark.parametrize(
    ("part", "values"),
    [("indices", [0, 9]), ("indices", [-1, 0]), ("indptr", [0, 5, 2]), ("indptr", [0, 2, 0])],
)
def test_broken_sparse_is_refused(part, values):
    X = sparse.csr_array(np.eye(2))
    getattr(X, part)[:] = values
    with pytest.raises(ValueError, match="not a valid sparse matrix"):
        read_table(X)


def test_to_numeric():
    X = np.ones((5000, 2), np.float32)
    assert read_table(X).to_numeric("Model") is X
    dummies = pd.get_dummies(pd.DataFrame({"n": np.arange(5000), "c": ["a", "b"] * 2500}))
    numbers = read_table(dummies).to_numeric("Model")
    assert (numbers.dtype, numbers.flags.c_contiguous) == (np.float64, True)
    assert_array_equal(numbers, dummies.astype(float))
    X[7, 1] = np.inf
    for bad in X, sparse.csc_array(X):
        with pytest.raises(ValueError, match="'x1' holds infinity in row 7, but Model"):
            read_table(bad).to_numeric("Model")
    for values, found in (["x"], "categories"), ([1, None], "NaN"), ([dt.date.min], "datetimes"):
        with pytest.raises(ValueError, match=f"'a' holds .*{found}.*metric='gower'"):
            read_table({"a": values}).to_numeric("Model")


@pytest.mark.parametrize("build", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_tables_come_back_in_their_library(build):
    X = build({"a": [1]})
    columns = {
        "n": np.array([1, 2]),
        "text": np.array([None, "是"], object),
        "mixed": np.array([1.5, "b"], object),
        "lists": np.array([["a", "b"], None], object),
    }
    table = make_table(columns, read_table(X).library)
    assert type(table) is type(X)
    assert decode(read_table({"text": table["text"]}), 0) == [None, "是"]
