"""Walking the distances from items to targets a block at a time, on a pool."""

from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np

from bitgrove._core.distance.points import load_kernel
from bitgrove._memory import require_memory
from bitgrove._threads import INLINE_SECONDS, TASK_SECONDS, Pool, blocks, check_n_jobs
from bitgrove.distance._metric import TARGET_STEP, Items, Metric, Targets

# A block of distances stays in the second-level cache.
_BLOCK_PAIRS = 1 << 16
_BLOCK_TARGETS = 1024
# A block that is stored is larger, but still in the cache when it is copied.
_STORED_PAIRS = 1 << 21
_CONDENSED_PAIRS = 1 << 17
_WHOLE_TILES = 24  # A multiple of every tile's height.
_TALL_BLOCK = 3 * TARGET_STEP
# Copying a distance across the diagonal takes about this long.
_MIRROR_SECONDS = 1.2e-9
# A pair that takes longer outweighs the cost of copying its items, or of one more block.
SLOW_SECONDS = 3e-7

_Fill = Callable[[np.ndarray], None]


def total_seconds(metric: Metric, items: Items, others: Items) -> float:
    """Roughly how long one thread takes for all pairs: the estimate that a `Pool` asks for."""
    return len(items) * len(others) * metric.seconds_per_pair(items, others)


def block_shape(seconds: float, n_targets: int, whole_rows: bool = False) -> tuple[int, int]:
    """The most rows and targets in a block, if one distance takes ``seconds``."""
    n_pairs = min(_BLOCK_PAIRS, int(TASK_SECONDS / seconds))
    width = min(_BLOCK_TARGETS, max(n_pairs // TARGET_STEP, 1) * TARGET_STEP)
    width = max(n_targets if whole_rows else min(width, n_targets), 1)
    height = max(n_pairs // width, 16 if 16 * width * seconds < TASK_SECONDS else 1)
    return height, width


def walk_blocks(
    metric: Metric,
    items: Items,
    others: Items,
    consume: Callable[[int, int, np.ndarray], object],
    pool: Pool,
    *,
    whole_rows: bool = False,
    targets: Targets | None = None,
) -> None:
    """Call ``consume(start, first_target, block)`` for blocks that cover every pair once.

    ``block[i, j]`` is the distance from item ``start + i`` to other ``first_target + j``. It is
    C-contiguous, may be overwritten, and lasts for the call only. All the blocks of a row come to
    one thread, from left to right, and are cut at the same targets for any number of threads.

    With ``whole_rows`` a block spans all of ``others``. ``targets`` saves packing them again.
    """
    packed = metric.targets(others) if targets is None else targets
    seconds = metric.seconds_per_pair(items, others)
    height, width = block_shape(seconds, len(others), whole_rows)

    def walk(first_row: int, last_row: int) -> None:
        memory = np.empty(min(height, last_row - first_row) * width, metric.dtype)
        for start in range(first_row, last_row, height):
            stop = min(start + height, last_row)
            for first, last in blocks(len(others), width):
                pool.checkpoint()
                block = memory[: (stop - start) * (last - first)].reshape(stop - start, -1)
                packed.fill(items, start, stop, block, first)
                consume(start, first, block)

    pool.map_ranges(walk, len(items), len(items) * len(others) * seconds)


def new_matrix(shape: tuple[int, ...], dtype: np.dtype, way_out: str) -> np.ndarray:
    """An empty result, unless it cannot fit in memory."""
    n_values = prod(shape)
    require_memory(n_values * dtype.itemsize, f"{n_values:,} distances", way_out)
    return np.empty(shape, dtype)


def full_matrix(
    metric: Metric, items: Items, others: Items, n_jobs: int | None, way_out: str
) -> np.ndarray:
    """All the distances. ``way_out`` ends the error if they cannot fit in memory."""
    out = new_matrix((len(items), len(others)), metric.dtype, way_out)
    mirror = load_kernel("distance.triangles", metric.dtype).mirror
    seconds = metric.seconds_per_pair(items, others)
    halved = items is others and metric.symmetric and seconds > _MIRROR_SECONDS

    def store(fill: _Fill, start: int, stop: int, first: int, last: int) -> None:
        fill(out[start:stop, first:last])
        if halved:
            mirror(out, start, stop, first, last)

    _cover(metric, items, others, store, n_jobs, _STORED_PAIRS, 0 if halved else None)
    return out


def condensed_matrix(metric: Metric, items: Items, n_jobs: int | None, way_out: str) -> np.ndarray:
    """The distances from each item to those after it, in the order of SciPy's ``pdist``."""
    size, dtype = len(items), metric.dtype
    out = new_matrix((size * (size - 1) // 2,), dtype, way_out)
    condense = load_kernel("distance.triangles", dtype).condense

    def store(fill: _Fill, start: int, stop: int, first: int, last: int) -> None:
        block = np.empty((stop - start, last - first), dtype)
        fill(block)
        condense(block, start, first, size, out)

    _cover(metric, items, items, store, n_jobs, _CONDENSED_PAIRS, 1)
    return out


def _cover(
    metric: Metric,
    items: Items,
    others: Items,
    store: Callable[[_Fill, int, int, int, int], None],
    n_jobs: int | None,
    max_pairs: int,
    diagonal: int | None,
) -> None:
    """Call ``store(fill, start, stop, first, last)`` for blocks that do not overlap.

    ``fill(out)`` measures the block. The blocks cover the matrix, or with a ``diagonal`` at least
    the pairs (i, j) that have j >= i + diagonal.
    """
    n_rows, n_columns = len(items), len(others)
    if not n_rows or not n_columns:
        return
    seconds = metric.seconds_per_pair(items, others)
    work = n_rows * n_columns * seconds
    if (
        work < INLINE_SECONDS / 4
        and seconds < SLOW_SECONDS
        and (diagonal is None or n_rows <= _TALL_BLOCK)
    ):
        check_n_jobs(n_jobs)
        store(partial(metric.targets(others).fill, items, 0, n_rows), 0, n_rows, 0, n_columns)
        return
    # Blocks are short enough for Ctrl-C, and many enough to share out.
    block_seconds = min(max(work / 16, INLINE_SECONDS / 4), TASK_SECONDS)
    n_pairs = min(max_pairs, int(block_seconds / seconds))
    height, width = _band_shape(n_rows, n_columns, n_pairs, seconds, diagonal is not None)
    packed = metric.targets(others)

    def run(start: int, first: int, last: int) -> None:
        """The columns `first:last` of a band of rows."""
        stop = min(start + height, n_rows)
        if diagonal is not None and first <= start:
            first = start + diagonal if height < TARGET_STEP else start
        if first % TARGET_STEP and first < last:  # The packed targets cannot start here.
            end = min(first - first % TARGET_STEP + TARGET_STEP, last)
            near = metric.targets(others.take(np.arange(first, end)))
            store(partial(near.fill, items, start, stop), start, stop, first, end)
            first = end
        while first < last:
            pool.checkpoint()
            end = min(first - first % width + width, last)
            fill = partial(packed.fill, items, start, stop, first_target=first)
            store(fill, start, stop, first, end)
            first = end

    # Threads that take whole bands write to different pages, which each must be zeroed first.
    with Pool(n_jobs, work) as pool:
        few_bands = n_rows < 8 * height * (pool.n_threads - 1)
        spans = blocks(n_columns, width if few_bands else n_columns)
        tasks = [(start, *span) for start in range(0, n_rows, height) for span in spans]
        pool.map(lambda task: run(*task), tasks)


def _band_shape(
    n_rows: int, n_columns: int, n_pairs: int, seconds: float, halved: bool
) -> tuple[int, int]:
    """About ``n_pairs``. If ``halved``, the height divides `TARGET_STEP` or is a multiple."""
    if seconds > 10 * SLOW_SECONDS:
        height = 1
    elif seconds > SLOW_SECONDS:
        # Low bands waste little below the diagonal, but fill few tiles of very wide rows.
        height = (8 if n_rows < 256 else 32) if halved else _WHOLE_TILES
    else:
        height = TARGET_STEP if n_pairs < _TALL_BLOCK**2 * 4 else _TALL_BLOCK
        height *= max(n_pairs // (height * n_columns), 1)
    width = max(n_pairs // min(height, n_rows), 1)
    step = _BLOCK_TARGETS if width > _BLOCK_TARGETS // 2 else TARGET_STEP
    return height, -(-width // step) * step
