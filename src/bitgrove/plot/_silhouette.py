"""The silhouette plot (Rousseeuw, 1987)."""

from typing import Any

import numpy as np

from bitgrove._colours import colour_of
from bitgrove._extras import import_extra
from bitgrove._figures import axes_or_new
from bitgrove.metrics import silhouette_samples
from bitgrove.metrics._labelings import name_clusters
from bitgrove.plot._parts import GUIDE, letter
from bitgrove.plot._words import translator

# Sorted scores make a smooth outline, of which no screen can show more steps than this.
_MOST_STEPS = 2000
_MOST_NAMED_CLUSTERS = 40


def silhouette(X: Any, labels: Any, *, language: str = "en", ax: Any = None, **options: Any) -> Any:
    """Each row's silhouette, sorted within its cluster, and the mean of all.

    Parameters
    ----------
    X, labels
        As in `bitgrove.metrics.silhouette_samples`.
    language : {"en", "zh"}
    ax : matplotlib Axes, optional
    **options
        ``metric``, its parameters and ``n_jobs``, for `silhouette_samples`.

    Returns
    -------
    matplotlib Axes
    """
    say = translator(language)
    import_extra("matplotlib", "plot")  # Before the long part.
    scores = silhouette_samples(X, labels, **options)
    clusters, codes = name_clusters(labels, len(scores))
    sizes = np.bincount(codes)
    ranked = np.split(scores[np.lexsort((-scores, codes))], sizes.cumsum()[:-1])
    gap = max(len(scores) / max(50, 5 * len(sizes)), 0.5)
    starts = (sizes + gap).cumsum() - sizes - gap
    ax = axes_or_new(ax)
    for number, (start, own) in enumerate(zip(starts, ranked, strict=True)):
        steps = np.linspace(0, len(own) - 1, min(len(own), _MOST_STEPS)).round().astype(int)
        edges, widths = start + np.append(steps, [len(own)]), own[np.append(steps, [-1])]
        ax.fill_betweenx(edges, widths, step="post", color=colour_of(number), linewidth=0)
    ax.axvline(scores.mean(), label=say("mean: {:.3f}").format(scores.mean()), **GUIDE)
    ax.set(xlim=(min(scores.min(), 0) - 0.05, 1), ylim=(starts[-1] + sizes[-1] + gap, -gap))
    named = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_NAMED_CLUSTERS])
    ticks = (starts + sizes / 2)[named], [f"{clusters[k]} ({sizes[k]:,})" for k in named]
    letter(ax, say("silhouette"), say("cluster (rows)"), y_ticks=ticks, legend_at="lower right")
    return ax
