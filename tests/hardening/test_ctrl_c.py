"""Ctrl-C ends any call within a second, stops its threads, and leaves the model usable."""

import threading
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

from bitgrove import cluster, distance, ensemble, feature_selection, info, metrics, mixture, tree
from bitgrove.distance import graph, text
from public_calls import Data
from runtime_calls import (
    FAMILIES,
    assert_usual,
    count_steps,
    eager_threads,
    is_interrupted_at,
    prepare,
)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("family", FAMILIES)
def test_a_call_that_was_interrupted_at_any_stage_can_be_made_again(family):
    before = threading.active_count()
    for call in FAMILIES[family]:
        if call.changes_model:
            continue
        with eager_threads():
            n_steps, go = count_steps(prepare(call, 2)), prepare(call, 2)
            assert is_interrupted_at(0, go) or not n_steps
            # Caches and other threads take over steps, so late presses may miss.
            for share in 0.2, 0.5, 0.9:
                is_interrupted_at(int(share * n_steps), go)
        assert threading.active_count() == before
        assert_usual(call, go())


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def fit(model, *shape, y=None):
    X = noise(*shape)
    return partial(model.fit, X, None if y is None else y(X))


def signs(X):
    return X[::-1, 0] > 0


def fit_many_classes(model):
    X = noise(150_000, 2)
    return partial(model.fit, X, X[:, 0].argsort().argsort() // 3, sample_weight=1.5)


def chain(model, n_rows, **options):
    """Each split takes off one row."""
    rows = np.arange(n_rows)
    return partial(model.fit, rows[:, None], rows % 2, **options)


def ask_forest(method, fitted_rows, rows, params, **options):
    X = noise(rows, 12)
    model = ensemble.RandomForestRegressor(16, max_features=1, random_state=0, **params)
    return partial(getattr(model.fit(X[:fitted_rows], X[:fitted_rows, 0]), method), X, **options)


def walk_down_a_chain():
    model = chain(tree.DecisionTreeClassifier(), 6000)()
    return partial(model.predict, np.broadcast_to(np.float32(5990), (10**8, 1)))


def close_sparse_rows():
    X = sparse.csr_array(np.full((3000, 500), 0.1))
    X.resize((3000, 10**6))
    return partial(distance.pairwise_distances, X)


def long_pair(metric, alone, **params):
    x, y = np.random.default_rng(0).integers(97, 123, (2, 2_000_000), np.uint8)
    x, y = (x, y) if metric == "dtw" else (x.tobytes().decode(), y.tobytes().decode())
    if alone:
        return partial(getattr(distance, metric), x, y, **params)
    return partial(distance.pairwise_distances, [x, x], [y], metric, n_jobs=2, **params)


def factor_a_covariance():
    return partial(distance.pdist, noise(3, 5000), "mahalanobis", V=np.eye(5000))


def move_words():
    vectors = {f"w{i}": row for i, row in enumerate(noise(4000, 20))}
    texts = [list(vectors)[start::4] for start in range(4)]
    return partial(text.word_movers_distances, texts * 25, vectors=vectors)


def search_documents():
    documents = [["all", f"w{i % 100}"] for i in range(50_000)]
    return partial(text.BM25().fit(documents).search, [["all"]] * 200_000)


# Each makes a call of several seconds at the least, and most of hours.
LONG_CALLS = {
    "cart": lambda: chain(tree.DecisionTreeClassifier(), 1_000_000),
    "c45": lambda: chain(tree.C45Classifier(), 300_000, sample_weight=1000),
    "forest": lambda: chain(ensemble.RandomForestClassifier(bootstrap=False), 1_000_000),
    "extra trees": lambda: fit(ensemble.ExtraTreesClassifier(10_000), 200_000, 9, y=signs),
    "cascade": lambda: fit(ensemble.CascadeForestClassifier(1000), 200_000, 9, y=signs),
    "absolute error": lambda: fit(
        tree.DecisionTreeRegressor(criterion="absolute_error"), 30_000, 60, y=np.flipud
    ),
    "absolute error of many rows": lambda: fit(
        tree.DecisionTreeRegressor(criterion="absolute_error"), 4_000_000, 1, y=np.flipud
    ),
    **{
        f"many classes {name}": partial(fit_many_classes, model)
        for name, model in {
            "gini": tree.DecisionTreeClassifier(min_samples_leaf=2),
            "entropy": tree.DecisionTreeClassifier(criterion="entropy"),
            "c45": tree.C45Classifier(),
        }.items()
    },
    "deep tree": walk_down_a_chain,
    "shap": lambda: ask_forest("shap_values", 20_000, 100_000, {}),
    "interactions": lambda: ask_forest("interaction_strength", 20_000, 10**5, {}, max_rows=10**5),
    "proximity": lambda: ask_forest("proximity", 100, 300_000, {"max_depth": 1}, n_neighbors=1),
    **{
        f"{make.__name__} {init}": partial(fit, make(2000, init=init, n_init=10**5), 50_000, 20)
        for make in (cluster.KMeans, cluster.MiniBatchKMeans, cluster.BisectingKMeans)
        for init in ("k-means++", "random")
    },
    "kmedians": lambda: fit(cluster.KMedians(2000, n_init=10**5), 50_000, 20),
    "kmedoids": lambda: fit(cluster.KMedoids(), 200_000, 4),
    "clarans": lambda: fit(cluster.CLARANS(max_neighbors=10**6), 200_000, 4),
    "canopy": lambda: fit(cluster.Canopy(0.2, 0.1), 200_000, 30),
    "ward": lambda: fit(cluster.AgglomerativeClustering(), 200_000, 30),
    "ward of many rows": lambda: partial(cluster.linkage, noise(2_000_000, 2), "ward"),
    "single": lambda: fit(cluster.AgglomerativeClustering(linkage="single"), 200_000, 30),
    "average": lambda: fit(cluster.AgglomerativeClustering(linkage="average"), 8000, 2000),
    "divisive": lambda: fit(cluster.DivisiveClustering(), 8000, 2),
    "leaf order": lambda: partial(cluster.linkage, noise(5000, 2), "ward", optimal_ordering=True),
    "birch": lambda: fit(cluster.Birch(branching_factor=100_000), 100_000, 20),
    "cure": lambda: fit(cluster.CURE(sample_size=None), 40_000, 30),
    "chameleon": lambda: fit(cluster.Chameleon(n_init=10**6), 20_000, 2),
    "optics": lambda: fit(cluster.OPTICS(), 30_000, 64),
    "denclue": lambda: fit(cluster.DENCLUE(1, shortcut=0), 100_000, 8),
    "cobweb": lambda: fit(cluster.Cobweb(), 500_000, 10),
    **{
        f"som {way}": partial(fit, cluster.SelfOrganizingMap(method=way, n_epochs=10**6), 500, 4)
        for way in ("batch", "online")
    },
    "mixture": lambda: fit(mixture.GaussianMixture(3, tol=0, max_iter=10**9), 20_000, 20),
    "choose_k": lambda: partial(
        cluster.choose_k, cluster.KMeans(), noise(100_000, 200), criterion="gap"
    ),
    "lmnn": lambda: fit(distance.LMNN(tol=0), 10_000, 20, y=signs),
    "wide lmnn": lambda: fit(distance.LMNN(tol=0), 1500, 1500, y=signs),
    "silhouette": lambda: partial(
        metrics.silhouette_score, noise(400_000, 4), np.arange(400_000) % 4
    ),
    "mutual information": lambda: partial(
        feature_selection.mutual_info_regression, noise(200_000, 50), noise(200_000)[::-1]
    ),
    "information matrix": lambda: partial(info.mutual_information_matrix, noise(5000, 3000) > 0),
    "channel": lambda: partial(
        info.channel_capacity, Data(2000, 1000)["channel"], tol=1e-15, max_iter=10**8
    ),
    "word movers": move_words,
    "bm25": search_documents,
    "heat traces": lambda: partial(graph.heat_traces, [Data(10**6)["graph"]] * 300),
    "pdist": lambda: partial(distance.pdist, abs(noise(4000, 2000)), "jensenshannon"),
    "mahalanobis": factor_a_covariance,
    "close sparse rows": close_sparse_rows,
    **{f"dtw {alone=}": partial(long_pair, "dtw", alone) for alone in (True, False)},
    **{
        f"levenshtein {alone=} {costs=}": partial(long_pair, "levenshtein", alone, costs=costs)
        for alone in (True, False)
        for costs in (None, (1, 1, 2), (2, 3, 4))
    },
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_a_long_call_stops_within_a_second(name, interrupt_soon, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    go, before = LONG_CALLS[name](), threading.active_count()
    # The threads of BLAS spin while they wait for each other, which would count as work.
    with threadpool_limits(1, "blas"), pytest.raises(KeyboardInterrupt):
        interrupt_soon(go)
    assert threading.active_count() == before
    if go.func.__name__ == "fit":
        assert not go.func.__self__.__sklearn_is_fitted__()


@pytest.mark.parametrize("n_left", [5592, 5593, 5594, 7000])
def test_no_cut_is_lost_where_a_search_of_many_classes_pauses(n_left):
    """With 3,000 classes it pauses after 5,593 rows. Two heavy classes meet at the best cut."""
    rows = np.arange(9000)
    y, weights = 2 + rows % 2998, np.ones(len(rows))
    y[n_left - 1 : n_left + 1], weights[n_left - 1 : n_left + 1] = (0, 1), 1e5
    model = tree.DecisionTreeClassifier(max_depth=1).fit(rows[:, None], y, weights)
    assert model.tree_.threshold[0] == n_left - 0.5
