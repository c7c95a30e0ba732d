import gc
import os
import signal
import threading
import time
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# The same examples on every run, and no limit that depends on the machine's speed.
settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

# A shell starts background jobs with Ctrl-C ignored, and the tests of it would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real tables, which are not part of the repository."""
    folder = os.environ.get("BITGROVE_DATA")
    if not folder:
        pytest.skip("BITGROVE_DATA does not name a folder of real tables")
    return Path(folder)


@pytest.fixture
def interrupt_soon():
    """Make a call, press Ctrl-C while it runs, and require an answer within a second.

    Times are CPU times, so a busy machine changes nothing. Until the key is pressed, a signal comes
    every 10 ms, and the longest wait for its handler counts too. A step that the call has left to
    finish on another thread is waited for afterwards.
    """
    if not hasattr(signal, "setitimer"):
        pytest.skip("This system has no timer of CPU time.")

    def run(call, after=0.3):
        due, looks, pressed = time.process_time() + after, [time.thread_time()], []

        def look(*_):
            looks.append(time.thread_time())
            if time.process_time() > due and not pressed:
                pressed.extend([time.process_time(), threading.active_count()])
                raise KeyboardInterrupt

        threads = set(threading.enumerate())
        gc.disable()  # The collector's callbacks would swallow the error.
        handler = signal.signal(signal.SIGPROF, look)
        signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
        try:
            call()
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.signal(signal.SIGPROF, handler)
            gc.enable()
            assert max(b - a for a, b in pairwise([*looks, time.thread_time()])) < 1
            if pressed:
                assert (time.process_time() - pressed[0]) / pressed[1] < 1
            for thread in set(threading.enumerate()) - threads:
                if thread.name == "bitgrove errand":
                    thread.join()
                    assert time.process_time() - pressed[0] < 10

    return run
