"""Numbers and dates that were left as text are refused, and real categories are not."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold, RepeatedKFold

from bitgrove._input import read_table

MANY = [str(i) for i in range(100, 400)]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["1", "2", "?"], "?"),
        ([1.5, 2, "无"], "无"),
        ([*MANY, "not measured"], "not measured"),
        ([*MANY[:21], "about 7"], "about 7"),
        (["010", *MANY], "010"),
        ([*MANY[:30], "(135)", "(7)", "(8)", "(9)"], "(135)"),
        (MANY, "100"),
        (["1,5", "2"], "1,5"),
        (["1.5", "2.5"], "1.5"),
        (["1,234.50", "999"], "1,234.50"),
        (["1.234.567", "999"], "1.234.567"),
        (["1\u202f234", "999"], "1\u202f234"),
        (["12\xa0", "13"], "12\xa0"),
        (["１２", "13"], "１２"),
        (["12%", "5%"], "12%"),
        (["¥1,200", "¥30"], "¥1,200"),
        (["2024-01-02", "2024-01-03", "?"], "2024-01-02"),
        (["01/02/2024 10:30", "01/03/2024 9:00"], "01/02/2024 10:30"),
        (["2024年1月2日"], "2024年1月2日"),
        (["2 Jan 2024"], "2 Jan 2024"),
        (["否", "否 ", "是"], "否 "),
        (["1\u200b", "2"], "1\u200b"),
        (["<0.5", "1.2", "3.4"], "<0.5"),
        (["1", "2", "未填"], "未填"),
        (["R$ 1,5", "₹3"], "R$ 1,5"),
        *(
            ([form.format(i) for i in range(10, 32)], form.format(10))
            for form in ["{} kg", "{}岁", "{}.5万元", "RMB {}", "{}℃", "{}㎡", "'{}", "1月{}日"]
        ),
        ([f"{year}-01" for year in range(1990, 2020)], "1990-01"),
        ([f"10:{minute}" for minute in range(10, 40)], "10:10"),
        *(
            ([date], date)
            for date in [
                *("2024年1月2日 10时30分", "2024/1/2 下午3:04", "2024年1月2日 星期二"),
                *("二〇二四年一月二日", "Mon, 02 Jan 2024", "02JAN2024", "January 2nd, 2024"),
                "2024-01-02 10:00:00 CST",
            ]
        ),
    ],
)
def test_text_that_is_not_categories(values, cause):
    with pytest.raises(ValueError, match=f"'a' .*{re.escape(repr(cause))}.*categorical_features"):
        read_table({"a": values})
    assert len(read_table({"a": values}, ["a"]).schema.types[0].categories) == len(values)


@pytest.mark.parametrize(
    "values",
    [
        ["010", "0755", "?"],
        ["010", "021", "0755", "020", *MANY[:30]],
        ["1", "2", "3", "unknown"],
        ["3万", "5万", "10万"],
        ["", " ", "a", "b"],
        ["-1", "0", "1"],
        ["1", "2", "3"],
        ["2", "3", "4", "5more"],
        [*MANY[:30], *"ABCD"],
        ["0-9", "10-19", "20+"],
        ["36 months", "60 months", "?"],
        ["64GB", "128GB", "1.5kg"],
        ["2024-01", "2024-02", "08:00"],
        ["<0", ">=200", "0<=X<200"],
        [f"{row}{seat}" for row in range(1, 40) for seat in "ACGHLM"],
        ["y", "n", "?"],
        ["1.2.3", "1.10.0"],
        ["10.0.0.1", "192.168.100.200"],
        [f"138001380{i}" for i in range(10, 99)],
        [f"id{i}" for i in range(1000)],
        pd.Categorical(["1.5", "2.5"]),
    ],
)
def test_text_that_is_categories(values):
    assert read_table({"a": values}).schema.types[0].categories.tolist() == sorted(values)


@given(st.sets(st.sampled_from([*MANY[:12], "A", "B", "unknown", "3万", "(7)"]), min_size=1))
def test_every_subset_of_a_few_labels_fits(values):
    assert len(read_table({"a": [*values] * 20}).schema.types[0].categories) == len(values)


@pytest.mark.parametrize("values", [["1", "2", "?"] * 50, ["1,5", "2"] * 50, MANY[:25] * 9])
def test_rare_words_do_not_decide(values):
    for words in "", "A", "ABCD":
        with pytest.raises(ValueError, match="numbers as text"):
            read_table({"a": [*values, *words]})


def test_a_common_word_does_not_hide_many_numbers():
    with pytest.raises(ValueError, match="'not measured'"):
        read_table({"a": MANY + ["not measured"] * 500})


def test_every_fold_of_titanic_fits(data_dir):
    frame = pd.read_csv(data_dir / "small/titanic.csv")
    shuffled = RepeatedKFold(n_splits=2, n_repeats=40, random_state=0)
    for splitter in shuffled, KFold(2), KFold(3), KFold(5), KFold(10):
        for rows, _ in splitter.split(frame):
            assert read_table(frame.iloc[rows]).n_rows == len(rows)


def test_real_tables_read_as_they_are(data_dir):
    frames = [pd.read_csv(path) for path in data_dir.glob("small/*.csv")]
    frames += [pd.read_parquet(path).head(5000) for path in data_dir.glob("large/*.parquet")]
    assert frames
    for frame in frames:
        table = read_table(frame)
        assert np.array_equal(np.isnan(table.columns).T, frame.isna())


@pytest.mark.parametrize("mark", ";\t|,")
def test_a_file_read_with_the_wrong_separator_is_refused(mark):
    lines = [f"25{mark}北京", f"40{mark}上海"]
    with pytest.raises(ValueError, match=re.escape(f"Read it with sep={mark!r}")):
        read_table({f"age{mark}city": lines})
    assert read_table({f"age{mark}city": lines}, categorical_features=[0]).n_rows == 2
    assert read_table({"address": lines}).n_rows == 2
