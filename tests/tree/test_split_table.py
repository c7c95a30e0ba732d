"""``split_table()`` against worked numbers, and against its own printed splits."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.stats import entropy

from bitgrove.tree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
)
from mixed_tables import holds, mixed_table

LOANS = pd.DataFrame(
    {
        "有房": list("是否否是否否是否否"),
        "婚姻": ["单身", "已婚", "单身", "已婚", "离异", "已婚", "离异", "单身", "已婚"],
    }
)
LATE = list("否否是否是否否是否")


@pytest.mark.parametrize("tree", [ID3Classifier(), C45Classifier(pruning=None)])
def test_the_nine_loans(tree):
    table = tree.fit(LOANS, LATE).split_table(LOANS, LATE)
    assert_allclose(table["gain"], [0.251629, 0.389975], atol=1e-6)
    assert_allclose(table["gain_ratio"], [0.274018, 0.254804], atol=1e-6)
    assert_allclose(table["conditional_entropy"] + table["gain"], entropy([3, 6], base=2))
    # To C4.5, three values are too many for nine rows, and its tree is a leaf.
    assert table["chosen"].tolist() == [False, isinstance(tree, ID3Classifier)]


def test_cart_parts_the_married_from_the_rest():
    table = DecisionTreeClassifier().fit(LOANS, LATE).split_table(LOANS, LATE, language="zh")
    assert_allclose(table["gini"], [1 / 3, 4 / 15])
    assert table["split"][table["chosen"]].item() == "婚姻属于{“单身”、“离异”} | 婚姻为“已婚”"


@pytest.mark.parametrize("kind", [ID3Classifier, C45Classifier, DecisionTreeClassifier])
def test_the_social_network_accounts(kind, data_dir):
    X = pd.read_csv(data_dir / "small" / "sns_accounts.csv")
    y = X.pop("target")
    table = kind().fit(X, y).split_table(X, y)
    assert table["feature"][table["chosen"]].item() == "好友密度"
    if kind is not DecisionTreeClassifier:
        assert_allclose(table["gain"], [0.281291, 0.556780, 0.034852], atol=1e-6)


def gini(counts):
    return 1 - ((counts / counts.sum()) ** 2).sum()


@pytest.mark.parametrize(
    "tree",
    [
        ID3Classifier(max_depth=2),
        C45Classifier(pruning=None),
        DecisionTreeClassifier(max_depth=2),
        DecisionTreeClassifier(max_depth=2, missing_strategy="surrogate"),
        DecisionTreeClassifier(max_depth=2, missing_strategy="impute"),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_measures_follow_from_the_printed_splits(tree, seed):
    rng = np.random.default_rng(seed)
    X, signal = mixed_table(rng, 300)
    y, weights = np.digitize(signal, [-0.5, 0.5]), rng.integers(1, 4, 300)
    table = tree.fit(X, y, weights).split_table(X, y, sample_weight=weights)
    assert table["feature"].tolist() == list(X)
    assert table["feature"][table["chosen"]].item() == tree.nodes()["feature"][0]
    for line in table.dropna().itertuples():
        counts = []
        for branch in line.split.split(" | "):
            name, met = holds(branch.removesuffix(" or missing"), X)
            met = met | (X[name].isna().to_numpy() & branch.endswith(("or missing", "is missing")))
            counts += [np.bincount(y[met], weights[met], 3)] if met.any() else []
        sizes = np.sum(counts, axis=1)
        counted = sizes.sum() / weights.sum()
        after = np.average(entropy(counts, base=2, axis=1), weights=sizes)
        gain = counted * (entropy(np.sum(counts, axis=0), base=2) - after)
        uncounted = weights.sum() - sizes.sum() if isinstance(tree, C45Classifier) else 0
        ratio = gain / entropy([*sizes, uncounted], base=2)
        assert_allclose(
            [line.counted, line.conditional_entropy, line.gain, line.gain_ratio, line.gini],
            [counted, after, gain, ratio, np.average(list(map(gini, counts)), weights=sizes)],
        )


@pytest.mark.parametrize(
    ("tree", "before", "fall"),
    [
        (DecisionTreeClassifier(criterion="entropy", class_weight="balanced"), "entropy", "gain"),
        (DecisionTreeRegressor(), "impurity", "decrease"),
        (DecisionTreeRegressor(criterion="absolute_error"), "impurity", "decrease"),
        (DecisionTreeRegressor(criterion="poisson"), "impurity", "decrease"),
    ],
)
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_the_chosen_split_is_the_best_at_every_node(tree, before, fall, n_outputs):
    X, signal = mixed_table(np.random.default_rng(0), 200)
    X = X.drop(columns="many")
    y = np.round(np.exp(np.column_stack([signal, signal[::-1]])[:, :n_outputs] / 2))
    nodes = tree.set_params(max_depth=2).fit(X, y).nodes()
    for node in nodes[~nodes["is_leaf"]].itertuples():
        table = tree.split_table(X, y, node.node)
        chosen, children = table[table["chosen"]], nodes[nodes["parent"] == node.node]
        after = np.average(children["impurity"], weights=children["weight"])
        assert chosen[before].item() == pytest.approx(node.impurity)
        assert chosen[fall].item() == pytest.approx(node.impurity - after)
        assert chosen[fall].item() == pytest.approx(table[fall].max())


@pytest.mark.parametrize(("size", "variance"), [(1e-60, 1e-120), (1e60, 1e120), (1e200, np.inf)])
def test_targets_of_any_size(size, variance):
    X, y = [[0], [1]], [-size, size]
    table = DecisionTreeRegressor().fit(X, y).split_table(X, y)
    assert_allclose([table["decrease"], table["impurity_after"]], [[variance], [0]])


@pytest.mark.kernel
def test_rows_reach_a_node_of_c45_in_fractions():
    X, signal = mixed_table(np.random.default_rng(1), 300)
    X = (
        X.drop(columns="many")
        .mask(np.random.default_rng(2).random((300, 11)) < 0.2)
        .assign(full=signal > 1.5)
    )
    y = signal + np.random.default_rng(3).normal(size=300) > 0
    tree = C45Classifier(pruning=None, min_cases=1).fit(X, y)
    nodes, n_checked = tree.nodes(), 0
    for node in nodes[~nodes["is_leaf"]][1:12].itertuples():
        table = tree.split_table(X, y, node.node)
        for measured in table["entropy"][table["counted"] == 1]:
            assert measured == pytest.approx(entropy([node.proba_False, node.proba_True], base=2))
            n_checked += node.weight % 1 > 0
    assert n_checked


def test_a_split_that_is_not_its_columns_best_gets_a_line_of_its_own():
    X = np.arange(6.0)[:, None]
    tree = DecisionTreeClassifier().fit(X, [0, 0, 1, 1, 1, 1])
    table = tree.split_table(csr_array(X), [0, 0, 0, 0, 1, 1])
    assert table["split"].tolist() == ["x0 <= 1.5 | x0 > 1.5", "x0 <= 3.5 | x0 > 3.5"]
    assert table["chosen"].tolist() == [True, False]


@pytest.mark.parametrize("seed", range(5))
def test_an_imputing_tree_is_measured_on_the_filled_table(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": rng.normal(size=60),
            "city": rng.choice(list("abcd"), 60),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 99, 60), "D"),
        }
    ).mask(rng.random((60, 3)) < 0.3)
    y = X.isna().sum(axis=1) + rng.normal(size=60) / 4
    tree = DecisionTreeRegressor(missing_strategy="impute", max_depth=2).fit(X, y)
    tree = pickle.loads(pickle.dumps(tree))
    fillers = tree.imputed_values_
    assert fillers["size"] == pytest.approx(X["size"].mean())
    assert fillers["city"] == X["city"].mode()[0]
    assert abs(fillers["day"] - X["day"].mean()) <= pd.Timedelta(1, "s")
    filled = X.fillna(fillers)
    plain = DecisionTreeRegressor(max_depth=2).fit(filled, y)
    assert not hasattr(plain, "imputed_values_")
    for node in 0, 1:
        found, expected = tree.split_table(X, y, node), plain.split_table(filled, y, node)
        assert_allclose(found["decrease"], expected["decrease"])
        assert found["chosen"].tolist() == expected["chosen"].tolist()


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_imputed_gaps_cannot_be_split_off(form):
    X, y = form(np.array([[1, 2, 3, 4, 5, 6] + [np.nan] * 4]).T), [0] * 5 + [1] * 5
    table = DecisionTreeClassifier(missing_strategy="impute").fit(X, y).split_table(X, y)
    assert_allclose(table["gini"], [2 / 7])


@pytest.mark.parametrize("seed", range(10))
def test_with_surrogates_the_best_gain_ratio_is_the_chosen_one(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(40, 4)), rng.integers(0, 2, 40)
    X[rng.random(X.shape) < [0, 0.2, 0.4, 0.5]] = np.nan
    tree = DecisionTreeClassifier(criterion="gain_ratio", missing_strategy="surrogate").fit(X, y)
    table = tree.split_table(X, y)
    assert_allclose(table["gain_ratio"][table["chosen"]], table["gain_ratio"].max())
    assert table["split_information"].max() <= 1 + 1e-12


def test_gaps_in_a_tree_with_surrogates():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 1)) + random.normal(size=(200, 5)) / 4
    y = X[:, 4].copy()
    X[::5, 4] = np.nan
    table = DecisionTreeRegressor(missing_strategy="surrogate").fit(X, y).split_table(X, y)
    assert_allclose(table["counted"], [1, 1, 1, 1, 0.8])


def test_parameters_set_after_the_fit_are_checked():
    X, y = [[0], [1], [2]], [0, 1, 1]
    with pytest.raises(ValueError, match="min_samples_leaf"):
        DecisionTreeClassifier().fit(X, y).set_params(min_samples_leaf=0).split_table(X, y)
