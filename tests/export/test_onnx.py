import numpy as np
import onnx
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import load_wine

from bitgrove.ensemble import RandomForestClassifier
from bitgrove.export import onnx_inputs, to_onnx
from bitgrove.tree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
)
from export.cases import MODELS, fitted, new_rows, quietly

# ONNX Runtime comes late to each new Python.
InferenceSession = pytest.importorskip("onnxruntime").InferenceSession


def run(model, inputs, **options):
    graph = to_onnx(model, **options)
    onnx.checker.check_model(graph, full_check=True)
    return InferenceSession(graph.SerializeToString()).run(None, inputs)


def assert_same(model, X, inputs=None):
    answers = run(model, inputs or quietly(onnx_inputs, model, X))
    np.testing.assert_array_equal(answers[0], quietly(model.predict, X))
    if hasattr(model, "classes_"):
        tolerance = 1e-14 if isinstance(model, C45Classifier) else 0
        np.testing.assert_allclose(answers[1], quietly(model.predict_proba, X), rtol=tolerance)


@pytest.mark.parametrize("name", MODELS)
def test_every_output_equals_the_models(name):
    assert_same(fitted(name), new_rows(fitted(name)))


@pytest.mark.parametrize(
    "model", [RandomForestClassifier(20, random_state=0), ID3Classifier(), C45Classifier()]
)
def test_numbers_go_in_as_one_matrix(model):
    X, y = load_wine(return_X_y=True)
    model.fit(X[::2], y[::2])
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    X[0], X[1] = np.inf, -np.inf
    assert_same(model, X, {"X": X})


def test_columns_go_in_by_name_as_the_manual_says():
    times = np.array(["2020-01-01", "2020-01-02", "NaT", "2020-01-01"], "M8[s]")
    X = pd.DataFrame({"label": ["a", "a", "a", "new"], "day": times})
    model = DecisionTreeClassifier().fit(X.replace("new", "b"), [0, 1, 2, 3])
    assert_same(model, X, {"label": X.label.to_numpy(object), "day": times.view(np.int64)})


def test_a_column_of_many_levels():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": pd.Categorical(rng.integers(3000, size=9000))})
    assert_same(DecisionTreeRegressor(max_depth=3).fit(X, X.shop.cat.codes % 7), X)


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), C45Classifier()])
def test_a_single_leaf(model):
    X = {"a": [1.0, 1.0, 1.0], "empty": pd.Categorical([None] * 3)}
    assert_same(model.fit(X, [True, False, True]), X)


def test_one_of_several_outputs():
    X, y = np.arange(4.0)[:, None], [[0, 5], [0, 6], [1, 6], [1, 7]]
    for model in DecisionTreeClassifier(), DecisionTreeRegressor():
        assert run(model.fit(X, y), {"X": X}, target=1)[0].tolist() == [5, 6, 6, 7]


def test_inputs_that_would_be_misread_are_refused():
    model = DecisionTreeClassifier().fit({"n": [0, 2**60]}, [0, 1])
    with pytest.raises(ValueError, match="'n' holds values past the range of int64 or at its"):
        onnx_inputs(model, {"n": [-(2**63)]})
    with pytest.raises(TypeError, match=r"Pass X\.toarray"):
        onnx_inputs(model, csr_array([[1.0]]))


@pytest.mark.parametrize("dtype", ["M8[s]", "m8[s]"])
def test_times_as_categories(dtype):
    X = pd.DataFrame({"t": pd.Categorical(np.array([1, 2, 3, "NaT"], dtype))})
    assert_same(DecisionTreeClassifier().fit(X, range(4)), X)


def test_what_onnx_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="'n' holds values past the range of int64"):
        to_onnx(DecisionTreeClassifier().fit({"n": [2**70, 2**71]}, [0, 1]))
    with pytest.raises(ValueError, match="Give the classes other labels"):
        to_onnx(DecisionTreeClassifier().fit([[0], [1]], np.array([1, 2], "M8[D]")))
