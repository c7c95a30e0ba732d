"""Writing, drawing and exporting a fitted tree."""

import io
from functools import partial

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, require

DRAWING = Group("drawing", "Listing and drawing a tree", "", floor=1, threads=1)
EXPORT = Group("export", "Rules and exports", "", floor=1, threads=1)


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


def own_export(table, threads, *, write, n_trees):
    """Of a forest or, with no count of trees, of a single one."""
    model = fitted("bitgrove", table, n_trees)
    return Trial(partial(WRITERS[write], model, table.codes.X_test[:1_000]))


def skl2onnx(table, threads, *, write, n_trees):
    model, to_onnx = fitted("sklearn", table, n_trees), require("skl2onnx").to_onnx
    return Trial(partial(to_onnx, model, table.codes.X[:1], options={"zipmap": False}))


def fitted(package, table, n_trees):
    if n_trees:
        model = require(f"{package}.ensemble").RandomForestClassifier(n_trees, random_state=0)
    else:
        model = require(f"{package}.tree").DecisionTreeClassifier(random_state=0)
    return model.fit(table.codes.X, table.codes.y)


WRITERS = {
    "nodes": lambda model, X: model.nodes(),
    "rules": lambda model, X: model.rules(),
    "explain": lambda model, X: model.explain(X),
    "export_svg": lambda model, X: require("bitgrove.tree").export_svg(model, max_depth=6),
    "to_sql": lambda model, X: require("bitgrove.export").to_sql(model),
    "to_onnx": lambda model, X: require("bitgrove.export").to_onnx(model),
    "onnx_inputs": lambda model, X: require("bitgrove.export").onnx_inputs(model, X),
}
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
WORKLOADS += [
    Workload(
        EXPORT,
        f"classes-5000x20-{n_trees or 1}trees-{write}",
        partial(datasets.generated_classes, 5_000, 20),
        {"bitgrove": own_export} | ({"skl2onnx": skl2onnx} if write == "to_onnx" else {}),
        {"write": write, "n_trees": n_trees},
    )
    for write, n_trees in [*((write, 0) for write in WRITERS), ("to_sql", 10), ("to_onnx", 10)]
]
