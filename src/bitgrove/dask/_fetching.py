"""Reading a share's pieces one at a time, in a task.

Were they its arguments, Dask would load them all before it began.
"""

import asyncio
from typing import Any

from dask.typing import Key
from distributed import Worker
from distributed.spill import SpillBuffer
from distributed.utils import sync
from distributed.utils_comm import gather_from_workers


class LostPieceError(Exception):
    """Its worker died. The task must end, as Dask may need its thread to make the piece again."""


def fetch(worker: Worker, key: Key) -> Any:
    """A result that some worker has, without storing it in this one."""
    return sync(worker.loop, _fetch, worker, key)


async def _fetch(worker: Worker, key: Key) -> Any:
    if key in worker.data:
        return worker.data[key]
    holders = await worker.scheduler.who_has(keys=[key])
    found, _, unreadable, _ = await gather_from_workers(holders, worker.rpc, who=worker.address)
    if unreadable:
        raise RuntimeError(
            "A worker could not read rows from another: its log says why. Install the same "
            "versions of Python, bitgrove and Dask on all."
        )
    if key not in found:
        raise LostPieceError
    return found[key]


def make_room(worker: Worker) -> None:
    """Move what the worker stores to disk. Dask waits until memory is short, which may be late."""
    sync(worker.loop, _spill, worker.data)


async def _spill(data: Any) -> None:
    if isinstance(data, SpillBuffer):  # It is a dict if spilling is turned off.
        for _ in range(len(data.fast)):
            if not data.fast or data.evict() < 0:
                break
            await asyncio.sleep(0)
