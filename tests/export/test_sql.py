import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bitgrove.cluster import KMeans
from bitgrove.ensemble import RandomForestClassifier, RandomForestRegressor
from bitgrove.export import to_sql
from bitgrove.export._dialects import DIALECTS
from bitgrove.tree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor
from export.cases import MODELS, fitted, new_rows, quietly
from export.engines import TYPES, evaluate

each_dialect = pytest.mark.parametrize("dialect", TYPES)


def assert_predicts(model, X, dialect):
    assert evaluate(dialect, X, to_sql(model, dialect)) == [quietly(model.predict, X).tolist()]


@each_dialect
@pytest.mark.parametrize("name", MODELS)
def test_every_output_equals_the_models(name, dialect):
    model = fitted(name)
    X = new_rows(model)
    assert_predicts(model, X, dialect)
    if not hasattr(model, "estimators_"):
        leaves = evaluate(dialect, X, to_sql(model, dialect, "leaf"))
        assert leaves == [quietly(model.apply, X).tolist()]
    if hasattr(model, "classes_"):
        expressions = [to_sql(model, dialect, "proba", label=label) for label in model.classes_]
        shares, expected = evaluate(dialect, X, *expressions), quietly(model.predict_proba, X).T
        np.testing.assert_allclose(shares, expected, rtol=1e-14 if name == "c45" else 0)


@each_dialect
def test_deep_and_bushy_trees_stay_within_the_parsers_limits(dialect):
    X = pd.DataFrame({"x": np.arange(1200.0)})
    chain = DecisionTreeClassifier().fit(X, np.arange(1200) % 2)
    bush = DecisionTreeRegressor().fit(X, X.x)
    assert chain.get_depth() > 1000
    assert to_sql(chain).count("CASE") == 1
    for model in chain, bush:
        assert_predicts(model, X, dialect)


@each_dialect
def test_a_long_sum_has_the_bits_of_predict(dialect):
    X = pd.DataFrame({"x": np.arange(8.0)})
    assert_predicts(RandomForestRegressor(200, random_state=0).fit(X, np.exp(X.x)), X, dialect)


@pytest.mark.parametrize("dialect", ["sqlite", "postgresql", "mysql"])
def test_the_most_trees_run_and_one_more_is_refused(dialect):
    X, limit = pd.DataFrame({"x": np.arange(8.0)}), DIALECTS[dialect].max_terms
    assert_predicts(RandomForestClassifier(limit, random_state=0).fit(X, X.x % 3), X, dialect)
    with pytest.raises(ValueError, match=f"more than {limit} is too deep for {dialect}"):
        to_sql(RandomForestRegressor(limit + 1).fit(X, X.x), dialect)


@each_dialect
@pytest.mark.parametrize("n_classes", [1, 2, 150])
def test_any_number_of_classes(dialect, n_classes):
    X = pd.DataFrame({"x": np.arange(300.0)})
    forest = RandomForestClassifier(2, random_state=0).fit(X, np.arange(300) // 2 % n_classes)
    assert_predicts(forest, X, dialect)


@settings(max_examples=500, deadline=None, derandomize=True)
@given(st.floats(allow_nan=False))
def test_sqlite_reads_every_float_back_exactly(value):
    with closing(sqlite3.connect(":memory:")) as connection:
        query = f"SELECT {DIALECTS['sqlite'].literal(value)}"
        assert connection.execute(query).fetchone() == (value,)


@pytest.mark.parametrize("dialect", ["duckdb", "postgresql"])
def test_durations_and_infinities(dialect):
    X = pd.DataFrame({"wait": pd.to_timedelta([1, 2, 3, 10**11, None], unit="us")})
    assert_predicts(DecisionTreeClassifier().fit(X, range(5)), X, dialect)
    X = pd.DataFrame({"x": [-np.inf, 0, np.inf, np.nan]})
    assert_predicts(DecisionTreeClassifier().fit(X, range(4)), X, dialect)


def test_duckdb_takes_nan_for_missing_and_keeps_floats_and_nanoseconds_exact():
    X = pd.DataFrame({"x": np.float32([0.1, 0.3, 0.2, np.nan]), "t": pd.to_datetime([1, 2, 3, 4])})
    for name in X:
        model = DecisionTreeClassifier().fit(X[[name]], [0, 1, 2, 0])
        query = f"SELECT {to_sql(model, 'duckdb')} FROM (SELECT coalesce(x, 'NaN') AS x, t FROM X)"
        assert duckdb.sql(query).fetchall() == [(0,), (1,), (2,), (0,)]


def test_sqlite_reads_times_as_people_write_them():
    texts = ["2024-01-02" + t for t in ("", "T00:00:00.000000001", " 08:01+08:00", "T00:01:01Z")]
    times = {"t": pd.to_datetime([pd.to_datetime(text, utc=True).as_unit("ns") for text in texts])}
    model = DecisionTreeClassifier().fit(pd.DataFrame(times), range(4))
    assert evaluate("sqlite", pd.DataFrame({"t": texts}), to_sql(model)) == [[0, 1, 2, 3]]


def test_c45_settles_a_tie_of_divided_rows_in_the_declared_order():
    X = pd.DataFrame({"a": [*"xxxyyyzzz", None]})
    y = pd.Categorical(list("pppqqqrrr"), categories=list("rqp"))
    model = C45Classifier().fit(X[:9], y)
    assert model.predict(X)[-1] == "r"
    assert_predicts(model, X, "sqlite")


@pytest.mark.parametrize(
    ("dialect", "sql_type", "values"),
    [
        ("postgresql", "CHAR(3)", ["a  ", "bb ", "ccc", "   ", None]),
        ("duckdb", "ENUM('北京', 'b', 'a')", ["a", "b", "北京", None]),
        ("mysql", "ENUM('北京', 'b', 'a') CHARACTER SET gbk", ["a", "b", "北京", None]),
        *[(dialect, "DECIMAL(9, 2)", [0.1, 0.15, 0.3, None]) for dialect in TYPES],
        *[(dialect, "SMALLINT", [1, 2, 3, 5]) for dialect in TYPES],
    ],
)
def test_other_types_of_column(dialect, sql_type, values):
    X = pd.DataFrame({"x": values})
    listed = ["x"] if "   " in values else None  # Or else a blank cell is refused.
    model = DecisionTreeClassifier(categorical_features=listed).fit(X, range(len(X)))
    answers = evaluate(dialect, X, to_sql(model, dialect), sql_type=sql_type)
    assert answers == [list(range(len(X)))]


@each_dialect
def test_an_expression_stays_whole_in_further_arithmetic(dialect):
    X = pd.DataFrame({"x": [0.0, 1.0, 2.0]})
    forest = RandomForestRegressor(3, random_state=0).fit(X, X.x + 1)
    for model in forest, DecisionTreeRegressor().fit(X, [0.1] * 3):
        inverses = evaluate(dialect, X, f"1 / {to_sql(model, dialect)}")
        assert inverses == [(1 / model.predict(X)).tolist()]


@pytest.mark.parametrize("dtype", ["M8[ns]", "m8[ns]", "M8[D]"])
def test_times_as_classes_are_refused(dtype):
    with pytest.raises(ValueError, match="y holds times"):
        to_sql(DecisionTreeClassifier().fit([[0], [1]], np.array([1, 2], dtype)))


def test_names_and_outputs_can_be_chosen():
    X, y = np.arange(8.0).reshape(4, 2), [[0, 5], [0, 6], [1, 6], [1, 7]]
    model, frame = DecisionTreeClassifier().fit(X, y), pd.DataFrame(X, columns=["a", "b"])
    expression = to_sql(model, target=1, feature_names=["a", "b"])
    assert evaluate("sqlite", frame, expression) == [[5, 6, 6, 7]]
    with pytest.raises(sqlite3.OperationalError, match="no such column: x0"):
        evaluate("sqlite", frame, to_sql(model, target=0))
    with pytest.raises(ValueError, match="target must be from 0 to 1"):
        to_sql(model)


@pytest.mark.parametrize(
    ("X", "dialect", "message"),
    [
        ({"n": [2**70, 2**71, 2**72]}, "sqlite", "'n' needs the integer .* too large for sqlite"),
        ({"d": np.array([1, 2, 3], "m8[s]")}, "mysql", "'d' holds durations"),
        ({"t": np.array([10**7, 2 * 10**7, 0], "M8[D]")}, "duckdb", "outside the years"),
        ({"t": pd.Categorical(np.array([1, 2, 3], "M8[s]"))}, "duckdb", "'t' has times as its"),
        ({"d": pd.Categorical(np.array([1, 2, 3], "m8[s]"))}, "duckdb", "'d' has times as its"),
        ({"s": ["a\0b", "c", "d"]}, "postgresql", "a query cannot carry"),
        ({"s": [b"a", b"b", b"c"]}, "sqlite", "categories of type bytes"),
        ({"a": [0, 1, 1], "A": [0, 0, 1]}, "duckdb", "name one column"),
        ({"x": [-np.inf, 0, 1]}, "mysql", "needs an infinity"),
    ],
)
def test_what_an_engine_cannot_answer_is_refused(X, dialect, message):
    with pytest.raises(ValueError, match=message):
        to_sql(DecisionTreeClassifier().fit(X, [0, 1, 2]), dialect)


def test_bad_arguments_are_named(monkeypatch):
    for model, arguments, message in [
        (fitted("cart"), {"dialect": "oracle"}, "dialect must be"),
        (fitted("cart"), {"output": "proba"}, "label must be one of"),
        (fitted("cart"), {"feature_names": ["a"]}, "1 names, and there are 9 columns"),
        (fitted("forest"), {"output": "leaf"}, "Export each of its estimators_"),
        (fitted("regressor"), {"output": "proba"}, "no probabilities"),
        (KMeans(), {}, "not KMeans"),
        (DecisionTreeClassifier(), {}, "not fitted"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            to_sql(model, **arguments)
    monkeypatch.setattr(DIALECTS["mysql"], "max_bytes", 1000)
    with pytest.raises(ValueError, match="too much for mysql"):
        to_sql(fitted("forest"), "mysql")
