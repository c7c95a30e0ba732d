"""Time the contestants of one workload in turns, and take their quality and peak memory."""

import ctypes
import gc
import multiprocessing
import platform
import re
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from threadpoolctl import threadpool_limits

from .contest import OURS, Trial, Unavailable, Workload

MAX_TURNS = 3
# A contestant that has run for this long gets no further turn.
ENOUGH_SECONDS = 1.0
# A turn repeats a short call for this long, so that it is also timed warm.
TURN_SECONDS = 0.1
# The last contestant's idle threads spin for a while before they sleep.
PAUSE_SECONDS = 0.1

CAN_MEASURE_MEMORY = platform.system() == "Linux" and platform.libc_ver()[0] == "glibc"

# The prepared trials of this process, by contestant.
_trials: dict[str, Trial] = {}


@dataclass
class Result:
    """What one contestant did on one workload."""

    times: list[float]
    quality: float | None = None
    steps: int | None = None
    memory: int | None = None


@dataclass
class Outcome:
    """The results on one workload, and why any are missing."""

    workload: Workload
    threads: int
    results: dict[str, Result] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    memory_limit: int | None = None


def resident_bytes(key: str) -> int:
    return 1024 * int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def watch_memory():
    """Return a function that gives the peak growth in resident memory from now on."""
    gc.collect()
    # Freed pages that stayed resident would be used again without showing as growth.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak, VmHWM.
    start, code = resident_bytes("VmRSS"), resident_bytes("RssFile")
    # Library code that is paged in on first use is not the fit's memory.
    return lambda: max(resident_bytes("VmHWM") - start - (resident_bytes("RssFile") - code), 0)


def run_once(trial: Trial):
    start = time.perf_counter()
    answer = trial.run()
    elapsed = time.perf_counter() - start
    return (trial.seconds(answer) if trial.seconds else elapsed), answer


def first_run(name, contestant, data, threads, options, memory) -> Result:
    trial = _trials[name] = contestant(data, threads, **options)
    with threadpool_limits(threads):
        time.sleep(PAUSE_SECONDS)
        growth = watch_memory() if memory and not trial.seconds else None
        seconds, answer = run_once(trial)
        result = Result([seconds], memory=growth() if growth else None)
    with warnings.catch_warnings(action="ignore"):  # Held-out rows have unseen levels.
        result.quality = trial.quality(answer) if trial.quality else None
    result.steps = trial.steps(answer) if trial.steps else None
    if seconds < TURN_SECONDS:
        result.times += take_turn(name, threads)
    return result


def take_turn(name, threads) -> list[float]:
    with threadpool_limits(threads):
        time.sleep(PAUSE_SECONDS)
        times, end = [], time.perf_counter() + TURN_SECONDS
        while time.perf_counter() < end:
            times.append(run_once(_trials[name])[0])
    return times


def call_here(function, *arguments):
    return function(*arguments)


def fresh_process(stack: ExitStack):
    """Return a `call_here` that works in a new process, which lives as long as the stack."""
    context = multiprocessing.get_context("forkserver")
    # The server does the slow imports once, and never holds data or runs a fit.
    context.set_forkserver_preload([f"{__package__}.workloads"])
    process = stack.enter_context(ProcessPoolExecutor(1, context))
    return lambda function, *arguments: process.submit(function, *arguments).result()


def measure(workload, names, threads, repeats=None, memory=True) -> Outcome:
    """Run the named contestants. With ``repeats=None``, slow ones get fewer turns."""
    threads = workload.count_threads(threads)
    outcome = Outcome(workload, threads)
    try:
        data = workload.load()
    except Unavailable as reason:
        outcome.skipped["data"] = str(reason)
        return outcome
    with ExitStack() as stack:
        stack.callback(_trials.clear)
        call = {name: fresh_process(stack) if memory else call_here for name in names}
        for name in names:
            entry = (name, workload.contestants[name], data, threads, workload.options, memory)
            try:
                outcome.results[name] = call[name](first_run, *entry)
            except Unavailable as reason:
                outcome.skipped[name] = str(reason)
            except Exception as error:
                if name.startswith(OURS):
                    raise
                outcome.skipped[name] = f"it raised {type(error).__name__} ({error!s:.100})"
        for _ in range((repeats or MAX_TURNS) - 1):
            for name, result in outcome.results.items():
                if repeats or sum(result.times) < ENOUGH_SECONDS:
                    result.times += call[name](take_turn, name, threads)
    if memory and workload.group.spare_memory and "scikit-learn" in outcome.results:
        spare = workload.group.spare_memory(data)
        outcome.memory_limit = outcome.results["scikit-learn"].memory + spare
    return outcome
