"""The time limit of searches whose worst case is exponential."""

from collections.abc import Callable
from math import inf
from numbers import Real
from time import monotonic
from typing import Any

DEFAULT_SECONDS = 10.0


class SearchTimeout(TimeoutError):
    """An exact search ran out of time.

    Attributes
    ----------
    lower, upper : float or None
        What the distance is known to lie between. None for isomorphism.
    mapping : dict or None
        The best match found, from nodes of the first graph to nodes of the second.
    """

    lower: float | None = None
    upper: float | None = None
    mapping: dict[Any, Any] | None = None

    def _note_progress(self, lower: float, upper: float, mapping: dict[Any, Any]) -> None:
        self.lower, self.upper, self.mapping = lower, upper, mapping
        self.args = (
            f"{self.args[0]} The distance is from {lower:g} to {upper:g}: see this error's lower, "
            "upper and mapping.",
        )


def start_clock(time_limit: Any) -> Callable[[], None]:
    """A function that raises `SearchTimeout` once ``time_limit`` seconds have passed."""
    if time_limit is not None and not (isinstance(time_limit, Real) and float(time_limit) > 0):
        raise ValueError(f"time_limit must be seconds above 0, or None, not {time_limit!r}.")
    deadline = inf if time_limit is None else monotonic() + float(time_limit)

    def check_time() -> None:
        if monotonic() > deadline:
            raise SearchTimeout(
                f"The search did not finish in time_limit={time_limit} seconds. Raise the limit, "
                "or pass None for none."
            )

    return check_time
