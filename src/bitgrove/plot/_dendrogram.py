"""The dendrogram of a hierarchy."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from bitgrove._colours import MUTED, colour_of
from bitgrove._core.hierarchy.dendrogram import label_leaves, top_nodes
from bitgrove._extras import import_extra
from bitgrove._figures import axes_or_new
from bitgrove._input.parameters import read_floats
from bitgrove._lettering import read_names
from bitgrove.plot._parts import GUIDE, fitted_attribute, letter, wrong_source
from bitgrove.plot._words import translator

_MOST_NAMED_LEAVES, _INCHES_PER_LEAF = 200, 0.19


def dendrogram(
    source: Any,
    *,
    labels: Any = None,
    n_clusters: int | None = None,
    max_leaves: int | None = 50,
    rotate: bool = False,
    language: str = "en",
    ax: Any = None,
) -> Any:
    """The merges of a hierarchy, each at its distance, with the leaves in SciPy's order.

    Parameters
    ----------
    source : fitted model or array
        A clusterer with ``linkage_matrix_``, or a linkage matrix.
    labels : sequence, optional
        A name for each row. By default rows are numbered.
    n_clusters : int, optional
        Colour so many clusters, and mark the cut. By default, the model's own.
    max_leaves : int or None
        Show only the last merges. A leaf that stands for several rows has their count in
        parentheses. More than 200 leaves go unnamed.
    rotate : bool
        Put the leaves down the left side, which suits long names.
    language : {"en", "zh"}
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    say, matrix = translator(language), _read_matrix(source)
    n_rows = len(matrix) + 1
    names = range(n_rows) if labels is None else read_names(labels, "labels", n_rows, "rows")
    clusters = _clusters(source, matrix, n_clusters)
    n_clusters = int(clusters.max()) + 1
    if max_leaves is not None:
        check_scalar(max_leaves, "max_leaves", Integral, min_val=2)
    first_shown = max(n_rows - int(max_leaves or n_rows), 0)
    leaves = _leaves_in_order(matrix, first_shown)

    length = float(np.clip(1 + _INCHES_PER_LEAF * len(leaves), 4.8, 40))
    ax = axes_or_new(ax, (6.4, length) if rotate else (length, 4.8))
    links = _links(matrix, first_shown, leaves)[..., :: -1 if rotate else 1]
    lines = import_extra("matplotlib.collections", "plot").LineCollection
    ax.add_collection(lines(links, colors=_colours(matrix, clusters)[first_shown:]))
    if 1 < n_clusters < n_rows:
        below, above = matrix[: 1 - n_clusters, 2].max(), matrix[1 - n_clusters :, 2].min()
        if below < above:  # Ties and inversions leave no height that makes this cut.
            (ax.axvline if rotate else ax.axhline)(below / 2 + above / 2, **GUIDE)

    named = leaves if len(leaves) <= _MOST_NAMED_LEAVES else []
    texts = [names[k] if k < n_rows else f"({matrix[k - n_rows, 3]:.0f})" for k in named]
    ticks, heights = (range(len(named)), texts), (0, 1.05 * matrix[:, 2].max(initial=0) or 1)
    if rotate:
        ax.set(xlim=heights, ylim=(len(leaves) - 0.3, -0.7))
        letter(ax, x=say("distance"), y_ticks=ticks)
    else:
        ax.set(xlim=(-0.7, len(leaves) - 0.3), ylim=heights)
        letter(ax, y=say("distance"), x_ticks=ticks)
    size = _name_size(ax, len(leaves), rotate)
    ax.tick_params("y" if rotate else "x", labelsize=size, labelrotation=0 if rotate else 90)
    return ax


def _name_size(ax: Any, n_leaves: int, rotate: bool) -> float:
    """In points: small, or smaller if neighbours would overlap on the axes that were given."""
    fonts = import_extra("matplotlib.font_manager", "plot")
    room = 72 * (ax.bbox.height if rotate else ax.bbox.width) / ax.figure.dpi / (n_leaves + 0.4)
    return float(np.clip(room / 1.1, 1, fonts.FontProperties(size="small").get_size()))


def _read_matrix(source: Any) -> np.ndarray:
    own = fitted_attribute(source, "linkage_matrix_")
    matrix = np.asarray(source if own is None else own)
    if matrix.ndim != 2 or matrix.shape[1] != 4 or matrix.dtype.kind not in "fiu":
        wanted = "AgglomerativeClustering, DivisiveClustering or a linkage matrix of four columns"
        raise wrong_source("source", wanted, source)
    matrix, n_merges = read_floats(source if own is None else own, "source").copy(), len(matrix)
    # The kernels index by these.
    each_once = np.array_equal(np.sort(matrix[:, :2], axis=None), np.arange(2 * n_merges))
    if not (each_once and (n_merges + np.arange(n_merges) >= matrix[:, :2].T).all()):
        raise ValueError(
            "source is not a linkage matrix: its first two columns must name each row and earlier "
            "merge once. To cluster a table, pass bitgrove.cluster.linkage(X)."
        )
    if not np.isfinite(matrix).all():
        raise ValueError("source has a distance or size that is not finite, so it cannot be drawn.")
    return matrix


def _leaves_in_order(matrix: np.ndarray, first_shown: int) -> list[int]:
    n_rows = len(matrix) + 1
    leaves, waiting = [], [2 * n_rows - 2]
    while waiting:
        node = waiting.pop()
        if node < n_rows + first_shown:
            leaves.append(node)
        else:
            waiting += map(int, matrix[node - n_rows, 1::-1])
    return leaves


def _links(matrix: np.ndarray, first_shown: int, leaves: list[int]) -> np.ndarray:
    """For each merge shown, the four corners of its bracket, as place and height."""
    tops = {leaf: (float(place), 0.0) for place, leaf in enumerate(leaves)}
    links, first_node = [], len(matrix) + 1 + first_shown
    for node, (first, second, height, _) in enumerate(matrix[first_shown:].tolist(), first_node):
        left, right = tops[int(first)], tops[int(second)]
        links.append([left, (left[0], height), (right[0], height), right])
        tops[node] = (left[0] + right[0]) / 2, height
    return np.reshape(links, (-1, 4, 2))


def _clusters(source: Any, matrix: np.ndarray, n_clusters: int | None) -> np.ndarray:
    """Each row's cluster."""
    n_rows = len(matrix) + 1
    if n_clusters is None:
        own = getattr(source, "labels_", ())
        return np.asarray(own) if len(own) == n_rows else np.zeros(n_rows, np.intp)
    check_scalar(n_clusters, "n_clusters", Integral, min_val=1, max_val=n_rows)
    return label_leaves(matrix, top_nodes(matrix, n_clusters))[0]


def _colours(matrix: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Each merge's: that of its cluster, or grey above the cut."""
    n_clusters = clusters.max() + 1
    rows = np.append(np.arange(len(clusters)), matrix[:, 0]).astype(np.intp)
    while rows.max() >= len(clusters):  # Down to a row under each node, in doubling steps.
        rows = rows[rows]
    colours = np.array([colour_of(k) for k in range(n_clusters)])[clusters[rows[len(clusters) :]]]
    colours[len(clusters) - n_clusters :] = MUTED
    return colours
