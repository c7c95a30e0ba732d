"""The thread pool that serves one call. Kernels release the GIL, so plain threads suffice."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import lru_cache
from time import monotonic
from typing import Any, Self, TypeVar

from joblib import cpu_count
from tqdm import tqdm

from bitgrove._core.crew import Crew
from bitgrove._memory import require_room

Item = TypeVar("Item")
Result = TypeVar("Result")

# Starting a pool costs about 0.15 ms, which shorter calls would not win back.
INLINE_SECONDS = 1e-3
# Waking a pool that is already running costs about a fifth of this.
SHARE_SECONDS = 1.5e-4
# A thread that is awake takes on a range in about a tenth of this.
RANGE_SECONDS = 1.5e-5
# Ctrl-C is seen between tasks, so none should be much longer than this.
TASK_SECONDS = 0.05
# A larger n_jobs means this. Results do not depend on it, and each thread takes memory.
MOST_THREADS = 1024
# Python waits for ever on a thread that gets its stack and then no memory for its first frame.
# So threads are only started while this much could be allocated.
THREAD_ROOM_BYTES = 2**25

_running = threading.local()


def check_n_jobs(n_jobs: Any) -> None:
    """Small calls check it too, so that a mistake does not wait for large data."""
    if n_jobs is None:
        return
    if not hasattr(n_jobs, "__index__"):
        raise TypeError(f"n_jobs must be a thread count, or None for all, not {n_jobs!r:.80}.")
    if n_jobs == 0:
        raise ValueError("n_jobs=0 has no meaning: give a thread count, or None for every core.")


def count_threads(n_jobs: int | None) -> int:
    """Resolve ``n_jobs``: None and -1 are every core the process may use, -2 one fewer."""
    check_n_jobs(n_jobs)
    if n_jobs is not None and n_jobs > 0:
        return min(int(n_jobs), MOST_THREADS)
    affinity = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    cores = _count_cores(len(affinity), int(monotonic()))
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if limit.isdecimal() and int(limit) > 0:
        cores = min(cores, int(limit))
    return cores if n_jobs is None else max(cores + 1 + n_jobs, 1)


@lru_cache(maxsize=1)
def _count_cores(n_allowed: int, second: int) -> int:
    """Reading a container's quota takes 0.1 ms, so the answer stands while the arguments do."""
    return int(cpu_count())


class Pool:
    """Threads that live for one ``with`` block. The calling thread is one of them.

    Parameters
    ----------
    n_jobs : int or None
        The estimator's parameter.
    seconds : float
        A rough estimate of the block's work on one thread. Little work runs inline.
    """

    def __init__(self, n_jobs: int | None, seconds: float) -> None:
        check_n_jobs(n_jobs)
        self.n_threads = 1 if seconds < INLINE_SECONDS else count_threads(n_jobs)
        self._executor: ThreadPoolExecutor | None = None
        self._started: list[None] = []  # An entry for each thread that has begun to run.
        if self.n_threads > 1:
            self._executor = ThreadPoolExecutor(
                self.n_threads - 1, initializer=self._started.append, initargs=(None,)
            )
        self._cancelled = False
        self._outer: Pool | None = getattr(_running, "pool", None)
        # Held while threads start, by this pool and those inside it. See `_Errand.abandon`.
        self.starting: threading.Lock = self._outer.starting if self._outer else threading.Lock()
        self._crew = Crew()
        self._serving: list[Future[None]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._cancelled = True
        if self._executor is not None:
            self._crew.set_dismissed(True)
            self._executor.shutdown()

    def checkpoint(self) -> None:
        """Raise if the call was interrupted. A task that can run for long calls this often.

        On the main thread, merely running Python code delivers a pending Ctrl-C.
        """
        if self._cancelled:
            raise CancelledError
        if self._outer is not None:
            self._outer.checkpoint()

    def map(
        self, task: Callable[[Item], Result], items: Sequence[Item], progress: str | None = None
    ) -> list[Result]:
        """Run ``task`` on every item, and return the results in the items' order.

        ``progress`` is the title of a progress bar. The first error stops every thread.
        """
        results: list[Any] = [None] * len(items)
        pending = iter(range(len(items)))
        errors: list[BaseException] = []
        bar = tqdm(total=len(items), desc=progress) if progress else None

        def work() -> None:
            outer, _running.pool = getattr(_running, "pool", None), self
            try:
                for index in pending:
                    self.checkpoint()
                    results[index] = task(items[index])
                    if bar is not None:
                        bar.update()
            except BaseException as error:
                errors.append(error)
                self._cancelled = True
            finally:
                _running.pool = outer

        n_others = min(self.n_threads, len(items)) - 1
        if n_others > 0:
            self._crew.set_dismissed(True)
        try:
            others = self._start(work, n_others)
            work()
            for other in others:
                if not other.cancel():
                    _wait_for(other)
            if errors:
                raise min(errors, key=lambda error: isinstance(error, CancelledError))
        finally:
            errors.clear()  # Its tracebacks lead back to it, which would keep the call's arrays.
            if bar is not None:
                bar.close()
        return results

    def map_ranges(
        self, task: Callable[[int, int], Result], n_items: int, seconds: float
    ) -> list[Result]:
        """Run ``task(start, stop)`` over ranges that cover ``range(n_items)``, in their order.

        ``seconds`` is the work on one thread. The ranges depend on the thread count, so the
        outcome must not depend on where they are cut.
        """
        if seconds < SHARE_SECONDS:
            return [task(0, n_items)]
        per_thread = seconds / self.n_threads
        n_turns = max(min(per_thread / INLINE_SECONDS, 8), per_thread / TASK_SECONDS)
        size = n_items // (self.n_threads * (int(n_turns) + 1)) + 1
        return self.map(lambda pair: task(*pair), blocks(n_items, size))

    def sum_ranges(
        self,
        task: tuple[object, object],
        n_items: int,
        seconds: float,
        at_most: float,
        step: int = 1,
    ) -> int:
        """Like `map_ranges` for a kernel's native task, which gives a count: add up the counts.

        Threads stay awake for the next call, so this suits many short tasks in a row. ``seconds``
        is the likely work and ``at_most`` the worst case. Ranges start at multiples of ``step``.
        """
        n_threads = min(self.n_threads, int(seconds / RANGE_SECONDS) or 1)
        if n_threads == 1 and at_most < TASK_SECONDS:
            self.checkpoint()
            return self._crew.run(task, 0, n_items, n_items or 1)
        n_spans = int(at_most / n_threads / TASK_SECONDS) + 1
        n_turns = int((seconds / n_spans / n_threads / RANGE_SECONDS) ** 0.4) or 1
        size = (n_items // (n_spans * n_threads * n_turns * step) + 1) * step
        total = 0
        for start, stop in blocks(n_items, size * n_threads * n_turns):
            self.checkpoint()
            self._muster(n_threads - 1)
            total += self._crew.run(task, start, stop, size)
        return total

    def _muster(self, n_others: int) -> None:
        self._crew.set_dismissed(False)
        self._serving = [other for other in self._serving if not other.done()]
        self._serving += self._start(self._crew.serve, n_others - len(self._serving))

    def _start(self, job: Callable[[], None], n_others: int) -> list[Future[None]]:
        """Offer ``job`` to other threads. The caller can always do it alone."""
        if self._executor is None or n_others <= 0:
            return []
        try:
            if len(self._started) < self.n_threads - 1:
                require_room(THREAD_ROOM_BYTES)
            with self.starting:
                return [self._executor.submit(job) for _ in range(n_others)]
        except (MemoryError, RuntimeError):  # There is no room for a thread, or Python is exiting.
            self._crew.set_dismissed(True)
            self._executor.shutdown(cancel_futures=True)
            self._executor = None
            return []


def _wait_for(job: Future[None]) -> None:
    """Wake up now and then: on Windows, Ctrl-C does not end a wait.

    The job's own wait ends in a TimeoutError, which could not be told from a signal handler's.
    """
    running = threading.Lock()
    running.acquire()
    job.add_done_callback(lambda _: running.release())
    while not running.acquire(timeout=TASK_SECONDS):
        pass
    job.result()


def checkpoint() -> None:
    """`Pool.checkpoint` of the pool whose task this thread is running, for code that has none."""
    if (pool := getattr(_running, "pool", None)) is not None:
        pool.checkpoint()


def blocks(n_items: int, size: int) -> list[tuple[int, int]]:
    """Cut ``range(n_items)`` into (start, stop) pairs that do not depend on the thread count."""
    return [(start, min(start + size, n_items)) for start in range(0, n_items, size)]
