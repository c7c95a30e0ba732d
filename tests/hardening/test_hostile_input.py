"""Every public call, on hostile but ordinary input, gives a right answer or a clear error.

Each check yields the faults that it finds in one call, so that a failure lists them all.
"""

import copy
import pickle
import re
import sys
from functools import cache, partial

import numpy as np
import pytest
from scipy import sparse

from hardening import awkward, excuses
from hardening.outcomes import (
    CLEAN,
    Outcome,
    attempt,
    clean_sources,
    difference,
    holding,
    same,
    unclear,
)
from public_calls import CALLS, Call, Data


def data_inputs(call, optional=True, data=CLEAN):
    inputs = call.inputs | call.optional if optional else call.inputs
    found = {name: data[key] for name, key in inputs.items() if not isinstance(key, Call)}
    if data is CLEAN:
        sources = clean_sources(call).items()
        found |= {name: value for name, value in sources if isinstance(value, np.ndarray)}
    return found


def changed(inputs, change, dense_only=False):
    """Those of the inputs that are arrays, after the change."""
    found = {
        name: awkward.apply(change, value)
        for name, value in inputs.items()
        if not (dense_only and sparse.issparse(value))
    }
    return {name: value for name, value in found.items() if value is not None}


@cache
def clean_outcome(name, optional=False):
    outcome = attempt(CALLS[name], refit=False, optional=optional)
    assert outcome.error is None
    return outcome


def compare(call, case, expected, inputs, hostile):
    before = copy.deepcopy(hostile)
    found = attempt(call, **inputs | hostile)
    if fault := difference(expected, found) or (found.error and unclear(found.error, "")):
        yield f"{case}: {fault}"
    if pickle.dumps(before) != pickle.dumps(copy.deepcopy(hostile)) and difference(
        Outcome(before), Outcome(hostile), partial(same, rtol=0)
    ):
        yield f"{case}: the input was changed"


def layouts(call):
    """The same values give the same result, and stay as they were."""
    inputs, expected = data_inputs(call), clean_outcome(call.name, True)
    for case, change in awkward.LAYOUTS.items():
        if case in ("object", "list") and "float32" in call.inputs.values():
            continue  # Python's floats are float64.
        if hostile := changed(inputs, change, case not in awkward.SPARSE_LAYOUTS):
            yield from compare(call, case, expected, inputs, hostile)
    if repeated := changed(inputs, lambda array: np.broadcast_to(array[1], array.shape)):
        expected = attempt(call, **inputs | changed(repeated, np.copy))
        yield from compare(call, "zero strides", expected, inputs, repeated)
    if "huge" in call.inputs.values():
        return
    if halves := changed(inputs, lambda array: array.astype(np.float16), dense_only=True):
        for wider in (np.float32, np.float64):  # It may be read as either.
            expected = attempt(call, **inputs | changed(halves, partial(np.array, dtype=wider)))
            if not (faults := list(compare(call, "float16", expected, inputs, halves))):
                break
        yield from faults


def masks(call):
    """A masked value is a missing one, whatever lies under the mask."""
    for name, value in data_inputs(call).items():
        if isinstance(value, np.ndarray):
            gaps = awkward.with_cell(np.nan)(value)
            masked = np.ma.array(value, mask=np.isnan(gaps))
            expected = attempt(call, **{name: gaps})
            yield from compare(call, f"masked {name}", expected, {}, {name: masked})


def makes_sense(call, result):
    """What is true of a result whatever the input."""
    if call.name.endswith(".predict_proba"):
        outputs = result if isinstance(result, list) else [result]
        return all(p.min() >= 0 and np.allclose(p.sum(axis=1), 1, atol=1e-5) for p in outputs)
    if re.search(r"distance\.(pdist|pair\w+distances)|\.(entropy|gini)", call.name):
        return not np.any(result < 0)
    if "silhouette_s" in call.name:
        return np.all(abs(result) <= 1)
    if "linkage" in call.name:
        return not len(result) or (result.min() >= 0 and result[-1, 3] == len(result) + 1)
    return True


def judge(call, case, outcome, cause):
    """Either a clear error, or a result that is as finite as that of clean input."""
    if outcome.error:
        if fault := unclear(outcome.error, cause):
            yield f"{case}: {fault}"
        return
    if not makes_sense(call, outcome.result):
        yield f"{case}: a result that makes no sense"
    may_overflow = re.search("huge|tiny|extreme|infinite|=", case)
    for test in [np.isnan] if may_overflow else [np.isnan, np.isinf]:
        parts = holding(test, outcome)
        for part in parts and parts - holding(test, clean_outcome(call.name)):
            if not excuses.is_undefined(call.name, case, part):
                yield f"{case}: {test.__name__} in {part}"


@cache
def users_of(name):
    """The methods that use this fit."""
    methods = (call for call in CALLS.values() if call.is_method and not call.changes_model)
    return [call for call in methods if call.inputs["self"].name == name]


def judge_with_methods(call, case, given, cause):
    """A model that was fitted on awkward data must work on that data, and must be storable."""
    outcome = attempt(call, **given)
    yield from judge(call, case, outcome, cause)
    if outcome.error or not call.is_fit:
        return
    model = pickle.loads(pickle.dumps(outcome.result))
    for method in users_of(call.name) if is_worth(values, call, as_model=True) else ():
        shared = {name: given[name] for name in given.keys() & method.inputs.keys()}
        used = attempt(method, self=model, **shared)
        yield from judge(method, f"{case}, then {method.name}", used, "")


def values(call):
    for name, value in data_inputs(call).items():
        for case, (change, cause) in awkward.VALUES.items():
            if case == "huge" and call.inputs.get(name) == "huge":
                continue
            if hostile := changed({name: value}, change, case in awkward.DENSE_ONLY):
                cause = excuses.widen_cause(call.name, name, cause)
                yield from judge_with_methods(call, f"{name} {case}", hostile, cause)
        for wrong in (None, 3.5, "text", object()):
            outcome = attempt(call, **{name: wrong})
            yield from judge(call, f"{name} a {type(wrong).__name__}", outcome, "")


def sameness(call):
    """With one class or value, that is the prediction. Equal rows are 0 apart, and one cluster."""
    inputs = data_inputs(call, optional=False)
    if call.is_fit and "y" in inputs and hasattr(call.target, "predict"):
        model = attempt(call, y=np.full_like(inputs["y"], 2)).result
        if not np.allclose(model.predict(inputs["X"]), 2, rtol=1e-12):
            yield "one class: another prediction"
    if not isinstance(inputs.get("X"), np.ndarray) or "precomputed" in call.name:
        return
    equal = {name: inputs["X"][[1] * CLEAN.n_rows] for name in inputs.keys() & {"X", "Y"}}
    outcome = attempt(call, **equal)
    measures = re.match(r"distance\.(pdist|pair\w+distances)", call.name)
    if measures and np.any(outcome.result) and not excuses.parts_equal_rows(call.name):
        yield "equal rows: a distance"
    labels = getattr(outcome.result, "labels_", [0])
    if len(set(labels)) > 1 and not excuses.must_divide(call.name):
        yield "equal rows: several clusters"


FEW_ROWS = [Data(n_rows, coarse=True) for n_rows in (0, 1, 2)]


def few_rows(call):
    cause = r"empty|no \w+|rows?\b|samples?|at least|or more|items?|labels|0"
    for data in FEW_ROWS:
        for optional in {False, bool(call.optional)}:
            given = data_inputs(call, optional, data)
            if "precomputed" in call.name and call.is_method and not call.changes_model:
                given["X"] = CLEAN["distances"][: data.n_rows]
            yield from judge_with_methods(call, f"{data.n_rows} rows", given, cause)


def scales_with(exponent, expected, found):
    """Whether ``found`` is the same, or in the new unit, its square or an inverse."""
    if expected.dtype.kind in "UO" and expected.shape == found.shape:
        return True  # Rules and labels of bins quote the numbers.
    if expected.dtype.kind != "f" or found.dtype.kind != "f" or expected.shape != found.shape:
        return same(expected, found)
    if expected.shape[1:] == (4,):  # A linkage matrix has one column of distances.
        return all(map(partial(scales_with, exponent), expected.T, found.T))
    rtol = np.finfo(expected.dtype).eps ** 0.5
    with np.errstate(all="ignore"):
        expected = expected.astype(found.dtype)
        return any(same(np.ldexp(expected, exponent * n), found, rtol) for n in (0, 1, 2, -1, -2))


# Each group has one unit.
UNITS = {
    "X": {"numbers", "column", "sparse", "series", "distances", "centres", "bounds", "edges"},
    "float32": {"float32"},
    "counts": {"shares"},
    "y": {"values", "two values", "rates"},
    "weights": {"weights"},
}
LENGTHS = ("eps", "t1", "t2", "radius")


def in_unit(call, unit, exponent):
    """The arguments that change with the unit."""
    keys = call.inputs | call.optional
    given = {
        name: awkward.apply(lambda array: np.ldexp(array, exponent), CLEAN[key])
        for name, key in keys.items()
        if isinstance(key, str) and key.removeprefix("other ") in UNITS[unit]
    }
    fit = call.inputs["self"] if call.is_method else None
    if unit in ("X", "float32") and (given or (fit and in_unit(fit, unit, exponent))):
        settings = call.parameters | call.params
        lengths = [*LENGTHS, *(["threshold"] if "birch" in call.name else [])]
        given |= {name: settings[name] * 2.0**exponent for name in lengths if settings.get(name)}
    return given


def units(call):
    """A power of two changes no label, and scales each number by a power of itself."""
    for unit in UNITS:
        fit = call.inputs["self"] if call.is_method else None
        for exponent in (70, -70) if unit == "float32" else (600, -600):
            given, case = in_unit(call, unit, exponent), f"{unit} * 2**{exponent}"
            if fit and unit != "weights" and (for_fit := in_unit(fit, unit, exponent)):
                given["self"] = attempt(fit, **for_fit).result
                if given["self"] is None:
                    continue
            if not given or excuses.has_unit(call.name, case):
                continue
            found = attempt(call, optional=True, **given)
            if found.error:
                yield from judge(call, case, found, "large|small|overflow|scale|unit|size")
                continue
            expected = clean_outcome(call.name, True)
            if fault := difference(expected.shown, found.shown, partial(scales_with, exponent)):
                yield f"{case}: {fault}"


MEANINGLESS = (object(), np.nan)
DOUBTFUL = ("wrong", [], None, -1, -0.5, 0, 2.5, np.inf, 1e300, sys.maxsize, 10**30)


def parameters(call):
    """A value that means nothing is refused, and each refusal names the parameter."""
    draws = "ax" in call.parameters
    for name, default in (call.parameters | call.params).items():
        if excuses.is_unread(call, name) or (draws and isinstance(default, bool)):
            continue
        if not is_first_to_take(call, name):
            continue
        for value in (*MEANINGLESS, *((-1, sys.maxsize) if draws else DOUBTFUL)):
            case, outcome = f"{name}={value!r:.12}", attempt(call, **{name: value})
            yield from judge(call, case, outcome, excuses.widen_cause(call.name, name, name))
            is_meaningless = any(value is each for each in MEANINGLESS) and value is not default
            if is_meaningless and not outcome.error and not isinstance(default, bool):
                yield f"{case}: accepted"


def _function_of(call):
    if call.is_method:
        return getattr(type(call.inputs["self"].target), call.target)
    return type(call.target) if call.is_fit else call.target


_FIRST_TO_TAKE = {
    (_function_of(call), name): call
    for call in reversed(CALLS.values())
    for name in call.parameters | call.params
}


def is_first_to_take(call, name):
    return _FIRST_TO_TAKE[_function_of(call), name] is call


def is_worth(check, call, as_model=False):
    """Leave out what another call repeats, to keep the whole within a minute or so."""
    if check in (few_rows, parameters):
        return check is parameters or "ax" not in call.parameters
    if "ax" in call.parameters or ".fit_" in call.name:
        return check is masks
    fit = call.inputs["self"] if call.is_method else call
    is_frame_tree = fit.inputs.get("X") == "mixed" and "y" in fit.inputs
    return not (is_frame_tree and (call.is_method or as_model))


CHECKS = [layouts, masks, values, sameness, few_rows, units, parameters]


@pytest.mark.parametrize("name", CALLS)
def test_a_right_answer_or_a_clear_error(name):
    call = CALLS[name]
    faults = [fault for check in CHECKS if is_worth(check, call) for fault in check(call)]
    assert not faults, "\n".join(faults)
