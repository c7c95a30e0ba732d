"""The cases of tests/hardening, cut into partitions. The ordinary models say what is right."""

import re
import warnings
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from sklearn.base import clone

from bitgrove import cluster, ensemble
from bitgrove.dask import KMeans, RandomForestClassifier, RandomForestRegressor
from bitgrove.dask._room import Room
from hardening import awkward
from hardening.outcomes import CLEAN, Outcome, difference, same
from hardening.test_hostile_input import DOUBTFUL, FEW_ROWS, MEANINGLESS

# Each estimator, and the name of its targets in `Data`.
MODELS = {
    "classifier": (RandomForestClassifier(2, random_state=0), "classes"),
    "regressor": (RandomForestRegressor(2, n_jobs=2, random_state=0), "values"),
    "kmeans": (KMeans(3, init=CLEAN["centres"], max_iter=2, random_state=0), None),
}
_OWN_ERRORS = r"\w+ must be (2-D|a Dask)|X has 0 rows|X and \w+ have inconsistent numbers"


@pytest.fixture(scope="module", autouse=True)
def client():
    """Threads, which answer sooner than processes. The regressor reads its rows through a file."""
    with (
        pytest.MonkeyPatch.context() as patch,
        dask.config.set({"distributed.worker.profile.enabled": False}),
        Client(processes=False, protocol="tcp", n_workers=1, dashboard_address="127.0.0.1:0"),
    ):
        patch.setattr(Room, "can_join", lambda room, _: room.survey.classes is not None)
        patch.setattr("bitgrove.dask._filed._VALUES_AT_ONCE", 16)  # Many slabs and blocks.
        yield


@pytest.fixture(params=MODELS)
def name(request):
    return request.param


def inputs_of(name, data=CLEAN):
    keys = {"X": "numbers", "y": MODELS[name][1], "sample_weight": "weights"}
    return {argument: data[key] for argument, key in keys.items() if key}


def cut(value):
    """One row, no rows and the other rows. Anything but an array of rows stays as it is."""
    if not isinstance(value, np.ndarray) or not value.ndim:
        return value
    lengths = (min(len(value), 1), 0, max(len(value) - 1, 0))
    return da.from_array(value, (lengths, *value.shape[1:]), asarray=False, name=False)


def ordinary(model):
    kind = getattr(cluster if isinstance(model, KMeans) else ensemble, type(model).__name__)
    return kind(**{k: v for k, v in model.get_params(deep=False).items() if k != "n_shares"})


def attempt(function, *arguments):
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", UserWarning)
        try:
            return Outcome(function(*arguments))
        except Exception as error:
            return Outcome(error=error)


def fit(model, inputs):
    """What the model has learned. A failure must leave it unfitted."""
    try:
        model.fit(**inputs)
    except Exception:
        assert not model.__sklearn_is_fitted__()
        raise
    if hasattr(model, "cluster_centers_"):
        return [model.cluster_centers_, model.inertia_, model.n_iter_]
    return model.to_local() if hasattr(model, "to_local") else model


def predict(model, inputs):
    methods = ("predict", "predict_proba", "transform", "score_samples")
    lazy = [getattr(model, method)(inputs["X"]) for method in methods if hasattr(model, method)]
    found = dask.compute(*lazy, scheduler="synchronous")
    return [*map(np.asarray, found), [np.asarray(each).dtype.name for each in found]]


def score(model, inputs):
    return model.score(**inputs)


def differ(step, model, local, inputs, lazy):
    """How the two differ, or None. An error must be the ordinary one or of Dask's own rules."""
    expected, found = attempt(step, local, inputs), attempt(step, model, lazy)
    if expected.error and found.error:
        # Of several faulty cells, any may be met first.
        words = [re.sub(r"'\w+'", "", str(each.error)).split()[:3] for each in (expected, found)]
        is_own = re.match(_OWN_ERRORS, str(found.error))
        if isinstance(found.error, ValueError | TypeError) and (words[0] == words[1] or is_own):
            return None
        return f"{found.error!r} in place of {expected.error!r}"
    return difference(expected, found, partial(same, rtol=1e-6))


def compare(name, cases):
    """Fit on each case, and use a model of clean rows on it. A case is its inputs, twice."""
    model, clean = MODELS[name][0], inputs_of(name)
    fitted = clone(model).fit(**{argument: cut(value) for argument, value in clean.items()})
    faults = []
    for case, (inputs, lazy) in cases.items():
        steps = [(fit, clone(model), ordinary(model)), (score, fitted, fitted.to_local())]
        if inputs["X"] is not clean["X"] and len(np.atleast_1d(inputs["X"])):
            steps.append((predict, fitted, fitted.to_local()))
        for step, *models in steps:
            if fault := differ(step, *models, inputs, lazy):
                faults.append(f"{case}, {step.__name__}: {fault}")
    assert not faults, "\n".join(faults)


def both(inputs):
    return inputs, {argument: cut(value) for argument, value in inputs.items()}


def test_layouts(name):
    """Partitions take their form on the worker, since sending them would undo it."""
    inputs, lazy = both(inputs_of(name))
    changes = awkward.LAYOUTS | {"float16": lambda array: array.astype(np.float16)}
    del changes["list"]
    cases = {}
    for case, change in changes.items():
        changed = {argument: change(value) for argument, value in inputs.items()}
        cases[case] = (
            changed,
            {key: lazy[key].map_blocks(change, meta=changed[key][:0]) for key in lazy},
        )
    compare(name, cases)


@pytest.mark.parametrize(
    ("name", "argument"),
    [
        *((name, "X") for name in MODELS),
        *((name, "y") for name in ("classifier", "regressor")),
        *((name, "sample_weight") for name in ("regressor", "kmeans")),
    ],
)
def test_values(name, argument):
    inputs = inputs_of(name)
    value = inputs[argument]
    changed = {case: change(value) for case, (change, _) in awkward.VALUES.items()}
    changed["masked"] = np.ma.array(value, mask=np.isnan(awkward.with_cell(np.nan)(value)))
    if argument != "X":
        changed |= {repr(wrong)[:8]: wrong for wrong in (None, 3.5, "text", object())}
    compare(name, {case: both(inputs | {argument: each}) for case, each in changed.items()})


def test_few_rows(name):
    compare(name, {f"{data.n_rows} rows": both(inputs_of(name, data)) for data in FEW_ROWS})


def test_frames(name):
    """The first partition is emptied by a filter, so its length is not known."""
    inputs, cases = inputs_of(name), {}
    numbers = pd.DataFrame(inputs["X"], columns=list("abc"))
    frames = {kind: numbers.astype(kind) for kind in ("float16", "Float32", "object")}
    frames |= {"gaps": numbers.astype("Float64").mask(numbers > 3), "none": numbers * np.nan}
    frames["mixed"] = CLEAN["mixed"][["city", "when", "member"]].set_axis(list("abc"), axis=1)
    with dask.config.set({"dataframe.convert-string": False}):
        for case, frame in frames.items():
            lazy = dd.from_pandas(frame, 3)
            later = {argument: value[10:] for argument, value in (inputs | {"X": frame}).items()}
            cases[case] = later, later | {"X": lazy[lazy.index.to_series() >= 10]}
        compare(name, cases)


@pytest.mark.parametrize("name", ["classifier", "kmeans"])  # The regressor has no others.
def test_parameters(name):
    """What the ordinary model refuses is refused. What it takes gives the same model."""
    model, (inputs, lazy) = MODELS[name][0], both(inputs_of(name))
    faults = []
    for parameter in ordinary(model).get_params().keys() & model.get_params():
        for value in (*MEANINGLESS, *DOUBTFUL):
            if parameter == "random_state" and value is None:
                continue
            changed = clone(model).set_params(**{parameter: value})
            if fault := differ(fit, changed, ordinary(changed), inputs, lazy):
                faults.append(f"{parameter}={value!r:.12}: {fault}")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("value", [each for each in (*MEANINGLESS, *DOUBTFUL) if each is not None])
def test_a_wrong_number_of_shares(value):
    with pytest.raises(ValueError, match="n_shares"):
        RandomForestClassifier(n_shares=value).fit(cut(CLEAN["numbers"]), CLEAN["classes"])
