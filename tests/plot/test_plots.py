"""Each plot is read back from its axes. Warnings are errors, so a lacking glyph fails a test."""

import io
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.metrics
from matplotlib.colors import to_hex
from scipy import stats
from scipy.cluster import hierarchy
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance

from bitgrove import cluster, plot
from bitgrove._colours import colour_of
from bitgrove.ensemble import RandomForestClassifier
from bitgrove.info import psi_report
from bitgrove.tree import DecisionTreeClassifier

X, Y = make_blobs(90, centers=[[0, 0], [9, 0], [0, 12]], random_state=0)
NAME = r"$\nope{$ 收入"
TABLE = pd.DataFrame(X, columns=[NAME, "b"])
PLOTS = {
    "importances": lambda: [DecisionTreeClassifier().fit(TABLE, Y)],
    "pruning_path": lambda: [DecisionTreeClassifier(ccp_alpha="cv").fit(X, Y)],
    "dendrogram": lambda: [cluster.AgglomerativeClustering(3).fit(X)],
    "reachability": lambda: [cluster.OPTICS().fit(X)],
    "silhouette": lambda: [X, np.array([NAME, "b", "c"])[Y]],
    "choice_of_k": lambda: [cluster.choose_k(cluster.KMeans(), X, [2, 3], n_references=0)],
    "som_map": lambda: [cluster.SelfOrganizingMap((3, 4)).fit(X)],
    "psi": lambda: [psi_report(TABLE, TABLE + 1), NAME],
}


def names(labels):
    return [label.get_text() for label in labels]


def widths(ax):
    return [bar.get_width() for bar in sorted(ax.patches, key=lambda bar: bar.get_y())]


@pytest.mark.parametrize("name", plot.__all__)
def test_each_plot_returns_its_axes_and_renders_in_chinese(name, ax, chinese_font):
    draw, arguments = getattr(plot, name), PLOTS[name]()
    assert draw(*arguments, ax=ax, language="zh") is ax
    assert not (ax.get_xlabel() + ax.get_ylabel()).isascii()
    ax.figure.savefig(io.BytesIO(), format="raw")
    assert draw(*arguments).figure is not ax.figure
    with pytest.raises(ValueError, match="language"):
        draw(*arguments, language="fr")


@pytest.mark.parametrize("name", sorted(set(plot.__all__) - {"silhouette"}))
def test_a_wrong_source_is_told_what_is_wanted(name):
    for wrong in (cluster.KMeans(2).fit(X), None, "text", TABLE):
        with pytest.raises(TypeError, match=r"must be .*, not this"):
            getattr(plot, name)(wrong)


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        plot.importances(RandomForestClassifier())
    with pytest.raises(NotFittedError):
        plot.som_map(cluster.SelfOrganizingMap())


def test_importances_are_sorted_and_the_cut_is_stated(ax):
    plot.importances(pd.Series({"a": 0.1, "b": 0.6, "c": 0.3}), max_bars=2, ax=ax)
    assert (names(ax.get_yticklabels()), widths(ax)) == (["b", "c"], [0.6, 0.3])
    assert ax.yaxis_inverted()
    assert "2 of 3" in ax.get_xlabel()


def test_importances_by_name(ax):
    plot.importances({"a": 0.1, "importance": np.float32(0.5)}, ax=ax)
    assert (names(ax.get_yticklabels()), widths(ax)) == (["importance", "a"], [0.5, 0.1])


def test_scikit_learns_permutation_importances(ax):
    found = permutation_importance(DecisionTreeClassifier().fit(X, Y), X, Y, random_state=0)
    plot.importances(found, feature_names=["a", "b"], ax=ax)
    top = found.importances_mean.argmax()
    mean, error = found.importances_mean[top], stats.sem(found.importances[top])
    assert names(ax.get_yticklabels())[0] == "ab"[top]
    assert ax.collections[0].get_segments()[0][:, 0] == pytest.approx([mean - error, mean + error])


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_permutation_importances_have_their_errors(ax, library):
    table = library({"noise": np.arange(90.0) % 7, "signal": Y + 0.0})
    found = (
        RandomForestClassifier(20, random_state=0)
        .fit(table, Y)
        .oob_permutation_importance(table, Y)
    )
    plot.importances(found, ax=ax)
    assert names(ax.get_yticklabels()) == ["signal", "noise"]
    mean, error = (np.asarray(found[name])[1] for name in ("importance", "standard_error"))
    assert ax.collections[0].get_segments()[0][:, 0] == pytest.approx([mean - error, mean + error])


def test_pruning_path_marks_the_chosen_tree(ax):
    y = np.where(np.arange(90) % 9, Y, 0)
    tree = DecisionTreeClassifier(ccp_alpha="cv", random_state=0).fit(X, y)
    curve, _, chosen = plot.pruning_path(tree, ax=ax).lines
    assert np.array_equal(curve.get_ydata(), tree.pruning_path_["error"])
    assert chosen.get_xdata().tolist() == [tree.get_n_leaves()]
    path = tree.cost_complexity_pruning_path(X, y)
    steps = plot.pruning_path(path).lines[0].get_xydata()
    assert np.array_equal(steps.T, [path.ccp_alphas, path.impurities])
    with pytest.raises(TypeError, match='ccp_alpha="cv"'):
        plot.pruning_path(DecisionTreeClassifier().fit(X, y))


@pytest.mark.parametrize("method", ["ward", "single", "centroid"])
@pytest.mark.parametrize("max_leaves", [None, 12])
def test_dendrogram_is_scipys(ax, method, max_leaves):
    matrix = hierarchy.linkage(X, method)
    plot.dendrogram(matrix, max_leaves=max_leaves, ax=ax)
    expected = hierarchy.dendrogram(matrix, max_leaves or 90, "lastp", no_plot=True)
    assert names(ax.get_xticklabels()) == expected["ivl"]
    theirs = np.stack([(np.array(expected["icoord"]) - 5) / 10, expected["dcoord"]], axis=2)
    ours = np.array(ax.collections[0].get_segments())
    assert sorted(ours.tolist()) == sorted(theirs.tolist())


@pytest.mark.parametrize("rotate", [False, True])
def test_dendrogram_names_do_not_overlap_on_small_axes(ax, rotate):
    ax.figure.set(size_inches=(5, 5), dpi=200)
    plot.dendrogram(hierarchy.linkage(X), rotate=rotate, ax=ax)
    ax.figure.draw_without_rendering()
    labels = ax.get_yticklabels() if rotate else ax.get_xticklabels()
    assert len(labels) == 50
    assert not any(a.overlaps(b) for a, b in pairwise(t.get_window_extent() for t in labels))


def test_dendrogram_colours_are_the_models_clusters(ax):
    model = cluster.AgglomerativeClustering(3).fit(X)
    plot.dendrogram(model, labels=[f"r{k}" for k in range(90)], max_leaves=None, rotate=True, ax=ax)
    colours = [to_hex(colour) for colour in ax.collections[0].get_colors()]
    for colour, (first, _) in zip(colours, model.children_, strict=True):
        assert first >= 90 or colour == colour_of(model.labels_[first])
    assert len(set(colours)) == 4
    assert model.distances_[-3] < ax.lines[0].get_xdata()[0] < model.distances_[-2]
    assert all(name.startswith("r") for name in names(ax.get_yticklabels()))
    again = plot.dendrogram(model.linkage_matrix_, n_clusters=3, max_leaves=None)
    assert [to_hex(colour) for colour in again.collections[0].get_colors()] == colours


@pytest.mark.parametrize(
    "matrix", [[[0, 9, 1, 2]], [[0, 3, 1, 2], [1, 2, 1, 3]], [[0, 1, np.nan, 2]], np.ones((5, 4))]
)
def test_a_broken_linkage_matrix_is_refused(matrix):
    with pytest.raises(ValueError, match="source"):
        plot.dendrogram(matrix, n_clusters=2)


def test_dendrogram_of_one_row_and_of_equal_rows():
    assert names(plot.dendrogram(np.empty((0, 4))).get_xticklabels()) == ["0"]
    assert plot.dendrogram([[0, 1, 0, 2]], n_clusters=2).get_ylim() == (0, 1)


def test_silhouettes_are_sorted_within_named_clusters(ax):
    labels = np.array(["c", "a", "b"])[Y]
    plot.silhouette(X, labels, metric="manhattan", ax=ax)
    scores = sklearn.metrics.silhouette_samples(X, labels, metric="manhattan")
    assert names(ax.get_yticklabels()) == ["a (30)", "b (30)", "c (30)"]
    assert ax.lines[0].get_xdata()[0] == pytest.approx(scores.mean())
    for name, shape in zip("abc", ax.collections, strict=True):
        x, y = shape.get_paths()[0].vertices.T
        area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
        assert area == pytest.approx(scores[labels == name].sum())


def test_choice_of_k_shows_the_score_that_chose(ax):
    choice = cluster.choose_k(cluster.KMeans(), X, range(1, 6), criterion="gap", random_state=0)
    plot.choice_of_k(choice, ax=ax)
    assert np.array_equal(ax.lines[0].get_ydata(), choice.table["gap"])
    assert ax.lines[-1].get_xdata().tolist() == [choice.k]
    assert np.array_equal(plot.choice_of_k(choice, "sse").lines[0].get_ydata(), choice.table["sse"])
    with pytest.raises(ValueError, match=r"score must be .*'bic'"):
        plot.choice_of_k(choice, "bic")


@pytest.mark.parametrize(("topology", "n_corners"), [("rectangular", 4), ("hexagonal", 6)])
def test_som_cells_lie_at_the_units(ax, topology, n_corners):
    model = cluster.SelfOrganizingMap((3, 4), topology=topology, n_clusters=3, random_state=0)
    model.fit(pd.DataFrame(X, columns=["a", "b"]))
    cells, marks = plot.som_map(model, hits=True, ax=ax).collections
    centres = [path.vertices[:n_corners].mean(axis=0) for path in cells.get_paths()]
    assert np.allclose(centres, model.positions_.reshape(-1, 2))
    assert np.array_equal(cells.get_array(), model.u_matrix_.ravel())
    assert len(marks.get_paths()) == np.count_nonzero(model.hits_)
    for column in "b", 1 - model.n_features_in_:
        plane = plot.som_map(model, column=column).collections[0].get_array()
        assert np.array_equal(plane, model.prototypes_[..., 1].ravel())
    colours = plot.som_map(model, "clusters").collections[0].get_facecolor()
    assert list(map(to_hex, colours)) == list(map(colour_of, model.unit_labels_.ravel()))
    for wrong in ({"column": "c"}, {"show": "b"}, {"show": "hits", "column": 0}):
        with pytest.raises(ValueError, match="column"):
            plot.som_map(model, **wrong)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_psi_by_column_and_by_bin(ax, library):
    before, after = ({"same": [1, 2] * 5, "moved": list(k)} for k in ("aaaaabbbbb", "aaaaaaaaab"))
    report = psi_report(library(before), library(after))
    plot.psi(report, ax=ax)
    assert names(ax.get_yticklabels()) == ["moved", "same"]
    assert widths(ax) == pytest.approx([0.4 * np.log(9), 0])
    assert [line.get_xdata()[0] for line in ax.lines] == [0.1, 0.25]
    assert widths(plot.psi(report, "moved")) == pytest.approx([0.5, 0.9, 0.5, 0.1])
    with pytest.raises(ValueError, match=r"'moved'.*not 'other'"):
        plot.psi(report, "other")


@pytest.mark.parametrize("eps", [None, 1.5])
def test_reachability_follows_the_ordering(ax, eps):
    model = cluster.OPTICS(max_eps=4).fit(X)
    runs = plot.reachability(model, eps=eps, ax=ax).collections[0]
    heights = [path.vertices[1:-2:2, 1] for path in runs.get_paths()]
    expected = model.reachability_[model.ordering_]
    assert np.array_equal(np.concatenate(heights), np.nan_to_num(expected, posinf=0))
    (marks,) = (line for line in ax.lines if line.get_label() == "not reached")
    assert np.array_equal(marks.get_xdata(), np.flatnonzero(np.isinf(expected)))
    labels = (model.labels_ if eps is None else model.extract(eps=eps))[model.ordering_]
    colours = np.repeat(list(map(to_hex, runs.get_facecolor())), list(map(len, heights)))
    assert colours[labels >= 0].tolist() == list(map(colour_of, labels[labels >= 0]))
