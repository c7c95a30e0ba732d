"""The COBWEB estimator."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions, validate_params
from tqdm import tqdm

from bitgrove._checks import require, require_array, require_indices, require_within
from bitgrove._core.models.cobweb import Hierarchy, Visit
from bitgrove._docstrings import MIXED_ROWS, NEW_ROWS, shares_parameters
from bitgrove._input import (
    Table,
    TableEstimator,
    make_table,
    read_further,
    read_table,
)
from bitgrove._input.columns import LARGEST_PLAIN_INTEGER
from bitgrove._input.rows import read_one_row
from bitgrove._input.selection import find_fitted_column
from bitgrove._lazy import cached_property
from bitgrove._memory import require_memory
from bitgrove._threads import blocks, checkpoint
from bitgrove.cluster._cobweb_acuity import find_acuity, find_sharpness
from bitgrove.cluster._cobweb_columns import (
    decode,
    first_ticks,
    read_hiding,
    read_row_weights,
    read_rows,
    warn_of_identifiers,
)
from bitgrove.cluster._cobweb_concepts import Concepts
from bitgrove.cluster._cobweb_lessons import Lesson, room_after
from bitgrove.cluster._cobweb_reader import LEAVES, Reader
from bitgrove.cluster._cobweb_text import write_outline

_BYTES_PER_VALUE = 100  # A row makes up to two concepts.
_ROWS_PER_UPDATE = 1000
_DEPTH = [Interval(Integral, 0, None, closed="left"), None]
_POSITIVE = Interval(Real, 0, None, closed="neither")


class Cobweb(ClusterMixin, TableEstimator):
    """Fisher's COBWEB: a tree of concepts, learnt a row at a time by category utility.

    Columns may be nominal or numeric, and may have gaps.

    Parameters
    ----------
    acuity : float, default=0.5
        The difference between numbers that starts to matter, as a share of each column's standard
        deviation over all the rows given so far.
    column_acuity : dict, optional
        Acuities in their own units for some columns, by name or position.
    cutoff : float, default=0
        A row joins a leaf if a leaf of its own would gain no more than this many correct guesses a
        column, from 0 to 1. With 0, only rows that agree wherever both have a value share a leaf.
    cluster_depth : int, default=1
        The clusters are the concepts at this depth, and any leaves above it.
    categorical_features : list, mask or None
        More columns to treat as nominal. Strings, categories and booleans always are.
    shuffle : bool, default=True
        Whether `fit` takes the rows in a random order. Sorted rows make a poorer tree.
    random_state : int, RandomState or None
        The source of that order.
    verbose : bool or int, default=0
        Show a progress bar.
    n_jobs : int, optional
        Threads that sort rows down the finished tree. The result does not depend on it.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        What `predict` gives for the rows of the last `fit` or `partial_fit`.
    n_clusters_ : int
    cluster_concepts_ : ndarray of shape (n_clusters,)
        Each cluster's number in `concepts`.
    acuity_ : ndarray of shape (n_features,)
        In each column's own units. NaN for nominal columns.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns had names.

    Examples
    --------
    >>> from bitgrove.cluster import Cobweb
    >>> animals = [["fur", 4], ["fur", 4], ["feathers", 2], ["feathers", None]]
    >>> model = Cobweb(shuffle=False).fit(animals)
    >>> print(model.export_text())
    concept 0, weight 4: x0 = feathers (50%), x1 = 3.33 ± 0.943
      concept 1 (cluster 0), weight 2: x0 = fur (100%), x1 = 4 ± 0
      concept 2 (cluster 1), weight 2: x0 = feathers (100%), x1 = 2 ± 0
    >>> model.predict_column([[None, 2]], 0)
    array(['feathers'], dtype=object)
    """

    _fitted = (
        *("_schema", "_concepts", "_origins", "_row_weight", "_n_rows", "_library", "_depth"),
        *("acuity_", "labels_"),
    )
    _derived = ("_hierarchy", "_lesson")
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "acuity": [Interval(Real, 1e-9, 1e9, closed="both")],
        "column_acuity": [Mapping, None],
        "cutoff": [Interval(Real, 0, 1, closed="both")],
        "cluster_depth": [Interval(Integral, 0, 2**31, closed="left")],
        "categorical_features": ["array-like", StrOptions({"from_dtype"}), None],
        "shuffle": ["boolean"],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
        "n_jobs": [Integral, None],
    }

    labels_: np.ndarray
    acuity_: np.ndarray
    _origins: dict[int, int]
    _row_weight: float  # The mean so far, which a row to sort is given.
    _n_rows: int
    _library: str | None
    _depth: int

    def __init__(
        self,
        *,
        acuity: float = 0.5,
        column_acuity: Mapping[Any, float] | None = None,
        cutoff: float = 0.0,
        cluster_depth: int = 1,
        categorical_features: Any = None,
        shuffle: bool = True,
        random_state: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.acuity = acuity
        self.column_acuity = column_acuity
        self.cutoff = cutoff
        self.cluster_depth = cluster_depth
        self.categorical_features = categorical_features
        self.shuffle = shuffle
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    # The tree has two forms, and each is made from the other when it is first needed. So a stream
    # of single rows never copies the tree, and what is stored is still only arrays.
    @cached_property
    def _hierarchy(self) -> Hierarchy:
        stored = vars(self)
        return (stored["_concepts"] if "_concepts" in stored else stored["_lesson"]).grow()

    @cached_property
    def _concepts(self) -> Concepts:
        self._check_fitted()
        with self._hierarchy.lock:
            return Concepts(*self._hierarchy.export())

    def _get_fitted(self) -> dict[str, Any]:
        tree = {"_concepts": self._concepts} if self.__sklearn_is_fitted__() else {}
        return super()._get_fitted() | tree

    def _check_state(self) -> None:
        super()._check_state()
        concepts, n_columns = vars(self)["_concepts"], self._schema.n_columns
        require(isinstance(concepts, Concepts) and n_columns > 0, "the concepts are missing")
        require_array(concepts.cells, "cells", np.float64, None, n_columns, 3)
        require_array(self.acuity_, "acuity_", np.float64, n_columns)
        columns, codes = np.divmod(concepts.keys, 2**32)
        n_levels = np.zeros(n_columns, np.int64)
        for j, column in self._schema.types.items():
            n_levels[j] = 2**31 if column.kind == "boolean" else len(column.categories)
        require((codes < n_levels[columns]).all(), "a concept has a level that its column lacks")
        require_within(self._depth, "the clusters' depth", 0, 2**31)
        require(self._n_rows > 0 and self._row_weight > 0, "the tree has no rows")
        require_indices(self.labels_, "labels_", len(concepts.parents), None)

    @shares_parameters(MIXED_ROWS)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow a new tree."""
        self._validate_params()
        return self._start(X, sample_weight, self.shuffle)

    @shares_parameters(MIXED_ROWS)
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to the tree, in their order. They may bring new categories."""
        if not self.__sklearn_is_fitted__():
            self._validate_params()
            return self._start(X, sample_weight, shuffle=False)
        table = None if self._schema.empty else read_one_row(X, self._schema)
        if table is None or (abs(table.matrix) >= LARGEST_PLAIN_INTEGER).any():
            table = read_further(X, self._schema, type(self).__name__)
        lesson = vars(self).get("_lesson")
        past = self._concepts if lesson is None or lesson.room < 0 else lesson
        self._learn(table, sample_weight, shuffle=False, past=past)
        return self

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters. Those of a fitted model are checked here, and not for every new row.

        Parameters
        ----------
        **parameters
            New values, by the names that the constructor takes.
        """
        super().set_params(**parameters)
        if self.__sklearn_is_fitted__():
            self._validate_params()
        return self

    @shares_parameters(MIXED_ROWS)
    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and give ``labels_``."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def _start(self, X: Any, sample_weight: Any, shuffle: bool) -> Self:
        """Grow a twin, so that a failure leaves this model as it was."""
        table = read_table(X, self.categorical_features)
        twin = self._unfitted_twin()
        twin._set_fitted(
            _schema=table.schema,
            _concepts=Concepts.empty(table.schema.n_columns),
            _origins={},
            _row_weight=0.0,
            _n_rows=0,
        )
        twin._learn(table, sample_weight, shuffle)
        checkpoint()  # As in `_set_fitted`.
        self.__dict__ = twin.__dict__
        return self

    def _unfitted_twin(self) -> Self:
        twin: Self = object.__new__(type(self))
        twin.__dict__ = self._get_settings()
        return twin

    def _learn(
        self, table: Table, sample_weight: Any, shuffle: bool, past: Lesson | Concepts | None = None
    ) -> None:
        """Add rows to the live tree. After a failure, it is grown again from the ``past``."""
        require_memory(
            table.n_rows * table.schema.n_columns * _BYTES_PER_VALUE * (self.cutoff == 0),
            f"A leaf for each of {table.n_rows:,} rows",
            "Set a cutoff, or fit a sample.",
        )
        origins, hierarchy = first_ticks(table) | self._origins, self._hierarchy
        rows, weights = read_rows(table, origins), read_row_weights(sample_weight, table.n_rows)
        if not self._n_rows:
            warn_of_identifiers(rows, table.schema)
        order = np.arange(len(rows))
        if shuffle:
            check_random_state(self.random_state).shuffle(order)
        n_rows = self._n_rows + int(np.count_nonzero(weights))
        with hierarchy.lock:
            acuity = find_acuity(
                hierarchy, rows, weights, table.schema, self.acuity, self.column_acuity
            )
        twin = self._unfitted_twin()
        twin._set_fitted(
            _schema=table.schema,
            _origins=origins,
            _row_weight=float(self._row_weight * self._n_rows + weights.sum()) / n_rows,
            _n_rows=n_rows,
            _library=table.library,
            _depth=int(self.cluster_depth),
            acuity_=acuity,
        )
        twin._hierarchy, sharpness = hierarchy, find_sharpness(acuity)
        if past is not None:
            room = room_after(past) - len(rows)
            twin.__dict__["_lesson"] = Lesson(past, rows, weights, sharpness, self.cutoff, room)
        visit, steps = Visit(rows, sharpness, checkpoint), blocks(len(rows), _ROWS_PER_UPDATE)
        try:
            with hierarchy.lock:
                for start, stop in tqdm(steps, desc=type(self).__name__) if self.verbose else steps:
                    hierarchy.learn(visit, weights, order[start:stop], self.cutoff)
            twin.labels_ = twin._reader().sort(rows, twin._depth)
            self.__dict__ = twin.__dict__
        except BaseException:
            self.__dict__.pop("_hierarchy", None)
            raise

    def _reader(self) -> Reader:
        return Reader(self._hierarchy, find_sharpness(self.acuity_), self._row_weight, self.n_jobs)

    @property
    def cluster_concepts_(self) -> np.ndarray:
        """Each cluster's number in `concepts`."""
        self._check_fitted()
        with self._hierarchy.lock:
            return self._hierarchy.label(self._depth)

    @property
    def n_clusters_(self) -> int:
        """The number of clusters."""
        return len(self.cluster_concepts_)

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """Each row's cluster: from the root, follow the child that gains most by taking it."""
        rows = read_rows(self._read(X), self._origins)
        return self._reader().sort(rows, self._depth)

    @shares_parameters(NEW_ROWS)
    def apply(self, X: Any) -> np.ndarray:
        """The number in `concepts` of the leaf that each row reaches."""
        rows = read_rows(self._read(X), self._origins)
        return self._reader().sort(rows, LEAVES)

    @validate_params({"min_rows": [_POSITIVE]}, prefer_skip_nested_validation=True)
    @shares_parameters(NEW_ROWS)
    def predict_column(self, X: Any, column: Any, *, min_rows: float = 1) -> np.ndarray:
        """Predict one column, given by name or position, from the others.

        ``X`` need not have it, and any values there are not used. The prediction is the mean or the
        commonest level in the row's deepest concept that has ``min_rows`` values of the column.

        Parameters
        ----------
        column : str or int
            The name or position of the column to predict.
        min_rows : float, default=1
            The known values that a concept needs to answer. Noisy data does better with more.
        """
        self._check_fitted()
        j = find_fitted_column(column, self._schema, "column")
        rows = read_hiding(X, j, self._schema, self._origins, type(self).__name__)
        out = np.zeros_like(rows)
        out[:, j] = np.nan
        self._reader().complete(rows, out, min_rows)
        return decode(out[:, j], j, self._schema, self._origins)

    @validate_params({"min_rows": [_POSITIVE]}, prefer_skip_nested_validation=True)
    @shares_parameters(predict_column)
    def impute(self, X: Any, *, min_rows: float = 1) -> Any:
        """``X`` with its gaps and unseen categories filled, by `predict_column`'s rule.

        It is a data frame if ``X`` is one, and otherwise a dict of arrays.
        """
        table, schema = self._read(X), self._schema
        rows = read_rows(table, self._origins)
        filled = rows.copy()
        self._reader().complete(rows, filled, min_rows)
        columns = [decode(filled[:, j], j, schema, self._origins) for j in range(schema.n_columns)]
        for j, (values, missing) in table.ticks.items():
            columns[j][~missing] = schema.types[j].to_values(values[~missing])
        return make_table({schema.label(j): c for j, c in enumerate(columns)}, table.library)

    @validate_params({"max_depth": _DEPTH}, prefer_skip_nested_validation=True)
    def concepts(self, max_depth: int | None = None) -> Any:
        """The tree as a table, with a row for each concept down to ``max_depth``.

        It has ``concept``, ``parent``, ``depth`` and ``weight``, then ``NAME_mean`` and
        ``NAME_std`` for each numeric column, or ``NAME_mode`` and ``NAME_share`` for a nominal one.

        Parameters
        ----------
        max_depth : int or None
            The depth of the deepest concepts to list. The root is at 0, and None lists all.
        """
        table = self._concepts.tabulate(max_depth, self._schema, self._origins)
        return make_table(table, self._library)

    @validate_params(
        {"max_depth": _DEPTH, "max_columns": [Interval(Integral, 1, None, closed="left"), None]},
        prefer_skip_nested_validation=True,
    )
    def export_text(self, max_depth: int | None = 2, max_columns: int | None = 4) -> str:
        """The tree as an outline. Each concept shows the columns that most set it apart.

        Parameters
        ----------
        max_depth : int or None
            The depth of the deepest concepts to list. The root is at 0, and None lists all.
        max_columns : int or None
            The most columns to show for a concept. None shows all.
        """
        concepts, clusters = self._concepts, self.cluster_concepts_
        return write_outline(
            concepts, clusters, self._schema, self._origins, self.acuity_, max_depth, max_columns
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
