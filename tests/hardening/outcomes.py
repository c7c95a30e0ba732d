"""Making a call from the catalogue, and judging what comes of it."""

import copy
import dis
import re
import traceback
import warnings
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import sklearn
from sklearn.base import BaseEstimator

import bitgrove
from public_calls import CALLS, Call, Data, flatten, largest_difference

CLEAN = Data(30, coarse=True)
_INNER = ("result.trees", "result.layers")  # They are only compared.
_AUTHORS = tuple(str(Path(package.__file__).parent) for package in (bitgrove, sklearn))


@dataclass
class Outcome:
    result: Any = None
    error: Exception | None = None

    @cached_property
    def arrays(self):
        """What a user sees of the result, and a model's trees."""
        result = self.result
        if isinstance(result, BaseEstimator):
            state = result._get_fitted()
            result = {name: state[name] for name in state if name[0] != "_" and name != "metric_"}
            result |= {"trees": state.get("_trees"), "layers": state.get("_layers")}
        return flatten(result)

    @property
    def shown(self):
        """Without the insides of trees."""
        return Outcome(
            {path: self.arrays[path] for path in self.arrays if not path.startswith(_INNER)}
        )


def attempt(call, data=CLEAN, refit=True, **given):
    """Make the call. A fit is one of a fitted model, which a failure must leave as it was.

    NumPy's warnings count as errors. Those that a library words itself do not.
    """
    given = clean_sources(call) | given
    if call.changes_model:
        given["self"] = copy.copy(given["self"])
    run = call.prepare(data, **given)
    model = run.func.__self__ if call.is_fit or call.changes_model else None
    if call.is_fit and refit:
        vars(model).update(_clean_result(call.name)._get_fitted())
    before = None if model is None else model._get_fitted()
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", UserWarning)
        warnings.filterwarnings("ignore", "init gives the first centres")
        try:
            return Outcome(run())
        except Exception as error:
            outcome = Outcome(error=error)
    if model is not None:
        after = model._get_fitted()
        assert after.keys() == before.keys(), f"{outcome.error!r} changed the model"
        assert all(after[name] is before[name] for name in after), f"{outcome.error!r} changed it"
    return outcome


@cache
def _clean_result(name):
    return attempt(CALLS[name], refit=False).result


def clean_sources(call):
    """The inputs that come from other calls, such as the fitted model."""
    sources = call.inputs.items()
    return {
        name: _clean_result(source.name) for name, source in sources if isinstance(source, Call)
    }


def unclear(error, cause):
    """Why an error is no help to a user, or None if it is. ``cause`` is a pattern."""
    steps = list(traceback.walk_tb(error.__traceback__))
    if any(frame.f_code is largest_difference.__code__ for frame, _ in steps):
        return None  # A user's own metric speaks for itself.
    last = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    said = f"{type(error).__name__} at {_place(steps)}: {error}"
    if not isinstance(error, ValueError | TypeError | MemoryError):
        return f"the wrong kind of error: {said}"
    raised = dis.opname[code.co_code[last.tb_lasti]] in ("RAISE_VARARGS", "RERAISE")
    if not (raised and code.co_filename.startswith(_AUTHORS)):
        return f"an error that nobody worded: {said}"
    if not re.search(cause, str(error), re.IGNORECASE):
        return f"an error that does not name the cause: {said}"
    return None


def _place(frames):
    ours = [each for each in frames if each[0].f_code.co_filename.startswith(_AUTHORS[0])]
    frame, line = (ours or frames)[-1]
    return f"{Path(frame.f_code.co_filename).name}:{line}"


def same(first, second, rtol=1e-12):
    """Whether two arrays hold the same values, whatever their types."""
    if first.shape != second.shape:
        return False
    if first.dtype == second.dtype and first.tobytes() == second.tobytes():
        return True
    if first.dtype.kind in "biuf" and second.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            first, second = first.astype(float), second.astype(float)
            scale = np.abs(first[np.isfinite(first)]).max(initial=0)
            return np.allclose(first, second, rtol, rtol * scale, equal_nan=True)
    return all(a == b or (a != a and b != b) for a, b in zip(first.flat, second.flat, strict=True))


def difference(expected, found, agree=same):
    """Where two outcomes differ, or None."""
    if expected.error or found.error:
        if type(expected.error) is type(found.error):
            return None
        return f"{found.error!r} in place of {expected.error!r}"
    expected, found = expected.arrays, found.arrays
    if expected.keys() != found.keys():
        return f"other parts: {sorted(expected.keys() ^ found.keys())[:3]}"
    wrong = [path for path in expected if not agree(expected[path], found[path])]
    return f"another {', '.join(wrong[:4])}" if wrong else None


def holding(test, outcome):
    """The parts of a result in which ``test``, such as `np.isnan`, is true of some number."""
    arrays = outcome.shown.result.items()
    found = [path for path, array in arrays if array.dtype.kind == "f" and test(array).any()]
    return {re.sub(r"\.\d+", "", path) for path in found}


def state_of(model: BaseEstimator):
    """A copy of everything that pickle would store."""
    return copy.deepcopy(flatten(model.__getstate__()["fitted"]))


def same_state(first, second):
    return first.keys() == second.keys() and all(
        same(first[path], second[path], 0) for path in first
    )
