"""The catalogue of public calls is complete, and each of its calls works."""

import inspect
import pkgutil
from importlib import import_module

import numpy as np
import pytest

import bitgrove
from bitgrove.distance._formulas import SIMILARITIES as VECTOR_SIMILARITIES
from bitgrove.distance._vocabulary import MODULES
from bitgrove.distance.graph import Bounds, EditCosts
from public_calls import CALLS, METRICS, SIMILARITIES, Data, flatten

DATA = Data(40)
# The catalogue wraps the first three, and the others only hold a few numbers.
INDIRECT = [bitgrove.save, bitgrove.load, bitgrove.show_config, Bounds, EditCosts]


def public_modules(package):
    yield package
    for found in pkgutil.iter_modules(package.__path__):
        if not found.name.startswith("_") and found.name != "dask":
            module = import_module(f"{package.__name__}.{found.name}")
            yield from public_modules(module) if found.ispkg else [module]


def test_every_public_name_is_listed():
    targets = [call.target for call in CALLS.values() if not call.is_method]
    listed = [*INDIRECT, *map(type, targets), *map(inspect.unwrap, targets)]
    missing = [
        f"{module.__name__}.{name}"
        for module in public_modules(bitgrove)
        for name in module.__all__
        if callable(value := getattr(module, name))
        and not (inspect.isclass(value) and issubclass(value, Exception))
        and inspect.unwrap(value) not in listed
    ]
    assert not missing, "Add these to public_calls.py"


def test_every_named_metric_is_listed():
    assert METRICS.keys() == MODULES.keys()
    assert SIMILARITIES.keys() >= VECTOR_SIMILARITIES.keys()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", CALLS)
def test_each_call_gives_the_same_twice(name):
    first, second = (flatten(CALLS[name].prepare(DATA, optional=True)()) for _ in range(2))
    np.testing.assert_equal(first, second)
