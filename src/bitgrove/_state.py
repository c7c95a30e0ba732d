"""The state protocol: a fitted model as NumPy arrays and plain values.

An estimator names its fitted attributes once, in ``_fitted``. Their values are arrays, plain
values, containers of those, or records: frozen dataclasses that derive from `Record`.

Pickle and model files carry the same state, and both check it on the way in: each field and
attribute against its annotation, then each record by its `check`, then the whole by
``_check_state``.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import lru_cache
from inspect import get_annotations, signature
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils._param_validation import validate_parameter_constraints

from bitgrove import _migrations
from bitgrove._checks import require, require_type
from bitgrove._interrupt import interruptible
from bitgrove._threads import checkpoint

_RECORD_KEY = "__record__"
_SCALARS = frozenset([str, int, float, bool, bytes, type(None)])
# What code raises when it is given values of the wrong kind.
_FAULTS = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


class Record:
    """The base of dataclasses that may be part of a fitted state. Their names are stored."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    by_name: ClassVar[dict[str, type["Record"]]] = {}

    def __init_subclass__(cls) -> None:
        Record.by_name[cls.__name__] = cls

    def check(self) -> None:
        """Raise unless the restored fields fit each other. Records among them are checked."""


class DamagedStateError(ValueError):
    """A stored state is not one that a fit could have left."""


@contextmanager
def reporting_damage(subject: str) -> Iterator[None]:
    """Turn whatever goes wrong while stored values are read into one kind of error."""
    try:
        yield
    except (DamagedStateError, _migrations.NewerFormatError):
        raise
    except _FAULTS as error:
        fault = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        raise DamagedStateError(
            f"{subject} is damaged: {fault[:300].rstrip('.')}. Use another copy, or fit it again."
        ) from error


def to_plain(value: Any) -> Any:
    """Replace every record in ``value`` with a dict."""
    if isinstance(value, Record):
        items = {field.name: to_plain(getattr(value, field.name)) for field in fields(value)}
        return {_RECORD_KEY: type(value).__name__, **items}
    if type(value) is dict:
        if _RECORD_KEY in value:  # A user's column may have any name.
            return {_RECORD_KEY: None, "items": to_plain(list(value.items()))}
        return {key: to_plain(item) for key, item in value.items()}
    return type(value)(map(to_plain, value)) if _may_hold_records(value) else value


def from_plain(value: Any) -> Any:
    """Undo `to_plain`, and check each record."""
    if type(value) is not dict:
        return type(value)(map(from_plain, value)) if _may_hold_records(value) else value
    items = {key: from_plain(item) for key, item in value.items()}
    if _RECORD_KEY not in items:
        return items
    name = items.pop(_RECORD_KEY)
    return dict(items["items"]) if name is None else _restore_record(Record.by_name[name], items)


def _may_hold_records(value: Any) -> bool:
    return type(value) in (list, tuple) and not _SCALARS.issuperset(map(type, value))


def _restore_record(cls: type[Record], items: dict[str, Any]) -> Record:
    require(is_dataclass(cls), f"{cls.__name__} is only a base of records")
    for field in fields(cls):
        require_type(items[field.name], field.name, field.type)
    record = cls(**items)
    record.check()
    return record


def _attribute_types(cls: type) -> dict[str, Any]:
    bases = [base for base in reversed(cls.__mro__) if issubclass(base, Stateful)]
    return {name: hint for base in bases for name, hint in get_annotations(base).items()}


def _read_defaults(cls: Any) -> dict[str, Any]:
    parameters = signature(cls.__init__).parameters
    return {name: parameters[name].default for name in super(Stateful, cls)._get_param_names()}


# Reading a signature can outlast a small fit, and scikit-learn does it on every call.
_parameter_defaults: Callable[[Any], dict[str, Any]] = lru_cache(256)(_read_defaults)


class Stateful(BaseEstimator):
    """An estimator whose fitted state is set, read and stored as one piece."""

    # The attributes that `fit` may set. The first is set by every fit.
    _fitted: ClassVar[tuple[str, ...]]
    # Cached properties derived from them. They are dropped on a refit and never stored.
    _derived: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, **options: Any) -> None:
        """Make `fit` interruptible. A user's own code, and Dask's, stay on the calling thread."""
        if "fit" in vars(cls) and re.match(r"bitgrove\.(?!dask)", cls.__module__):
            cls.fit = interruptible(cls.fit)
        super().__init_subclass__(**options)

    @classmethod
    def _get_param_names(cls) -> list[str]:
        return list(_parameter_defaults(cls))

    def _validate_params(self) -> None:
        """Our own defaults are valid, and are not checked. A user's subclass may have others."""
        if not type(self).__module__.startswith("bitgrove."):
            super()._validate_params()
            return
        changed = {
            name: value
            for name, default in _parameter_defaults(type(self)).items()
            if (value := getattr(self, name)) is not default
        }
        validate_parameter_constraints(self._parameter_constraints, changed, type(self).__name__)

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted[0] in vars(self)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def _get_fitted(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self._fitted if name in vars(self)}

    def _set_fitted(self, **state: Any) -> None:
        """Replace the whole fitted state. As the last step of `fit`, a failure changes nothing."""
        if undeclared := state.keys() - self._fitted:
            raise ValueError(f"{type(self).__name__} has no fitted state {sorted(undeclared)}.")
        checkpoint()  # A fit that its caller has given up must not finish.
        self.__dict__ = self._get_settings() | state

    def _get_settings(self) -> dict[str, Any]:
        """The parameters, and whatever scikit-learn or the user has attached."""
        learned = self._fitted + self._derived
        return {name: value for name, value in vars(self).items() if name not in learned}

    def _check_state(self) -> None:
        """Raise unless the restored attributes fit each other. An override calls this first.

        Parameters may have been set to anything since the fit, so they say nothing of the state.
        """

    def _restore_fitted(self, fitted: dict[str, Any]) -> None:
        """As `_set_fitted`, for a state that is not trusted."""
        annotations = _attribute_types(type(self))
        for name, value in fitted.items():
            require_type(value, name, annotations.get(name, Any))
        if fitted:
            require(self._fitted[0] in fitted, f"{self._fitted[0]} is missing")
            trial = object.__new__(type(self))
            trial.__dict__ = self._get_settings()
            Stateful._set_fitted(trial, **fitted)  # An override may call kernels.
            trial._check_state()
        self._set_fitted(**fitted)

    def __copy__(self) -> Self:
        """The state is shared, so it needs no checking."""
        twin = object.__new__(type(self))
        twin.__dict__ = self._get_settings()
        twin._set_fitted(**self._get_fitted())
        return twin

    def __getstate__(self) -> dict[str, Any]:
        settings, fitted = to_plain(self._get_settings()), to_plain(self._get_fitted())
        return {"format": _migrations.FORMAT, "settings": settings, "fitted": fitted}

    def __setstate__(self, state: dict[str, Any]) -> None:
        with reporting_damage(f"The stored {type(self).__name__}"):
            state = _migrations.upgrade(type(self), state)
            self.__dict__.update(from_plain(state["settings"]))
            self._restore_fitted(from_plain(state["fitted"]))
