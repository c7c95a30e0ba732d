"""Check, where no extra is installed, that bitgrove imports and each feature names its extra."""

import pkgutil
import sys
from importlib import import_module
from importlib.metadata import metadata

import numpy as np

import bitgrove
from bitgrove import cluster, export, plot, tree
from bitgrove.distance import graph, text

X = np.random.default_rng(0).normal(size=(200, 2))
MODEL = tree.DecisionTreeClassifier().fit(X, X[:, 0] > 0)
FEATURES = {
    "chameleon": [lambda: cluster.Chameleon().fit(X)],
    "dask": [lambda: import_module("bitgrove.dask")],
    "graph": [lambda: graph.edit_distance(None, None)],
    "onnx": [lambda: export.to_onnx(MODEL)],
    "plot": [lambda: plot.importances(MODEL), lambda: tree.plot_tree(MODEL)],
    "text": [lambda: text.word_movers_distance("a", "b", {"a": X[0], "b": X[1]})],
}


def refusal(feature):
    try:
        feature()
    except ImportError as error:
        return str(error)
    return "There was no error."


def main():
    for module in pkgutil.iter_modules(bitgrove.__path__):
        if module.name != "dask":
            import_module(f"bitgrove.{module.name}")
    extras = metadata("bitgrove").get_all("Provides-Extra")
    for extra in extras:
        for message in map(refusal, FEATURES[extra]):
            if f'pip install ".[{extra}]"' not in message:
                sys.exit(f"A feature does not name its extra, {extra!r}. {message}")
    print(f"Without extras, features ask for: {', '.join(extras)}")


if __name__ == "__main__":
    main()
