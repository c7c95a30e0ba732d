"""Write docs/api.md: every public name, with the first line of its docstring and its page."""

import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import bitgrove

DOCS = Path(__file__).resolve().parent.parent / "docs"
INTRODUCTION = """\
# API reference

Every public name, with the page of the manual that explains it. `help(name)` shows its parameters
and methods. So does the [searchable site](contributing.md#the-documentation), where each name below
is a link.

<!-- Written by scripts/list_public_names.py from the docstrings. -->
"""
# Each page has the names that it explains, or the module whose other names it explains.
PAGES = {
    "birch-cure-chameleon": "Birch CURE Chameleon",
    "choosing-k": "choose_k describe_clusters NoStructureWarning",
    "cluster-scores": "bitgrove.metrics",
    "cobweb": "Cobweb",
    "dask": "bitgrove.dask",
    "density": "DBSCAN OPTICS",
    "distances": "pairwise_distances pdist paired_distances pairwise_similarity",
    "drawing-trees": "export_graphviz export_svg export_text plot_tree",
    "exports": "bitgrove.export",
    "forests": "RandomForestClassifier RandomForestRegressor",
    "gaussian-mixture": "GaussianMixture",
    "graphs": "bitgrove.distance.graph",
    "grid-clustering": "CLIQUE DENCLUE STING WaveCluster",
    "hierarchical": "AgglomerativeClustering DivisiveClustering linkage",
    "id3-c45": "ID3Classifier C45Classifier",
    "information": "bitgrove.info bitgrove.feature_selection",
    "installing": "show_config",
    "kmeans": "KMeans kmeans_plusplus",
    "kmeans-family": "MiniBatchKMeans BisectingKMeans KMedians Canopy",
    "medoids": "KMedoids CLARANS",
    "metric-learning": "LMNN",
    "mixed-distances": "Gower hamming_count",
    "model-files": "save load",
    "more-ensembles": "ExtraTreesClassifier ExtraTreesRegressor CascadeForestClassifier",
    "neighbors": "nearest_neighbors radius_neighbors",
    "plots": "bitgrove.plot",
    "som": "SelfOrganizingMap",
    "strings-and-series": "levenshtein dtw dtw_path",
    "text": "bitgrove.distance.text",
    "trees": "DecisionTreeClassifier DecisionTreeRegressor",
}
PAGE_OF = {name: DOCS / f"{page}.md" for page, names in PAGES.items() for name in names.split()}


def public_names():
    """The classes and functions of each public module, by name."""
    found = pkgutil.walk_packages(bitgrove.__path__, "bitgrove.")
    modules = [bitgrove, *(import_module(each.name) for each in found if "._" not in each.name)]
    return {
        module.__name__: {
            name: getattr(module, name)
            for name in sorted(module.__all__, key=str.lower)
            if callable(getattr(module, name))
        }
        for module in modules
    }


def page_of(module, name):
    """The file and the title of the page that explains a name."""
    page = PAGE_OF.get(module) or PAGE_OF[name]
    return page.name, page.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")


def summary(value):
    first_line = inspect.getdoc(value).partition("\n")[0]
    return re.sub("`+", "`", first_line).replace("|", r"\|")


def listing(show_name=lambda module, name: f"`{name}`"):
    lines = [INTRODUCTION]
    for module, values in public_names().items():
        lines += [f"## {module}\n", "| Name | Summary | Manual |", "|---|---|---|"]
        for name, value in values.items():
            file, title = page_of(module, name)
            lines.append(f"| {show_name(module, name)} | {summary(value)} | [{title}]({file}) |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    (DOCS / "api.md").write_text(listing(), encoding="utf-8")
