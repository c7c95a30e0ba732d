"""Levenshtein distance between strings."""

import math
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from bitgrove._checks import require_array, require_type
from bitgrove._core.sequence import edits, grid
from bitgrove._lazy import cached_property
from bitgrove._threads import checkpoint
from bitgrove.distance._metric import Resolved, check_parameters
from bitgrove.distance._sequences import NO_WINDOW, SequenceMetric, Sequences, as_list, describe

_LARGEST_COST = 1e100
# Two lists of this size are compared in well under a millisecond.
_FEW_WORDS, _FEW_CHARACTERS = 256, 4096


@dataclass(frozen=True, eq=False)
class Strings(Sequences):
    """Strings as uint32 code points."""

    @cached_property
    def codes(self) -> np.ndarray:
        """The values, checked because the bit-parallel kernels index tables with them."""
        if self.values.max(initial=0) > 0x10FFFF:
            raise ValueError("The stored strings hold numbers that are not code points.")
        return self.values

    @cached_property
    def numbers(self) -> np.ndarray:
        """The values as the kernel for any costs reads them."""
        return self.values.astype(np.float64).reshape(-1, 1)


@dataclass(frozen=True, eq=False)
class LevenshteinMetric(SequenceMetric):
    """The cost of the cheapest edits that turn an item into a target, up to `cutoff` + 1."""

    cutoff: float
    insertion: float
    deletion: float
    substitution: float

    name = "levenshtein"

    def __post_init__(self) -> None:
        if not self.cutoff >= 0:
            raise ValueError(f"cutoff must be 0 or more, or None for none, not {self.cutoff:g}.")
        if not all(0 <= cost <= _LARGEST_COST for cost in self.costs):
            raise ValueError(f"costs must be from 0 to {_LARGEST_COST:g}, not {self.costs}.")

    @property
    def costs(self) -> tuple[float, float, float]:
        return self.insertion, self.deletion, self.substitution

    @property
    def symmetric(self) -> bool:
        return self.insertion == self.deletion

    @property
    def triangle(self) -> bool:
        return self.symmetric

    @property
    def reversed(self) -> "LevenshteinMetric":
        if self.symmetric:
            return self
        return replace(self, insertion=self.deletion, deletion=self.insertion)

    @property
    def bit_parallel(self) -> bool:
        """Whether all edits cost the same, or no substitution is ever worth making."""
        insertion, deletion, substitution = self.costs
        return insertion == deletion == substitution or substitution >= insertion + deletion

    def read(self, X: Any, argument: str = "X") -> Strings:
        strings = as_list(X)
        if strings is None:
            raise TypeError(
                f"metric='levenshtein' needs a list or one column of strings, but {argument} is "
                f"{describe(X)}. Select the column, or put a single string in a list."
            )
        if not strings:
            raise ValueError(f"{argument} is empty, and at least one string is needed.")
        if isinstance(strings[0], list | tuple):
            strings = [row[0] if _is_row_of_one(row) else row for row in strings]
        encoded = edits.encode(strings)
        if isinstance(encoded, int):
            raise _not_a_string(strings[encoded], f"Item {encoded} of {argument}")
        return Strings(*encoded)

    def fill(
        self, a: Strings, a_spans: np.ndarray, b: Strings, b_spans: np.ndarray, out: np.ndarray
    ) -> None:
        self._run("fill", a, a_spans, b, b_spans, out)

    def paired(self, a: Strings, b: Strings) -> np.ndarray:
        out = np.empty(min(len(a), len(b)))
        self._run("paired", a, a.spans, b, b.spans, out)
        return out

    def _run(
        self,
        function: str,
        a: Strings,
        a_spans: np.ndarray,
        b: Strings,
        b_spans: np.ndarray,
        out: np.ndarray,
    ) -> None:
        ceiling = self.cutoff + 1
        if self.bit_parallel:
            kernel = getattr(edits, function)
            kernel(a.codes, a_spans, b.codes, b_spans, out, self.costs, ceiling, checkpoint)
        else:
            # Each step further from the diagonal costs an insertion and a deletion.
            window = int(min(ceiling / (self.insertion + self.deletion), NO_WINDOW)) + 2
            kernel = getattr(grid, function)
            kernel(a.numbers, a_spans, b.numbers, b_spans, out, window, self.costs, checkpoint)
            np.minimum(out, ceiling, out=out)

    def seconds_per_pair(self, a: Strings, b: Strings) -> float:
        per_cell = 8e-12 if self.bit_parallel else 2e-10
        # Putting a string in a lane is paid for once, so it counts when there are few on one side.
        packing = 1e-9 * (a.mean_length + b.mean_length) / max(min(len(a), len(b)), 1)
        return 5e-10 + packing + per_cell * (a.mean_length + 1) * (b.mean_length + 1)

    def check_items(self, items: Any) -> None:
        require_type(items, "the items", Strings)
        require_array(items.codes, "the characters", np.uint32, None)


def _is_row_of_one(row: Any) -> bool:
    return isinstance(row, list | tuple) and len(row) == 1


def _not_a_string(value: Any, where: str) -> Exception:
    is_nan = isinstance(value, float | np.floating) and math.isnan(value)
    if value is None or is_nan or type(value).__name__ in ("NAType", "NaTType"):
        return ValueError(
            f"{where} is missing ({value!r}), and levenshtein needs a string. Drop the gaps, or "
            "fill them with ''."
        )
    way_out = "Decode it first." if isinstance(value, bytes) else "Convert it to text first."
    return TypeError(
        f"{where} is the {type(value).__name__} {value!r:.60}, and levenshtein needs a string. "
        + way_out
    )


def _to_float(number: Any) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _make_metric(cutoff: Any = None, costs: Any = None) -> LevenshteinMetric:
    if cutoff is not None and (isinstance(cutoff, bool) or not isinstance(cutoff, Real)):
        raise TypeError(f"cutoff must be a number or None, not {cutoff!r:.60}.")
    listed = [1, 1, 1] if costs is None else as_list(costs)
    if listed is None or len(listed) != 3 or not all(isinstance(cost, Real) for cost in listed):
        raise TypeError(
            f"costs must be three numbers (insertion, deletion, substitution), not {costs!r:.60}."
        )
    numbers = [math.inf if cutoff is None else cutoff, *listed]
    return LevenshteinMetric(*map(_to_float, numbers))


def build(name: str, params: dict[str, Any], X: Any, Y: Any) -> Resolved:
    check_parameters(name, params, "cutoff", "costs")
    return _make_metric(**params).with_items(X, Y)


def measure_few_words(X: list[Any], Y: list[Any]) -> np.ndarray | None:
    """All the plain distances for two short lists, or None if the general route must take them."""
    if not (0 < len(X) <= _FEW_WORDS and 0 < len(Y) <= _FEW_WORDS):
        return None
    sides: list[Any] = []
    for strings in X, Y:
        encoded = edits.encode(strings.copy())
        if isinstance(encoded, int) or len(encoded[0]) > _FEW_CHARACTERS:
            return None
        sides.append((encoded[0], grid.find_spans(encoded[1], len(encoded[0]))))
    (x, x_spans), (y, y_spans) = sides
    out = np.empty((len(X), len(Y)))
    edits.fill(x, x_spans, y, y_spans, out, (1.0, 1.0, 1.0), math.inf, checkpoint)
    return out


def levenshtein(
    a: str,
    b: str,
    cutoff: float | None = None,
    costs: tuple[float, float, float] | None = None,
) -> float:
    """The fewest insertions, deletions and substitutions that turn one string into another.

    Characters are Unicode code points, compared as they are: case is not folded, and accents are
    not normalised. For many strings, pass ``metric="levenshtein"`` to `pairwise_distances`.

    Parameters
    ----------
    a, b : str
        Strings of any length.
    cutoff : float, optional
        The largest distance of interest. The result is ``min(distance, cutoff + 1)``, which is
        much quicker to find for long strings.
    costs : (float, float, float), optional
        What an insertion, a deletion and a substitution cost. Each is 1 by default.

    Returns
    -------
    int or float
        An int, unless a cost or the cutoff is a float.

    Examples
    --------
    >>> levenshtein("kitten", "sitting")
    3
    >>> levenshtein("我樂了", "我怒了", costs=(1, 1, 2))
    2
    """
    # One pair takes less time than checking it in Python, so the kernels take the usual cases.
    if (distance := edits.measure(a, b, cutoff, costs)) is not None:
        return distance
    if (distance := grid.measure(a, b, cutoff, costs)) is not None:
        return distance
    for argument, string in (("a", a), ("b", b)):
        if not isinstance(string, str):
            raise _not_a_string(string, f"Argument {argument}")
    metric = _make_metric(cutoff, costs)
    distance = float(metric.paired(metric.read([a]), metric.read([b]))[0])
    given = [0 if cutoff is None else cutoff, *(() if costs is None else costs)]
    return int(distance) if all(isinstance(number, Integral) for number in given) else distance
