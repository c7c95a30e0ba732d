"""A catalogue of every public estimator, method that takes data, function and named metric.

    for call in CALLS.values():
        result = call.prepare(Data(n_rows=1000), n_jobs=2)()
        arrays = flatten(result)

Names are "kmeans.fit", "kmeans.predict", "info.entropy" and "distance.pdist[cosine]".
"""

import contextlib
import dataclasses
import inspect
import io
import re
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import sparse
from sklearn.base import BaseEstimator, clone

import bitgrove
from bitgrove import (
    cluster,
    distance,
    ensemble,
    export,
    feature_selection,
    info,
    metrics,
    mixture,
    plot,
    tree,
)
from bitgrove._state import Record
from bitgrove.distance import graph, text
from model_samples import SAMPLES, Sample
from public_data import Data

__all__ = ["CALLS", "ESTIMATORS", "Call", "Data", "flatten"]


@dataclasses.dataclass(frozen=True)
class Call:
    """One way to call the library.

    ``target`` is a function, an unfitted estimator to fit, or the name of a method of the input
    "self". ``inputs`` maps arguments to names in `Data`, or to calls whose results they are.
    ``optional`` are inputs that it also works without, and ``params`` are all other arguments.
    """

    name: str
    target: Any
    inputs: dict
    optional: dict = dataclasses.field(default_factory=dict)
    params: dict = dataclasses.field(default_factory=dict)

    @property
    def is_fit(self):
        return isinstance(self.target, BaseEstimator)

    @property
    def is_method(self):
        return isinstance(self.target, str)

    @property
    def changes_model(self):
        return self.is_method and self.target.startswith(("fit_", "partial_fit"))

    @property
    def parameters(self):
        """The names that `prepare` can set, with their defaults."""
        if self.is_fit:
            return self.target.get_params(deep=False)
        owner = self.inputs["self"].target if self.is_method else None
        found = _signature(getattr(owner, self.target) if self.is_method else self.target)
        return {name: found[name] for name in found if name not in self.inputs | self.optional}

    @property
    def takes_n_jobs(self):
        sources = [source for source in self.inputs.values() if isinstance(source, Call)]
        return "n_jobs" in self.parameters or any(source.takes_n_jobs for source in sources)

    def arguments(self, /, data, n_jobs=None, optional=False, **given):
        """The inputs' values, but for those that are given. This fits any model among them."""
        inputs = self.inputs | self.optional if optional else self.inputs
        return given | {
            name: source.prepare(data, n_jobs)() if isinstance(source, Call) else data[source]
            for name, source in inputs.items()
            if name not in given
        }

    def prepare(self, /, data, n_jobs=None, optional=False, **given):
        """The call as a function of nothing. ``given`` replaces inputs and parameters.

        That of a fit or a method is a `partial`, whose ``func.__self__`` is the model.
        """
        usual = {"n_jobs": n_jobs, "random_state": 0}
        usual = {name: usual[name] for name in usual.keys() & self.parameters.keys()}
        arguments = usual | self.params | self.arguments(data, n_jobs, optional, **given)
        if self.is_fit:
            params = {name: arguments.pop(name) for name in self.parameters if name in arguments}
            return partial(clone(self.target).set_params(**params).fit, **arguments)
        if self.is_method:
            return partial(getattr(arguments.pop("self"), self.target), **arguments)
        if "variables" in arguments:
            return partial(self.target, arguments.pop("variables"), **arguments)
        return partial(self.target, **arguments)


def _signature(function):
    found = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in found if each.kind != each.VAR_KEYWORD}


# The samples give trees mixed tables. Arrays take other paths, as do these options.
ESTIMATORS = SAMPLES | {
    "cart-array": Sample(tree.DecisionTreeClassifier(), "numbers", "classes"),
    "cart-values-array": Sample(tree.DecisionTreeRegressor(), "numbers", "values"),
    "cart-poisson": Sample(tree.DecisionTreeRegressor(criterion="poisson"), "numbers", "rates"),
    "id3-array": Sample(tree.ID3Classifier(), "numbers", "classes"),
    "c45-array": Sample(tree.C45Classifier(), "numbers", "classes"),
    "forest-array": Sample(ensemble.RandomForestClassifier(8), "numbers", "classes"),
    "extra-trees-array": Sample(ensemble.ExtraTreesClassifier(4), "numbers", "classes"),
    "extra-trees-values-array": Sample(ensemble.ExtraTreesRegressor(4), "numbers", "values"),
    "kmeans-array": Sample(cluster.KMeans(3)),
    "kmeans-sparse": Sample(cluster.KMeans(3, init="k-means||"), "sparse"),
    "minibatch-array": Sample(cluster.MiniBatchKMeans(3)),
    "medoids-array": Sample(cluster.KMedoids(3)),
    "gower-array": Sample(distance.Gower()),
    "mixture-tied": Sample(mixture.GaussianMixture(2, covariance_type="tied")),
    "som-online": Sample(cluster.SelfOrganizingMap((3, 4), method="online", n_epochs=3)),
    "cobweb-array": Sample(cluster.Cobweb()),
    "agglomerative-average": Sample(cluster.AgglomerativeClustering(3, linkage="average")),
    "divisive-array": Sample(cluster.DivisiveClustering(3)),
}
_METHOD_PARAMS = {
    "predict_column": {"column": 0},
    "interaction_strength": {"max_rows": 10},
}


def _data_arguments(function, sample):
    """The required and the optional inputs of a method."""
    names = dict.fromkeys(["X", "X_val", "documents", "queries"], sample.X)
    names["quantiles"] = "levels"
    if sample.y:
        names |= {"y": sample.y, "y_val": sample.y}
    extras = {"sample_weight": "weights", "Y": f"other {sample.X}"}
    found = _signature(function)
    return [{name: keys[name] for name in found if name in keys} for keys in (names, extras)]


def _offers(sample, method):
    """Whether the sample's parameters and targets allow the method."""
    params = sample.estimator.get_params()
    if method == "score":
        return sample.y != "two classes"
    if method == "predict_quantiles":
        return params["quantiles"]
    return params["bootstrap"] if method.startswith("oob_") else True


def _estimator_calls(name, sample):
    estimator = sample.estimator
    fit = Call(f"{name}.fit", estimator, *_data_arguments(estimator.fit, sample))
    yield fit
    for method, _ in inspect.getmembers(type(estimator), inspect.isfunction):
        if method.startswith(("_", "set_")) or method == "fit" or not hasattr(estimator, method):
            continue
        inputs, optional = _data_arguments(getattr(estimator, method), sample)
        if inputs and _offers(sample, method):
            params = _METHOD_PARAMS.get(method, {})
            yield Call(f"{name}.{method}", method, {"self": fit, **inputs}, optional, params)


CALLS = {call.name: call for item in ESTIMATORS.items() for call in _estimator_calls(*item)}


def _add(module, names, inputs, optional=None, tag=None, **params):
    for name in names.split():
        title = f"{module.__name__.removeprefix('bitgrove.')}.{name}" + (f"[{tag}]" if tag else "")
        CALLS[title] = Call(title, getattr(module, name), inputs, optional or {}, params)


def _add_method(model, method, **params):
    title = f"{model}.{method}"
    CALLS[title] = Call(title, method, {"self": CALLS[f"{model}.fit"]}, {}, params)


def _add_fit(name, estimator, **inputs):
    """A fit with arrays as parameters."""
    CALLS[name] = Call(name, estimator, {"X": "numbers", **inputs})


_add_fit("kmeans.fit[init]", cluster.KMeans(3), init="centres")
_add_fit("kmedians.fit[init]", cluster.KMedians(3), init="centres")
_add_fit("minibatch.fit[init]", cluster.MiniBatchKMeans(3), init="centres")
_add_fit(
    "mixture.fit[init]",
    mixture.GaussianMixture(3),
    **{"means_init": "centres", "weights_init": "thirds", "precisions_init": "precisions"},
)
_add_fit("agglomerative.fit[graph]", cluster.AgglomerativeClustering(3), connectivity="chain")
_add_fit("sting.fit[bounds]", cluster.STING(4), bounds="bounds")
_add_fit("gower.fit[weights]", distance.Gower(), weights="column weights")
_add_fit("cart.fit[signs]", tree.DecisionTreeRegressor(), y="values", monotonic_cst="column signs")
_add_method("mixture", "sample", n_samples=5)
_add_method("optics", "extract", eps=1.5)
_add_method("sting", "query")
_add_method("sting", "cells")
_add_method("cobweb-array", "concepts")
_add_method("cobweb-array", "export_text")
_add_method("cart-array", "nodes")

_WEIGHTS = {"sample_weight": "weights"}
_PAIR = {"x": "labels", "y": "classes"}
_DEPENDENCE = "mutual_information information_gain gain_ratio gini_gain chi_square"
_add(info, "entropy gini", {"values": "classes"}, _WEIGHTS)
_add(info, "entropy gini", {"counts": "weights"}, tag="counts")
_add(info, "joint_entropy", {"variables": "codes"}, _WEIGHTS)
_add(info, "conditional_entropy", {"values": "classes", "given": "labels"}, _WEIGHTS)
_add(info, _DEPENDENCE, _PAIR, _WEIGHTS)
_add(info, f"{_DEPENDENCE} joint_entropy conditional_entropy", {"counts": "shares"}, tag="counts")
_add(info, "mutual_information_matrix", {"X": "codes"}, _WEIGHTS)
_add(info, "self_information", {"probability": "probabilities"})
_add(info, "channel_capacity", {"channel": "channel"}, tol=1e-3)
_add(info, "kl_divergence js_divergence", {"p": "weights", "q": "other weights"})
_BOTH_WEIGHTS = {"reference_weight": "weights", "current_weight": "other weights"}
_add(info, "psi", {"reference": "column", "current": "other column"}, _BOTH_WEIGHTS)
_add(info, "psi", {"reference": "column", "current": "other column", "bins": "edges"}, tag="edges")
_add(
    metrics,
    "mutual_info_score",
    {"contingency": "codes"},
    None,
    "table",
    labels_true=None,
    labels_pred=None,
)
_add(info, "psi_report", {"reference": "numbers", "current": "other numbers"}, _BOTH_WEIGHTS)

_add(feature_selection, "mutual_info_classif", {"X": "numbers", "y": "classes"})
_add(
    feature_selection,
    *("mutual_info_classif", {"X": "codes", "y": "classes"}, _WEIGHTS, "discrete"),
    discrete_features=True,
)
_add(feature_selection, "mutual_info_regression", {"X": "numbers", "y": "values"})

_add(
    metrics,
    "adjusted_mutual_info_score adjusted_rand_score completeness_score homogeneity_score "
    "homogeneity_completeness_v_measure mutual_info_score normalized_mutual_info_score "
    "purity_score rand_score v_measure_score",
    {"labels_true": "classes", "labels_pred": "labels"},
)
_LABELLED = {"X": "numbers", "labels": "labels"}
_add(metrics, "silhouette_samples silhouette_score", _LABELLED)
_add(metrics, "sum_of_squared_errors", _LABELLED, _WEIGHTS)


def largest_difference(x, y):
    return max(abs(float(a) - float(b)) for a, b in zip(x, y, strict=True))


# Each named metric, with the kind of items that it measures.
METRICS = {
    **dict.fromkeys(["euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski"], "numbers"),
    **dict.fromkeys(["seuclidean", "mahalanobis", "cosine", "correlation"], "numbers"),
    **dict.fromkeys(["canberra", "braycurtis", "nan_euclidean", "gower", "dtw"], "numbers"),
    **dict.fromkeys(["chi2", "kl", "jensenshannon", "psi"], "shares"),
    **dict.fromkeys(["hamming", "hamming_count"], "codes"),
    **dict.fromkeys(["jaccard", "dice"], "flags"),
    **dict.fromkeys(["rogerstanimoto", "russellrao", "sokalsneath", "yule"], "flags"),
    "haversine": "angles",
    "levenshtein": "words",
    "precomputed": "distances",
}
_METRIC_PARAMS = {
    "euclidean": {"squared": False},
    "minkowski": {"p": 3},
    "nan_euclidean": {"missing_values": np.nan},
    "psi": {"min_share": 1e-4},
    "dtw": {"window": None},
    "levenshtein": {"cutoff": None, "costs": None},
}
SIMILARITIES = {
    **dict.fromkeys(["dot", "cosine", "covariance", "pearson"], "numbers"),
    **dict.fromkeys(["jaccard", "dice"], "flags"),
}


def _add_metric(tag, kind, **params):
    one, other = {"X": kind}, {"Y": f"other {kind}"}
    _add(distance, "pdist", one, None, tag, **params)
    if kind == "distances":
        other = {}
    else:
        _add(distance, "paired_distances", one | other, None, tag, **params)
    _add(distance, "pairwise_distances nearest_neighbors", one, other, tag, **params)
    _add(distance, "radius_neighbors", one, other, tag, **params)


for _name, _kind in METRICS.items():
    _add_metric(_name, _kind, metric=_name, **_METRIC_PARAMS.get(_name, {}))
_add_metric("function", "numbers", metric=largest_difference)
_add_metric("sparse", "sparse", metric="euclidean")
_add_metric("mixed", "mixed", metric="gower")
for _name, _kind in SIMILARITIES.items():
    _add(
        distance, "pairwise_similarity", {"X": _kind}, {"Y": f"other {_kind}"}, _name, metric=_name
    )
for _name, _extra in [
    ("minkowski", {"w": "column weights"}),
    ("cosine", {"w": "column weights"}),
    ("seuclidean", {"V": "column weights"}),
    ("mahalanobis", {"VI": "covariance"}),
    ("mahalanobis", {"V": "covariance"}),
]:
    _tag = f"{_name}, {next(iter(_extra))}"
    _add(distance, "pairwise_distances", {"X": "numbers", **_extra}, tag=_tag, metric=_name)
_add(distance, "dtw dtw_path", {"x": "column", "y": "other column"})
_add(distance, "hamming_count", {"a": "labels", "b": "classes"})
_add(distance, "levenshtein", {"a": "text", "b": "other text"})

_add(text, "tokenize", {"text": "text"})
_add(text, "tfidf_similarity", {"X": "words"}, {"Y": "other words"})
_add(
    text,
    *("word_movers_distance", {"a": "text", "b": "other text", "vectors": "vectors"}),
    tokenizer=str.split,
)
_add(
    text,
    *("word_movers_distances", {"X": "words", "vectors": "vectors"}, {"Y": "other words"}),
    tokenizer=str.split,
)
_add(
    graph,
    "is_isomorphic find_isomorphism maximum_common_subgraph common_subgraph_distance "
    "edit_distance edit_distance_bounds",
    {"first": "graph", "second": "other graph"},
)
_add(graph, "heat_traces", {"X": "graphs"}, {"times": "edges"})
_add(
    graph,
    "netlsd_distances shortest_path_kernel weisfeiler_lehman_kernel",
    *({"X": "graphs"}, {"Y": "other graphs"}),
)

for _name in ("single", "complete", "average", "weighted", "centroid", "median", "ward"):
    _add(cluster, "linkage", {"y": "numbers"}, tag=_name, method=_name)
_add(cluster, "linkage", {"y": CALLS["distance.pdist[euclidean]"]}, tag="condensed")
_add(cluster, "linkage", {"y": "numbers"}, tag="ordered", optimal_ordering=True)
_add(cluster, "kmeans_plusplus", {"X": "numbers"}, _WEIGHTS, n_clusters=3)
_add(cluster, "choose_k", {"X": "numbers"}, estimator=cluster.KMeans(), ks=[2, 3], n_references=5)
_add(cluster, "describe_clusters", _LABELLED)

_TREE = CALLS["cart-array.fit"]
_add(tree, "export_text export_graphviz export_svg", {"decision_tree": _TREE})
_add(export, "to_sql to_onnx", {"model": _TREE})
_add(export, "onnx_inputs", {"model": _TREE, "X": "numbers"})


def save_and_load(model):
    with tempfile.TemporaryDirectory() as folder:
        bitgrove.save(model, Path(folder, "model"))
        return bitgrove.load(Path(folder, "model"))


def show_config():
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        bitgrove.show_config()
    return printed.getvalue()


CALLS["save and load"] = Call("save and load", save_and_load, {"model": CALLS["forest-array.fit"]})
CALLS["show_config"] = Call("show_config", show_config, {})


def _add_drawing(module, name, inputs, **params):
    """It gets axes of its own, which pyplot does not keep alive."""
    function = getattr(module, name)

    def draw(**arguments):
        return function(**{"ax": Figure().add_subplot(), **arguments})

    draw.__wrapped__ = function
    title = f"{module.__name__.removeprefix('bitgrove.')}.{name}"
    CALLS[title] = Call(title, draw, inputs, {}, params)


_add_drawing(tree, "plot_tree", {"decision_tree": _TREE}, max_depth=2)
_add_drawing(plot, "choice_of_k", {"choice": CALLS["cluster.choose_k"]})
_add_drawing(plot, "dendrogram", {"source": CALLS["cluster.linkage[ward]"]}, max_leaves=5)
_add_drawing(plot, "importances", {"source": _TREE})
_add_drawing(plot, "pruning_path", {"source": CALLS["cart-array.cost_complexity_pruning_path"]})
_add_drawing(plot, "psi", {"report": CALLS["info.psi_report"]})
_add_drawing(plot, "reachability", {"model": CALLS["optics.fit"]})
_add_drawing(plot, "silhouette", _LABELLED)
_add_drawing(plot, "som_map", {"model": CALLS["som-online.fit"]})


def flatten(result, path="result"):
    """Any result as a dict from paths to arrays. A model gives its whole fitted state."""
    if isinstance(result, np.ndarray | np.generic | int | float | str | bytes | None):
        array = np.asarray(result)
        if array.dtype == object and array.size and isinstance(array.flat[0], np.ndarray):
            return flatten(list(array), path)
        return {path: array}
    parts = _parts(result)
    if parts is None:
        return {path: np.asarray(re.sub(r" at 0x\w+", "", repr(result)))}
    return {
        inner: array
        for name, part in parts.items()
        for inner, array in flatten(part, f"{path}.{name}").items()
    }


def _parts(result):
    if isinstance(result, BaseEstimator):
        return result._get_fitted()
    if dataclasses.is_dataclass(result) or isinstance(result, Record):
        return {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    if isinstance(result, Mapping):
        return result
    if isinstance(result, list | tuple):
        return dict(enumerate(result))
    if isinstance(result, set | frozenset):
        return dict(enumerate(sorted(map(repr, result))))
    if isinstance(result, pd.DataFrame):
        return {name: result[name].to_numpy() for name in result}
    if sparse.issparse(result):
        rows = result.tocsr()
        return {"shape": rows.shape, "ends": rows.indptr, "at": rows.indices, "data": rows.data}
    if isinstance(result, Axes):
        return {"extent": result.dataLim.get_points(), "artists": len(result.get_children())}
    if isinstance(result, Text):
        return {"text": result.get_text()}
    if hasattr(result, "SerializeToString"):
        return {"bytes": result.SerializeToString()}
    return None
