"""Distances between sets: rows of flags, sparse rows, or collections of any elements."""

from collections.abc import Set
from dataclasses import dataclass, replace
from itertools import chain, count, filterfalse
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from bitgrove._checks import require, require_array, require_type, require_within
from bitgrove._core.input.objects import factorize
from bitgrove._core.mixed import FORMULAS
from bitgrove._core.mixed import codes as kernel
from bitgrove._input import Schema, Table, read_like, read_table
from bitgrove._input.objects import is_missing
from bitgrove._input.schema import object_array
from bitgrove._lazy import cached_property
from bitgrove._threads import checkpoint
from bitgrove.distance._bits import (
    MAX_PLACES,
    BitRows,
    BitTargets,
    pack,
    paired_bits,
    seconds_per_bit_pair,
)
from bitgrove.distance._codes import is_vector, resolve_strings, resolve_table
from bitgrove.distance._metric import Items, Metric, Resolved, Targets, check_parameters
from bitgrove.distance._postings import Measure, SparseRows, SparseTargets

_HAMMING = ("hamming", "hamming_count")
SET_METRICS = (*_HAMMING, "jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
# From this share of the possible elements up, sets are measured faster as bits than by postings.
_PACKED_DENSITY = 0.03
# Up to this many values are compared in less time than it takes to read and pack two tables.
_SMALL_WORK = 200_000
_NEVER_MISSING = frozenset([bool, int, str, bytes])
_Collection = Set | str | bytes | list | tuple | np.ndarray


@dataclass(frozen=True, eq=False)
class SetMetric(Metric):
    """On the columns of a `schema`, or on a `vocabulary` of elements, whichever is not None.

    Items are `BitRows` if `packed`, and otherwise `SparseRows`. Hamming's fraction is of
    `n_places`, which stays as it was when the vocabulary grows.
    """

    formula: str
    schema: Schema | None
    vocabulary: np.ndarray | None
    n_places: int
    packed: bool

    @property
    def name(self) -> str:
        return self.formula

    @property
    def triangle(self) -> bool:
        return self.formula in (*_HAMMING, "jaccard", "rogerstanimoto", "sokalsneath")

    @property
    def measure(self) -> Measure:
        n_columns = self.n_places if self.vocabulary is None else len(self.vocabulary)
        return Measure(self.formula, n_columns, self.n_places)

    @cached_property
    def _numbers(self) -> dict[Any, int]:
        elements = [] if self.vocabulary is None else self.vocabulary.tolist()
        return dict(zip(elements, range(len(elements)), strict=True))

    def read(self, X: Any, argument: str = "X") -> Items:
        """An element that the vocabulary lacks counts in its set's size, and is in no other set."""
        if self.schema is not None:
            table = read_like(X, self.schema, f"metric={self.name!r}", argument=argument)
            return self.from_flags(_to_flags(table, self.name, argument), argument)
        flags, _ = _number_elements(X, self._numbers, argument)
        items = self.from_flags(flags[:, : len(self._numbers)], argument)
        return replace(items, sizes=np.diff(flags.indptr).astype(np.float64))

    def with_items(self, X: Any, Y: Any) -> Resolved:
        if self.schema is not None:
            return super().with_items(X, Y)
        metric, items, others = _resolve_collections(self.formula, X, Y, self._numbers)
        return replace(metric, n_places=self.n_places), items, others

    def from_flags(self, flags: Any, argument: str) -> Items:
        """The items for a boolean array, or for a CSR matrix of ones."""
        if self.packed:
            return pack(flags)
        return self.measure.read(flags if issparse(flags) else csr_array(flags), argument)

    def targets(self, items: Any) -> Targets:
        if self.packed:
            return BitTargets(self.formula, self.n_places, items)
        return SparseTargets(self.measure, items)

    def paired(self, a: Any, b: Any) -> np.ndarray:
        if self.packed:
            return paired_bits(self.formula, self.n_places, a, b)
        return self.measure.paired(a, b)

    def seconds_per_pair(self, a: Any, b: Any) -> float:
        return seconds_per_bit_pair(a) if self.packed else self.measure.seconds_per_pair(a, b)

    def check(self) -> None:
        require(
            self.formula.removesuffix("_similarity") in SET_METRICS, "the metric is not of sets"
        )
        require((self.schema is None) != (self.vocabulary is None), "the sets have no one source")
        require_within(self.n_places, "the number of places", 1, MAX_PLACES - 1)
        if self.schema is not None:
            require(self.schema.n_columns == self.n_places, "the places do not fit the columns")
        else:
            require_array(self.vocabulary, "the vocabulary", object, len(self._numbers))

    def check_items(self, items: Any) -> None:
        require_type(items, "the items", BitRows if self.packed else SparseRows)
        items.check_width(self.measure.n_columns)


def build(name: str, params: dict[str, Any], X: Any, Y: Any) -> Resolved:
    """The factory of `SET_METRICS`."""
    check_parameters(name, params)
    return _resolve(name, X, Y)


def build_similarity(name: str, params: dict[str, Any], X: Any, Y: Any) -> Resolved:
    """The factory of the Jaccard and Dice similarities."""
    check_parameters(name, params)
    return _resolve(f"{name}_similarity", X, Y)


def measure_small(name: str, X: np.ndarray, Y: np.ndarray, similarity: bool) -> np.ndarray | None:
    """All the results for two small arrays, or None if the general route must take them."""
    formula = FORMULAS.get(f"{name}_similarity" if similarity else name)
    if formula is None or not (X.ndim == Y.ndim == 2 and X.dtype == Y.dtype and X.dtype.isnative):
        return None
    if not (X.size and 0 < len(X) * len(Y) * (X.shape[1] + 16) <= _SMALL_WORK):
        return None
    out = np.empty((len(X), len(Y)))
    X, Y = np.ascontiguousarray(X), np.ascontiguousarray(Y)
    aligned = X.flags.aligned and Y.flags.aligned
    return out if aligned and kernel.measure_small(formula, X, Y, out) else None


def _resolve(formula: str, X: Any, Y: Any) -> Resolved:
    first = next(iter(X), None) if is_vector(X) else None
    if formula in _HAMMING and isinstance(first, str | bytes):
        return resolve_strings(formula, X, Y)
    if isinstance(first, Set | str | bytes) or (formula not in _HAMMING and _holds_words(X, first)):
        return _resolve_collections(formula, X, Y, {})
    if formula in _HAMMING and not issparse(X) and not issparse(Y):
        return resolve_table(formula, X, Y)
    table = read_table(X)
    flags = [_to_flags(table, formula, "X")]
    if Y is not None:
        other = read_like(Y, table.schema, f"metric={formula!r}", argument="Y")
        flags.append(_to_flags(other, formula, "Y"))
    return _resolve_flags(formula, table.schema, None, flags)


def _resolve_collections(formula: str, X: Any, Y: Any, known: dict[Any, int]) -> Resolved:
    flags, numbers = [], dict(known)
    for argument, collections in ({"X": X} if Y is None else {"X": X, "Y": Y}).items():
        part, new = _number_elements(collections, numbers, argument)
        flags.append(part)
        numbers |= new
    flags[0].resize((flags[0].shape[0], len(numbers)))
    return _resolve_flags(formula, None, object_array(numbers), flags)


def _resolve_flags(
    formula: str, schema: Schema | None, vocabulary: np.ndarray | None, flags: list[Any]
) -> Resolved:
    n_columns = flags[0].shape[1]
    packed = all(
        part.nnz >= _PACKED_DENSITY * part.shape[0] * n_columns for part in flags if issparse(part)
    )
    metric = SetMetric(formula, schema, vocabulary, max(n_columns, 1), packed)
    items = [metric.from_flags(part, name) for part, name in zip(flags, "XY", strict=False)]
    return metric, items[0], items[-1]


def _holds_words(X: Any, first: Any) -> bool:
    """Whether X is lists of strings, which cannot be rows of flags."""
    if not isinstance(first, list | tuple | np.ndarray):
        return False
    rows = (row for row in X if isinstance(row, list | tuple | np.ndarray) and np.iterable(row))
    return isinstance(next(chain.from_iterable(rows), None), str | bytes)


def _to_flags(table: Table, name: str, argument: str) -> Any:
    """Which values are not zero, as a boolean array or a CSR matrix of ones."""
    numbers = table.matrix
    if not isinstance(numbers, np.ndarray) or numbers.dtype.kind == "f":
        numbers = table.to_numeric(f"metric={name!r}", exact=False)
    values = numbers.data if issparse(numbers) else numbers
    flags = values.astype(bool, copy=False)
    if name in _HAMMING and (values != flags).any():
        raise ValueError(
            f"{argument} holds {values[values != flags][0]}, but with sparse input "
            f"metric={name!r} takes only 0 and 1. Convert the input with toarray(), or compare "
            f"{argument} != 0."
        )
    if not issparse(numbers):
        return flags
    has_zeros = not flags.all()
    ones = csr_array((flags, numbers.indices, numbers.indptr), numbers.shape, copy=has_zeros)
    if has_zeros:
        ones.eliminate_zeros()
    return ones


def _number_elements(X: Any, known: dict[Any, int], argument: str) -> tuple[Any, dict[Any, int]]:
    """A CSR matrix with a row for each collection, and the numbers that new elements got."""
    if not is_vector(X) or not len(X):
        raise TypeError(f"{argument} must be a list of one or more sets, not {X!r:.60}.")
    collections = list(X)
    if not all(issubclass(cls, _Collection) for cls in set(map(type, collections))):
        i = next(i for i, item in enumerate(collections) if not isinstance(item, _Collection))
        raise TypeError(
            f"{argument}[{i}] is {collections[i]!r:.60}, but sets are being compared. Replace it "
            "with a set, a list or a string, which may be empty."
        )
    try:
        elements: list[Any] = []
        for collection in collections:  # Unlike itertools.chain, a loop lets Ctrl-C in.
            elements.extend(collection)
        codes, distinct = factorize(elements, checkpoint)
    except TypeError as error:
        raise TypeError(f"The elements of {argument}'s sets must be hashable: {error}.") from None
    new = dict(zip(filterfalse(known.__contains__, distinct), count(len(known))))
    renumbered = np.array(list(map(known.get, distinct, map(new.get, distinct))), np.intp)
    starts = np.append([0], np.fromiter(map(len, collections), np.intp).cumsum())
    arrays = np.ones(len(codes), bool), renumbered.take(codes), starts
    flags = csr_array(arrays, (len(collections), len(known) + len(new)))
    flags.sum_duplicates()
    return flags, new


@kernel.counting_strings_first
def hamming_count(a: Any, b: Any) -> int:
    """The number of positions at which two sequences differ.

    Parameters
    ----------
    a, b : str, bytes, sequence or set
        Sequences must be equally long. Strings are compared by Unicode code point. For two sets,
        the result is the number of elements that only one has.

    Returns
    -------
    int

    See Also
    --------
    pairwise_distances : With ``metric="hamming_count"``, for many sequences at once.
    levenshtein : For strings of unequal length.

    Examples
    --------
    >>> hamming_count("toned", "roses")
    3
    >>> hamming_count([1, 0, 1, 1, 1, 0, 1], [1, 0, 0, 1, 0, 0, 1])
    2
    """
    if isinstance(a, Set) and isinstance(b, Set):
        return len(a ^ b)
    first, second = _to_vector(a, "a"), _to_vector(b, "b")
    if len(first) != len(second):
        raise ValueError(
            f"a has length {len(first)} and b has length {len(second)}, but Hamming's distance "
            "needs equal lengths. Pad the shorter, or use levenshtein."
        )
    return int(np.count_nonzero(first != second))


def _to_vector(values: Any, argument: str) -> np.ndarray:
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    if isinstance(values, str | bytes | list | tuple | range):
        vector = object_array(values)  # NumPy would turn numbers beside strings into strings.
    else:
        vector = np.asarray(values)
    kind = vector.dtype.kind
    if vector.ndim != 1 or (kind == "O" and vector.size and np.ndim(vector[0])):
        raise TypeError(
            f"{argument} must be a string or a flat sequence, not {values!r:.60}. For many "
            "sequences, use pairwise_distances with metric='hamming_count'."
        )
    types = set(map(type, values)) if kind == "O" else set()
    if kind in "fcMm" or not types <= _NEVER_MISSING:
        plain = types <= {*_NEVER_MISSING, float}
        gaps = vector != vector if plain else np.fromiter(map(is_missing, vector), bool)
        if gaps.any():
            raise ValueError(
                f"{argument}[{gaps.argmax()}] is missing, so it is neither equal nor different. "
                "Fill it in, or use metric='gower', which skips gaps."
            )
    return vector
