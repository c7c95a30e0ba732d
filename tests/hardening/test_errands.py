"""Large calls run on another thread, so that Ctrl-C need not wait for a step to end."""

import gc
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import warnings
import weakref
from contextlib import closing, suppress

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bitgrove import _interrupt, _linalg, cluster, distance, metrics, tree
from bitgrove._interrupt import interruptible, run_interruptibly
from bitgrove._threads import Pool
from bitgrove.distance.text import BM25, _index
from public_calls import CALLS
from runtime_calls import assert_usual, prepare

pytestmark = pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="It needs POSIX.")
X = np.random.default_rng(0).random((30, 3))
SORTING_FUNCTIONS = [
    *("cluster.describe_clusters", "cluster.choose_k", "info.psi", "info.psi_report"),
    *("feature_selection.mutual_info_classif", "feature_selection.mutual_info_regression"),
    *("metrics.silhouette_samples", "metrics.silhouette_score"),
]


def errands():
    return [thread for thread in threading.enumerate() if thread.name == "bitgrove errand"]


@pytest.fixture
def all_is_large(monkeypatch):
    monkeypatch.setattr(_interrupt, "MANY_ROWS", 1)


@pytest.fixture
def long_step(monkeypatch):
    """A step that presses Ctrl-C, and then sees nothing of it until it is told to finish."""
    monkeypatch.setattr(_interrupt, "_GRACE_SECONDS", 0)
    gate = threading.Event()

    def step(*_):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        gate.wait(60)

    def finish():
        assert errands(), "Ctrl-C waited for the step."
        gate.set()
        for thread in errands():
            thread.join()

    step.gate, step.finish = gate, finish
    yield step
    gate.set()


def test_the_caller_is_freed_at_once_and_the_work_ends_with_its_step(long_step):
    went_on = []
    with pytest.raises(KeyboardInterrupt):
        run_interruptibly(lambda: went_on.append(long_step()))
    long_step.finish()
    assert not went_on


def test_the_other_threads_of_the_work_stop_without_waiting_for_the_step(long_step):
    barrier, stopped = threading.Barrier(2, timeout=60), threading.Event()

    def task(pool):
        barrier.wait()
        if threading.current_thread() in errands():
            long_step()
        try:
            while not long_step.gate.wait(0.001):
                pool.checkpoint()
        finally:
            stopped.set()

    def work():
        with Pool(2, 1) as pool:
            pool.map(task, [pool, pool])

    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        run_interruptibly(work)
    assert stopped.wait(30)
    long_step.finish()
    assert threading.active_count() == before


@pytest.mark.usefixtures("all_is_large")
@pytest.mark.parametrize(
    ("make", "last_step"), [(cluster.Birch, "_locate"), (cluster.Cobweb, "_learn")]
)
def test_an_abandoned_fit_never_reaches_the_model_even_if_it_misses_the_interruption(
    make, last_step, long_step, monkeypatch
):
    def step(*arguments):
        result = usual(*arguments)
        with suppress(KeyboardInterrupt):
            long_step()
        return result

    model, usual = make(), getattr(make, last_step)
    with monkeypatch.context() as patch:
        patch.setattr(make, last_step, step)
        with pytest.raises(KeyboardInterrupt):
            model.fit(X * 9)
    labels = model.fit(X[:9] * 9).labels_
    long_step.finish()
    assert model.labels_ is labels


@pytest.mark.parametrize(
    "go",
    [
        lambda: cluster.choose_k(cluster.KMeans(), X, criterion="gap"),
        lambda: distance.pdist(X, "mahalanobis", VI=np.ones((3, 3))),
    ],
    ids=["gap statistic", "singular VI"],
)
def test_eigenvectors_are_not_waited_for(go, long_step, monkeypatch):
    monkeypatch.setattr(_linalg, "_EIGEN_COLUMNS", 3)
    monkeypatch.setattr(np.linalg, "eigh", long_step)
    with pytest.raises(KeyboardInterrupt):
        go()
    long_step.finish()


def test_no_interruption_is_sent_while_the_work_starts_a_thread(monkeypatch):
    other, is_starting, sent = threading.Thread(), [True], []
    wait = other._started.wait

    def start_slowly():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        threading.Event().wait(0.2)
        wait()
        is_starting.clear()

    other._started.wait = start_slowly
    monkeypatch.setattr(_interrupt, "_raise_in_thread", lambda *_: sent.extend(is_starting))
    with pytest.raises(KeyboardInterrupt):
        run_interruptibly(other.start)
    for thread in other, *errands():
        thread.join()
    assert not sent


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("on_main_thread", [True, False])
def test_a_fork_waits_for_the_step(on_main_thread, long_step):
    def fork():
        if not (child := os.fork()):
            os._exit(run_interruptibly(lambda: not long_step.gate.is_set()))
        statuses.append(os.waitpid(child, 0)[1])

    statuses, other = [], threading.Thread(target=fork)
    with pytest.raises(KeyboardInterrupt):
        run_interruptibly(long_step)
    (timer := threading.Timer(0.1, long_step.gate.set)).start()
    if on_main_thread:
        fork()
    else:
        other.start()
        other.join()
    for thread in timer, *errands():
        thread.join()
    assert statuses == [0]


EXITING = """
import atexit, signal, threading
from bitgrove._interrupt import run_interruptibly

def work():
    try:
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        threading.main_thread().join()
    finally:
        print("step ended")

signal.signal(signal.SIGINT, signal.default_int_handler)
atexit.register(lambda: print(run_interruptibly(lambda: "exit")))
try:
    run_interruptibly(work)
except KeyboardInterrupt:
    print("interrupted")
"""


def test_python_exits_cleanly_after_the_step():
    child = subprocess.run([sys.executable, "-c", EXITING], capture_output=True, text=True)
    assert (child.stdout, child.stderr) == ("interrupted\nstep ended\nexit\n", "")


@pytest.mark.usefixtures("all_is_large")
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "name", [name for name, call in CALLS.items() if call.is_fit] + SORTING_FUNCTIONS
)
def test_large_calls_are_errands_and_give_the_usual_bits(name, monkeypatch):
    go, sent, start = prepare(CALLS[name], 2), [], _interrupt._Errand.start
    with monkeypatch.context() as patch:
        patch.setattr(_interrupt._Errand, "start", lambda self: (sent.append(self), start(self)))
        result = go()
    monkeypatch.undo()
    assert sent
    assert not errands()
    assert_usual(CALLS[name], result)


@pytest.mark.parametrize(
    ("make", "sizes"),
    [
        (np.zeros, (99, 100)),
        (lambda n: [0] * n, (99, 100)),
        (lambda n: {"a": [0] * n}, (99, 100)),
        (lambda n: pd.DataFrame(np.zeros((n, 2))), (99, 100)),
        (lambda n: pl.DataFrame(np.zeros((n, 2))), (99, 100)),
        (lambda n: np.zeros((10, n)), (319, 320)),
        (lambda n: sparse.eye_array(n, 10**6, format="csr"), (99, 100)),
    ],
)
def test_only_large_input_leaves_the_calling_thread(make, sizes, monkeypatch):
    monkeypatch.setattr(_interrupt, "MANY_ROWS", 100)
    stays = interruptible(lambda X: threading.current_thread() is threading.main_thread())
    assert [stays(make(n)) for n in sizes] == [stays(X=make(n)) for n in sizes] == [True, False]


@pytest.mark.parametrize("many_rows", [1, 10**6])
def test_warnings_point_at_the_callers_line(many_rows, monkeypatch):
    monkeypatch.setattr(_interrupt, "MANY_ROWS", many_rows)
    model = cluster.KMeans(2, init=X[:2], n_init=3)
    with pytest.warns(RuntimeWarning, match="one run") as caught:
        model.fit(X)
    assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning):
        model.fit(X)


@pytest.mark.usefixtures("all_is_large")
def test_a_users_own_fit_stays_on_the_calling_thread():
    class Own(tree.DecisionTreeRegressor):
        def fit(self, X, y):
            assert threading.current_thread() is threading.main_thread()
            return super().fit(X, y)

    np.testing.assert_array_equal(Own().fit(X, X[:, 0]).predict(X), X[:, 0])


def test_the_caller_does_the_work_if_no_thread_can_start(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert run_interruptibly(threading.current_thread) is threading.main_thread()


def test_an_error_frees_what_the_work_held_without_the_collector():
    def work():
        held = np.zeros(1)
        references.append(weakref.ref(held))
        raise KeyError

    references = []
    gc.disable()
    try:
        with suppress(KeyError):
            run_interruptibly(work)
        assert references[0]() is None
    finally:
        gc.enable()


def test_an_abandoned_errand_frees_what_it_held_without_the_collector(long_step):
    def work():
        held = np.zeros(1)
        references.append(weakref.ref(held))
        long_step()

    references = []
    gc.disable()
    try:
        with pytest.raises(KeyboardInterrupt) as caught:  # A notebook keeps the traceback too.
            run_interruptibly(work)
        long_step.finish()
        assert caught.tb is not None
        assert references[0]() is None
    finally:
        gc.enable()


@pytest.mark.usefixtures("all_is_large")
@pytest.mark.parametrize(
    "go",
    [
        lambda ask: BM25(tokenizer=lambda text: ask(text).split()).fit(["a b", "b c"]),
        lambda ask: cluster.KMeans(2, init=lambda *_, **__: X[: ask(2)], n_init=1).fit(X),
        lambda ask: metrics.silhouette_score(X[:4], [0, 0, 1, 1], metric=lambda u, v: ask(1.0)),
    ],
    ids=["tokenizer", "init", "metric"],
)
def test_a_users_function_may_use_what_is_bound_to_the_calling_thread(go):
    def ask(value):
        answers.append(database.execute("SELECT ?", [value]).fetchone()[0])
        return answers[-1]

    answers = []
    with closing(sqlite3.connect(":memory:")) as database:
        go(ask)
    assert answers


def test_the_index_of_a_users_tokens_is_not_waited_for(long_step, monkeypatch):
    monkeypatch.setattr(_index, "MANY_ROWS", 1)
    monkeypatch.setattr(_index.Postings, "invert", long_step)
    with pytest.raises(KeyboardInterrupt):
        BM25(tokenizer=str.split).fit(["a b", "b c"])
    long_step.finish()


@pytest.mark.usefixtures("all_is_large")
def test_a_users_estimator_sees_the_callers_configuration():
    by_name = make_column_transformer(("passthrough", ["x0"]))
    steps = make_pipeline(StandardScaler(), by_name, cluster.KMeans(2, random_state=0))
    with config_context(transform_output="pandas"):
        assert set(cluster.Birch(threshold=0.1, n_clusters=steps).fit(X).labels_) == {0, 1}


@pytest.mark.parametrize("on_errand", [False, True])
def test_a_timeout_from_a_signal_handler_ends_the_wait_for_other_threads(on_errand):
    barrier, timed_out = threading.Barrier(2, timeout=60), threading.Event()

    def time_out(*_):
        timed_out.set()
        raise TimeoutError

    def task(starter):
        barrier.wait()
        if threading.current_thread() is not starter:
            timed_out.wait(0.02)  # By then, the starter has nothing left to do but wait.
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
            timed_out.wait(60)

    def work():
        with Pool(2, 1) as pool:
            pool.map(task, [threading.current_thread()] * 2)

    usual = signal.signal(signal.SIGUSR1, time_out)
    try:
        with pytest.raises(TimeoutError):
            run_interruptibly(work) if on_errand else work()
    finally:
        signal.signal(signal.SIGUSR1, usual)
    for thread in errands():
        thread.join()
