"""What every forest does: grow trees on samples of the rows."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt

from bitgrove._checks import require, require_type
from bitgrove._docstrings import LABELLED_ROWS, NEW_ROWS, shares_parameters
from bitgrove._input import Table, read_further, read_table, read_weights
from bitgrove._lazy import cached_property
from bitgrove._limits import REPEATS, TREE_TABLE
from bitgrove._memory import require_memory
from bitgrove._threads import Pool
from bitgrove._warnings import warn
from bitgrove.ensemble._bootstrap import Bootstrap, plan_bootstrap, require_known_rows
from bitgrove.ensemble._out_of_bag import OutOfBag
from bitgrove.ensemble._proximity import Proximity
from bitgrove.tree._attribution import Attributing
from bitgrove.tree._cart import BaseDecisionTree
from bitgrove.tree._class_weights import balancing_weights, combine_weights
from bitgrove.tree._growing import grow_trees
from bitgrove.tree._model import TreeModel
from bitgrove.tree._nodes import Nodes
from bitgrove.tree._paths import first_nodes, mark_paths
from bitgrove.tree._plan import GROWTH_CONSTRAINTS, Plan, make_plan
from bitgrove.tree._pruning_path import PruningPath
from bitgrove.tree._targets import Targets
from bitgrove.tree._wide import settle_cuts

_SECONDS_PER_VALUE = 3e-8  # in one tree, for each row and candidate column
# Smaller trees spend their time in Python, where threads only wait for one another.
_LEAST_SHARED_SECONDS = 4e-5


class BaseForest(OutOfBag, Proximity, PruningPath, Attributing):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **GROWTH_CONSTRAINTS,
        "n_estimators": [REPEATS],
        "bootstrap": ["boolean"],
        "oob_score": ["boolean", callable],
        "n_jobs": [Integral, None],
        "verbose": ["verbose"],
        "warm_start": ["boolean"],
        "max_samples": [
            Interval(RealNotInt, 0, None, closed="neither"),
            Interval(Integral, 1, None, closed="left"),
            None,
        ],
    }
    _fitted = (
        *TreeModel._fitted,
        "_bootstraps",
        "oob_score_",
        "oob_decision_function_",
        "oob_prediction_",
    )
    _derived = (*TreeModel._derived, "_estimators")
    _tree_class: ClassVar[type[BaseDecisionTree]]
    _splitter: ClassVar[str] = "best"

    @shares_parameters(LABELLED_ROWS)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest, or with ``warm_start`` the trees that it still lacks."""
        self._check_parameters()
        warm = self.warm_start and self.__sklearn_is_fitted__()
        if warm:
            table = read_further(X, self._schema, type(self).__name__)
        else:
            table = read_table(X, self.categorical_features, TREE_TABLE)
        targets = self._read_targets(y, table.n_rows)
        if warm:
            targets = self._check_warm_start(targets)
        plan = make_plan(self, table.schema, targets, in_forest=True)
        old = self._get_fitted() if warm else {"_trees": [], "_cuts": {}, "_bootstraps": []}
        seeds = self._draw_seeds()[len(old["_trees"]) :]
        weights = read_weights(sample_weight, table.n_rows)
        bootstrap, weigh = self._plan_samples(targets, weights, plan, seeds)
        grown = self._grow(table, targets, plan, bootstrap.seeds, weigh)
        trees, cuts = settle_cuts(grown, table, old["_trees"], old["_cuts"], plan.random_cuts)
        fitted = copy(self)
        fitted._set_fitted(
            **self._common_state(table, targets, plan.max_features),
            _trees=trees,
            _cuts=cuts,
            _bootstraps=[*old["_bootstraps"], bootstrap],
        )
        scores = fitted._score_out_of_bag(table, targets) if self.oob_score else {}
        kept = fitted._keep_targets(table, targets, weigh, old)
        self._set_fitted(**fitted._get_fitted(), **scores, **kept)
        return self

    def _check_parameters(self) -> None:
        self._validate_params()
        if not self.bootstrap and self.max_samples is not None:
            raise ValueError("max_samples needs bootstrap=True. Set that, or max_samples=None.")
        if not self.bootstrap and self.oob_score:
            raise ValueError("Out of bag estimation is only available if bootstrap=True.")

    def _check_warm_start(self, targets: Targets) -> Targets:
        """Return the targets, numbered as the fitted trees number them."""
        if self.n_estimators < len(self._trees):
            raise ValueError(
                f"n_estimators={self.n_estimators} must be at least the {len(self._trees)} trees "
                "already fitted when warm_start=True."
            )
        if self.n_estimators == len(self._trees):
            warn(
                "Warm-start fitting without increasing n_estimators does not fit new trees.",
            )
        if targets.values.shape[1] != self.n_outputs_:
            raise ValueError(
                f"y has {targets.values.shape[1]} output(s) and the fitted trees have "
                f"{self.n_outputs_}. Set warm_start=False to start afresh."
            )
        if self._classes is None:
            return targets
        numbered = targets.numbered_as(self._classes)
        if (new := numbered.values.ravel() < 0).any():
            raise ValueError(
                f"y has the class {targets.as_given().ravel()[new].tolist()[0]!r}, which the "
                "fitted trees do not know. Set warm_start=False to start afresh."
            )
        return numbered

    def _draw_seeds(self) -> np.ndarray:
        """One for each tree, from the first on, so that a warm start gives the same forest."""
        return np.asarray(
            check_random_state(self.random_state).randint(2**31 - 1, size=self.n_estimators)
        )

    def _plan_samples(
        self, targets: Targets, weights: np.ndarray | None, plan: Plan, seeds: np.ndarray
    ) -> tuple[Bootstrap, Callable[[int], np.ndarray]]:
        """The bootstrap, and a function from a tree's seed to the weights of its rows."""
        class_weight = getattr(self, "class_weight", None)
        balance_each = self.bootstrap and class_weight == "balanced_subsample"
        if not balance_each:
            weights = combine_weights(weights, class_weight, targets, by_weight=True)
        if self.bootstrap:
            bootstrap = plan_bootstrap(len(targets.values), self.max_samples, weights, seeds)
        else:
            bootstrap = Bootstrap(len(targets.values), 0, None, seeds)
        bootstrap = replace(bootstrap, balanced=balance_each, clipped=plan.directions is not None)

        def weigh(seed: int) -> np.ndarray:
            if not self.bootstrap and weights is not None:
                return weights
            counts = bootstrap.counts(seed)
            return counts * balancing_weights(targets, counts) if balance_each else counts

        return bootstrap, weigh

    def _grow(
        self,
        table: Table,
        targets: Targets,
        plan: Plan,
        seeds: np.ndarray,
        weigh: Callable[[int], np.ndarray],
    ) -> list[Nodes]:
        per_tree = table.n_rows * plan.max_features * _SECONDS_PER_VALUE
        progress = "trees" if self.verbose else None
        seconds = len(seeds) * per_tree if per_tree > _LEAST_SHARED_SECONDS else 0
        with Pool(self.n_jobs, seconds) as pool:
            return grow_trees(table, targets, plan, seeds.tolist(), weigh, pool, progress)

    def _keep_targets(
        self,
        table: Table,
        targets: Targets,
        weigh: Callable[[int], np.ndarray],
        old: dict[str, Any],
    ) -> dict[str, Any]:
        """Any further state to take from the rows. ``weigh(seed)`` gives a new tree's weights."""
        return {}

    @property
    def estimator_(self) -> BaseDecisionTree:
        """An unfitted tree with the forest's growth parameters."""
        self._check_fitted()
        shared = ["criterion", *GROWTH_CONSTRAINTS]
        return self._tree_class(splitter=self._splitter, **{n: getattr(self, n) for n in shared})

    @property
    def estimators_(self) -> tuple[BaseDecisionTree, ...]:
        """The fitted trees. They take the same tables as the forest, and predict its labels."""
        return self._estimators

    @estimators_.setter
    def estimators_(self, _: Any) -> None:
        raise AttributeError(
            "estimators_ is read-only. To add trees, raise n_estimators and fit again with "
            "warm_start=True."
        )

    @cached_property
    def _estimators(self) -> tuple[BaseDecisionTree, ...]:
        template = self.estimator_
        state = {name: getattr(self, name) for name in TreeModel._fitted}
        estimators = tuple(copy(template) for _ in range(len(self._trees)))
        for t, (_, seed) in enumerate(self._draws()):
            estimators[t].random_state = seed
            estimators[t]._set_fitted(**state | {"_trees": self._trees[t : t + 1]})
        return estimators

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each tree drew, sorted, with repeats."""
        self._check_fitted()
        require_known_rows(self._bootstraps)
        n_drawn = sum((fit.n_draws or fit.n_rows) * len(fit.seeds) for fit in self._bootstraps)
        n_bytes = 4 * n_drawn + 32 * max(fit.n_rows for fit in self._bootstraps)
        require_memory(n_bytes, "estimators_samples_", "Fit fewer trees, or lower max_samples.")
        return [fit.rows(seed) for fit, seed in self._draws()]

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    @shares_parameters(NEW_ROWS)
    def apply(self, X: Any) -> np.ndarray:
        """The number of the leaf that each row ends in, for each tree."""
        return self._leaves(X)

    @shares_parameters(NEW_ROWS)
    def decision_path(self, X: Any) -> tuple[csr_matrix, np.ndarray]:
        """A sparse matrix of rows by all trees' nodes, and where each tree's nodes start."""
        leaves = self._leaves(X)
        return mark_paths(self._trees, leaves, self.n_jobs), first_nodes(self._trees)

    def _check_state(self) -> None:
        super()._check_state()
        require_type(self._bootstraps, "_bootstraps", list[Bootstrap])
        n_seeds = sum(len(bootstrap.seeds) for bootstrap in self._bootstraps)
        require(n_seeds == len(self._trees), "the seeds do not fit the trees")
