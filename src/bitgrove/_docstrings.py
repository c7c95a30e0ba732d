"""Parameters that many functions share are documented once, and copied into their docstrings."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

Documented = TypeVar("Documented", bound=Callable[..., Any])

_HEADING = "Parameters\n----------\n"
# A section ends where the next heading starts.
_END = r"(?=\n\n[^\n]+\n-{3,}\n|\Z)"
_SECTION = re.compile(f"\n\n{_HEADING}(.*?){_END}", re.DOTALL)

_WEIGHTS = """
sample_weight : array-like of shape (n_samples,), optional
    How much each row counts. Negative weights are refused."""
IGNORED_TARGET = """
y : ignored
    Accepted so that the estimator fits in a pipeline."""
_UNSUPERVISED = IGNORED_TARGET + _WEIGHTS

NUMERIC_ROWS = f"""X : array, data frame or sparse matrix of shape (n_samples, n_features)
    Finite numbers.{_UNSUPERVISED}"""
DENSE_ROWS = f"""X : array or data frame of shape (n_samples, n_features)
    Finite numbers.{_UNSUPERVISED}"""
MIXED_ROWS = f"""X : table of shape (n_samples, n_features)
    Any dense table. It may hold strings, categories, times and missing values.{_UNSUPERVISED}"""
ITEMS = f"""X : table, or sequence of sets, strings or series
    Whatever ``metric`` measures. For "precomputed", the matrix of distances.{_UNSUPERVISED}"""
LABELLED_ROWS = f"""X : table of shape (n_samples, n_features)
    An array, a data frame, a list of rows or of dicts, or a sparse matrix. It may hold strings,
    categories, times and missing values.
y : array-like of shape (n_samples,) or (n_samples, n_outputs)
    The class or the number to predict for each row, matched by position.{_WEIGHTS}"""
NEW_ROWS = f"""X : table, or sequence of items
    Input of the kind that ``fit`` took. Named columns are matched by name.{_UNSUPERVISED}"""
DASK_ROWS = """X : Dask array or data frame of shape (n_samples, n_features)
    The rows, in partitions of any length.
y, sample_weight : Dask collection or array-like
    The targets and the weights, matched to the rows by position."""
CHECK_INPUT = """check_input : bool, default=True
    Accepted as in scikit-learn. Input is always checked."""


def shares_parameters(*sources: Any) -> Callable[[Documented], Documented]:
    """Complete a docstring's Parameters section, and put it in the order of the signature.

    A parameter that the docstring leaves out is taken from the first source that has it. A source
    is a function, a class, or the text of some entries.
    """

    def complete(target: Documented) -> Documented:
        if not target.__doc__:  # Python was started with -OO.
            return target
        entries: dict[str, str] = {}
        for source in (*reversed(sources), target):
            entries |= parameter_entries(source)
        names = inspect.signature(target).parameters
        section = "\n".join(entries[name] for name in names if name in entries)
        text = _SECTION.sub("", inspect.cleandoc(target.__doc__))
        introduction, rest = re.split(_END, text, maxsplit=1)
        target.__doc__ = f"{introduction}\n\n{_HEADING}{section}{rest}"
        return target

    return complete


def parameter_entries(source: Any) -> dict[str, str]:
    """The numpydoc entry of each parameter. One that names several is repeated for each."""
    if not isinstance(source, str):
        section = _SECTION.search(inspect.cleandoc(source.__doc__ or ""))
        source = section[1] if section else ""
    return {
        name.lstrip("*"): name + rest.rstrip()
        for names, rest in re.findall(r"^([\w*]+(?:, [\w*]+)*)(.*(?:\n+ .*)*)", source, re.M)
        for name in names.split(", ")
    }
