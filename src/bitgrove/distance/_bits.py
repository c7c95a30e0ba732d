"""Sets as rows of packed bits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bitgrove._checks import require, require_array, require_within
from bitgrove._core.mixed import FORMULAS
from bitgrove._core.mixed import codes as kernel
from bitgrove._core.mixed.panels import to_panels
from bitgrove._lazy import cached_property
from bitgrove._memory import require_memory
from bitgrove._threads import blocks
from bitgrove.distance._metric import Items

# Up to this many items do not win back the time that it takes to lay targets out in panels.
FEW_ITEMS = 6
# Kernels count in 32 bits.
MAX_PLACES = 2**31
# A sparse matrix is spread out this many flags at a time.
_BLOCK_FLAGS = 1 << 20


@dataclass(frozen=True, eq=False)
class BitRows(Items):
    """Eight places a byte, and each set's size, which may count elements that have no place."""

    bits: np.ndarray
    sizes: np.ndarray

    def __len__(self) -> int:
        return len(self.bits)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.bits.take(rows, axis=0), self.sizes.take(rows))

    def check(self) -> None:
        n_rows, _ = require_array(self.bits, "the sets", np.uint8, None, None)
        require_array(self.sizes, "the sets' sizes", np.float64, n_rows)
        require_within(self.sizes, "a set's size", 0, 2**53)

    def check_width(self, n_columns: int) -> None:
        require(self.bits.shape[1] == -(-n_columns // 8), "the sets do not fit their places")


def pack(flags: Any) -> BitRows:
    """The rows of an array of booleans or bytes, or of a CSR matrix of ones."""
    n_rows, n_columns = flags.shape
    if n_columns >= MAX_PLACES:
        raise ValueError(f"Rows have {n_columns:,} columns, and the limit is {MAX_PLACES - 1:,}.")
    if isinstance(flags, np.ndarray):
        return BitRows(*kernel.pack(np.ascontiguousarray(flags).view(np.uint8)))
    require_memory(n_rows * n_columns // 4, f"{n_rows:,} sets as bits", "Pass them in batches.")
    flags, height = flags.astype(bool, copy=False), _BLOCK_FLAGS // (n_columns + 1) + 1
    parts = [pack(flags[start:stop].toarray()) for start, stop in blocks(n_rows, height)]
    return BitRows(
        np.vstack([part.bits for part in parts]), np.hstack([part.sizes for part in parts])
    )


class BitTargets:
    """Sets to measure by a name in `FORMULAS`. Hamming's fraction is of ``n_places``."""

    def __init__(self, formula: str, n_places: int, targets: BitRows) -> None:
        self.formula = FORMULAS[formula]
        self.n_places = n_places
        self.targets = targets

    def __len__(self) -> int:
        return len(self.targets)

    @cached_property
    def _panels(self) -> tuple[np.ndarray, np.ndarray]:
        panels = to_panels(self.targets.bits, kernel.PANEL_WIDTH)
        sizes = np.zeros(len(panels) * kernel.PANEL_WIDTH)
        sizes[: len(self)] = self.targets.sizes
        return panels, sizes

    def fill(
        self, items: BitRows, start: int, stop: int, out: np.ndarray, first_target: int = 0
    ) -> None:
        fill: Callable[..., None]
        if len(items) <= FEW_ITEMS:
            fill, others, sizes = (
                kernel.fill_few,
                self.targets.bits[first_target:],
                self.targets.sizes,
            )
        else:
            panels, sizes = self._panels
            fill, others = kernel.fill_bits, panels[first_target // kernel.PANEL_WIDTH :]
        rows = items.bits[start:stop], items.sizes[start:stop]
        fill(self.formula, *rows, others, sizes[first_target:], self.n_places, out)


def paired_bits(formula: str, n_places: int, a: BitRows, b: BitRows) -> np.ndarray:
    out = np.empty(len(a))
    kernel.paired_bits(FORMULAS[formula], a.bits, b.bits, a.sizes, b.sizes, n_places, out)
    return out


def seconds_per_bit_pair(a: BitRows) -> float:
    return 6e-10 + a.bits.shape[1] * 1.6e-11
