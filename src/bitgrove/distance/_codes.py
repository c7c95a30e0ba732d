"""Hamming's distance between rows of codes: flags, numbers, categories or characters."""

from dataclasses import dataclass, replace
from threading import Lock
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from bitgrove._checks import require, require_array, require_type
from bitgrove._core.mixed import FORMULAS
from bitgrove._core.mixed import codes as kernel
from bitgrove._core.mixed.panels import to_panels
from bitgrove._input import Schema, Table, read_like, read_table, require_dense
from bitgrove.distance._bits import (
    FEW_ITEMS,
    BitRows,
    BitTargets,
    pack,
    paired_bits,
    seconds_per_bit_pair,
)
from bitgrove.distance._metric import Items, Metric, Resolved, Targets

# The forms of a row, from the fastest to the one that can hold anything.
_BITS, _BYTES, _KEYS = range(3)
_NARROWED_TYPES = frozenset(map(np.dtype, ["u1", "i4", "i8", "f4", "f8"]))


@dataclass(frozen=True, eq=False)
class CodeRows(Items):
    """Rows in the narrowest form that holds them: `BitRows`, uint8, or int64 keys.

    A key is the bits of a float64, or the tick of a time or of a big integer.
    """

    values: Any
    n_columns: int

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray) -> Self:
        taken = self.values.take(rows) if self.form == _BITS else self.values.take(rows, axis=0)
        return type(self)(taken, self.n_columns)

    @property
    def form(self) -> int:
        if isinstance(self.values, BitRows):
            return _BITS
        return _BYTES if self.values.itemsize == 1 else _KEYS

    def widen(self, form: int, rows: slice = slice(None)) -> np.ndarray:
        """Some of the rows as bytes or keys."""
        if self.form == _BITS:
            values = np.unpackbits(self.values.bits[rows], 1, self.n_columns, "little")
        else:
            values = self.values[rows]
        return _to_keys(values) if form == _KEYS != self.form else values

    def check(self) -> None:
        if isinstance(self.values, BitRows):
            self.values.check_width(self.n_columns)
        else:
            require_array(self.values, "the codes", (np.uint8, np.int64), None, self.n_columns)


def _to_keys(numbers: np.ndarray) -> np.ndarray:
    # Adding zero turns -0.0 into 0.0.
    return np.add(numbers, 0.0, dtype=np.float64, order="C").view(np.int64)


def _narrow(numbers: np.ndarray) -> CodeRows:
    """Finite numbers in their narrowest form."""
    n_columns = numbers.shape[1]
    if numbers.dtype == bool:
        return CodeRows(pack(numbers), n_columns)
    dtype = numbers.dtype if numbers.dtype in _NARROWED_TYPES else np.int64
    codes = np.empty(numbers.shape, np.uint8)
    seen = kernel.narrow(np.ascontiguousarray(numbers, dtype).reshape(-1), codes.reshape(-1))
    if seen < 0:
        return CodeRows(_to_keys(numbers), n_columns)
    return CodeRows(codes if seen > 1 else pack(codes), n_columns)


class _CodeTargets:
    """They are packed in each form that items call for."""

    def __init__(self, metric: "HammingMetric", targets: CodeRows) -> None:
        self.formula = FORMULAS[metric.name]
        self.targets = targets
        self._panels: dict[int, np.ndarray] = {}
        self._lock = Lock()
        if targets.form == _BITS:
            self._bits = BitTargets(metric.name, targets.n_columns, targets.values)

    def __len__(self) -> int:
        return len(self.targets)

    def fill(
        self, items: CodeRows, start: int, stop: int, out: np.ndarray, first_target: int = 0
    ) -> None:
        form = max(items.form, self.targets.form)
        if form == _BITS:
            self._bits.fill(items.values, start, stop, out, first_target)
            return
        rows = items.widen(form, slice(start, stop))
        if len(items) <= FEW_ITEMS:
            others = self.targets.widen(form, slice(first_target, first_target + out.shape[1]))
            kernel.fill_few(self.formula, rows, None, others, None, items.n_columns, out)
            return
        with self._lock:
            if form not in self._panels:
                self._panels[form] = to_panels(self.targets.widen(form), kernel.PANEL_WIDTH)
        panels = self._panels[form][first_target // kernel.PANEL_WIDTH :]
        kernel.fill_codes(self.formula, rows, panels, out)


@dataclass(frozen=True, eq=False)
class HammingMetric(Metric):
    """On rows of `schema`, or without one on strings of `n_columns` characters."""

    formula: str
    n_columns: int
    schema: Schema | None

    triangle = True

    @property
    def name(self) -> str:
        return self.formula

    def read(self, X: Any, argument: str = "X") -> CodeRows:
        """A category that the schema lacks differs from all that it has."""
        return self.read_further(X, argument)[1]

    def with_items(self, X: Any, Y: Any) -> Resolved:
        metric, items = self.read_further(X, "X")
        return metric.with_others(items, Y)

    def with_others(self, items: CodeRows, Y: Any) -> Resolved:
        if Y is None:
            return self, items, items
        metric, others = self.read_further(Y, "Y")
        return metric, items, others

    def read_further(self, X: Any, argument: str) -> tuple[Self, CodeRows]:
        """The rows, and a metric that also knows their new categories."""
        if self.schema is None:
            return self, _narrow(_read_strings(X, self.n_columns, argument))
        require_dense(
            X, f"metric={self.name!r}, as it was set up on dense rows,", argument=argument
        )
        extend = not self.schema.is_numeric
        table = read_like(X, self.schema, f"metric={self.name!r}", extend, argument)
        metric = replace(self, schema=table.schema) if extend else self
        return metric, _read_table(table, self.name)

    def targets(self, items: CodeRows) -> Targets:
        return _CodeTargets(self, items)

    def paired(self, a: CodeRows, b: CodeRows) -> np.ndarray:
        form = max(a.form, b.form)
        if form == _BITS:
            return paired_bits(self.name, self.n_columns, a.values, b.values)
        counts = np.count_nonzero(a.widen(form) != b.widen(form), axis=1)
        return counts / (self.n_columns if self.name == "hamming" else 1)

    def seconds_per_pair(self, a: CodeRows, b: CodeRows) -> float:
        form = max(a.form, b.form)
        if form == _BITS:
            return seconds_per_bit_pair(a.values)
        return 5e-10 + self.n_columns * (6e-12 if form == _BYTES else 5e-11)

    def check(self) -> None:
        require(self.formula in ("hamming", "hamming_count"), "the metric is not Hamming's")
        fits = self.schema is None or self.schema.n_columns == self.n_columns
        require(fits and self.n_columns > 0, "the metric does not fit its columns")

    def check_items(self, items: Any) -> None:
        require_type(items, "the items", CodeRows)
        require(items.n_columns == self.n_columns, "the codes do not fit the columns")


def resolve_table(name: str, X: Any, Y: Any) -> Resolved:
    table = read_table(X)
    metric = HammingMetric(name, table.schema.n_columns, table.schema)
    return metric.with_others(_read_table(table, name), Y)


def resolve_strings(name: str, X: Any, Y: Any) -> Resolved:
    length = len(next(iter(X)))
    if not length:
        raise ValueError(f"X[0] is empty, but metric={name!r} needs at least one character.")
    return HammingMetric(name, length, None).with_items(X, Y)


def is_vector(X: Any) -> bool:
    """Whether X is a list, a 1-D array or a series."""
    return isinstance(X, list | tuple) or (len(getattr(X, "shape", ())) == 1 and not issparse(X))


def _read_strings(X: Any, length: int, argument: str) -> np.ndarray:
    """A matrix of code points, or of bytes."""
    if not is_vector(X) or not len(X):
        raise TypeError(f"{argument} must be a list of one or more strings, not {X!r:.60}.")
    strings: list[Any] = X.tolist() if isinstance(X, np.ndarray) else list(X)
    kind = bytes if isinstance(strings[0], bytes) else str
    if not all(issubclass(cls, kind) for cls in set(map(type, strings))):
        i = next(i for i, string in enumerate(strings) if not isinstance(string, kind))
        raise TypeError(
            f"{argument}[{i}] is {strings[i]!r:.60}, but strings are being compared. Replace or "
            "drop it."
        )
    if set(map(len, strings)) != {length}:
        i = next(i for i, string in enumerate(strings) if len(string) != length)
        raise ValueError(
            f"{argument}[{i}] has {len(strings[i])} characters, but Hamming's distance needs them "
            f"all to have {length}. Pad the strings, or use metric='levenshtein'."
        )
    if kind is bytes:
        return np.frombuffer(b"".join(strings), np.uint8).reshape(-1, length)
    text = "".join(strings).encode("utf-32-le", "surrogatepass")
    return np.frombuffer(text, "<i4").reshape(-1, length)


def _read_table(table: Table, name: str) -> CodeRows:
    if table.matrix is not None and table.matrix.dtype.kind != "f":
        return _narrow(table.matrix)
    # Categories and times are checked for gaps as the numbers that stand for them.
    schema = Schema(table.schema.n_columns, table.schema.names)
    plain = Table(
        schema, table.n_rows, table.matrix, None if table.matrix is not None else table.columns
    )
    numbers = plain.to_numeric(f"metric={name!r}")
    if not table.ticks:
        return _narrow(numbers)
    keys = _to_keys(numbers)
    for j, ticks in table.ticks.items():
        if (
            ticks.values.dtype == object
            and not 0 <= ticks.values.min() <= ticks.values.max() < 2**64
        ):
            raise ValueError(
                f"Column {schema.label(j)!r} holds integers past 64 bits, which metric={name!r} "
                "cannot compare. Convert it to a categorical type."
            )
        keys[:, j] = ticks.values.astype(np.uint64).view(np.int64)
    return CodeRows(keys, schema.n_columns)
