"""NetLSD: a graph's signature is the trace of its heat kernel at many times."""

from collections.abc import Hashable
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.special import ive

from bitgrove._docstrings import shares_parameters
from bitgrove._input.parameters import read_floats, read_random_state
from bitgrove._threads import Pool, blocks, check_n_jobs
from bitgrove.distance._pairwise import pairwise_distances
from bitgrove.distance.graph._graphs import Graphs, name_graphs, read_graphs

DEFAULT_TIMES = np.logspace(-2, 2, 250)
MAX_TIME = 1e6
# Dense eigenvalues cannot be interrupted, and take up to about a second at this size.
_DENSE_NODES = 2000
_BLOCK_PROBES = 16


def heat_traces(
    X: Any,
    *,
    times: Any = None,
    normalization: str | None = "empty",
    weight: Hashable = None,
    n_probes: int | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """NetLSD's signature of each graph: the sum of ``exp(-t * eigenvalue)`` at each time t.

    The eigenvalues are those of the normalised Laplacian. Short times describe neighbourhoods,
    and long ones communities.

    Parameters
    ----------
    X : sequence of networkx graphs
        Undirected, each with at least one node. Parallel edges add up.
    times : array-like, optional
        From 0 to 1e6. By default 250 times from 0.01 to 100, evenly spaced in logarithm.
    normalization : {"empty", "complete"} or None, default="empty"
        Divide by the traces of the empty or the complete graph with as many nodes, so that size
        does not count.
    weight : str, optional
        The attribute that holds edge strengths, 1 by default.
    n_probes : int, optional
        Estimate the traces of graphs with over 2,000 nodes from this many random vectors, in time
        linear in the edges. By default all traces are exact, in time nodes × edges.
    random_state : int, RandomState or None
        The source of those vectors.
    n_jobs : int, optional
        Threads for graphs with over 2,000 nodes; every core by default.

    Returns
    -------
    ndarray of shape (len(X), len(times))

    Examples
    --------
    >>> import networkx as nx
    >>> from bitgrove.distance.graph import heat_traces
    >>> heat_traces([nx.path_graph(2)], times=[0, 1, 100], normalization=None).round(3)
    array([[2.   , 1.135, 1.   ]])
    """
    named, _, _ = name_graphs(X, None)
    return _trace_all(named, times, normalization, weight, n_probes, random_state, n_jobs)


@shares_parameters(heat_traces)
def netlsd_distances(
    X: Any,
    Y: Any = None,
    *,
    times: Any = None,
    normalization: str | None = "empty",
    weight: Hashable = None,
    n_probes: int | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """The Euclidean distance between the `heat_traces` of each graph of X and each graph of Y.

    Graphs with the same spectrum are at distance 0, even if they are not isomorphic.

    Parameters
    ----------
    Y : sequence of networkx graphs, optional
        By default X is compared with itself.

    Examples
    --------
    >>> import networkx as nx
    >>> from bitgrove.distance.graph import netlsd_distances
    >>> ring = nx.cycle_graph(50)
    >>> int(netlsd_distances([ring], [nx.star_graph(49), nx.cycle_graph(80)]).argmin())
    1
    """
    named, rows, columns = name_graphs(X, Y)
    traces = _trace_all(named, times, normalization, weight, n_probes, random_state, n_jobs)
    return pairwise_distances(traces[rows], None if Y is None else traces[columns], n_jobs=n_jobs)


def _trace_all(
    named: dict[str, Any],
    times: Any,
    normalization: str | None,
    weight: Hashable,
    n_probes: int | None,
    random_state: Any,
    n_jobs: int | None,
) -> np.ndarray:
    check_n_jobs(n_jobs)
    times = _read_times(times)
    if normalization not in ("empty", "complete", None):
        raise ValueError(f"normalization={normalization!r} is not 'empty', 'complete' or None.")
    if n_probes is not None and not (isinstance(n_probes, Integral) and n_probes > 0):
        raise ValueError(f"n_probes must be a whole number above 0, or None, not {n_probes!r}.")
    graphs = read_graphs(named, weight=weight)
    sizes = np.diff(graphs.offsets)[:, None]
    if graphs.directed:
        raise ValueError("Heat traces need undirected graphs. Convert them with to_undirected.")
    if not sizes.all():
        raise ValueError(f"{list(named)[sizes.argmin()]} has no nodes, so no trace. Leave it out.")
    walk, random = _normalised_adjacency(graphs), read_random_state(random_state)
    traces = np.empty((len(graphs), len(times)))
    for graph, span in enumerate(map(graphs.span, range(len(graphs)))):
        if sizes[graph, 0] <= _DENSE_NODES:
            traces[graph] = _trace_by_eigenvalues(walk, span, times)
        else:
            traces[graph] = _trace_by_series(walk[span, span], times, n_probes, random, n_jobs)
    if normalization == "complete":
        return traces / (1 + (sizes - 1) * np.exp(-times * sizes / np.maximum(sizes - 1, 1)))
    return traces / sizes if normalization else traces


def _read_times(times: Any) -> np.ndarray:
    values = DEFAULT_TIMES if times is None else read_floats(times, "times")
    if not (values.ndim == 1 and values.size and 0 <= values.min() <= values.max() <= MAX_TIME):
        raise ValueError(f"times must be a list of numbers from 0 to 1e6, not {times!r:.80}.")
    return values


def _normalised_adjacency(graphs: Graphs) -> csr_array:
    """The identity minus the normalised Laplacian. An isolated node keeps its heat."""
    adjacency = graphs.adjacency()
    degrees = adjacency.sum(axis=1)
    scales = diags_array(1 / np.sqrt(np.where(degrees > 0, degrees, 1)))
    return csr_array(scales @ adjacency @ scales + diags_array((degrees == 0).astype(np.float64)))


def _trace_by_eigenvalues(walk: csr_array, span: slice, times: np.ndarray) -> np.ndarray:
    starts = walk.indptr[span.start : span.stop + 1]
    size, entries = len(starts) - 1, slice(starts[0], starts[-1])
    dense = np.zeros((size, size))
    rows = np.repeat(np.arange(size), np.diff(starts))
    dense[rows, walk.indices[entries] - span.start] = walk.data[entries]
    return np.exp(np.outer(np.linalg.eigvalsh(dense) - 1, times)).sum(axis=0)


def _trace_by_series(
    walk: csr_array,
    times: np.ndarray,
    n_probes: int | None,
    random: np.random.RandomState,
    n_jobs: int | None,
) -> np.ndarray:
    """Expand ``exp(t * (x - 1))`` in Chebyshev polynomials, whose coefficients are Bessel's.

    A polynomial's trace is a sum over the unit vectors, or the mean over vectors of random signs.
    """
    size = walk.shape[0]
    is_exact = n_probes is None or n_probes >= size
    n_vectors = size if n_probes is None else min(n_probes, size)
    # The coefficient of degree k is about exp(-k² / 2t), which then falls below rounding.
    n_steps = int(4.3 * np.sqrt(times.max())) + 6
    seed = 0 if is_exact else random.randint(2**31)
    doubled = 2 * walk

    def probe(block: tuple[int, int]) -> np.ndarray:
        start, stop = block
        if is_exact:
            vectors = np.eye(size, stop - start, -start)
        else:
            vectors = np.random.default_rng([seed, start]).choice([-1.0, 1], (size, stop - start))
        return _chebyshev_moments(doubled, vectors, n_steps, pool)

    with Pool(n_jobs, 1e-9 * n_vectors * n_steps * walk.nnz) as pool:
        moments = np.sum(pool.map(probe, blocks(n_vectors, _BLOCK_PROBES)), axis=0)
    moments[1:] *= 2
    traces = ive(np.arange(len(moments)), times[:, None]) @ moments
    return traces if is_exact else traces / n_vectors


def _chebyshev_moments(
    doubled: csr_array, vectors: np.ndarray, n_steps: int, pool: Pool
) -> np.ndarray:
    """The sums of v'T(k)v. Each product gives two, as 2 T(j) T(k) = T(j + k) + T(|j - k|)."""
    products = np.empty((n_steps, 2))
    previous, current = vectors, doubled @ vectors / 2
    for step in range(n_steps):
        pool.checkpoint()
        products[step] = [np.einsum("ij,ij", previous, other) for other in (previous, current)]
        following = doubled @ current
        following -= previous
        previous, current = current, following
    return (2 * products - products[0]).ravel()
