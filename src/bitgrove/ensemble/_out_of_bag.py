"""What a forest learns from the rows that each tree did not draw."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import issparse

from bitgrove._core.forest import out_of_bag
from bitgrove._input import Table, make_table
from bitgrove._threads import Pool, blocks
from bitgrove._warnings import warn
from bitgrove.ensemble._bootstrap import Bootstrap, require_known_rows
from bitgrove.ensemble._fitted_rows import check_witness, choose_witnesses, read_fitted_rows
from bitgrove.ensemble._leaves import leaves_by_tree, pack_rows, unpack_rows
from bitgrove.tree._model import TreeModel
from bitgrove.tree._nodes import Nodes
from bitgrove.tree._targets import Targets
from bitgrove.tree._wide import prediction_source

_SECONDS_PER_DRAW = 3e-9
_SECONDS_PER_TALLY = 1e-8  # for each row and tree
_SECONDS_PER_PERMUTED_ROW = 2e-7  # likewise
_ROWS_PER_TALLY = 2**11
_VALUES_PER_BATCH = 2**20  # held at once, over the trees of a batch


class OutOfBag(TreeModel):
    _bootstraps: list[Bootstrap]

    def oob_error_curve(self, X: Any, y: Any) -> Any:
        """The out-of-bag error of the first tree, the first two, and so on.

        The table has ``n_trees``, ``error`` (the share of wrong rows, or the mean squared error)
        and ``n_rows``, the rows left out by some tree so far.

        Parameters
        ----------
        X, y
            Those of the fit, with the rows in the same order.
        """
        table, targets = read_fitted_rows(self, X, y)
        masks, draws = self._out_of_bag_masks(), self._draws()
        witnesses = choose_witnesses(self._bootstraps)
        wanted = masks.copy()
        wanted[witnesses] = 255
        leaves = leaves_by_tree(self, table, wanted=wanted)

        def check(t: int) -> None:
            fit, seed = draws[t]
            check_witness(fit, self._trees[t], leaves[t], fit.counts(seed), targets)

        truths = np.ascontiguousarray(targets.values, np.float64)
        ends = None if self._classes is None else np.cumsum([*map(len, self._classes)])
        judged = self._trees, self._votes, leaves, masks, truths, ends, targets.exponent
        size = min(_ROWS_PER_TALLY, _VALUES_PER_BATCH // self._width + 1)
        with Pool(self.n_jobs, leaves.size * _SECONDS_PER_TALLY) as pool:
            pool.map(check, witnesses)
            parts = pool.map(
                lambda span: out_of_bag.add_trees(*judged, *span, pool.checkpoint),
                blocks(table.n_rows, size),
            )
        losses, n_new = np.sum(parts, axis=0)
        n_scored = n_new.cumsum().astype(np.int64)
        with np.errstate(invalid="ignore", over="ignore"):
            errors = np.ldexp(losses / n_scored, 2 * targets.exponent)
        n_trees = np.arange(1, len(draws) + 1)
        columns = {"n_trees": n_trees, "error": errors, "n_rows": n_scored}
        return make_table(columns, table.library or self._library)

    def oob_permutation_importance(self, X: Any, y: Any) -> Any:
        """How much a tree's out-of-bag error rises when a column is permuted (Breiman, 2001).

        The table has a row for each ``column``, in the order of the fit, with the mean over the
        trees as ``importance``, and its ``standard_error``. The error is the share of wrong rows,
        or the mean squared error.

        Parameters
        ----------
        X, y
            Those of the fit, with the rows in the same order.
        """
        table, targets = read_fitted_rows(self, X, y)
        n_columns = self._schema.n_columns
        mean, squares, n = np.zeros(n_columns), np.zeros(n_columns), 0
        for n, rises in enumerate(self._permuted_rises(table, targets), 1):  # Welford's update
            step = rises - mean
            mean += step / n
            squares += step * (rises - mean)
        if not n:
            raise ValueError(
                "No tree left out two rows, so there is nothing to permute. Fit on more rows, or "
                "with a lower max_samples."
            )
        names = self._schema.names
        with np.errstate(invalid="ignore", over="ignore"):
            columns = {
                "column": np.arange(n_columns) if names is None else names.copy(),
                "importance": np.ldexp(mean, 2 * targets.exponent),
                "standard_error": np.ldexp(np.sqrt(squares / (n - 1) / n), 2 * targets.exponent),
            }
        return make_table(columns, table.library or self._library)

    def _permuted_rises(self, table: Table, targets: Targets) -> Iterator[np.ndarray]:
        """Yield the rise in error by column, for each tree that left out two rows or more."""
        draws, witnesses = self._draws(), choose_witnesses(self._bootstraps)
        leaves = dict(zip(witnesses, leaves_by_tree(self, table, witnesses), strict=True))
        source = prediction_source(table, self._cuts)
        source = source.tocsr() if issparse(source) else source
        truths = np.ascontiguousarray(targets.values, np.float64)
        n_columns, classifies = self._schema.n_columns, self._classes is not None

        def permute(t: int) -> np.ndarray | None:
            tree, (bootstrap, seed) = self._trees[t], draws[t]
            counts = bootstrap.counts(seed)
            if t in leaves:
                check_witness(bootstrap, tree, leaves[t], counts, targets)
            rows = np.flatnonzero(counts == 0)
            if len(rows) < 2:
                return None
            ring, shifts = draw_ring(rows, n_columns, seed)
            answers = self._answers(tree, targets)
            return out_of_bag.permuted_losses(
                source, tree, answers, truths, classifies, ring, shifts, pool.checkpoint
            ) / len(rows)

        with Pool(self.n_jobs, len(draws) * table.n_rows * _SECONDS_PER_PERMUTED_ROW) as pool:
            for batch in blocks(len(draws), max(_VALUES_PER_BATCH // n_columns, pool.n_threads)):
                yield from (r for r in pool.map(permute, range(*batch)) if r is not None)

    def _answers(self, tree: Nodes, targets: Targets) -> np.ndarray:
        """[node, output]: a leaf's vote, or its value on the scale of ``targets``."""
        if self._classes is None:
            values = tree.values.reshape(len(tree), -1)
            return np.ldexp(values, -targets.exponent) if targets.exponent else values
        assert self._trees.output_of is not None
        return out_of_bag.find_votes(tree, self._trees.output_of)

    def _score_out_of_bag(self, table: Table, targets: Targets) -> dict[str, Any]:
        require_known_rows(self._bootstraps)
        if any(bootstrap.n_rows != table.n_rows for bootstrap in self._bootstraps):
            raise ValueError("oob_score needs the same rows in every fit of a warm start.")
        masks = self._out_of_bag_masks()
        n_votes = np.zeros(table.n_rows, np.int32)
        for mask in masks:
            n_votes += unpack_rows(mask, table.n_rows)
        averages = np.zeros((table.n_rows, self._width))
        self._walk(table, sums=averages, wanted=masks)
        scored = n_votes > 0
        averages /= np.where(scored, n_votes, np.nan)[:, None]
        if not scored.all():
            warn(
                f"{np.sum(~scored)} rows are in every tree's sample, so they have no out-of-bag "
                "prediction and are left out of oob_score_. More trees would cover them.",
            )
        score = np.nan
        if scored.any():
            measure = self.oob_score if callable(self.oob_score) else self._default_measure
            score = measure(targets.as_given()[scored], self._decide(averages[scored]))
        return {"oob_score_": score, **self._out_of_bag_predictions(averages)}

    def _out_of_bag_masks(self) -> np.ndarray:
        """For each tree, a bit for each row that it did not draw."""
        draws = self._draws()
        with Pool(self.n_jobs, len(draws) * draws[0][0].n_rows * _SECONDS_PER_DRAW) as pool:
            return np.stack(pool.map(lambda draw: pack_rows(draw[0].counts(draw[1]) == 0), draws))

    def _draws(self) -> list[tuple[Bootstrap, int]]:
        return [(fit, seed) for fit in self._bootstraps for seed in fit.seeds.tolist()]


def draw_ring(rows: np.ndarray, n_columns: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows in a random ring, and how far each column is turned around it.

    So one shuffle permutes every column, and a row is as likely to get any other row's value.
    """
    generator = np.random.default_rng(seed)
    return generator.permutation(rows), generator.integers(1, len(rows), n_columns)
