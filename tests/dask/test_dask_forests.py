"""Forests on a cluster, held against the ordinary ones."""

import pickle
from dataclasses import replace

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score

import bitgrove
from bitgrove import ensemble
from bitgrove.dask import RandomForestClassifier, RandomForestRegressor, _scheduling
from bitgrove.dask._room import Room
from bitgrove.export import to_sql
from dask_faults import DieOnce, blob_rows, count_spilled_bytes
from mixed_tables import mixed_table

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(600, 4))
VALUES = X[:, 0] + X[:, 1] ** 2 + RANDOM.normal(size=600) / 3
LABELS = np.digitize(VALUES, [0, 1.5])
WEIGHTS = RANDOM.random(600) * (np.arange(600) >= 250)  # The first partition weighs nothing.


def cut(array, size=250):
    return da.from_array(array, chunks=(size, -1)[: array.ndim])


def ordinary(model):
    parameters = {k: v for k, v in model.get_params().items() if k != "n_shares"}
    return getattr(ensemble, type(model).__name__)(**parameters)


def assert_same_forest(first, second):
    np.testing.assert_equal(first.__getstate__()["fitted"], second.__getstate__()["fitted"])


@pytest.fixture(params=["joined", "piece by piece"])
def reading(request, monkeypatch):
    """Both ways in which a worker reads a share."""
    monkeypatch.setattr(Room, "can_join", lambda *_: request.param == "joined")


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_parameters_are_the_ordinary_ones(kind):
    own, local = kind().get_params(), getattr(ensemble, kind.__name__)().get_params()
    assert own.pop("n_shares") is None
    absent = {"oob_score", "warm_start", "verbose", "quantiles"}
    assert own == {name: value for name, value in local.items() if name not in absent}
    assert (is_classifier if "voting" in own else is_regressor)(clone(kind()))


@pytest.mark.parametrize(
    ("model", "y", "weights"),
    [
        (RandomForestClassifier(), np.array(list("甲乙丙"))[LABELS], None),
        (RandomForestClassifier(class_weight="balanced", max_samples=0.7), LABELS, WEIGHTS),
        (
            RandomForestClassifier(class_weight="balanced_subsample"),
            X[:, 2:] > 0,
            None,
        ),
        (RandomForestClassifier(class_weight={0: 5}, bootstrap=False, ccp_alpha=0.01), LABELS, 2),
        (RandomForestRegressor(monotonic_cst=[1, 0, 0, 0], min_samples_leaf=0.01), VALUES, None),
        (RandomForestRegressor(criterion="absolute_error"), np.c_[VALUES, X[:, 2]], WEIGHTS),
        (RandomForestRegressor(criterion="poisson"), LABELS * (WEIGHTS > 0), None),
    ],
)
def test_one_share_gives_the_ordinary_forest_and_its_answers(client, reading, model, y, weights):
    model = clone(model).set_params(n_estimators=5, random_state=1)
    model.fit(cut(X), cut(y, 170), weights)
    local = ordinary(model).fit(X, y, weights)
    assert model.n_shares_ == 1
    assert_same_forest(model.to_local(), local)
    np.testing.assert_array_equal(model.predict(cut(X)).compute(), local.predict(X), strict=True)
    assert model.score(cut(X), y, WEIGHTS) == pytest.approx(local.score(X, y, WEIGHTS), abs=1e-12)
    if is_classifier(model):
        np.testing.assert_equal(
            dask.compute(model.predict_proba(cut(X)))[0], local.predict_proba(X)
        )


def test_tables_as_they_are(client, reading):
    table, signal = mixed_table(np.random.default_rng(0), 400)
    table["y"] = np.where(signal > 0, "yes", "no")
    table = table.sort_values(["y", "many"], ignore_index=True)
    table.loc[:99, ["few", "big", "when", "real", "grade"]] = None
    frame = dd.from_pandas(table, npartitions=4)
    frame["many"] = frame["many"].astype("category")
    assert not frame["many"].cat.known
    features, whole = frame.drop(columns="y"), frame.compute().drop(columns="y")
    model = RandomForestClassifier(6, random_state=0, categorical_features=["count"])
    model.fit(features, frame["y"])
    local = ordinary(model).fit(whole, table["y"])
    assert_same_forest(model.to_local(), local)
    expected = pd.DataFrame(local.predict_proba(whole), columns=["no", "yes"])
    pd.testing.assert_frame_equal(model.predict_proba(features).compute(), expected)
    assert model.predict(features).compute().tolist() == local.predict(whole).tolist()
    assert model.feature_names_in_.tolist() == list(whole)
    pd.testing.assert_frame_equal(
        model.to_local().oob_error_curve(whole, table["y"]),
        local.oob_error_curve(whole, table["y"]),
    )


def test_partitions_of_different_dtypes(client, reading):
    parts = [
        pd.DataFrame({"city": np.nan, "id": [1.0, np.nan], "y": 0}),
        pd.DataFrame({"city": ["北京", "Oslo"], "id": [2**60, 2**60 + 1], "y": [1, 2]}),
        pd.DataFrame({"city": ["Oslo"], "id": [7], "y": [3]}),
    ]

    def fit():
        frame = dd.from_delayed(list(map(dask.delayed, parts)), parts[1][:0], verify_meta=False)
        return RandomForestClassifier(3, bootstrap=False).fit(frame[["city", "id"]], frame["y"])

    model = fit().to_local()
    for part in parts:
        assert model.predict(part[["city", "id"]]).tolist() == part["y"].tolist()
    parts[0] = parts[0].assign(id=0.5)
    with pytest.raises(ValueError, match="'id' holds fractions in one partition"):
        fit()


def test_sparse_chunks(client, reading):
    rows = X * (X > 0)
    chunks = cut(rows).map_blocks(sparse.csr_array)
    model = RandomForestClassifier(4, random_state=0).fit(chunks, LABELS)
    assert_same_forest(model.to_local(), ordinary(model).fit(sparse.csr_array(rows), LABELS))
    assert model.set_params(n_shares=2).fit(chunks, LABELS).score(chunks, LABELS) > 0.6


def test_shares_give_one_forest_on_any_partitions_and_threads(client):
    model = RandomForestRegressor(7, n_shares=3, random_state=0)
    first = model.fit(cut(X), VALUES, WEIGHTS).to_local()
    second = model.set_params(n_jobs=2).fit(cut(X, 77), VALUES, WEIGHTS).to_local()
    assert_same_forest(first, second)


def test_sorted_rows_are_as_good_as_shuffled_ones(client):
    rows, y = make_classification(16_000, 8, n_informative=5, n_classes=4, random_state=0)
    test, rows, y = (rows[8000:], y[8000:]), rows[:8000], y[:8000]
    model = RandomForestClassifier(40, n_shares=4, random_state=0)
    shuffled, by_label = (
        model.fit(cut(rows[order], 2000), y[order]).to_local().score(*test)
        for order in (np.arange(8000), np.argsort(y))
    )
    # So many draws reach a quarter of the rows.
    subsampled = ordinary(model).set_params(max_samples=0.29).fit(rows, y).score(*test)
    assert by_label == pytest.approx(shuffled, abs=0.01)
    assert by_label == pytest.approx(subsampled, abs=0.015)


def test_a_class_with_fewer_rows_than_shares_is_predicted(client):
    rows, y = np.tile(X, (10, 1)), np.tile(LABELS, 10)
    rows[-4:], y[-4:] = 9 + X[:4] / 10, 7
    model = RandomForestClassifier(30, n_shares=15, random_state=0).fit(cut(rows, 2000), y)
    assert model.classes_.tolist() == [0, 1, 2, 7]
    assert model.to_local().predict([[9, 9, 9, 9]]) == [7]


@pytest.mark.parametrize("class_weight", [None, {1: 10}, "balanced"])
def test_shares_keep_the_weight_of_each_class(client, class_weight):
    rows, y = np.zeros((8000, 1)), (np.arange(8000) < 40).astype(int)
    model = RandomForestClassifier(60, n_shares=10, class_weight=class_weight, random_state=0)
    found = model.fit(cut(rows, 4000), y).to_local().predict_proba([[0]])
    np.testing.assert_allclose(found, ordinary(model).fit(rows, y).predict_proba([[0]]), rtol=0.15)


@pytest.mark.parametrize(("max_samples", "n_draws"), [(None, 600), (0.1, 60), (50, 50)])
def test_max_samples_counts_draws_as_it_does_locally(client, max_samples, n_draws):
    model = RandomForestRegressor(3, n_shares=3, max_samples=max_samples).fit(cut(X), VALUES)
    assert {tree.tree_.weighted_n_node_samples[0] for tree in model.to_local()} == {n_draws}


def test_trees_of_different_shares_cut_big_integers_and_times_exactly(client, reading):
    steps = np.random.default_rng(0).permutation(600)
    table = pd.DataFrame({"id": 2**62 + steps, "when": (2**60 + steps).astype("M8[ns]")})
    model = RandomForestRegressor(4, n_shares=4, max_features=1, bootstrap=False, random_state=0)
    local = model.fit(dd.from_pandas(table, npartitions=3), steps).to_local()
    # Each tree gives the step of the nearest row in its share, so each row has one exact tree.
    errors = np.array([tree.predict(table) for tree in local]) - steps
    assert ((errors == 0).sum(axis=0) == 1).all()
    assert np.abs(errors).max() < 30


def test_a_forest_of_shares_is_an_ordinary_one(client, tmp_path):
    model = RandomForestClassifier(4, n_shares=9, random_state=0).fit(cut(X), LABELS)
    local = pickle.loads(pickle.dumps(model)).to_local()
    assert type(local) is ensemble.RandomForestClassifier
    bitgrove.save(local, tmp_path / "forest")
    local = bitgrove.load(tmp_path / "forest")
    assert_same_forest(local, model.to_local())
    assert local.shap_values(X[:3]).shape[:2] == (3, 4)
    assert model.feature_importances_[:2].sum() > 0.5
    assert "CASE" in str(to_sql(local))
    for tool in (
        lambda: local.estimators_samples_,
        lambda: local.oob_error_curve(X, LABELS),
        lambda: local.oob_permutation_importance(X, LABELS),
        lambda: local.set_params(n_estimators=5, warm_start=True, oob_score=True).fit(X, LABELS),
    ):
        with pytest.raises(ValueError, match="does not know which rows each drew"):
            tool()
    assert len(local.set_params(oob_score=False).fit(X, LABELS)) == 5
    assert len(model.to_local()) == 4


def test_rows_in_memory_are_predicted_at_once(client):
    model = RandomForestClassifier(3).fit(cut(X), LABELS).set_params(voting="hard")
    assert set(np.unique(model.predict_proba(X) * 3)) <= {0, 1, 2, 3}
    assert model.score(X, LABELS) == np.mean(model.predict(X) == LABELS)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_score_does_not_depend_on_the_unit(client, unit):
    y = VALUES * (np.arange(600) // 250)  # Each partition has its own scale, and one is all zero.
    model = RandomForestRegressor(2, random_state=0).fit(cut(X), y * unit)
    expected = r2_score(y, model.predict(X) / unit)
    assert model.score(cut(X), y * unit) == pytest.approx(expected, abs=1e-12)


def test_a_constant_target_scores_as_in_scikit_learn(client):
    model = RandomForestRegressor(2).fit(cut(X), np.full(600, 0.5))
    assert [model.score(cut(X), np.full(600, value)) for value in (0.5, 0.1)] == [1, 0]


@pytest.mark.parametrize(
    ("model", "y", "weights", "message"),
    [
        (RandomForestClassifier(n_shares=0), LABELS, None, "'n_shares' parameter"),
        (RandomForestClassifier(n_shares=601), LABELS, None, "more than the 600 rows"),
        (RandomForestClassifier(max_depth=0), LABELS, None, "'max_depth' parameter"),
        (RandomForestClassifier(class_weight={9: 1}), LABELS, None, "class_weight has the keys"),
        (RandomForestClassifier(), None, None, "requires y"),
        (RandomForestClassifier(), VALUES, None, "Use a regressor"),
        (RandomForestClassifier(), pd.Series(["yes"] * 250 + ["Yes"] * 350), None, "both"),
        (RandomForestClassifier(), LABELS, 0, "Every sample_weight is zero"),
        (RandomForestRegressor(), np.r_[VALUES[1:], np.nan], None, r"(?s)NaN.*partition 2"),
        (RandomForestRegressor(criterion="poisson"), 0 * VALUES, None, "all zero"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_model(client, model, y, weights, message):
    with pytest.raises(ValueError, match=message):
        model.fit(cut(X), y, weights)
    with pytest.raises(NotFittedError):
        model.predict(cut(X))


def test_a_large_forest_predicts_without_a_warning(client):
    model = RandomForestRegressor(40, random_state=0).fit(cut(X), VALUES)
    expected = model.to_local().predict(X)
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "100kB"}):
        for rows in cut(X), cut(X).to_dask_dataframe():
            np.testing.assert_array_equal(model.predict(rows).compute(), expected)
        assert model.score(cut(X), expected) == 1


def test_shares_are_added_until_the_forest_has_room(client, monkeypatch):
    monkeypatch.setattr(Room, "for_forest", 5e5)
    rows = np.random.default_rng(0).normal(size=(12_000, 2))
    model = RandomForestRegressor(8, random_state=0).fit(cut(rows, 6000), rows[:, 0])
    assert model.n_shares_ > 1
    assert 3e5 < len(pickle.dumps(model)) < 5e5
    fixed = clone(model).set_params(n_shares=model.n_shares_).fit(cut(rows, 6000), rows[:, 0])
    assert_same_forest(fixed.to_local(), model.to_local())
    assert model.set_params(max_depth=5).fit(cut(rows, 6000), rows[:, 0]).n_shares_ == 1


def test_a_killed_worker_changes_nothing(client, reading, tmp_path):
    model = RandomForestClassifier(12, n_shares=6, random_state=0)
    undisturbed = model.fit(cut(X, 100), LABELS).to_local()
    workers = set(client.nthreads())
    # It has grown one batch by then, and holds partitions and pieces of the other shares.
    client.register_plugin(DieOnce("grow_batch", 2, tmp_path / "died"))
    try:
        model.fit(cut(X, 100), LABELS)
    finally:
        client.wait_for_workers(len(workers), timeout=120)
        client.unregister_worker_plugin(DieOnce.name)
    assert (tmp_path / "died").exists()
    assert len(workers - set(client.nthreads())) == 1
    assert_same_forest(model.to_local(), undisturbed)


def test_a_piece_that_is_lost_before_it_is_read_costs_only_a_second_try(client, monkeypatch):
    await_pieces, calls = _scheduling._await_pieces, []

    def lose_once(pieces):
        calls.append(keys := await_pieces(pieces))
        # No worker has such a piece, as after the death of the one that did.
        return replace(keys, keys=[*keys.keys[:-1], "lost"]) if len(calls) == 1 else keys

    monkeypatch.setattr(Room, "can_join", lambda *_: False)
    monkeypatch.setattr(_scheduling, "_await_pieces", lose_once)
    model = RandomForestClassifier(4, random_state=0).fit(cut(X), LABELS)
    assert len(calls) == len(client.nthreads()) + 1
    assert_same_forest(model.to_local(), ordinary(model).fit(X, LABELS))


def test_a_piece_that_can_never_be_read_is_an_error(client, monkeypatch):
    monkeypatch.setattr(Room, "can_join", lambda *_: False)
    monkeypatch.setattr(_scheduling, "_await_pieces", lambda _: _scheduling.Keys(["lost"]))
    with pytest.raises(RuntimeError, match="failed 20 times to fetch rows"):
        RandomForestClassifier(2).fit(cut(X), LABELS)


def test_data_of_half_a_workers_memory_gives_the_ordinary_forest(client):
    rows = da.random.default_rng(0).random((75_000, 512), chunks=(2500, -1))
    whole = rows.compute(scheduler="synchronous")
    y = np.random.default_rng(0).integers(2, size=len(whole))  # No row tells of another.
    workers = client.scheduler_info()["workers"]
    assert all(rows.nbytes > 0.48 * worker["memory_limit"] for worker in workers.values())
    model = RandomForestClassifier(2, max_features=1, bootstrap=False, random_state=0)
    model.fit(rows, y)
    assert model.n_shares_ == 1
    assert set(client.nthreads()) == set(workers)
    assert_same_forest(model.to_local(), ordinary(model).fit(whole, y))
    on_shares = clone(model).set_params(n_shares=2).fit(rows, y)
    assert on_shares.score(whole, y) < 0.9 < model.score(whole, y)


def test_data_larger_than_a_workers_memory(client):
    centres, shape = np.eye(4, 64), (2**15, 64)
    # Each partition has one class.
    parts = [dask.delayed(blob_rows)(seed, shape[0], centres[[seed // 10]]) for seed in range(40)]
    rows = da.concatenate([da.from_delayed(part, shape, float) for part in parts])
    y = da.arange(len(rows), chunks=shape[0]) // (10 * shape[0])
    workers = client.scheduler_info()["workers"]
    assert all(rows.nbytes > worker["memory_limit"] for worker in workers.values())
    before = sum(client.run(count_spilled_bytes).values())
    model = RandomForestClassifier(4, max_features=32, max_depth=8, random_state=0).fit(rows, y)
    assert model.n_shares_ > 1
    assert set(client.nthreads()) == set(workers)
    assert sum(client.run(count_spilled_bytes).values()) > before
    assert model.score(blob_rows(99, 1000, centres), np.arange(1000) % 4) > 0.99
