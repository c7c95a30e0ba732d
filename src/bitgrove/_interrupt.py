"""Ctrl-C during steps that cannot be broken off, such as a sort of millions of rows.

Python delivers Ctrl-C to the main thread, between steps. So large work becomes an *errand*, which
runs on another thread while the main one only waits. Ctrl-C ends the wait at once, and is raised in
the errand as well, as soon as its step returns. Work that is sent on an errand must thus change
nothing that its caller can see, except as its very last act.
"""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable
from contextvars import copy_context
from functools import partial, wraps
from traceback import walk_stack
from types import FrameType
from typing import Any, ParamSpec, TypeVar

from bitgrove._memory import require_room
from bitgrove._threads import TASK_SECONDS, THREAD_ROOM_BYTES, Pool

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# The slowest steps on fewer rows take 0.4 s. An errand costs 0.2 ms, which is lost in such work.
MANY_ROWS = 2**20
# A pass over this many values takes about as long as a row's share of a sort.
_VALUES_PER_ROW = 32
# An interrupted errand is given this long to end, which is enough for all but the longest steps.
_GRACE_SECONDS = 0.4

_raise_in_thread = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_ulong, ctypes.py_object)(
    ("PyThreadState_SetAsyncExc", ctypes.pythonapi)
)


class _Errand(threading.Thread):
    """It is no daemon: BLAS can crash if the process ends under it."""

    def __init__(self, work: Callable[[], Any]) -> None:
        super().__init__(name="bitgrove errand", daemon=False)
        self.work = [partial(copy_context().run, work)]
        self.results: list[Any] = []
        self.errors: list[BaseException] = []
        self.pool = Pool(1, 0)  # The work's own pools stop with it.
        self.done = threading.Event()
        self.caller: FrameType | None = sys._getframe(1)
        self._lock, self._is_working = self.pool.starting, False

    def run(self) -> None:
        try:
            try:
                self._is_working = True
                self.results = self.pool.map(lambda work: work(), self.work)
            finally:
                self._refuse_interruption()
        except BaseException as error:
            if self.caller is not None:  # Unclaimed, it would keep the work's arrays in a cycle.
                self.errors.append(error)
        self.done.set()

    def _refuse_interruption(self) -> None:
        with self._lock:
            self._is_working = False
        self.work.clear()  # Any call raises an interruption that was sent just before.

    def abandon(self) -> None:
        """A thread bears its starter's number at first. It would take the interruption and die, and
        the starter would wait for ever. So pools start theirs under the lock, and others, such as
        tqdm's, are waited for.
        """
        with self._lock:
            self.caller = None
            while self._is_working and _is_starting_a_thread(self):
                time.sleep(0.001)
            if self._is_working:
                _raise_in_thread(self.ident, KeyboardInterrupt)

    def wait(self) -> None:
        """Wake up now and then: on Windows, Ctrl-C does not end a wait."""
        while not self.done.wait(TASK_SECONDS):
            pass

    def start_if_possible(self) -> bool:
        try:
            require_room(THREAD_ROOM_BYTES)
            self.start()
        except (MemoryError, RuntimeError):  # There is no room for a thread, or Python is exiting.
            self.done.set()
            return False
        return True


def _is_starting_a_thread(thread: threading.Thread) -> bool:
    frame = sys._current_frames().get(thread.ident or 0)
    start = ("threading", "start")
    return frame is not None and any(
        (each.f_globals.get("__name__"), each.f_code.co_name) == start
        for each, _ in walk_stack(frame)
    )


def run_interruptibly(work: Callable[[], Result]) -> Result:
    """Give ``work()``, or raise on Ctrl-C even while it is in a long step that frees the GIL."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    errand = _Errand(work)
    try:
        with errand.pool:
            if not errand.start_if_possible():
                return work()
            errand.wait()
        if errand.errors:
            raise errand.errors.pop()  # Left there, it would keep the work's arrays in a cycle.
        return errand.results.pop()
    finally:
        errand.abandon()
        if errand.done.wait(_GRACE_SECONDS) and errand.ident:
            errand.join()
            errand.errors.clear()


def interruptible(
    function: Callable[Parameters, Result], scale: int = 1
) -> Callable[Parameters, Result]:
    """Run the function interruptibly if an argument has ``scale`` times `MANY_ROWS` rows.

    A call that is given a user's code stays on its thread. That code may need what is bound to the
    thread: a database connection, or the settings of scikit-learn, joblib or OpenMP.
    """

    @wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        values = (*args, *kwargs.values())
        for value in values:
            if _count_rows(value) >= scale * MANY_ROWS and not any(map(_holds_users_code, values)):
                return run_interruptibly(partial(function, *args, **kwargs))
        return function(*args, **kwargs)

    return call


def interruptible_if_huge(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """As `interruptible`, for a function so quick that an errand would show on fewer rows."""
    return interruptible(function, scale=4)


def _count_rows(value: Any) -> int:
    """The rows of a table or a sequence. Wide rows count as several."""
    if type(value) is dict:
        value = next(iter(value.values()), None)
    if type(value) is list:
        return len(value)
    shape = getattr(value, "shape", None)
    if type(shape) is not tuple or not shape or type(n_rows := shape[0]) is not int:
        return 0
    if len(shape) != 2 or type(shape[1]) is not int or shape[1] <= _VALUES_PER_ROW:
        return n_rows
    n_values = value.nnz if hasattr(type(value), "nnz") else n_rows * shape[1]
    return max(n_rows, n_values // _VALUES_PER_ROW)


def _holds_users_code(value: Any) -> bool:
    """Whether an argument is, or has among its parameters, another's function or estimator."""
    if isinstance(value, dict):
        return any(map(_holds_users_code, value.values()))
    if hasattr(type(value), "_set_fitted"):
        return _holds_users_code(value.get_params(deep=False))
    is_code = callable(value) or hasattr(type(value), "fit")
    return is_code and not str(getattr(value, "__module__", "")).startswith("bitgrove.")


def waiting_frame() -> FrameType | None:
    """In an errand, where the main thread is waiting for it."""
    thread = threading.current_thread()
    return thread.caller if isinstance(thread, _Errand) else None


def _finish_errands() -> None:
    """BLAS can hang if the process forks under it, and a step's locks would be copied as held."""
    for thread in set(threading.enumerate()) - {threading.current_thread()}:
        if isinstance(thread, _Errand) and thread.caller is None and thread.is_alive():
            thread.wait()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_finish_errands)
