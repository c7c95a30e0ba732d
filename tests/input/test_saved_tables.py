"""Tables as people save them give the clean table's result, or an error that names the column."""

import io
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

from bitgrove import info
from bitgrove._input import read_labels, read_table
from bitgrove.cluster import Cobweb, KMeans
from bitgrove.distance import pairwise_distances
from bitgrove.feature_selection import mutual_info_classif
from bitgrove.tree import DecisionTreeClassifier, DecisionTreeRegressor

HEADER = "城市,age,income,结果"
ROWS = [
    f"{['北京', 'New York', 'Köln'][i % 3]},{20 + i},{1000.5 + i * 37 % 900},{'是否'[i % 5 < 2]}"
    for i in range(40)
]
TWINS = [
    ("refused", " refused "),
    ("北京", "北京\u3000"),
    ("北京", "北 京"),
    ("北京", "\ufeff北京"),
    ("Köln", "Ko\u0308ln"),
    ("New York", "New\xa0York"),
    ("New York", "new  york"),
    ("VIP", "ＶＩＰ"),
    ("No", "no"),
    ("Class 1", "class 1"),
    (">50K", ">50K."),
]
READERS = {
    "features": lambda frame: DecisionTreeRegressor().fit(frame, np.arange(len(frame))),
    "labels": lambda frame: DecisionTreeClassifier().fit(np.eye(len(frame)), frame["列"]),
    "gower": lambda frame: pairwise_distances(frame, metric="gower"),
    "cobweb": lambda frame: Cobweb().fit(frame),
    "entropy": lambda frame: info.entropy(frame["列"]),
    "matrix": info.mutual_information_matrix,
    "selection": lambda frame: mutual_info_classif(frame, np.arange(len(frame)) % 2),
}


def read(*lines):
    return pd.read_csv(io.StringIO("\n".join(lines)))


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    "values", [*TWINS, (" a", " "), ("a", " NA"), ("?", "#N/A")], ids=lambda pair: ascii(pair[1])
)
def test_a_second_spelling_is_refused_unless_declared(reader, values):
    frame = pd.DataFrame({"列": [*values, "other"] * 2})
    with pytest.raises(ValueError, match="olumn '列'"):
        READERS[reader](frame)
    READERS[reader](frame.astype("category"))


@pytest.mark.parametrize(
    "values", [["是", "否", "Y"], [True, "TRUE", False], [1, "1", "x"], ["a", "?", None]]
)
def test_booleans_numbers_and_gaps_in_two_spellings_are_refused(values):
    with pytest.raises(ValueError, match="'a' holds both"):
        read_table(pd.DataFrame({"a": values}))


def test_values_that_print_alike_are_shown_with_escapes():
    with pytest.raises(ValueError, match=re.escape(r"'Ko\u0308ln' and 'K\xf6ln'")):
        read_table(pl.DataFrame({"a": ["Köln", "Ko\u0308ln"]}))


@pytest.mark.parametrize(
    "values",
    [
        ["AA", "Aa", "aa"],
        ["AaBb", "AABB", "aabb"],
        ["AABBCC", "Aabbcc", "aabbcc"],
        ["Bxc3", "bxc3"],
        ["10M", "10m"],
        ["a", "A", "b", "B"],
        ["CO", "Co"],
        ["xKb", "xkB"],
        ["+", "-", None],
        ["y", "n", "?"],
        ["NA", "EU", None],
        ["A B", "AB"],
        [" a", " b"],
        ["a", " "],
        ["Total", "Partial", "None"],
        ["smith", "Smith", *(f"name{i}" for i in range(300))],
    ],
)
def test_real_categories_are_kept_apart(values):
    table = read_table(pd.DataFrame({"a": values, "b": np.arange(len(values))}))
    assert table.schema.types[0].categories.tolist() == sorted(filter(None, values))


def test_padded_booleans_are_refused():
    with pytest.raises(ValueError, match="' b' holds booleans as padded text"):
        read_table(read("a, b", "1, true", "2, false"))


def test_a_mark_is_no_class():
    with pytest.raises(ValueError, match=r"y \(column 'a'\) holds '\?'.*missing label"):
        read_labels(pd.Series(["yes", "no", "?"], name="a"), 3)
    assert read_labels(pd.Series(["+", "-"]), 2)[0][0].tolist() == ["+", "-"]


@pytest.mark.parametrize(("clean", "messy"), TWINS)
def test_another_spelling_is_not_learned_and_does_not_stop_a_prediction(clean, messy):
    X, later = pd.DataFrame({"列": [clean, "other"]}), pd.DataFrame({"列": [messy]})
    model = DecisionTreeClassifier().fit(X, [0, 1])
    for call in (
        Cobweb().fit(X).partial_fit,
        lambda rows: pairwise_distances(X, rows, metric="gower"),
    ):
        with pytest.raises(ValueError, match=r"'列' has .* Spell them alike"):
            call(later)
    with pytest.warns(UserWarning, match="not seen in fit.*'列'.*where the first table had"):
        model.predict(later)


@pytest.mark.parametrize("label", ["合计", "Total", "TOTAL:"])
def test_a_row_of_totals_is_refused_in_any_sample(label):
    income = read(HEADER, *ROWS)["income"].sum()
    frame = read(HEADER, *ROWS, f"{label},,{income},")
    for rows in frame, frame.iloc[::-2], frame[["城市", "age", "结果"]]:
        with pytest.raises(ValueError, match=f"'城市' holds '{label}' in row .* totals"):
            read_table(rows)


def test_totals_are_refused_without_their_label():
    clean = read(HEADER, *ROWS)
    frame = read(HEADER, *ROWS, f",{clean['age'].sum()},{clean['income'].sum():.1f},")
    with pytest.raises(ValueError, match="'age' ends with 1580"):
        KMeans(2).fit(frame[["age", "income"]].astype(float))
    with pytest.raises(ValueError, match=r"'income'.* ends with"):
        DecisionTreeRegressor().fit(frame[["城市"]], frame["income"])
    frame.loc[40, "income"] = 1000
    assert read_table(frame).n_rows == 41


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["销售表,", "city,kind", "a,b", "c,d"], "'Unnamed: 1'.*'销售表' is probably a title"),
        (["city,kind", "a,b", "city,kind", "c,d"], "'city'.*row 1.*repeated header"),
        ([HEADER, *ROWS, HEADER, *ROWS], "'age' holds numbers as text, such as 'age'"),
        ([HEADER, "-,岁,元,-", *ROWS], "'age' holds numbers as text, such as '岁'"),
    ],
)
def test_headers_among_the_rows_are_refused(lines, message):
    with pytest.raises(ValueError, match=message):
        read_table(read(*lines))


@pytest.mark.parametrize(
    "columns",
    [
        {"claims": [0, 1, 1, 0, 1, 1, 4]},
        {"shop": list("ababab"), "sales": [100, 100, 100, 100, 100, 500]},
        {"smoker": ["smoker", "smoker", "non-smoker"], "urban": ["urban", "rural", "urban"]},
        {"milk": ["milk", "milk", ""], "tea": ["tea", "", "tea"]},
    ],
)
def test_observations_that_resemble_totals_or_headers_pass(columns):
    frame = pd.DataFrame(columns)
    assert read_table(frame).n_rows == len(frame)


def test_a_target_may_end_with_a_small_count_that_is_a_sum():
    y = pd.Series([0, 1, 1, 0, 1, 1, 4])
    assert DecisionTreeRegressor().fit(np.eye(7), y).score(np.eye(7), y) == 1


@pytest.mark.parametrize(
    ("columns", "way_out", "take_it"),
    [
        (
            {"firm": ["Total", "a", "b", "c"], "sales": [90, 3, 4, 5]},
            "categorical dtype",
            lambda frame: frame.astype({"firm": "category"}),
        ),
        ({"a": [1, 1, 1, 1, 4], "b": [2, 2, 2, 2, 8]}, "from the end", lambda frame: frame[::-1]),
        ({"a": ["a", "x"], "b": ["b", "y"]}, "rename", lambda frame: frame.add_prefix("is_")),
    ],
)
def test_a_refused_observation_has_a_way_through(columns, way_out, take_it):
    frame = pd.DataFrame(columns)
    with pytest.raises(ValueError, match=f"If it is an observation, .*{way_out}"):
        read_table(frame)
    assert read_table(take_it(frame)).n_rows == len(frame)


def test_a_basket_is_no_repeated_header():
    assert read_table(read("milk,tea", "milk,tea", "milk,", ",tea")).n_rows == 3


def test_an_empty_row_names_the_target():
    frame = read(HEADER, *ROWS, ",,,")
    with pytest.raises(ValueError, match=r"'结果'.*missing value\) in row 40"):
        DecisionTreeClassifier().fit(frame.drop(columns="结果"), frame["结果"])


@pytest.mark.parametrize(
    "change", [lambda line: line + ",", lambda line: line.replace(",", ", "), "{}\r\n".format]
)
def test_harmless_changes_give_the_same_tree(change):
    trees = []
    for frame in read(HEADER, *ROWS), read(*map(change, [HEADER, *ROWS])):
        X = frame.drop(columns=frame.columns[3])
        model = DecisionTreeClassifier().fit(X, frame.iloc[:, 3])
        trees.append((model.apply(X).tolist(), model.predict_proba(X).tolist()))
    assert trees[0] == trees[1]
