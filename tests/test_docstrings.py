"""Every public name and method has a docstring, which documents each of its parameters."""

import ast
import inspect
import pkgutil
import re
from functools import cached_property
from importlib import import_module

import pytest

import bitgrove
from bitgrove._docstrings import parameter_entries, shares_parameters


def public_objects():
    found = pkgutil.walk_packages(bitgrove.__path__, "bitgrove.")
    for module in ["bitgrove", *(each.name for each in found if "._" not in each.name)]:
        for name in import_module(module).__all__:
            if callable(value := getattr(import_module(module), name)):
                yield pytest.param(value, id=f"{module}.{name}")


def own_members(cls):
    """The public methods and properties that bitgrove defines, in the class or in its bases."""
    members = {}
    for base in reversed(cls.__mro__):
        for name, value in vars(base).items():
            members[name] = value if base.__module__.startswith("bitgrove") else None
    for name, value in members.items():
        if name.startswith("_") or value is None or re.fullmatch(r"set_\w+_request", name):
            continue
        if isinstance(value, property | cached_property):
            yield name, value
        elif callable(method := getattr(cls, name)) and method.__module__.startswith("bitgrove"):
            yield name, method


def faults(value):
    if not value.__doc__:
        return ["no docstring"]
    if not callable(value) or (inspect.isclass(value) and issubclass(value, Exception)):
        return []
    parameters = dict(inspect.signature(value).parameters)
    parameters.pop("self", None)
    entries = parameter_entries(value)
    found = [f"{name} is not documented" for name in parameters.keys() - entries.keys()]
    found += [f"{name} is no parameter" for name in entries.keys() - parameters.keys()]
    for name in parameters.keys() & entries.keys():
        stated = re.match(r'.*default=("[^"]*"|-?[\d.e-]+|True|False|None)$', entries[name], re.M)
        if stated and ast.literal_eval(stated[1]) != parameters[name].default:
            found.append(f"{name} does not default to {stated[1]}")
        if "\n" not in entries[name] and " : " not in entries[name]:
            found.append(f"{name} is named but not described")
    return found


@pytest.mark.parametrize("value", list(public_objects()))
def test_each_parameter_is_documented(value):
    members = [(value.__name__, value), *(own_members(value) if inspect.isclass(value) else [])]
    assert [f"{name}: {fault}" for name, member in members for fault in faults(member)] == []


def test_shared_parameters_fill_the_gaps_in_the_order_of_the_signature():
    @shares_parameters("a, b : int\n    First.\nunused\n    No.", "a\n    Second.\nc\n    Second.")
    def function(c, b, a):
        """Summary.

        Parameters
        ----------
        b : str
            Its own.

        Returns
        -------
        int
        """

    assert function.__doc__ == (
        "Summary.\n\nParameters\n----------\nc\n    Second.\nb : str\n    Its own.\n"
        "a : int\n    First.\n\nReturns\n-------\nint"
    )
    assert faults(function) == []


def test_faults_are_found():
    def function(a, b=1):
        """Summary.

        Parameters
        ----------
        b : int, default=2
        c : int
        """

    assert faults(function) == [
        "a is not documented",
        "c is no parameter",
        "b does not default to 2",
    ]
