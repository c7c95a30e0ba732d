"""The thread pool: order, errors, Ctrl-C, fork and the meaning of n_jobs."""

import gc
import multiprocessing
import os
import signal
import threading
import time
import weakref
from concurrent.futures import CancelledError
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bitgrove import _threads
from bitgrove._threads import Pool, blocks, count_threads


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(_threads, "_count_cores", lambda *_: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.mark.usefixtures("eight_cores")
@pytest.mark.parametrize(
    ("n_jobs", "limit", "expected"),
    [
        (None, "", 8),
        (-1, "", 8),
        (-2, "", 7),
        (-100, "", 1),
        (20, "", 20),
        (None, "3", 3),
        (-2, "3", 2),
        (None, "3,1", 3),
        (None, "64", 8),
        (None, "0", 8),
        (None, "many", 8),
        (5, "3", 5),
    ],
)
def test_thread_count(monkeypatch, n_jobs, limit, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert count_threads(n_jobs) == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="This system has no affinity.")
def test_the_thread_count_follows_the_affinity_at_once():
    allowed, before = os.sched_getaffinity(0), count_threads(None)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert count_threads(None) == 1
    finally:
        os.sched_setaffinity(0, allowed)
    assert count_threads(None) == before


def test_room_for_threads_is_only_sought_until_they_all_run(monkeypatch):
    asked, barrier = [], threading.Barrier(3, timeout=10)
    monkeypatch.setattr(_threads, "require_room", asked.append)
    with Pool(3, 1) as pool:
        for _ in range(5):
            pool.map(lambda _: barrier.wait(), range(3))
    assert len(asked) == 1


@pytest.mark.parametrize("seconds", [0, 1])
def test_zero_jobs_is_refused_for_any_amount_of_work(seconds):
    with pytest.raises(ValueError, match="n_jobs=0"):
        Pool(0, seconds)


def test_little_work_stays_on_the_calling_thread():
    with Pool(4, 1e-5) as pool:
        assert set(pool.map(lambda _: threading.get_ident(), range(50))) == {threading.get_ident()}


def test_all_threads_work_at_once_and_end_with_the_block():
    before, barrier = threading.active_count(), threading.Barrier(3, timeout=10)
    with Pool(3, 1) as pool:
        assert sorted(pool.map(lambda _: barrier.wait(), range(3))) == [0, 1, 2]
    assert threading.active_count() == before


@pytest.mark.parametrize("n_jobs", [1, 2, 7])
def test_results_keep_the_order_of_the_items(n_jobs):
    def square(item):
        time.sleep(0.002 * (item % 3 == 0))
        return item * item

    with Pool(n_jobs, 1) as pool:
        assert pool.map(square, range(20)) == [item * item for item in range(20)]
        assert pool.map(square, []) == []


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 5000), st.sampled_from([0, 1e-3, 3]), st.integers(1, 3))
def test_ranges_cover_the_items_in_order(n_items, seconds, n_jobs):
    with Pool(n_jobs, 1) as pool:
        ranges = pool.map_ranges(range, n_items, seconds)
    assert [item for part in ranges for item in part] == list(range(n_items))


def test_long_work_is_cut_up_even_on_one_thread():
    with Pool(1, 1) as pool:
        assert len(pool.map_ranges(range, 10_000, 10)) >= 100


def test_blocks():
    assert blocks(7, 3) == [(0, 3), (3, 6), (6, 7)]
    assert blocks(0, 3) == []


def wait_for_cancellation(pool):
    deadline = time.monotonic() + 20
    while time.monotonic() < deadline:
        pool.checkpoint()
        time.sleep(0.001)
    pytest.fail("The task was never cancelled.")


@pytest.mark.parametrize("failing", [0, 1, 2])
def test_the_first_error_is_raised_and_stops_the_other_threads(failing):
    started = []

    def task(item):
        started.append(item)
        if item == failing:
            raise KeyError(item)
        wait_for_cancellation(pool)

    with pytest.raises(KeyError, match=str(failing)), Pool(3, 1) as pool:
        pool.map(task, range(100))
    assert len(started) <= 3


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="This system has no POSIX threads.")
@pytest.mark.parametrize("main_thread_is_idle", [False, True])
def test_ctrl_c_stops_every_thread(main_thread_is_idle):
    before, barrier = threading.active_count(), threading.Barrier(2, timeout=10)

    def task(_):
        barrier.wait()
        if threading.current_thread() is not threading.main_thread():
            time.sleep(0.02)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        elif main_thread_is_idle:
            return
        wait_for_cancellation(pool)

    with pytest.raises(KeyboardInterrupt), Pool(2, 1) as pool:
        pool.map(task, range(2))
    assert threading.active_count() == before


def test_an_error_stops_the_pools_that_tasks_have_opened():
    barrier = threading.Barrier(2, timeout=10)

    def task(item):
        with Pool(1, 1) as inner:
            barrier.wait()
            if item:
                raise KeyError(item)
            with pytest.raises(CancelledError):
                wait_for_cancellation(inner)
            stopped.append(item)

    stopped = []
    with pytest.raises(KeyError), Pool(2, 1) as pool:
        pool.map(task, range(2))
    assert stopped == [0]


def test_an_error_frees_what_the_task_held_without_the_collector():
    class Held:
        pass

    def task(_):
        held = Held()
        references.append(weakref.ref(held))
        raise KeyError

    references = []
    gc.disable()
    try:
        with suppress(KeyError), Pool(1, 1) as pool:
            pool.map(task, range(1))
        assert references[0]() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("n_possible", [0, 1, 2])
def test_work_goes_on_when_no_more_threads_can_start(monkeypatch, n_possible):
    before, start, permits = threading.active_count(), threading.Thread.start, [1] * n_possible

    def start_if_possible(thread):
        if not permits:
            raise RuntimeError("can't start new thread")
        permits.pop()
        start(thread)

    def task(item):
        time.sleep(0.001)
        return item

    monkeypatch.setattr(threading.Thread, "start", start_if_possible)
    with Pool(7, 1) as pool:
        for _ in range(2):
            assert pool.map(task, range(30)) == list(range(30))
    assert threading.active_count() == before


def use_two_threads():
    barrier = threading.Barrier(2, timeout=10)
    with Pool(2, 1) as pool:
        assert sorted(pool.map(lambda _: barrier.wait(), range(2))) == [0, 1]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork.")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_use_threads():
    use_two_threads()
    child = multiprocessing.get_context("fork").Process(target=use_two_threads, daemon=True)
    child.start()
    child.join(20)
    assert child.exitcode == 0


def test_progress_bar(capsys):
    with Pool(2, 1) as pool:
        pool.map(abs, range(5), progress="Trees")
    shown = capsys.readouterr().err
    assert "Trees" in shown
    assert "5/5" in shown
