"""Writing and drawing a fitted tree."""

import io
from functools import partial

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, require

DRAWING = Group("drawing", "Listing and drawing a tree", "", floor=1, threads=1)


def draw(package, table, threads, *, function, **options):
    trees = require(f"{package}.tree")
    tree = trees.DecisionTreeClassifier(random_state=0).fit(table.codes.X, table.codes.y)
    call = partial(getattr(trees, function), tree, **options)
    if function != "plot_tree":
        return Trial(call)
    figures, backend = require("matplotlib.figure"), require("matplotlib.backends.backend_agg")

    def render():
        figure = backend.FigureCanvasAgg(figures.Figure((16, 8))).figure
        call(ax=figure.add_subplot())
        figure.savefig(io.BytesIO(), format="raw")

    return Trial(render)


CONTESTANTS = {"bitgrove": partial(draw, "bitgrove"), "scikit-learn": partial(draw, "sklearn")}
CALLS = {
    "export_text": {},
    "export_graphviz": {"filled": True},
    "plot_tree": {"filled": True, "max_depth": 3},
}
WORKLOADS = [
    Workload(
        DRAWING,
        f"classes-20000x20-{function}",
        partial(datasets.generated_classes, 20_000, 20),
        CONTESTANTS,
        {"function": function, **options},
    )
    for function, options in CALLS.items()
]
