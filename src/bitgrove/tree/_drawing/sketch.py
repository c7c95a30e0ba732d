"""The sketch: the nodes that a picture shows, each with all that any picture says about it."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_scalar

from bitgrove._input import Schema
from bitgrove._input.schema import object_array
from bitgrove._lettering import printable, read_names
from bitgrove.tree._conditions import Branches, Condition
from bitgrove.tree._drawing.phrases import PHRASES, Phrases
from bitgrove.tree._languages import find_language
from bitgrove.tree._nodes import Nodes
from bitgrove.tree._outcomes import Outcomes
from bitgrove.tree._readable import Readable

# max_depth="auto" keeps the levels that leave at most so many boxes side by side, and so many deep.
_AUTO_ENDS, _AUTO_DEPTH = 16, 10
# But a root alone says so little that it is given up to so many branches.
_AUTO_ROOT_BRANCHES = 100


class Node(NamedTuple):
    number: int  # In the tree. `children` are places in the sketch.
    depth: int
    children: range
    condition: Condition | None  # What leads here from the parent.
    column: str | None  # What it splits on.
    samples: float
    weight: float
    impurity: float
    values: np.ndarray  # A regressor's outputs, or the shares of all outputs' classes.
    winners: tuple[int, ...]  # Each output's predicted class, as a place in `values`.
    # What the depth cut hides below it.
    hidden_leaves: int
    hidden_levels: int


@dataclass(frozen=True)
class Sketch:
    """The root is first. A node's children are adjacent and come after it."""

    nodes: list[Node]
    schema: Schema
    # All outputs' classes, and where each output's are. A regressor has none.
    class_names: list[str]
    outputs: list[range]
    criterion: str
    language: str
    decimals: int

    @property
    def phrases(self) -> Phrases:
        return PHRASES[self.language]

    def classes_of(self, node: Node) -> str:
        return ", ".join(self.class_names[winner] for winner in node.winners)


def make_sketch(
    tree: Any, max_depth: Any, feature_names: Any, class_names: Any, language: str, decimals: int
) -> Sketch:
    _check_tree(tree)
    find_language(language)
    nodes = tree._trees[0]
    schema = _renamed(tree._schema, feature_names)
    names = _class_names(tree._classes, class_names)
    ends = np.cumsum([len(output) for output in names], dtype=int).tolist()
    outputs = [range(end - len(output), end) for end, output in zip(ends, names, strict=True)]
    depths = nodes.depths
    last_level = _last_level(nodes, depths, max_depth)
    # Cuts are rounded apart from the others in the picture, and not from hidden ones.
    splits = nodes.splits.copy()
    splits["rule"][depths >= last_level] = 0
    visible = replace(nodes, splits=splits, surrogates=nodes.surrogates[:0])
    branches = Branches(visible, schema, tree._cuts).rounded(max(decimals, 1), max(decimals, 1))
    return Sketch(
        _describe(tree, nodes, branches, depths, last_level),
        schema,
        [name for output in names for name in output],
        outputs,
        tree._loss_name or "entropy",
        language,
        decimals,
    )


def _describe(
    tree: Any, nodes: Nodes, branches: Branches, depths: np.ndarray, last_level: int
) -> list[Node]:
    shown = np.flatnonzero(depths <= last_level)
    n_children = np.where(depths < last_level, nodes.n_children, 0)[shown]
    firsts = np.searchsorted(shown, nodes.first_children[shown])
    children = list(map(range, firsts.tolist(), (firsts + n_children).tolist()))
    values = nodes.all_values(tree._width)[shown]
    winners: Any = [()] * len(shown)
    if tree._classes is not None:
        outcomes = Outcomes(nodes, tree._classes, tree._decide).of_shares(values)
        numbers = [np.asarray(outcome.class_numbers).tolist() for outcome in outcomes]
        winners = zip(*numbers, strict=True)
    columns = nodes.columns[shown].tolist()
    names = {j: printable(branches.schema.label(j)) for j in set(columns) - {-1}}
    fields = (
        shown.tolist(),
        depths[shown].tolist(),
        children,
        _conditions(branches, shown.tolist(), children),
        map(names.get, columns),
        # Where rows are divided among branches, only their weights add up.
        (nodes.weights if nodes.spreads_missing else nodes.n_rows)[shown].tolist(),
        nodes.weights[shown].tolist(),
        nodes.true_impurities[shown].tolist(),
        values,
        winners,
        *(counts[shown].tolist() for counts in _hidden(nodes, depths, last_level)),
    )
    return list(map(Node._make, zip(*fields, strict=True)))


def _conditions(
    branches: Branches, numbers: list[int], children: list[range]
) -> list[Condition | None]:
    """Each node's condition, without the categories and gaps that went another way above it."""
    conditions: list[Condition | None] = [None] * len(numbers)
    # For each split to come: the levels that reach it, and the columns whose gaps do not.
    above: dict[int, tuple[dict[int, Condition], frozenset[int]]] = {0: ({}, frozenset())}
    for place, below in enumerate(children):
        if not below:
            continue
        levels, known = above.pop(place)
        for child, asked in zip(below, branches.of(numbers[place]), strict=True):
            j = asked.column
            if asked.levels and j in levels:
                merged = levels[j].merge(asked)
                asked = asked._replace(levels=merged.levels, excluded=merged.excluded)
            if asked.missing and j in known and asked.admits_known:
                asked = asked.with_missing(0.0, asked.by_surrogates)
            conditions[child] = asked
            if children[child]:
                above[child] = (
                    levels | {j: asked} if asked.levels else levels,
                    known if j in known or asked.admits_missing else known | {j},
                )
    return conditions


def _hidden(nodes: Nodes, depths: np.ndarray, last_level: int) -> tuple[np.ndarray, np.ndarray]:
    """How many leaves and levels are cut off below each node."""
    hidden = depths > last_level
    owners = np.where(hidden, nodes.parents, np.arange(len(nodes)))
    while hidden[owners].any():  # Each step doubles the reach.
        owners = owners[owners]
    leaves = np.flatnonzero(hidden & nodes.is_leaf)
    levels = np.zeros(len(nodes), np.intp)
    np.maximum.at(levels, owners[leaves], depths[leaves] - last_level)
    return np.bincount(owners[leaves], minlength=len(nodes)), levels


def _last_level(nodes: Nodes, depths: np.ndarray, max_depth: Any) -> int:
    deepest = int(depths.max())
    if max_depth is None:
        return deepest
    if not isinstance(max_depth, str):
        return min(int(check_scalar(max_depth, "max_depth", Integral, min_val=0)), deepest)
    if max_depth != "auto":
        raise ValueError(f'max_depth must be an integer, "auto" or None, not {max_depth!r}.')
    # Showing a node's children replaces it with them.
    n_ends = 1 + np.bincount(depths, np.maximum(nodes.n_children.astype(int) - 1, 0)).cumsum()
    fitting = int(np.count_nonzero(n_ends <= _AUTO_ENDS))
    return min(max(fitting, int(n_ends[0] <= _AUTO_ROOT_BRANCHES)), _AUTO_DEPTH, deepest)


def _check_tree(tree: Any) -> None:
    if not isinstance(tree, Readable):
        kind = type(tree)
        raise TypeError(
            f"decision_tree must be a single tree of bitgrove.tree, not {kind.__name__} from "
            f"{kind.__module__.partition('.')[0]}. Of a forest, pass forest.estimators_[0]; of a "
            "pipeline, pipeline[-1]; of a search, search.best_estimator_."
        )
    tree._check_fitted()


def _renamed(schema: Schema, feature_names: Any) -> Schema:
    if feature_names is None:
        return schema
    names = read_names(feature_names, "feature_names", schema.n_columns, "columns")
    return replace(schema, names=object_array([printable(name) for name in names]))


def _class_names(classes: list[np.ndarray] | None, given: Any) -> list[list[str]]:
    """Each output's names. scikit-learn's True, for made-up names, gives the fitted ones."""
    if classes is None:
        return []
    if given is None or given is True:
        given = classes
    elif given is False:
        given = [range(len(labels)) for labels in classes]
    elif len(classes) == 1:
        given = [given]
    outputs = read_names(given, "class_names", len(classes), "outputs, each needing a list")
    return [
        [printable(name) for name in read_names(names, "class_names", len(labels), "classes")]
        for names, labels in zip(outputs, classes, strict=True)
    ]
