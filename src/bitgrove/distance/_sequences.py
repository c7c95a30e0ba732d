"""What strings and series share: items of unequal lengths, and blocks of distances between them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bitgrove._checks import require
from bitgrove._core.sequence import grid
from bitgrove._lazy import cached_property
from bitgrove.distance._metric import Items, Metric

# No sequence is as long as this window.
NO_WINDOW = 1 << 48
# With fewer targets than this, the kernels' lanes are better filled with the rows.
_FEW_TARGETS = 64


@dataclass(frozen=True, eq=False)
class Sequences(Items):
    """Sequences laid end to end in `values`, which has a row for each step."""

    values: np.ndarray
    lengths: np.ndarray

    def __post_init__(self) -> None:
        if self.lengths.ndim != 1 or self.lengths.dtype.kind != "i":
            raise ValueError("The lengths of the stored sequences are not a list of integers.")

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def spans(self) -> np.ndarray:
        """Each sequence's start and length. Kernels index with these, so they are checked."""
        spans = grid.find_spans(self.lengths.astype(np.int64, copy=False), len(self.values))
        if spans is None:
            raise ValueError("The lengths of the stored sequences do not match their values.")
        return spans

    @cached_property
    def mean_length(self) -> float:
        return len(self.values) / max(len(self), 1)

    def take(self, rows: np.ndarray) -> Self:
        starts, lengths = self.spans[rows].T
        steps = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
        return type(self)(self.values[steps + np.arange(len(steps))], lengths.copy())

    def check(self) -> None:
        require(self.spans[:, 1].sum() == len(self.values), "the sequences leave values over")


class SequenceMetric(Metric):
    """A metric whose kernels put one pair of sequences in each lane."""

    def fill(
        self, a: Any, a_spans: np.ndarray, b: Any, b_spans: np.ndarray, out: np.ndarray
    ) -> None:
        """Write float64 distances from some of ``a`` to some of ``b``, which go in the lanes."""
        raise NotImplementedError

    @property
    def reversed(self) -> "SequenceMetric":
        """The metric that gives the same distances with the arguments swapped."""
        return self

    def targets(self, items: Sequences) -> "_Targets":
        return _Targets(self, items)


@dataclass(frozen=True)
class _Targets:
    """Packing depends on the rows' alphabet or is cheap beside the work, so kernels do it."""

    metric: SequenceMetric
    items: Sequences

    def __len__(self) -> int:
        return len(self.items)

    def fill(
        self, items: Sequences, start: int, stop: int, out: np.ndarray, first_target: int = 0
    ) -> None:
        rows = items.spans[start:stop]
        targets = self.items.spans[first_target : first_target + out.shape[1]]
        if out.shape != (len(rows), len(targets)):
            raise ValueError(f"A block of shape {out.shape} reaches past the items or the targets.")
        exact = out if out.dtype == np.float64 else np.empty(out.shape)
        if len(targets) < min(len(rows), _FEW_TARGETS):
            self.metric.reversed.fill(self.items, targets, items, rows, exact.T)
        else:
            self.metric.fill(items, rows, self.items, targets, exact)
        if exact is not out:
            out[:] = exact


def as_list(X: Any) -> list[Any] | None:
    """The entries of a list, a 1-D array or a table of one column. Otherwise None."""
    if isinstance(X, list | tuple):
        return list(X)
    shape = getattr(X, "shape", None)
    if shape is not None and len(shape) != 1:
        if shape[1:] != (1,):
            return None
        if isinstance(X, np.ndarray):
            return X.ravel().tolist()
        import narwhals as nw  # Only here, so that importing bitgrove does not wait for it.

        frame = nw.from_native(X, eager_only=True, pass_through=True)
        return frame[:, 0].to_list() if isinstance(frame, nw.DataFrame) else None
    for method in ("tolist", "to_list", "to_pylist"):
        if hasattr(X, method):
            return getattr(X, method)()
    return None


def describe(X: Any) -> str:
    shape = getattr(X, "shape", None)
    return f"the {type(X).__name__} {X!r:.60}" if shape is None else f"of shape {shape}"
