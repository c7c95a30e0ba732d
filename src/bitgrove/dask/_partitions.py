"""Partitions: runs of whole rows of a Dask collection, with their targets and weights."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask import is_dask_collection
from distributed import Client, Future, futures_of, get_client, warn

from bitgrove._input.reading import WARN_UNSEEN
from bitgrove.dask._rereading import require_same_rows
from bitgrove.dask._workers import require_small_chunks, require_small_pieces


class Place(NamedTuple):
    """Where a partition is: its number in X, and its rows among all rows."""

    number: int
    start: int
    stop: int

    @property
    def n_rows(self) -> int:
        return self.stop - self.start


class Partition(NamedTuple):
    """Rows that workers hold, as the user gave them. Those that are lost are computed again."""

    place: Place
    X: Future
    y: Future | None
    sample_weight: Future | None


def find_client(owner: str) -> Client:
    """The current client, which `fit` cannot do without."""
    try:
        return get_client()
    except ValueError:
        raise RuntimeError(
            f"bitgrove.dask.{owner} is fitted on a cluster, but there is no Dask client. Create "
            "one first: distributed.Client() for this machine, or Client(address) for a cluster."
        ) from None


def count_task_threads(n_jobs: int | None) -> int:
    """Dask already runs a task for each of a worker's threads, so by default a task takes one."""
    return 1 if n_jobs is None else n_jobs


@contextmanager
def locating(number: int, start: int | None = None) -> Iterator[None]:
    """Add to an error where in X its partition is. Warnings of unseen levels go to the client."""
    token = WARN_UNSEEN.set(warn)
    try:
        yield
    except (TypeError, ValueError) as error:
        whole = "" if start is None else f", which is row {start} of X"
        error.add_note(f"This is in partition {number}. Rows are counted from its first{whole}.")
        raise
    finally:
        WARN_UNSEEN.reset(token)


def whole_rows(X: Any, argument: str = "X") -> Any:
    """The same array or frame, cut only between rows."""
    if isinstance(X, da.Array) and X.ndim in (1, 2):
        if X.ndim == 2 and X.numblocks[1] > 1:
            if np.isnan(X.shape[1]):
                raise ValueError(
                    f"{argument} has chunks of unknown width. Call compute_chunk_sizes() on it."
                )
            return X.rechunk({1: -1})
        return X
    if isinstance(X, (dd.DataFrame, dd.Series)):
        return X
    found = f"has {X.ndim} dimensions" if isinstance(X, da.Array) else f"is a {type(X).__name__}"
    raise TypeError(
        f"{argument} must be a Dask array or data frame of rows, but it {found}. For data in "
        "memory, use dask.array.from_array, dask.dataframe.from_pandas or the ordinary estimator."
    )


def require_table(X: Any) -> Any:
    """`whole_rows`, for rows that must have columns."""
    X = whole_rows(X)
    if X.ndim != 2:
        raise ValueError(
            "X must be 2-D, but it is 1-D. For one column, pass X[:, None] or X.to_frame()."
        )
    return X


def read_partitions(
    client: Client, X: Any, y: Any = None, sample_weight: Any = None
) -> list[Partition]:
    """Compute X on the workers, and give those of its partitions that have rows, in order.

    ``y`` and ``sample_weight`` are matched to the rows by position, however they are cut. They may
    also be in memory. Workers keep the data, on disk if need be, while its futures are referred to.
    """
    given = {"X": require_table(X)}
    for name, values in (("y", y), ("sample_weight", sample_weight)):
        if is_dask_collection(values):
            given[name] = whole_rows(values, name)
    require_small_chunks(client, given["X"])
    pieces = _compute_pieces(client, given)
    require_small_pieces(client, pieces["X"])
    lengths = client.gather({name: client.map(_count_rows, some) for name, some in pieces.items()})
    bounds = pairwise(accumulate(lengths["X"], initial=0))
    places = [Place(number, *pair) for number, pair in enumerate(bounds) if pair[0] < pair[1]]
    if not places:
        raise ValueError("X has 0 rows, but at least 1 is required.")

    def match(name: str, values: Any) -> Sequence[Future | None]:
        if name in pieces:
            require_same_rows(client, given["X"], given[name], pieces[name][0], name)
            return _recut(client, pieces[name], lengths[name], places, name)
        return [None] * len(places) if values is None else _send(client, values, places, name)

    matched = zip(places, match("y", y), match("sample_weight", sample_weight), strict=True)
    return [Partition(place, pieces["X"][place.number], *rest) for place, *rest in matched]


def _compute_pieces(client: Client, given: dict[str, Any]) -> dict[str, list[Future]]:
    """Collections are optimised together, so that a source they share is read once.

    Dask can do that only for those of one kind.
    """
    pieces = {}
    for kind in (da.Array, (dd.DataFrame, dd.Series)):
        names = [name for name, values in given.items() if isinstance(values, kind)]
        persisted = client.persist([given[name] for name in names]) if names else []
        for name, values in zip(names, persisted, strict=True):
            pieces[name] = sorted(futures_of(values), key=lambda future: future.key[1:])
    return pieces


def _count_rows(piece: Any) -> int:
    return int(piece.shape[0])


def _require_length(n_rows: int, places: list[Place], argument: str) -> None:
    if n_rows != places[-1].stop:
        raise ValueError(
            f"X and {argument} have inconsistent numbers of samples: {places[-1].stop} and "
            f"{n_rows} rows."
        )


def _recut(
    client: Client, pieces: list[Future], lengths: list[int], places: list[Place], argument: str
) -> list[Future]:
    """For each place, the rows of the pieces that fall in it."""
    edges = np.cumsum([0, *lengths])
    _require_length(edges[-1], places, argument)
    recut = []
    for _, start, stop in places:
        first, last = edges.searchsorted(start, "right") - 1, edges.searchsorted(stop, "left")
        if last == first + 1 and lengths[first] == stop - start:
            recut.append(pieces[first])
        else:
            some = [pieces[i] for i in range(first, last) if lengths[i]]
            rows = slice(int(start - edges[first]), int(stop - edges[first]))
            recut.append(client.submit(_join, some, rows))
    return recut


def _join(pieces: list[Any], rows: slice) -> Any:
    if isinstance(pieces[0], (pd.Series, pd.DataFrame)):
        return pd.concat(pieces).iloc[rows].copy()
    join = np.ma.concatenate if any(map(np.ma.isMaskedArray, pieces)) else np.concatenate
    return join(pieces)[rows].copy()


def _send(client: Client, values: Any, places: list[Place], argument: str) -> list[Future]:
    """Values in memory go as tasks: data that is scattered is lost with its worker."""
    if argument == "sample_weight" and np.isscalar(values):
        return [client.submit(np.full, place.n_rows, values) for place in places]
    if not isinstance(values, (pd.Series, pd.DataFrame)):
        values = np.asanyarray(values)
    _require_length(len(values) if values.ndim else 1, places, argument)
    rows = getattr(values, "iloc", values)
    return [client.submit(_join, [rows[start:stop]], slice(None)) for _, start, stop in places]
