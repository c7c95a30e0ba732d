"""A model's trees: kept packed, ready to walk, and unpacked one at a time to be read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bitgrove._core.tree import predictor
from bitgrove._input import Schema
from bitgrove._lazy import cached_property
from bitgrove._state import Record
from bitgrove.tree._nodes import Nodes
from bitgrove.tree._packed import Packed, pack


@dataclass(frozen=True, eq=False)
class Grove(Record, Sequence[Nodes]):
    stored: list[Nodes | Packed]
    n_columns: int
    categorical: np.ndarray  # the columns that hold codes of unordered categories
    n_outputs: int
    # The output that each class belongs to. None in a regressor.
    output_of: np.ndarray | None

    @classmethod
    def of(
        cls,
        trees: Sequence[Nodes | Packed],
        schema: Schema,
        classes: list[np.ndarray] | None,
        n_outputs: int,
    ) -> "Grove":
        sizes = [len(labels) for labels in classes or ()]
        categorical = sorted(j for j, column in schema.types.items() if column.kind == "category")
        return cls(
            [pack(tree, n_outputs, sum(sizes)) for tree in trees],
            schema.n_columns,
            np.array(categorical, np.int64),
            n_outputs,
            np.repeat(np.arange(n_outputs, dtype=np.int32), sizes) if sizes else None,
        )

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, index: Any) -> Any:
        """The `Nodes` of one tree, made anew on each call; or, for a slice, a smaller grove."""
        if isinstance(index, slice):
            return self.take(range(len(self))[index])
        tree = self.stored[index]
        return tree.unpack() if isinstance(tree, Packed) else tree

    def take(self, numbers: Iterable[int]) -> "Grove":
        stored = [self.stored[t] for t in numbers]
        return Grove(stored, self.n_columns, self.categorical, self.n_outputs, self.output_of)

    @cached_property
    def width(self) -> int:
        """The numbers in one row's prediction: all outputs' classes, or the outputs."""
        return self.n_outputs if self.output_of is None else len(self.output_of)

    @cached_property
    def spreads_missing(self) -> bool:
        return isinstance(self.stored[0], Nodes) and self.stored[0].spreads_missing

    @cached_property
    def integrands(self) -> dict[bool, list[Any]]:
        """What SHAP values keep between calls, by whether the trees vote."""
        return {}

    @cached_property
    def walker(self) -> predictor.Walker:
        return predictor.Walker(
            self.stored, self.n_columns, self.categorical, self.width, self.output_of
        )


def find_leaves(tree: Nodes, source: Any, n_rows: int) -> np.ndarray:
    """The leaf of each row, in a tree that is no model's yet."""
    n_columns = len(source) if isinstance(source, list) else source.shape[1]
    leaves = np.empty((n_rows, 1), np.int64)
    walker = predictor.Walker([tree], n_columns, np.empty(0, np.int64), 1, None)
    walker.walk(source, 0, n_rows, leaves=leaves)
    return leaves[:, 0]
