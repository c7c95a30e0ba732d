"""The protocol that every metric follows, and that every user of ``metric=`` builds on.

``_vocabulary.resolve`` gives a `Metric` and the `Items` that it read. The metric packs items once
into `Targets`, which fill blocks of distances. ``_blocks`` walks those blocks on a pool::

    metric, items, _ = resolve("minkowski", {"p": 3}, X)
    targets = metric.targets(items.take(medoids))
    out = np.empty((len(items), len(targets)), metric.dtype)
    targets.fill(items, 0, len(items), out)

Metrics and items are records, so a fitted model may store them. Targets are not.
"""

from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from bitgrove._checks import FLOATS, require, require_array
from bitgrove._state import Record

# A block of distances starts at a multiple of this many targets, so they may be packed in panels.
TARGET_STEP = 64


class Items(Record):
    """Validated things to measure: rows, strings, sets or series. Subclasses are dataclasses."""

    def __len__(self) -> int:
        raise NotImplementedError

    def take(self, rows: np.ndarray) -> Self:
        """A copy of the items at an array of positions, which may repeat."""
        raise NotImplementedError

    def take_targets(self, rows: np.ndarray) -> Self:
        """Like `take`, for items that will only be measured against."""
        return self.take(rows)


@dataclass(frozen=True, eq=False)
class DenseRows(Items):
    """A C-contiguous matrix in the metric's type and terms: scaled, whitened or normalised.

    It may be the caller's array, so never write to it.
    """

    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.values.take(rows, axis=0))

    def check(self) -> None:
        require_array(self.values, "the rows", FLOATS, None, None)


class Targets(Protocol):
    """Items packed to be measured against, by any number of threads at once."""

    def __len__(self) -> int: ...

    def fill(
        self, items: Any, start: int, stop: int, out: np.ndarray, first_target: int = 0
    ) -> None:
        """Set ``out[i, j]`` to the distance from item ``start + i`` to target ``first_target + j``.

        ``out`` has the metric's dtype and ``stop - start`` rows, and its width says how many
        targets to measure. Each row is contiguous, but they may lie any distance apart, as in a
        slice of a larger matrix. ``first_target`` is a multiple of `TARGET_STEP`. Kernels release
        the GIL, and a distance's bits do not depend on the block that it is in.
        """


class Metric(Record):
    """A distance with its parameters frozen. Subclasses are frozen dataclasses.

    A subclass gives `name`, and any attribute whose default is wrong for it, as a class variable
    or a property. Its fields hold only arrays, plain values and records, so not a dtype object.

    Attributes
    ----------
    name : str
        Its name in the vocabulary, never an alias; or "callable".
    dtype : numpy.dtype
        Of the distances: float32 or float64. Later input is read into this type too.
    symmetric : bool
        Whether d(x, y) = d(y, x), so that half of a square matrix can be copied.
    triangle : bool
        Whether it is symmetric and obeys the triangle inequality, up to rounding.
    minkowski_p : float or None
        If not None, items are `DenseRows`, and the distance is the p-norm of the difference of
        their values, with 1 <= p <= inf. A spatial tree can then serve the metric.
    squared_factor : float or None
        If not None, items are `DenseRows`, and the distance is this many times the squared
        Euclidean distance of their values.
    """

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float64)

    @property
    def symmetric(self) -> bool:
        return True

    @property
    def triangle(self) -> bool:
        return False

    @property
    def minkowski_p(self) -> float | None:
        return None

    @property
    def squared_factor(self) -> float | None:
        return None

    def read(self, X: Any, argument: str = "X") -> Items:
        """Validate a user's input, which errors call ``argument``."""
        raise NotImplementedError

    def targets(self, items: Any) -> Targets:
        """Pack items that this metric read."""
        raise NotImplementedError

    def paired(self, a: Any, b: Any) -> np.ndarray:
        """The distance from each item of ``a`` to the one in its place in ``b``, as many."""
        raise NotImplementedError

    def seconds_per_pair(self, a: Any, b: Any) -> float:
        """Roughly how long one thread takes for one distance in a block of ``a`` against ``b``."""
        raise NotImplementedError

    def with_items(self, X: Any, Y: Any) -> "Resolved":
        """What a factory returns, if it has not read its inputs already."""
        items = self.read(X)
        return self, items, items if Y is None else self.read(Y, "Y")

    def check_items(self, items: Any) -> None:
        """Raise unless restored items, each sound by itself, are such as `read` gives."""
        raise NotImplementedError


# A metric, the items of X, and those of Y. Without Y, the last two are the same object.
Resolved = tuple[Metric, Any, Any]


class TypedMetric(Metric):
    """A metric that takes its dtype from its input. Subclasses have the field ``type_name``."""

    type_name: str

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.type_name)

    def check(self) -> None:
        require(self.type_name in ("float32", "float64"), f"distances cannot be {self.type_name!r}")


def check_parameters(name: str, params: dict[str, Any], *allowed: str) -> None:
    """Refuse a parameter that the metric does not have."""
    for key in params:
        if key not in allowed:
            takes = f"only {', '.join(allowed)}" if allowed else "no parameters"
            raise TypeError(f"metric={name!r} takes {takes}, but {key}= was given. Leave it out.")
