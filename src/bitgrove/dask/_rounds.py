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
    saves: bool

    def __call__(self, first_row: int, matrix: Any, weights: Any, last: Any) -> Any:
        sample = Sample.block(self.units, first_row, matrix, weights)
        seconds = sample.points.n_rows * sample.points.seconds_per_row(1)
        with Pool(self.n_jobs, seconds) as pool:
            block = (self.begin or last[0].resume)(sample, pool=pool)
            result = self.method(block, *self.arguments)
        return (block.save(), result) if self.saves else result


class Rounds:
    """A `MapBlocks` over blocks that start as ``begin(sample, pool=pool)``.

    Only the method ``learn`` may change a block. Blocks have a method ``save``, whose result has
    ``resume(sample, pool)``.
    """

    def __init__(
        self, sample: SpreadSample, begin: Callable[..., Any], learn: Any, n_jobs: int
    ) -> None:
        self._sample, self._learn, self._n_jobs = sample, learn, n_jobs
        self._begin: Callable[..., Any] | None = begin
        self._last: list[Any] = [None] * len(sample.places)

    def __call__(self, method: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self._sample.client.gather(self._submit(method, arguments))

    def _submit(self, method: Callable[..., Any], arguments: tuple[Any, ...]) -> list[Any]:
        sample, saves, token = self._sample, method is self._learn, uuid4().hex
        # The caller goes on to change its arrays, and a scheduler in this process may share them.
        begin, arguments = deepcopy((self._begin, arguments))
        task = _Round(sample.units, self._n_jobs, begin, method, arguments, saves)
        inputs = zip(sample.places, sample.matrices, sample.weights, self._last, strict=True)
        steps = {
            (f"{method.__name__}-{token}", place.number): (task, place.start, *futures)
            for place, *futures in inputs
        }
        if not saves:
            return sample.client.get(steps, list(steps), sync=False)
        results = {(f"result-{token}", step[1]): (itemgetter(1), step) for step in steps}
        futures = sample.client.get(steps | results, [*steps, *results], sync=False)
        # Nothing else refers to the old states, so each is freed as soon as it has been resumed.
        self._begin, self._last = None, futures[: len(steps)]
        return futures[len(steps) :]
