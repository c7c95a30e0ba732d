"""``to_sql``: a tree or a forest as one SQL expression."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from bitgrove._lettering import read_names
from bitgrove.export._cases import Cases, divided_shares
from bitgrove.export._dialects import DIALECTS, Dialect, InexpressibleError
from bitgrove.export._predicates import Predicates
from bitgrove.export._subject import Subject
from bitgrove.tree._conditions import Branches, Condition

_OUTPUTS = ("predict", "proba", "leaf")


def to_sql(
    model: Any,
    dialect: str = "sqlite",
    output: str = "predict",
    *,
    label: Any = None,
    target: int | None = None,
    feature_names: Sequence[str] | None = None,
) -> str:
    """One SQL expression that gives a fitted tree's or forest's answer for each row.

    NULL and unseen categories go where they do in ``predict``, and text is matched exactly under
    any collation. What the engine could not answer alike is refused.

    Parameters
    ----------
    model : tree, random forest or extra trees
    dialect : {"sqlite", "duckdb", "postgresql", "mysql"}
        "mysql" serves MariaDB too.
    output : {"predict", "proba", "leaf"}
        The prediction; the probability of one class; or a single tree's leaf, as ``apply`` has it.
    label : optional
        The class for "proba". Of two classes, the second by default.
    target : int, optional
        The output to export, if the model has several.
    feature_names : sequence of str, optional
        The columns' names in the database. By default the fitted names, or x0, x1 and so on.

    Returns
    -------
    str
        For use as in ``f"SELECT {expression} AS answer FROM rows"``.

    Examples
    --------
    >>> from bitgrove.export import to_sql
    >>> from bitgrove.tree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit({"age": [20, 50, 60]}, ["no", "yes", "yes"])
    >>> print(to_sql(tree))
    CASE WHEN `age` <= 35.0 THEN 'no' ELSE 'yes' END
    """
    if not isinstance(dialect, str) or dialect not in DIALECTS:
        raise ValueError(f"dialect must be one of {', '.join(DIALECTS)}, not {dialect!r}.")
    if output not in _OUTPUTS:
        raise ValueError(f"output must be one of {', '.join(_OUTPUTS)}, not {output!r}.")
    if label is not None and output != "proba":
        raise ValueError(f"label= chooses the class for output='proba', not for {output!r}.")
    subject = Subject.of(model, 0 if output == "leaf" else target)
    writer = _Writer(subject, DIALECTS[dialect], _read_names(feature_names, subject))
    if output == "leaf":
        expression = writer.leaf()
    elif output == "proba":
        expression = writer.number(_find_class(subject, label))
    else:
        expression = writer.number(0) if subject.labels is None else writer.label()
    writer.check_size(len(expression.encode()))
    return expression


class _Writer:
    def __init__(self, subject: Subject, dialect: Dialect, names: Sequence[str]) -> None:
        self.subject, self.dialect = subject, dialect
        self.predicates = Predicates(subject, dialect, names)
        if subject.n_trees > dialect.max_terms:
            raise ValueError(
                f"The forest has {subject.n_trees} trees, and a sum of more than "
                f"{dialect.max_terms} is too deep for {dialect.name}. Fit fewer, or use to_onnx."
            )

    def leaf(self) -> str:
        if hasattr(self.subject.model, "estimators_"):
            raise ValueError(
                "A forest has a leaf in each tree, and an expression has one value. Export each of "
                "its estimators_."
            )
        cases, values = next(self._trees())
        return cases.write(np.arange(len(values)), "{:.0f}".format)

    def number(self, k: int) -> str:
        (mean,) = self._means([k])
        number = self._unless_divided(mean, lambda shares: shares[k])
        # A bare quotient would come apart in the user's own arithmetic, as in "1 / {expression}".
        return number if number.startswith("CASE ") else f"({number})"

    def label(self) -> str:
        assert self.subject.labels is not None
        try:
            if self.subject.labels.dtype.kind in "mM":  # In some units, tolist gives integers.
                raise InexpressibleError("holds times, which are neither text nor numbers")
            labels = list(map(self.dialect.literal, self.subject.labels.tolist()))
        except InexpressibleError as error:
            raise ValueError(f"y {error}. Give the classes other labels, and fit again.") from None
        if self.subject.n_trees > 1:
            return self._first_greatest(self._means(range(len(labels))), labels)

        def decide(shares: list[str]) -> str:
            starts = map(self.dialect.real, self.subject.head_starts.tolist())
            return self._first_greatest(list(map("{} + {}".format, shares, starts)), labels)

        cases, values = next(self._trees())
        whole = cases.write(self.subject.winners(values), lambda k: labels[int(k)])
        return self._unless_divided(whole, decide)

    def check_size(self, n_bytes: int) -> None:
        if n_bytes > self.dialect.max_bytes:
            raise ValueError(
                f"The expression would take over {self.dialect.max_bytes >> 20} MiB, too much for "
                f"{self.dialect.name}. Fit fewer or shallower trees, or use to_onnx."
            )

    def _trees(self) -> Iterator[tuple[Cases, np.ndarray]]:
        for tree, values in self.subject.trees():
            whole_rows = replace(tree, spreads_missing=False)
            branches = Branches(whole_rows, self.subject.schema, self.subject.cuts)
            yield Cases(branches, self.predicates), values

    def _means(self, places: Sequence[int]) -> list[str]:
        """Added up in the order of ``predict``, so that the bits and the ties are the same."""
        terms: list[list[str]] = [[] for _ in places]
        size, real = 0, cache(self.dialect.real)
        for cases, values in self._trees():
            for each, k in zip(terms, places, strict=True):
                each.append(self.dialect.as_real(cases.write(values[:, k], real)))
                size += len(each[-1])
                self.check_size(size)
        n_trees = self.subject.n_trees
        return [
            f"{self.dialect.total(each)} / {n_trees}" if n_trees > 1 else each[0] for each in terms
        ]

    def _first_greatest(self, scores: list[str], labels: list[str]) -> str:
        if len(labels) == 2:
            return f"CASE WHEN {scores[0]} >= {scores[1]} THEN {labels[0]} ELSE {labels[1]} END"
        return self.dialect.first_greatest(scores, labels) if len(labels) > 2 else labels[0]

    def _unless_divided(self, whole: str, answer: Any) -> str:
        """C4.5 divides a row that has gaps, and ``answer`` makes its result of the class shares."""
        if not self.subject.spreads_missing:
            return whole
        tree, values = next(self.subject.trees())
        used = np.unique(tree.columns)[1:].tolist()
        if not used:
            return whole
        self.check_size(int((tree.depths * (values > 0).sum(axis=1))[tree.is_leaf].sum()))
        branches = Branches(tree, self.subject.schema, self.subject.cuts)
        divided = answer(divided_shares(branches, values, self.predicates))
        gaps = [self.predicates.write(Condition(j, excluded=False), True) for j in used]
        has_gap = f"CASE {' '.join(map('WHEN {} THEN 1'.format, gaps))} END = 1"
        return f"CASE WHEN {has_gap} THEN {divided} ELSE {whole} END"


def _read_names(names: Any, subject: Subject) -> list[str]:
    n_columns = subject.schema.n_columns
    if names is None:
        return list(map(subject.schema.label, range(n_columns)))
    return list(map(str, read_names(names, "feature_names", n_columns, "columns")))


def _find_class(subject: Subject, label: Any) -> int:
    if subject.labels is None:
        raise ValueError("A regressor has no probabilities. Use output='predict'.")
    labels = subject.labels.tolist()
    if label is None and len(labels) <= 2:
        return len(labels) - 1
    if label not in labels:
        raise ValueError(
            f"An expression gives one class's probability, so label must be one of "
            f"{labels!r:.200}, not {label!r}."
        )
    return labels.index(label)
