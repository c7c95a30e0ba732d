"""The map over blocks that lie on workers: each call is a round of tasks, one for each block.

A block learns as it goes, but no task changes its inputs. A task resumes the state that the last
round saved and saves a new one, so Dask can spill either, and replay a lost block's rounds.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from operator import itemgetter
from typing import Any
from uuid import uuid4

from bitgrove._threads import Pool
from bitgrove.cluster._sample import Sample, Units
from bitgrove.dask._spread_sample import SpreadSample


@dataclass(frozen=True, eq=False)
class _Round:
    """The task of one round. Dask does not search its fields, as it would search arguments."""

    units: Units
    n_jobs: int
    begin: Callable[..., Any] | None
    method: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __call__(self, first_row: int, matrix: Any, weights: Any, last: Any) -> tuple[Any, Any]:
        sample = Sample.block(self.units, first_row, matrix, weights)
        seconds = sample.points.n_rows * sample.points.seconds_per_row(1)
        with Pool(self.n_jobs, seconds) as pool:
            block = (self.begin or last[0].resume)(sample, pool=pool)
            result = self.method(block, *self.arguments)
        return block.save(), result


class Rounds:
    """A `MapBlocks` over blocks that start as ``begin(sample, pool=pool)``.

    They must have a method ``save``, whose result has ``resume(sample, pool)``.
    """

    def __init__(self, sample: SpreadSample, begin: Callable[..., Any], n_jobs: int) -> None:
        self._sample, self._n_jobs = sample, n_jobs
        self._begin: Callable[..., Any] | None = begin
        self._last: list[Any] = [None] * len(sample.places)

    def __call__(self, method: Callable[..., Any], *arguments: Any) -> list[Any]:
        # Only `_last` refers to the states, so each old one is freed as soon as it is resumed.
        results = self._submit(method, arguments)
        return self._sample.client.gather(results)

    def _submit(self, method: Callable[..., Any], arguments: tuple[Any, ...]) -> list[Any]:
        sample, n_blocks = self._sample, len(self._last)
        # The caller goes on to change its arrays, and a scheduler in this process may share them.
        begin, arguments = deepcopy((self._begin, arguments))
        task = _Round(sample.units, self._n_jobs, begin, method, arguments)
        name, token = method.__name__, uuid4().hex
        steps = [(f"{name}-{token}", i) for i in range(n_blocks)]
        results = [(f"result-{token}", i) for i in range(n_blocks)]
        graph: dict[Any, Any] = {}
        for i, place in enumerate(sample.places):
            inputs = sample.matrices[i], sample.weights[i], self._last[i]
            graph[steps[i]] = task, place.start, *inputs
            graph[results[i]] = itemgetter(1), steps[i]
        futures = sample.client.get(graph, steps + results, sync=False)
        self._begin, self._last = None, futures[:n_blocks]
        return futures[n_blocks:]
