"""Every call gives the same bits on any number of threads, beside other calls, and after a fork."""

import faulthandler
import os
import signal
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from bitgrove import _threads
from public_calls import CALLS, Data, flatten
from runtime_calls import (
    FAMILIES,
    QUESTIONS,
    assert_same,
    assert_usual,
    eager_threads,
    prepare,
    watching_steps,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork.")
THREADED = {
    name: calls
    for name, family in FAMILIES.items()
    if (calls := [call for call in family if call.takes_n_jobs and "plot" not in call.name])
}

# These decide by their own rules that small inputs stay on one thread.
ONLY_WHEN_LARGE = {
    *("gower", "gower-array", "clique", "info.mutual_information_matrix", "save and load"),
    *("feature_selection.mutual_info_classif", "feature_selection.mutual_info_regression"),
    *("distance.graph.heat_traces", "distance.graph.netlsd_distances"),
    *("distance.pairwise_similarity", "info.psi_report"),
}


@pytest.fixture
def started(monkeypatch):
    """The threads that have been started."""
    threads, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda self: (threads.append(self), start(self)))
    return threads


@pytest.mark.parametrize("family", THREADED)
def test_same_bits_when_all_work_is_shared(family, started):
    for call in THREADED[family]:
        for n_jobs in 2, 7:
            go = prepare(call, n_jobs)
            with eager_threads():
                result = go()
            assert_usual(call, result)
    assert started or family in ONLY_WHEN_LARGE
    assert not any(thread.is_alive() for thread in started)


# Large inputs also take other paths: bands, parts and rounds that small ones do not need.
@pytest.mark.parametrize(
    ("name", "n_rows", "n_columns"),
    [
        *[
            (f"{model}.fit", 20_000, 6)
            for model in (
                *("forest", "forest-quantiles", "extra-trees-array", "kmeans", "kmeans-sparse"),
                *("bisecting", "kmedians", "mixture", "mixture-diagonal", "mixture-tied", "dbscan"),
            )
        ],
        *[
            (f"{model}.fit", 2500, n_columns)
            for model in (
                *("medoids-array", "agglomerative", "agglomerative-average", "som"),
                *("divisive-array", "optics", "chameleon"),
            )
            for n_columns in (3, 40)
        ],
        *[(f"cluster.linkage[{way}]", 3000, 40) for way in ("single", "centroid")],
        ("distance.nearest_neighbors[euclidean]", 6000, 64),
        ("distance.radius_neighbors[euclidean]", 20_000, 4),
        ("distance.pairwise_similarity[cosine]", 1500, 30),
        *[(f"{model}.fit", 2500, 40) for model in ("clarans", "dbscan")],
        ("gower.pairwise", 1500, 3),
        ("clique.fit", 60_000, 4),
        ("info.mutual_information_matrix", 200_000, 6),
        ("feature_selection.mutual_info_classif", 20_000, 4),
        ("metrics.silhouette_samples", 6000, 8),
        ("feature_selection.mutual_info_regression", 20_000, 4),
    ],
)
def test_same_bits_on_large_inputs(name, n_rows, n_columns, started):
    data = Data(n_rows, n_columns)
    with patch.object(_threads, "INLINE_SECONDS", 1e-4):
        results = [flatten(CALLS[name].prepare(data, n_jobs)()) for n_jobs in (1, 2, 7)]
    assert started
    for result in results[1:]:
        assert_same(result, results[0], name)


@pytest.mark.parametrize("family", QUESTIONS)
def test_threads_share_a_model_from_its_first_use(family):
    barrier = threading.Barrier(3, timeout=600)

    def ask(go):
        barrier.wait()
        return go()

    with ThreadPoolExecutor(3) as users:
        for call in QUESTIONS[family]:
            go = prepare(call, 2)
            with eager_threads():
                results = list(users.map(ask, [go] * 3))
            for result in results:
                assert_usual(call, result)


def works_in_a_fork(check):
    if not (child := os.fork()):
        # The alarm ends a deadlock. faulthandler's timer would wait for the parent's timer thread.
        faulthandler.register(signal.SIGALRM, file=2, chain=True)
        signal.alarm(300)
        try:
            check()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_every_family_works_after_a_fork():
    def check():
        for call, *_ in THREADED.values():
            with eager_threads():
                assert_usual(call, prepare(call, 2)())

    check()
    assert works_in_a_fork(check)


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_can_use_a_model_that_another_thread_was_using():
    """That thread is held wherever a model fills a cache, and in the midst of a pool's work."""
    seen, hung = set(), []

    def hold(code):
        fills_cache = sys._getframe(3).f_code.co_name == "__get__"
        place = code if fills_cache else call.target
        if (fills_cache or code.co_name == "checkpoint") and place not in seen:
            seen.add(place)
            if not forker.submit(works_in_a_fork, lambda: assert_usual(call, go())).result():
                hung.append((call.name, code.co_name))

    with ThreadPoolExecutor(1) as forker, eager_threads():
        for call in (call for calls in QUESTIONS.values() for call in calls):
            assert_usual(call, prepare(call, 1)())
            go = prepare(call, 2)
            with watching_steps(hold):
                go()
    assert len(seen) > 20
    assert hung == []
