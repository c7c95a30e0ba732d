"""The workers of a cluster, and the largest partition that they can take."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import dask.array as da
import numpy as np
from dask.utils import format_bytes
from distributed import Client, Future, KilledWorker, wait

# Python, with NumPy, SciPy, scikit-learn, pandas, pyarrow and Dask.
PROCESS_BYTES = 300 * 2**20
# Of the rest. A partition is held twice while it is converted, dealt, sent or read back from disk,
# and Dask stops a worker at 95% of its limit.
_PART_FOR_PARTITION = 0.4
# A worker that is being restarted is back well within this.
_SECONDS_WITHOUT_WORKERS = 120.0
_WAY_OUT = (
    "Use smaller partitions (the reader's chunks or blocksize, rechunk, or repartition), or give "
    "the workers more memory."
)


def _list_workers(client: Client) -> dict[str, dict[str, Any]]:
    return dict(client.scheduler_info(n_workers=-1)["workers"])


def find_workers(client: Client) -> dict[str, dict[str, Any]]:
    """The workers, by address. One that died may be about to be replaced."""
    while not (workers := _list_workers(client)):
        client.wait_for_workers(1)
    return workers


def find_spare(limit: float) -> float:
    """The bytes that a worker with this memory limit has for data."""
    return max(limit - PROCESS_BYTES, limit / 8)


def require_small_chunks(client: Client, X: Any) -> None:
    """A dense array tells its chunks' sizes before any is computed, which could end a worker."""
    if isinstance(X, da.Array) and isinstance(X._meta, np.ndarray):
        sizes = np.nan_to_num(np.array(X.chunks[0], float) * X.shape[1] * X.itemsize)
        _require_room(client, sizes.tolist(), " If its chunks are sparse, say so with meta.")


def require_small_pieces(client: Client, pieces: list[Future]) -> None:
    """The scheduler knows their sizes. A task that measured one might have to load it again."""
    _await_loading(client, pieces)
    keys = [piece.key for piece in pieces]
    sizes = client.nbytes(keys, summary=False)
    _require_room(client, [sizes[key] for key in keys])


def _await_loading(client: Client, pieces: list[Future]) -> None:
    """A partition may end every worker before its size is known.

    A cluster that has had no worker yet may be waiting in a queue, so it is given any time.
    """
    last_seen = time.monotonic() if _list_workers(client) else math.inf
    for piece in pieces:
        while piece.status not in ("finished", "error"):
            with suppress(TimeoutError):
                wait([piece], timeout=_SECONDS_WITHOUT_WORKERS / 20)
            if piece.done() or _list_workers(client):
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > _SECONDS_WITHOUT_WORKERS:
                raise RuntimeError(
                    "Every worker was lost while X was computed, and none has come back. The "
                    f"usual cause is a lack of memory. Start the workers again. {_WAY_OUT}"
                )


def _require_room(client: Client, sizes: list[float], advice: str = "") -> None:
    """Workers would die in turn, and Dask would wait for ever if they were not replaced."""
    workers = _list_workers(client).values()
    limit = min((worker["memory_limit"] or math.inf for worker in workers), default=math.inf)
    most, largest = _PART_FOR_PARTITION * find_spare(limit), max(sizes)
    if largest > most:
        raise MemoryError(
            f"Partition {sizes.index(largest)} of X takes {format_bytes(int(largest))}, but a "
            f"worker limited to {format_bytes(int(limit))} has room for one of "
            f"{format_bytes(int(most))} at most. {_WAY_OUT}{advice}"
        )


@contextmanager
def explaining_deaths() -> Iterator[None]:
    """Dask's error names only the task that the workers were running."""
    try:
        yield
    except KilledWorker as error:
        error.add_note(f"The usual cause is a lack of memory. {_WAY_OUT}")
        raise
