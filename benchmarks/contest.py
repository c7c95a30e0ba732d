"""The terms of a comparison.

A *workload* is one job on one data set. A *contestant* is a function
``(data, threads, **options) -> Trial`` that does the imports and conversions, which are not timed.
Contestants whose names begin with "bitgrove" are ours, and the others are peers.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

OURS = "bitgrove"


class Unavailable(Exception):
    """A data set or a contestant cannot take part. The message gives the reason."""


def require(module: str):
    """Import a contestant's module, or withdraw the contestant if it is not installed."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise Unavailable(f"{error.name} is not installed") from error


@dataclass(frozen=True)
class Trial:
    """The call to time, and functions that read its result outside the timing."""

    run: Callable[[], Any]
    # It may raise Unavailable, if the result shows that the wrong work was timed.
    quality: Callable[[Any], float] | None = None
    # A count that has to be equal for all contestants, such as iterations.
    steps: Callable[[Any], int] | None = None
    # An external program reports its own seconds, so that its start-up is left out.
    seconds: Callable[[Any], float] | None = None


@dataclass(frozen=True)
class Group:
    """Workloads that share a table in the report, and the speed-ups they have to reach."""

    key: str
    title: str
    quality: str
    floor: float
    mean_floor: float | None = None
    threads: int | None = None
    # From the data, the bytes that bitgrove may use beyond scikit-learn's peak.
    spare_memory: Callable[[Any], int] | None = None


@dataclass(frozen=True)
class Workload:
    """One row of the report. The data that ``load`` returns and the contestants must pickle."""

    group: Group
    label: str
    load: Callable[[], Any]
    contestants: dict[str, Callable[..., Trial]]
    options: dict[str, Any] = field(default_factory=dict)
    threads: int | None = None

    @property
    def name(self) -> str:
        return f"{self.group.key}/{self.label}"

    def count_threads(self, offered: int) -> int:
        return self.threads or self.group.threads or offered

    def on_one_thread(self) -> "Workload":
        return replace(self, label=f"{self.label}-1thread", threads=1)


def refuse_fallback(model) -> None:
    """scikit-learn-intelex silently hands some fits to scikit-learn, and then has no own model."""
    if type(model).__module__.startswith("sklearnex") and not hasattr(model, "_onedal_estimator"):
        raise Unavailable("it fell back to scikit-learn")
