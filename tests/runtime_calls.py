"""The catalogue of public calls, as the tests of threads, signals and memory use it."""

import os
import pickle
import sys
from contextlib import contextmanager
from functools import cache
from inspect import CO_GENERATOR
from pathlib import Path
from unittest.mock import patch

import numpy as np

import bitgrove
from bitgrove import _threads
from public_calls import CALLS, Data, flatten

_PACKAGE = str(Path(bitgrove.__file__).parent) + os.sep
# Their time grows fast with the rows, or goes to Python or another library.
_SLOW = ("graph.", "plot", "word_movers", "[function]", "export", ".explain", "[ordered]")
_SMALL, _USUAL = Data(40), Data(300, 4)


def _by_family(calls):
    """A family is an estimator with its methods, or a function with its metrics."""
    families = {}
    for call in calls:
        owner = call.name.partition("." if call.is_fit or call.is_method else "[")[0]
        families.setdefault(owner, []).append(call)
    return families


FAMILIES = _by_family(CALLS.values())
QUESTIONS = _by_family(call for call in CALLS.values() if call.is_method and not call.changes_model)


def data_for(call):
    return _SMALL if any(word in call.name for word in _SLOW) else _USUAL


@cache
def _stored_model(name, data):
    return pickle.dumps(CALLS[name].prepare(data, n_jobs=1)())


def prepare(call, n_jobs, data=None):
    """As `Call.prepare`. A method gets a model of its own that has never been used."""
    data = data or data_for(call)
    if not call.is_method:
        return call.prepare(data, n_jobs)
    model = pickle.loads(_stored_model(call.inputs["self"].name, data))
    if "n_jobs" in model.get_params():
        model.set_params(n_jobs=n_jobs)
    return call.prepare(data, n_jobs, self=model)


@cache
def _expected(name):
    return flatten(prepare(CALLS[name], 1)())


def assert_usual(call, result):
    """The result has the bits that one undisturbed thread gives."""
    assert_same(flatten(result), _expected(call.name), call.name)


def assert_same(found, expected, name):
    assert found.keys() == expected.keys(), name
    for path, array in expected.items():
        if array.dtype == object or array.tobytes() != found[path].tobytes():
            np.testing.assert_equal(found[path].tolist(), array.tolist(), f"{name}: {path}")


@contextmanager
def eager_threads():
    """Share out even the least work, and let threads take turns often."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with patch.multiple(_threads, INLINE_SECONDS=1e-9, SHARE_SECONDS=0, RANGE_SECONDS=1e-8):
            yield
    finally:
        sys.setswitchinterval(interval)


@contextmanager
def watching_steps(hook):
    """Call ``hook(code)`` when this thread enters a function of the library, as a signal could."""

    def trace(frame, *_):
        code = frame.f_code
        if code.co_filename.startswith(_PACKAGE) and not code.co_flags & CO_GENERATOR:
            hook(code)

    outer = sys.gettrace()
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(outer)


def count_steps(go):
    steps = []
    with watching_steps(steps.append):
        go()
    return len(steps)


def is_interrupted_at(step, go):
    """Press Ctrl-C at that step of the call. Return False if it ends sooner."""
    n_left = step

    def press(code):
        nonlocal n_left
        n_left -= code.co_name != "__exit__"
        if n_left < 0:
            raise KeyboardInterrupt

    try:
        with watching_steps(press):
            go()
    except KeyboardInterrupt:
        return True
    assert n_left >= 0, "Ctrl-C was swallowed."
    return False
