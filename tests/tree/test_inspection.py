"""``nodes()`` and ``tree_``."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from bitgrove.tree import DecisionTreeClassifier, DecisionTreeRegressor

LOANS = {
    "婚姻": ["单身", "已婚", "单身", "离异", "已婚", "单身"],
    "收入": [125, 100, 70, 95, None, 90],
}
LATE = ["否", "否", "是", "是", "否", "是"]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_nodes_come_in_the_library_that_went_in(library):
    X = library(LOANS)
    nodes = DecisionTreeClassifier().fit(X, LATE).nodes()
    assert type(nodes) is type(X)
    assert pa.table(nodes).to_pydict() | {"threshold": None} == {
        "node": [0, 1, 2],
        "parent": [-1, 0, 0],
        "depth": [0, 1, 1],
        "condition": [None, "收入 <= 97.5", "收入 > 97.5"],
        "takes_missing": [False, False, True],
        "is_leaf": [False, True, True],
        "feature": ["收入", None, None],
        "threshold": None,
        "n_samples": [6, 3, 3],
        "weight": [6, 3, 3],
        "impurity": [0.5, 0, 0],
        "prediction": ["否", "是", "否"],
        "proba_否": [0.5, 0, 1],
        "proba_是": [0.5, 1, 0],
    }


def test_datetimes_are_shown_as_such():
    X = pd.DataFrame({"day": pd.to_datetime(["2024-01-01", "2024-01-03"]).as_unit("s")})
    nodes = DecisionTreeClassifier().fit(X, [0, 1]).nodes()
    assert nodes["condition"][1] == "day <= 2024-01-02T00:00"


def test_several_outputs_get_a_column_each():
    nodes = DecisionTreeRegressor().fit([[0], [1]], [[1, 10], [3, 30]]).nodes()
    assert_allclose([nodes["prediction_0"], nodes["prediction_1"]], [[2, 1, 3], [20, 10, 30]])
    nodes = DecisionTreeClassifier().fit([[0], [1]], [["a", "x"], ["b", "x"]]).nodes()
    assert_allclose([nodes["proba_0_b"], nodes["proba_1_x"]], [[0.5, 0, 1], [1, 1, 1]])


def test_tree_refuses_to_misstate_a_categorical_split():
    arrays = DecisionTreeClassifier().fit(pd.DataFrame(LOANS)[["婚姻"]], LATE).tree_
    assert arrays.feature[0] == 0
    with pytest.raises(ValueError, match=r"婚姻.*nodes\(\)"):
        _ = arrays.threshold


def test_tree_refuses_edits_that_would_change_nothing():
    tree = DecisionTreeRegressor().fit([[0], [1]], [0, 1])
    arrays = tree.tree_
    with pytest.raises(AttributeError, match="read-only"):
        tree.tree_ = DecisionTreeRegressor().fit([[0]], [0]).tree_
    with pytest.raises(ValueError, match="read-only"):
        arrays.value[1] = 5
