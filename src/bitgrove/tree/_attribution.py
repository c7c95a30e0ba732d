"""Which columns, and which pairs of them, a tree's or a forest's predictions are due to."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.special import roots_legendre
from sklearn.utils import check_scalar

from bitgrove._core.tree import explainer
from bitgrove._docstrings import NEW_ROWS, shares_parameters
from bitgrove._input import Table, make_table
from bitgrove._input.parameters import read_random_state
from bitgrove._input.schema import object_array
from bitgrove._input.sparse import take_rows
from bitgrove._memory import require_memory
from bitgrove._threads import Pool, blocks
from bitgrove.tree._model import TreeModel
from bitgrove.tree._nodes import Nodes, pairs_of
from bitgrove.tree._wide import prediction_source

_SECONDS_PER_OPERATION = 2e-10
_SECONDS_PER_VALUE = 2e-9
_SECONDS_PER_NODE = 5e-8
_NODES_IN_PYTHON = 2000
# A batch of trees is outlined at once. Outlines are several times the size of their trees.
_NODES_PER_BATCH = 2**19
# A model this small keeps its outlines, a few MiB: making them would be most of a one-row call.
_NODES_KEPT = 2**15
_VALUES_PER_TASK = 2**19
_TASKS_PER_THREAD = 4
# Pairs are summed over this many groups of trees, whatever the thread count. Their differences
# give the noise.
_N_GROUPS = 8


class Attributing(TreeModel):
    @property
    def expected_value_(self) -> Any:
        """The mean prediction over the weight that the trees were grown on.

        A row's `shap_values` add up to its prediction less this.
        """
        self._check_fitted()
        means = sum(_mean_leaf(self._voter(t), self._width) for t in range(len(self._trees)))
        return self._as_predicted(np.asarray(means) / len(self._trees))

    @shares_parameters(NEW_ROWS)
    def shap_values(self, X: Any) -> Any:
        """Each column's part in each row's prediction: exact path-dependent TreeSHAP.

        Returns
        -------
        ndarray
            Rows by columns for a regressor, and by outputs if it has several. Rows by columns by
            classes for a classifier, whose probabilities are explained; a list of those if it
            has several outputs.

        Examples
        --------
        >>> from bitgrove.tree import DecisionTreeRegressor
        >>> tree = DecisionTreeRegressor().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 2, 8, 10])
        >>> float(tree.expected_value_), tree.shap_values([[1, 0]]).round(9).tolist()
        (5.0, [[4.0, -1.0]])
        """
        table = self._read(X)
        shape = (table.n_rows, self._schema.n_columns, self._width)
        require_memory(
            8 * math.prod(shape),
            "The SHAP values of {} rows, {} columns and {} outputs".format(*shape),
            "Explain fewer rows at a time.",
        )
        values, source, wanted = np.zeros(shape), self._source(table), self._wanted()
        for trees in self._integrands(wanted):
            self._add_shap_values(trees, source, values)
        for first in np.flatnonzero(wanted == 0):
            np.subtract(0, values[..., first + 1], out=values[..., first])
        return self._as_predicted(values)

    def interaction_strength(
        self,
        X: Any,
        *,
        min_strength: float = 0.001,
        min_ratio: float = 1.0,
        max_rows: int | None = 500,
        max_columns: int | None = 30,
        random_state: Any = 0,
    ) -> Any:
        """A table of the pairs of columns that interact, the strongest first.

        Its columns are ``feature``, ``other``, ``strength`` and ``noise``. A pair's effect is its
        partial dependence less the two single ones. The strength is that effect's variance in X,
        the numerator of Friedman and Popescu's H², as a share of the predictions' variance. The
        noise is the effect's variance between the trees, on the same scale; NaN for one tree.

        Parameters
        ----------
        X : table
            The rows to average over, best ones that the model was not fitted on.
        min_strength : float, default=0.001
            Weaker pairs are left out.
        min_ratio : float, default=1.0
            So are those whose strength is less than this times their noise.
        max_rows : int or None, default=500
            Of a longer X, this many rows are drawn.
        max_columns : int or None, default=30
            Only this many columns are paired: those with the highest ``feature_importances_``.
        random_state : int, RandomState or None, default=0
            Seeds the draw of rows.
        """
        table = self._read(X)
        for name, least in {"min_strength": min_strength, "min_ratio": min_ratio}.items():
            if not math.isfinite(check_scalar(least, name, Real, min_val=0)):
                raise ValueError(f"{name} is {least}. Give a finite number, or 0 for all pairs.")
        for name, limit in {"max_rows": max_rows, "max_columns": max_columns}.items():
            if limit is not None:
                check_scalar(limit, name, Integral, min_val=2)
        if table.n_rows < 2:
            raise ValueError("X has 1 row, and interactions are measured over many. Pass more.")
        rows = np.sort(read_random_state(random_state).permutation(table.n_rows)[:max_rows])
        trees = [self._voter(t) for t in range(len(self._trees))]
        columns = _leading_columns(trees, self._schema.n_columns, max_columns)
        strengths, noises = self._measure_pairs(trees, table, rows, columns)
        order = np.argsort(-strengths, kind="stable")
        order = order[(strengths >= np.fmax(min_strength, min_ratio * noises))[order]]
        names = object_array([self._schema.label(j) for j in columns])
        later, earlier = np.tril_indices(len(columns), -1)
        pairs = {"feature": names[earlier[order]], "other": names[later[order]]}
        pairs |= {"strength": strengths[order], "noise": noises[order]}
        return make_table(pairs, table.library or self._library)

    def _add_shap_values(
        self, trees: list[explainer.Integrand], source: Any, values: np.ndarray
    ) -> None:
        n_rows, n_columns, _ = values.shape
        kernel, tile = explainer.Explainer(trees, n_columns), explainer.TILE_ROWS
        seconds = n_rows * sum(tree.cost for tree in trees) * _SECONDS_PER_OPERATION
        with Pool(getattr(self, "n_jobs", 1), seconds + values.size * _SECONDS_PER_VALUE) as pool:
            n_tasks = pool.n_threads * _TASKS_PER_THREAD
            size = min(n_rows // n_tasks, _VALUES_PER_TASK // n_columns)
            spans = [slice(*span) for span in blocks(n_rows, (size // tile + 1) * tile)]
            require_memory(
                values.nbytes + min(pool.n_threads, len(spans)) * kernel.bytes_needed(n_rows),
                "The SHAP values and the room to compute them",
                "Explain fewer rows at a time, or fit shallower trees.",
            )
            scale = 1 / len(self._trees)
            pool.map(
                lambda rows: kernel.add(_dense(source, rows), values[rows], scale, pool.checkpoint),
                spans,
            )

    def _measure_pairs(
        self, trees: list[Nodes], table: Table, rows: np.ndarray, columns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        n_columns, wanted = self._schema.n_columns, self._wanted()
        groups = [trees[k::_N_GROUPS] for k in range(min(_N_GROUPS, len(trees)))]
        n_pairs = math.comb(len(columns), 2)
        require_memory(
            8 * len(rows) * (len(groups) + 3) * ((n_pairs + 1) * self._width + n_columns),
            f"The effects of {n_pairs} pairs of columns on {len(rows)} rows",
            "Lower max_rows or max_columns.",
        )
        X = _dense(self._source(table), rows)
        numbers = np.full(n_columns, -1, np.int32)
        numbers[columns] = np.arange(len(columns))

        def add_up(group: list[Nodes]) -> np.ndarray:
            pairs = explainer.PairSums(X, numbers, self._width)
            for tree in group:
                pairs.add(explainer.Outlined(tree, wanted, n_columns), pool.checkpoint)
            # Constant predictions become exact zeros.
            return np.subtract(pairs.sums, pairs.sums[:, :, :1].copy(), out=pairs.sums)

        seconds = sum(map(len, trees)) * len(rows) * _SECONDS_PER_VALUE
        with Pool(getattr(self, "n_jobs", 1), seconds) as pool:
            sums = pool.map(add_up, groups)
        return _variance_shares(sums, [len(group) for group in groups], wanted)

    def _integrands(self, wanted: np.ndarray) -> Iterator[list[explainer.Integrand]]:
        """The trees, ready to explain, a batch at a time."""
        kept = self._trees.integrands
        if self._votes in kept:
            yield kept[self._votes]
            return

        def prepare(t: int) -> explainer.Integrand:
            return explainer.Integrand(self._voter(t), wanted, self._schema.n_columns, _quadrature)

        sizes = np.array([len(tree) for tree in self._trees.stored])
        batches = (np.cumsum(sizes) - sizes) // _NODES_PER_BATCH
        for batch in np.unique(batches):
            chosen = np.flatnonzero(batches == batch)
            # Small trees are prepared mostly in Python, where threads would only wait.
            seconds = np.sum(sizes[chosen] - _NODES_IN_PYTHON) * _SECONDS_PER_NODE
            with Pool(getattr(self, "n_jobs", 1), seconds) as pool:
                trees = pool.map(prepare, chosen.tolist())
            if len(trees) == len(sizes) and sizes.sum() <= _NODES_KEPT:
                kept[self._votes] = trees
            yield trees

    def _voter(self, t: int) -> Nodes:
        """A tree, with the leaves' values as they count in a prediction."""
        return _with_votes(self._trees[t], self._class_ends()) if self._votes else self._trees[t]

    def _class_ends(self) -> np.ndarray:
        return np.cumsum([len(classes) for classes in self._classes or []], dtype=np.intp)

    def _wanted(self) -> np.ndarray:
        """Marks all outputs but the first of two classes, which mirrors the second."""
        wanted, ends = np.ones(self._width, np.uint8), self._class_ends()
        wanted[ends[np.diff(ends, prepend=0) == 2] - 2] = 0
        return wanted

    def _source(self, table: Table) -> Any:
        source = prediction_source(table, self._cuts)
        return source.tocsr() if issparse(source) else source

    def _as_predicted(self, values: np.ndarray) -> Any:
        """Shape the last axis as `predict_proba`, or a regressor's `predict`, does."""
        if self.n_outputs_ == 1:
            return values[..., 0][()] if self._classes is None else values
        return values if self._classes is None else np.split(values, self._class_ends()[:-1], -1)


@cache
def _quadrature(n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Legendre points and weights on [0, 1], for paths that test this many columns."""
    # n points are exact up to 2n columns. The integrand's Bernstein coefficients are differences
    # of predictions, which bounds the error of fewer by about exp(-2n² / columns) of those.
    # That is under rounding at √(20 columns) points, which is the fewer beyond 80 columns.
    points, weights = roots_legendre(math.ceil(min(n_columns / 2, math.sqrt(20 * n_columns))) or 1)
    return (points + 1) / 2, weights / 2


def _dense(source: Any, rows: slice | np.ndarray) -> np.ndarray:
    if isinstance(source, list):
        return np.stack([column[rows] for column in source], axis=1, dtype=np.float64)
    block = take_rows(source, rows)
    return np.ascontiguousarray(block.toarray() if issparse(block) else block, np.float64)


def _mean_leaf(tree: Nodes, width: int) -> np.ndarray:
    weights = np.where(tree.is_leaf, tree.weights / tree.weights[0], 0)
    if not len(tree.classes):
        return np.sum(weights[:, None] * tree.all_values(width), axis=0)
    leaves, classes, shares = tree.leaf_shares()
    return np.bincount(classes, weights[leaves] * shares, width)


def _with_votes(tree: Nodes, class_ends: np.ndarray) -> Nodes:
    """The tree with each leaf wholly of its first most probable class, in every output."""
    leaves, classes, shares = tree.leaf_shares()
    n_outputs = len(class_ends)
    ballots = leaves * n_outputs + np.searchsorted(class_ends, classes, "right")
    order = np.lexsort((classes, -shares, ballots))
    winners = classes[order[np.diff(ballots[order], prepend=-1) > 0]]
    splits = tree.splits.copy()
    pairs_of(splits)[tree.is_leaf, 0] = np.arange(0, len(winners), n_outputs)
    pairs_of(splits)[tree.is_leaf, 1] = n_outputs
    return replace(tree, splits=splits, classes=winners, values=np.ones(len(winners)))


def _leading_columns(trees: list[Nodes], n_columns: int, limit: int | None) -> np.ndarray:
    """The columns that the trees split, or the most important of them, in the table's order."""
    used = np.unique(np.concatenate([np.unique(tree.columns) for tree in trees]))[1:]
    if limit is None or len(used) <= limit:
        return used
    importances = np.asarray(sum(tree.importances(n_columns) for tree in trees))
    return np.sort(used[np.argsort(-importances[used], kind="stable")[:limit]])


@np.errstate(over="ignore", invalid="ignore")  # Mixed rows can reach a leaf of any size.
def _variance_shares(
    sums: list[np.ndarray], sizes: list[int], wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's strength and noise, from the `PairSums` of groups with these numbers of trees."""
    mean = np.asarray(sum(sums)) / sum(sizes)
    # Dividing by it keeps the squares of huge and tiny targets in range.
    spread = np.abs(mean[0]).max() or np.inf
    counts = wanted + np.roll(wanted == 0, 1)

    def variances(effects: np.ndarray) -> np.ndarray:
        return np.sum((effects / spread).var(axis=2) * counts, axis=1, where=counts > 0)

    strengths, noises = variances(mean), np.full(len(mean), np.nan)
    if len(sizes) > 1:
        parts = [n * variances(part / n - mean) for part, n in zip(sums, sizes, strict=True)]
        noises = np.sum(parts, axis=0) / (len(sizes) - 1)
    return strengths[1:] / (strengths[0] or 1), noises[1:] / (strengths[0] or 1)
