"""What is saved comes back whole."""

import collections
import datetime as dt
import enum
import os
import pickle
import subprocess
import sys
from dataclasses import is_dataclass
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import model_selection
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import bitgrove
from bitgrove import _core
from bitgrove._state import Record
from bitgrove.cluster import AgglomerativeClustering, KMeans, KMedoids, MiniBatchKMeans
from bitgrove.distance import Gower
from bitgrove.distance.text import BM25
from bitgrove.ensemble import RandomForestClassifier, RandomForestRegressor
from bitgrove.tree import DecisionTreeClassifier, DecisionTreeRegressor
from model_mutations import use
from model_samples import SAMPLES, answers, fitted, tables

X, Y = tables()["numbers"], tables()["classes"]
SHANGHAI = ZoneInfo("Asia/Shanghai")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("files") / "模型.bitgrove"


@pytest.fixture(scope="module")
def reloaded(path):
    def reload(model):
        bitgrove.save(model, path)
        return bitgrove.load(path)

    return reload


def assert_same(found, expected):
    """In type as well as in value, all the way down."""
    assert type(found) is type(expected)
    if isinstance(expected, np.ndarray):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind in "OT":
            assert_same(found.ravel().tolist(), expected.ravel().tolist())
        else:
            assert found.tobytes() == expected.tobytes()
    elif isinstance(expected, dict):
        assert_same(list(found.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, set | frozenset):
        assert found == expected
    else:
        assert repr(found) == repr(expected)


def carrying(value):
    model = KMeans()
    model.note = value
    return model


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_and_a_pickle_keep_every_bit(name, reloaded):
    model, rows = fitted(name), SAMPLES[name].data()[0]
    expected = answers(model, rows)
    for copy in (reloaded(model), pickle.loads(pickle.dumps(model))):
        assert type(copy) is type(model)
        assert_same(copy.__getstate__(), model.__getstate__())
        assert_same(answers(copy, rows), expected)


@pytest.mark.parametrize("name", SAMPLES)
def test_what_a_model_caches_in_use_is_not_stored(name, reloaded):
    model = reloaded(fitted(name))
    use(model, *SAMPLES[name].data())
    assert reloaded(model)._get_settings().keys() == model.get_params(deep=False).keys()


@pytest.mark.parametrize("name", ["forest", "c45", "medoids-gower"])
def test_joblib_may_map_the_arrays_read_only(name, path):
    joblib.dump(fitted(name), mapped := path.with_name(name))
    rows = SAMPLES[name].data()[0]
    assert_same(answers(joblib.load(mapped, "r"), rows), answers(fitted(name), rows))


@pytest.mark.parametrize("name", SAMPLES)
def test_an_unfitted_estimator_keeps_its_parameters(name, reloaded):
    copy = reloaded(SAMPLES[name].estimator)
    assert_same(copy.get_params(), SAMPLES[name].estimator.get_params())
    with pytest.raises(NotFittedError):
        copy._check_fitted()


VALUES = [
    *(2**53 + 1, -(10**4000), -0.0, float("nan"), float("-inf"), 5e-324, 1.0, 1 - 2j),
    *(b"\x00\xff", "\ud83d\ude00 😀\x00", Decimal("1.10"), Decimal("-Infinity"), Fraction(-1, 3)),
    *((1, [2, (3,)]), {1, "a", (2, b"")}, frozenset([None]), {1: 2, "1": 3, (1, 2): None}),
    *({"$array": 0}, {"__record__": "Schema"}, {}, UUID(int=7), Path("a/b")),
    *(dt.date(2024, 2, 29), dt.time(1, 2, 3, 4), dt.timedelta(-3, 5, 7), dt.datetime.max),
    dt.datetime(2024, 11, 3, 1, 30, fold=1, tzinfo=ZoneInfo("America/New_York")),
    *(dt.datetime(2024, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=h))) for h in (0, -3.5)),
    *(
        np.float16(0.1),
        np.float64(0.1),
        np.uint64(2**64 - 1),
        np.True_,
        np.str_(""),
        np.bytes_("a"),
    ),
    *(np.datetime64("2024-01", "M"), np.datetime64("NaT", "ns"), np.timedelta64(3, "25s")),
    np.array([["树", None], [2**70, Decimal(1)]], object),
    np.array(["树", ""], np.dtypes.StringDType()),
    *(
        np.empty((0, 3), object),
        np.empty((5, 0)),
        np.array(3),
        np.arange(24).reshape(2, 3, 4).T[::2],
    ),
    np.array([(1, "a")], [("n", "u1"), ("s", "U2")]),
    *(pd.NA, pd.NaT, pd.Timedelta(1, "ns"), pd.Period("2024Q3"), pd.Interval(0, 1.5, "left")),
    *(pd.Timestamp("2024-01-01 00:00:00.000000001", tz=zone) for zone in (None, SHANGHAI)),
    *(pd.Index(["a", "b"], name="k"), pd.Series([1.5, 2], ["a", "b"], name="w")),
    pd.DataFrame({"a": [1, 2], "b": ["x", None]}, [5, 6]),
    *(pl.Series("a", [True, None]), pl.DataFrame({"a": [1.5], "b": ["x"]})),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_values(value, reloaded):
    assert_same(reloaded(carrying(value)).note, value)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (range(3), (0, 1, 2)),
        (collections.Counter("aab"), {"a": 2, "b": 1}),
        (np.arange(3, dtype=">i4"), np.arange(3, dtype="<i4")),
    ],
)
def test_values_that_come_back_in_a_plainer_type(value, expected, reloaded):
    assert_same(reloaded(carrying(value)).note, expected)


def test_arrow_values(reloaded):
    table = pa.table({"a": [1.5, None], "b": ["x", "y"]})
    assert reloaded(carrying(table)).note.equals(table)


SCALARS = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.floats(), st.text(), st.binary()),
    *(st.decimals(allow_nan=False), st.datetimes(), st.timedeltas()),
)
ARRAYS = numpy_strategies.arrays(
    numpy_strategies.scalar_dtypes().map(lambda dtype: dtype.newbyteorder("<")),
    numpy_strategies.array_shapes(min_dims=0, min_side=0),
)


def nestings(inner):
    return st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(SCALARS, inner)


@given(st.recursive(SCALARS | ARRAYS, nestings, max_leaves=8))
def test_any_nesting_of_values(reloaded, value):
    assert_same(reloaded(carrying(value)).note, value)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_parameters(form, reloaded):
    chain = form(np.eye(len(X), k=1))
    model = AgglomerativeClustering(3, connectivity=chain)
    assert_array_equal(reloaded(model).fit(X).children_, model.fit(X).children_)


@pytest.mark.parametrize("wrapper", [np.random.RandomState, np.random.Generator])
@pytest.mark.parametrize("name", ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"])
def test_a_random_generator_goes_on_where_it_was(wrapper, name, reloaded):
    random = wrapper(getattr(np.random, name)(1))
    random.normal()
    copy = reloaded(KMeans(random_state=random)).random_state
    assert_array_equal(copy.normal(size=700), random.normal(size=700))


@pytest.mark.parametrize(
    "cv",
    [
        model_selection.KFold(3, shuffle=True, random_state=np.random.RandomState(0)),
        model_selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=1),
        model_selection.ShuffleSplit(2, test_size=0.3, random_state=1),
        model_selection.TimeSeriesSplit(3, gap=2),
        model_selection.PredefinedSplit(np.arange(len(X)) % 4 - 1),
        model_selection.LeaveOneOut(),
        list(model_selection.KFold(2).split(X)),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_splitters_give_the_same_folds(cv, reloaded):
    model = DecisionTreeClassifier(ccp_alpha="cv", cv=cv)
    assert_same(reloaded(model).fit(X, Y).pruning_path_, model.fit(X, Y).pruning_path_)


@pytest.mark.parametrize(
    "y",
    [
        pd.cut(X[:, 0], 3),
        pd.Series(pd.date_range("2024", periods=3, tz=SHANGHAI)[np.arange(len(X)) % 3]),
        np.array([Decimal(1), Decimal(20)] * 45),
        [2**70, 3] * 45,
        [b"a", b"\xff"] * 45,
        [dt.date(2024, 1, 1), dt.date(2025, 1, 1)] * 45,
    ],
    ids=["intervals", "times", "decimals", "big", "bytes", "dates"],
)
def test_class_labels(y, reloaded):
    model = DecisionTreeClassifier().fit(X, y)
    assert_same(reloaded(model).predict(X), model.predict(X))


def test_a_fitted_metric_as_a_parameter_and_a_nested_estimator(reloaded):
    frame = tables()["mixed"].rename(columns={"city": "__record__", "shop": "$array"})
    model = KMedoids(3, metric=Gower().fit(frame).metric_, random_state=0).fit(frame)
    model.explainer = DecisionTreeClassifier().fit(frame, model.labels_)
    copy = reloaded(model)
    assert_array_equal(copy.explainer.predict(frame), model.labels_)
    assert copy.cluster_centers_.equals(model.cluster_centers_)
    assert_array_equal(clone(copy).fit(frame).labels_, model.labels_)


def test_output_and_routing_settings(reloaded):
    with sklearn.config_context(enable_metadata_routing=True):
        model = KMeans(2).set_output(transform="polars").set_fit_request(sample_weight="w")
    copy = reloaded(model.fit(X))
    assert isinstance(copy.transform(X), pl.DataFrame)
    assert copy.get_metadata_routing().fit.requests == {"sample_weight": "w"}


def test_fitting_goes_on_after_loading(reloaded):
    forest = RandomForestRegressor(3, warm_start=True, quantiles=True, random_state=0)
    forest.fit(X, X[:, 0])
    grown = [f.set_params(n_estimators=5).fit(X, X[:, 0]) for f in (reloaded(forest), forest)]
    assert_same(*(f.predict_quantiles(X, 0.3) for f in grown))
    stream = MiniBatchKMeans(3, random_state=0).partial_fit(X)
    assert_same(*(m.partial_fit(X).cluster_centers_ for m in (reloaded(stream), stream)))
    assert_same(reloaded(forest[4]).predict(X), forest[4].predict(X))


def test_a_very_deep_tree(reloaded):
    rows = np.arange(1500.0)[:, None]
    model = DecisionTreeClassifier().fit(rows, np.arange(1500) % 2)
    assert reloaded(model).get_depth() == 1499


class Colour(enum.StrEnum):
    RED = "red"
    BLUE = "blue"


class OwnTree(DecisionTreeRegressor):
    pass


def holding_itself():
    model = carrying([])
    model.note.append(model)
    return model


class OwnFolds(model_selection.KFold):
    pass


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: KMedoids(1, metric=lambda a, b: 1).fit(X[:3]), "parameter metric holds .*lambda"),
        (lambda: BM25(tokenizer=str.split), "parameter tokenizer holds the callable split"),
        (lambda: RandomForestClassifier(oob_score=len), "parameter oob_score"),
        (lambda: KMedoids(metric_params={"w": [print]}), "parameter metric_params .* print"),
        (lambda: DecisionTreeClassifier(cv=OwnFolds()), "parameter cv .*OwnFolds"),
        (lambda: carrying(BM25(tokenizer=str.split)), "attribute note holds the callable split"),
        (lambda: carrying(np.ones(2, [("a", object)])), "attribute note holds an array of"),
        (
            lambda: DecisionTreeClassifier().fit(X[:2], np.array([*Colour], object)),
            "Colour.*plain values",
        ),
        (lambda: carrying(collections.defaultdict(int)), "attribute note .*defaultdict"),
        (holding_itself, "holds itself"),
        (OwnTree, "own estimators.*OwnTree"),
        (lambda: make_pipeline(KMeans()), "Pipeline.*inside it"),
        (lambda: "model.bitgrove", "model must be"),
    ],
)
def test_code_is_refused_by_name(make, message, tmp_path):
    with pytest.raises(TypeError, match=message):
        bitgrove.save(make(), tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_pickle_still_takes_subclasses_and_functions():
    model = OwnTree().fit(X, X[:, 0])
    model.measure = len
    assert pickle.loads(pickle.dumps(model)).measure([1]) == 1


def test_no_two_records_have_one_name():
    waiting = [Record]
    while waiting:
        cls = waiting.pop()
        waiting += cls.__subclasses__()
        if cls is not Record and is_dataclass(cls) and cls.__module__.startswith("bitgrove"):
            assert Record.by_name[cls.__name__] is cls


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork.")
def test_a_new_process_imports_little_and_then_loads_anything(tmp_path):
    """Each file is loaded in a fork, which has imported nothing on account of the others."""
    for name in SAMPLES:
        bitgrove.save(fitted(name), tmp_path / name)
    script = """if True:
        import os, sys, bitgrove
        assert not {"sklearn", "scipy", "pandas"} & sys.modules.keys()
        bitgrove.load
        for name in os.listdir():
            if not os.fork():
                bitgrove.load(name)
                os._exit(0)
            assert os.wait()[1] == 0, name
    """
    environment = os.environ | {"BITGROVE_SIMD": _core.LEVEL}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
