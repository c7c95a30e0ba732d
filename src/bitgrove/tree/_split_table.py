"""``split_table()``: the measures of each column's best split, as a textbook works them out."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse
from scipy.special import entr

from bitgrove._input import Table
from bitgrove._input.categories import unique
from bitgrove.tree._conditions import Branches, groups
from bitgrove.tree._grove import find_leaves
from bitgrove.tree._nodes import COLUMN_SHIFT, SPLIT, Nodes
from bitgrove.tree._outcomes import Parts, losses
from bitgrove.tree._targets import Targets
from bitgrove.tree._wide import prediction_source
from bitgrove.tree._wording import Wording

CLASS_MEASURES = (
    *("entropy", "conditional_entropy", "gain", "split_information", "gain_ratio"),
    *("gini", "gini_decrease"),
)
NUMBER_MEASURES = ("impurity", "impurity_after", "decrease")


class Sample(NamedTuple):
    """The rows that reach a node, with their targets and their weights there."""

    table: Table
    rows: np.ndarray
    targets: Targets
    weights: np.ndarray
    criterion: str
    # Whether a split is measured only on the rows that have a value for it.
    known_only: bool
    # Whether the other rows then make a branch in the split information, as in C4.5.
    gaps_are_branch: bool


def weights_at(nodes: Nodes, node: int, parts: Parts, weights: np.ndarray) -> np.ndarray:
    """How much of each row's weight reaches a node."""
    below = [False] * len(nodes)
    below[node] = True
    for child, parent in enumerate(nodes.parents[node + 1 :].tolist(), node + 1):
        below[child] = below[parent]
    return weights * np.bincount(parts.rows, parts.shares * np.array(below)[parts.leaves])


class _Line(NamedTuple):
    split: str | None
    # Each row's branch from 1 up, or 0 for a row that is not counted.
    branches: np.ndarray
    chosen: bool = False


def describe_splits(
    sample: Sample,
    tree: Branches,
    node: int,
    candidates: dict[int, Branches],
    words: Wording,
    digits: int | None,
) -> dict[str, np.ndarray]:
    """A line for each column, and one more if the node's own split is not its column's best."""
    read, own_column = _column_reader(sample), tree.nodes.columns[node]

    def line_of(source: Branches, at: int, j: int) -> _Line:
        values = read(source, j)
        gaps, taken = np.isnan(values), _branches_taken(source, at, values)
        text = _word_split(source.rounded(digits), at, words, gaps.any() and not sample.known_only)
        return _Line(text, np.where(gaps & sample.known_only, 0, taken), source is tree)

    names = ("counted", *(CLASS_MEASURES if sample.targets.classes else NUMBER_MEASURES))
    rows = []
    for j in range(tree.schema.n_columns):
        lines = [line_of(candidates[j], 0, j)] if j in candidates else []
        if j == own_column:
            own = line_of(tree, node, j)
            lines = [own] + [x for x in lines if not _same_groups(x.branches, own.branches)]
        for text, branches, chosen in lines or [_Line(None, np.zeros(0))]:
            measures = _measure(sample, branches) if branches.any() else [np.nan] * len(names)
            rows.append((tree.schema.label(j), text, chosen, measures))
    features, texts, marks, numbers = zip(*rows, strict=True)
    return {
        "feature": np.array(features, object),
        "split": np.array(texts, object),
        **dict(zip(names, np.array(numbers).T, strict=True)),
        "chosen": np.array(marks),
    }


def _word_split(source: Branches, node: int, words: Wording, has_gaps: bool) -> str:
    """The branches side by side, and which of them the missing values were counted in."""
    return " | ".join(
        words.language.or_missing.format(words.condition(asked))
        if has_gaps and asked.missing and asked.admits_known
        else words.condition(asked)
        for asked in source.of(node)
    )


def _column_reader(sample: Sample) -> Callable[[Branches, int], np.ndarray]:
    """Gives a column of the sample's rows, as the kernels read it for a given tree."""
    table = sample.table
    if issparse(table.matrix):
        matrix = table.matrix.tocsr()[sample.rows].tocsc()
        return lambda _, j: matrix[:, [j]].toarray()[:, 0]

    def read(source: Branches, j: int) -> np.ndarray:
        if j not in source.cuts:
            return table.columns[j][sample.rows]
        return prediction_source(table, {j: source.cuts[j]})[j][sample.rows]

    return read


def _branches_taken(source: Branches, node: int, values: np.ndarray) -> np.ndarray:
    nodes = source.nodes
    # The node alone, over leaves, as a tree that asks about the only column of a table.
    splits = np.zeros(1 + len(source.of(node)), SPLIT)
    test, rule, _ = nodes.splits.item(node)
    splits[0] = test, rule % (1 << COLUMN_SHIFT), 1
    stump = replace(nodes, splits=splits, surrogate_starts=None, spreads_missing=False)
    return find_leaves(stump, [values], len(values))


def _same_groups(first: np.ndarray, second: np.ndarray) -> bool:
    n_pairs = len(np.unique(first * (second.max() + 1) + second))
    return n_pairs == len(np.unique(first)) == len(np.unique(second))


def _measure(sample: Sample, branches: np.ndarray) -> list[float]:
    """The share of the weight that is counted, and then the measures: means over the outputs."""
    targets, counted = sample.targets, branches > 0
    shares = sample.weights / sample.weights.sum()
    fraction = 1.0 if counted.all() else shares[counted].sum()
    sizes = np.bincount(branches, shares)
    split_information = entr(
        sizes if sample.gaps_are_branch else sizes[1:] / fraction
    ).sum() / np.log(2)
    shares, branches = shares[counted] / fraction, branches[counted]
    outputs = targets.values[counted]
    if targets.classes is None:
        before = _loss(sample.criterion, outputs, shares)
        after = sum(_loss(sample.criterion, outputs[at], shares[at]) for _, at in groups(branches))
        exponent = targets.impurity_exponent(sample.criterion)
        with np.errstate(over="ignore"):
            measures = np.ldexp([before, after, fraction * max(before - after, 0)], exponent)
        return [fraction, *measures]
    entropy, gini_before = np.mean([_impurities(y, 0 * branches, shares) for y in outputs.T], 0)
    conditional, gini = np.mean([_impurities(y, branches, shares) for y in outputs.T], 0)
    gain, decrease = fraction * np.maximum([entropy - conditional, gini_before - gini], 0)
    ratio = gain / split_information if len(np.unique(branches)) > 1 else 0.0
    return [fraction, entropy, conditional, gain, split_information, ratio, gini, decrease]


def _impurities(labels: np.ndarray, branches: np.ndarray, shares: np.ndarray) -> list[float]:
    """The entropy in bits and the Gini impurity of the branches, each counted by its share."""
    n_classes = int(labels.max()) + 1
    cells, places = unique(branches * n_classes + labels)
    of_cell = np.bincount(places, shares)
    of_branch = np.bincount(cells // n_classes, of_cell)[cells // n_classes]
    within = np.divide(of_cell, of_branch, out=np.zeros(len(cells)), where=of_cell > 0)
    return [of_branch @ entr(within) / np.log(2), of_cell @ (1 - within)]


def _loss(criterion: str, values: np.ndarray, shares: np.ndarray) -> float:
    """The loss of a group about its own mean or median, times its share."""
    if criterion == "absolute_error":
        centre = np.quantile(values, 0.5, axis=0, weights=shares, method="inverted_cdf")
    else:
        centre = np.average(values, axis=0, weights=shares)
    return float(shares @ losses(criterion, values, centre).mean(axis=1))
