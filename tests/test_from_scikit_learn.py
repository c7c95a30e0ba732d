"""The page on moving from scikit-learn lists exactly the names that differ."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone

from bitgrove.distance import pdist
from bitgrove.tree import DecisionTreeClassifier, DecisionTreeRegressor

PAGE = Path(__file__).resolve().parent.parent / "docs" / "from-scikit-learn.md"
OURS = "cluster distance ensemble feature_selection info metrics mixture plot tree"
THEIRS = (
    "sklearn.cluster sklearn.ensemble sklearn.feature_selection sklearn.metrics sklearn.mixture "
    "sklearn.metrics.pairwise sklearn.neighbors sklearn.tree scipy.cluster.hierarchy "
    "scipy.spatial.distance scipy.stats"
)
SHARED = {
    name: (getattr(ours, name), getattr(theirs, name))
    for ours in (import_module(f"bitgrove.{module}") for module in OURS.split())
    for theirs in map(import_module, THEIRS.split())
    for name in ours.__all__
    if callable(getattr(theirs, name, None))
}
OTHER_INTERFACES = ("entropy", "dendrogram")
# Some fitted attributes are set only under an option.
SHARED_OPTIONS = {"oob_score": True, "bootstrap": True, "compute_distances": True}
OWN_OPTIONS = {
    "DecisionTreeClassifier": {"ccp_alpha": "cv", "missing_strategy": "impute"},
    "DecisionTreeRegressor": {"ccp_alpha": "cv", "missing_strategy": "impute"},
    "DBSCAN": {"eps": "auto"},
}
X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["a", "b", "c"])
y = np.arange(40) % 2
RELEASE = ".".join(sklearn.__version__.split(".")[:2])
needs_the_release_of_the_page = pytest.mark.skipif(
    f"scikit-learn {RELEASE}," not in PAGE.read_text(encoding="utf-8"),
    reason=f"the page does not describe scikit-learn {RELEASE}",
)


def table_rows():
    section = PAGE.read_text(encoding="utf-8").partition("## Names that differ")[2]
    return [
        [set(re.findall(r"`(.+?)`", cell)) for cell in line.split("|")[1:-1]]
        for line in section.splitlines()
        if line.startswith("| `")
    ]


def listed(name):
    rows = [row for row in table_rows() if name in row[0]]
    return [set().union(*(row[column] for row in rows)) for column in (1, 2, 3)]


def defaults(function):
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.kind != each.VAR_KEYWORD}


def positions(function):
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]


def members(model):
    """Fitted attributes, and methods with ``()``. Routing methods follow from the parameters."""
    names = {name for name in dir(model) if not re.fullmatch(r"_.*|set_\w+_request", name)}
    return {
        name + "()" * inspect.isroutine(getattr(model, name))
        for name in names - model.get_params().keys()
        if hasattr(model, name)
    }


def fitted(cls, **options):
    shared = {name: value for name, value in SHARED_OPTIONS.items() if name in defaults(cls)}
    return cls(**shared, **options).fit(X, y)


def differences(name):
    ours, theirs = SHARED[name]
    absent, added, changed = set(), set(), set()
    calls = {"{}": (ours, theirs)}
    if inspect.isclass(ours):
        ours, theirs = fitted(ours, **OWN_OPTIONS.get(name, {})), fitted(theirs)
        absent, added = members(theirs) - members(ours), members(ours) - members(theirs)
        for member in members(ours) & members(theirs):
            if (method := member.removesuffix("()")) != member:
                calls[method + "({})"] = getattr(ours, method), getattr(theirs, method)
    for form, (our_call, their_call) in calls.items():
        here, there = defaults(our_call), defaults(their_call)
        absent |= set(map(form.format, there.keys() - here.keys()))
        added |= set(map(form.format, here.keys() - there.keys()))
        changed |= {
            form.format(f"{key}={here[key]!r}".replace("'", '"'))
            for key in here.keys() & there.keys()
            if here[key] != there[key]
        }
        if name not in OTHER_INTERFACES:
            assert positions(our_call)[: len(positions(their_call))] == positions(their_call)
    return [absent, added, changed]


@needs_the_release_of_the_page
@pytest.mark.parametrize("name", SHARED)
def test_the_page_lists_what_is_absent_added_and_changed(name):
    assert differences(name) == listed(name)


@needs_the_release_of_the_page
def test_the_page_lists_what_the_arrays_of_a_tree_lack():
    ours, theirs = (fitted(cls).tree_ for cls in SHARED["DecisionTreeClassifier"])
    lacking = {f"{name}()" for name in dir(theirs) if name[0] != "_" and not hasattr(ours, name)}
    assert lacking == listed("tree_")[0]


def test_the_page_lists_only_shared_names():
    assert set() < set().union(*(row[0] for row in table_rows())) <= {*SHARED, "tree_"}


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), DecisionTreeRegressor()], ids=str)
def test_check_input_is_accepted_and_is_no_metadata(model):
    model = clone(model).fit(X, y, check_input=False)
    assert model.predict(X, check_input=False).tolist() == y.tolist()
    assert "check_input" not in str(model.get_metadata_routing())


def test_pdist_fills_and_returns_out():
    out = np.empty(3)
    assert pdist([[0], [1], [5]], out=out) is out
    assert out.tolist() == [1, 5, 4]
    for wrong in (np.empty(2), np.empty(3, int), [0.0] * 3):
        with pytest.raises(ValueError, match=r"out must be an array of floats of shape \(3,\)"):
            pdist([[0], [1], [5]], out=wrong)
