"""A fit skips the check of parameters at their defaults. Nothing invalid may pass that way."""

import pickle
from inspect import signature

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import StrOptions

from bitgrove.cluster import KMeans
from bitgrove.distance import Gower
from model_samples import SAMPLES

X = np.random.default_rng(0).normal(size=(30, 2))
MODELS = dict.fromkeys(type(sample.estimator) for sample in SAMPLES.values())


@pytest.mark.parametrize("Model", [each for each in MODELS if each is not Gower])
def test_defaults_meet_their_constraints(Model):
    """Gower has none: it checks its parameters against the table."""
    model = Model()
    BaseEstimator._validate_params(model)
    assert model._get_param_names() == sorted(signature(Model).parameters)


@pytest.mark.parametrize(
    ("name", "value"), [("n_clusters", 8.0), ("n_clusters", np.array([8, 8])), ("copy_x", 1.0)]
)
def test_a_value_that_only_equals_the_default_is_checked(name, value):
    model = pickle.loads(pickle.dumps(KMeans().fit(X)))
    with pytest.raises(ValueError, match=f"'{name}' parameter"):
        model.set_params(**{name: value}).fit(X)


def test_the_defaults_of_a_subclass_are_checked():
    class Hasty(KMeans):
        def __init__(self, max_iter=-1):
            super().__init__(max_iter=max_iter)

    with pytest.raises(ValueError, match="'max_iter' parameter of Hasty"):
        Hasty().fit(X)


def test_the_constraints_of_a_subclass_hold_for_inherited_defaults():
    constraints = KMeans._parameter_constraints | {"init": [StrOptions({"random"})]}
    strict = type("Strict", (KMeans,), {"_parameter_constraints": constraints})
    with pytest.raises(ValueError, match="'init' parameter of Strict"):
        strict().fit(X)
