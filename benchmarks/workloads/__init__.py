"""The table of workloads. Each module has the contestants and the `WORKLOADS` of one subject.

A new data set is one more row. A new peer is one more entry in a dictionary of contestants.
A new kind of work is a `Group`, its contestants, and its rows.
"""

from . import (
    attribution,
    c45,
    cart,
    cobweb,
    density,
    distances,
    distributed,
    drawings,
    files,
    forest_tools,
    grid,
    hierarchy,
    information,
    kmeans,
    medoids,
    mixed,
    models,
    neighbors,
    partitions,
    prediction,
    scores,
    sequences,
    som,
    summaries,
    text,
    trees,
)

WORKLOADS = [
    *trees.WORKLOADS,
    *cart.WORKLOADS,
    *c45.WORKLOADS,
    *prediction.WORKLOADS,
    *forest_tools.WORKLOADS,
    *attribution.WORKLOADS,
    *files.WORKLOADS,
    *drawings.WORKLOADS,
    *kmeans.WORKLOADS,
    *distributed.WORKLOADS,
    *partitions.WORKLOADS,
    *medoids.WORKLOADS,
    *models.WORKLOADS,
    *som.WORKLOADS,
    *cobweb.WORKLOADS,
    *hierarchy.WORKLOADS,
    *summaries.WORKLOADS,
    *density.WORKLOADS,
    *grid.WORKLOADS,
    *scores.WORKLOADS,
    *distances.WORKLOADS,
    *mixed.WORKLOADS,
    *sequences.WORKLOADS,
    *neighbors.WORKLOADS,
    *text.WORKLOADS,
    *information.WORKLOADS,
]
GROUPS = list(dict.fromkeys(workload.group for workload in WORKLOADS))
