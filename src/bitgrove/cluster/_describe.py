"""``describe_clusters``: what each cluster of a table is like, in the user's names and values."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_scalar

from bitgrove._input import Table, make_table, read_table
from bitgrove._input.schema import object_array
from bitgrove._threads import Pool
from bitgrove.cluster._profiles import Contrast, Profile, passes
from bitgrove.cluster._values import user_table, user_values
from bitgrove.metrics._labelings import name_clusters
from bitgrove.tree import DecisionTreeClassifier
from bitgrove.tree._conditions import Branches, Condition
from bitgrove.tree._languages import find_language
from bitgrove.tree._nominal import exact_column
from bitgrove.tree._wording import Wording, write_share

# What each bound or level of a rule has to add to its F1 score.
_TERM_COST = 0.005
# A column sets a cluster apart if a condition on it leads by this share of the rows.
_CLEAR_LEAD = 0.2
_SECONDS_PER_CELL = 3e-8

_PARAGRAPHS = {
    "en": "Cluster {}: {:,} rows ({})\n  Rule: {} (precision {}, coverage {})",
    "zh": "簇 {}：{:,} 行（{}）\n  规则：{}（精确率 {}，覆盖率 {}）",
}
_CONTRASTS = {"en": "\n  {}: {} of it, {} of the others", "zh": "\n  {}：本簇 {}，其余 {}"}

Rule = dict[int, Condition]


@dataclass(frozen=True)
class ClusterDescription:
    """What `describe_clusters` found. Printing it gives a paragraph for each cluster.

    Attributes
    ----------
    summary : table
        One row a cluster: ``cluster``, ``size``, ``share``, ``rule``, the rule's ``precision``
        (the share of the rows that meet it that are in the cluster) and its ``coverage`` (the
        share of the cluster that meets it).
    typical : table
        One row a cluster: ``cluster``, and the median or most frequent value of each column.
    contrasts : table
        The columns that set each cluster apart, the clearest first: ``cluster``, ``feature``, a
        ``condition`` on it, the shares of the rows that meet it ``inside`` and ``outside`` the
        cluster, and ``lead``, their difference.
    """

    summary: Any
    typical: Any
    contrasts: Any
    _text: str = field(repr=False)

    def __repr__(self) -> str:
        return self._text


def describe_clusters(
    X: Any,
    labels: Any,
    *,
    n_contrasts: int = 3,
    max_depth: int = 4,
    categorical_features: Any = None,
    language: str = "en",
    digits: int | None = 3,
    n_jobs: int | None = None,
) -> ClusterDescription:
    """Sizes, typical values, the columns that set each cluster apart, and a short rule for each.

    Parameters
    ----------
    X : table
        As the user knows it, with strings, dates and gaps. It need not be what was clustered.
    labels : sequence
        Each row's cluster, as labels of any type. Noise, −1, is described like a cluster.
    n_contrasts : int, default=3
        The most columns to list for a cluster.
    max_depth : int, default=4
        Of the tree that tells one cluster from the rest, so the most conditions in a rule.
    categorical_features : list, optional
        Further columns to read as categories.
    language : {"en", "zh"}
    digits : int or None, default=3
        Round cuts to about this many significant digits. All shares are those of the rounded cuts.
    n_jobs : int, optional
        Threads to use; every core by default.

    Returns
    -------
    ClusterDescription
        Its tables are in the data frame library of ``X``, or dicts of arrays.

    Examples
    --------
    >>> from bitgrove.cluster import describe_clusters
    >>> X = {"age": [21, 25, 60, 64], "city": ["Oslo", "Rome", "Rome", "Oslo"]}
    >>> describe_clusters(X, ["a", "a", "b", "b"]).summary["rule"]
    array(['age <= 42.5', 'age > 42.5'], dtype=object)
    """
    check_scalar(n_contrasts, "n_contrasts", Integral, min_val=0)
    check_scalar(max_depth, "max_depth", Integral, min_val=1)
    if digits is not None:
        check_scalar(digits, "digits", Integral, min_val=1, max_val=17)
    if issparse(X):
        raise TypeError("X is sparse. Pass the columns to describe as a dense array or a frame.")
    table = read_table(X, categorical_features)
    words = Wording(table.schema, find_language(language))
    names, clusters = name_clusters(labels, table.n_rows)
    sizes = np.bincount(clusters)

    def find_rule(cluster: int) -> tuple[str, float, float]:
        members = clusters == cluster
        tree = DecisionTreeClassifier(
            max_depth=max_depth, categorical_features=categorical_features, random_state=0
        )
        rule, met = _best_rule(tree.fit(X, members)._branches(digits), table, members)
        n_right = np.count_nonzero(met & members)
        return _word_rule(rule, met, table, words), n_right / met.sum(), n_right / sizes[cluster]

    n_columns = table.schema.n_columns
    with Pool(n_jobs, table.n_rows * n_columns * len(sizes) * _SECONDS_PER_CELL) as pool:
        study = partial(_study, table, clusters, n_contrasts * (len(sizes) > 1), digits, pool)
        parts = pool.map_ranges(study, n_columns, n_columns * table.n_rows * _SECONDS_PER_CELL)
        rules, precisions, coverages = zip(*pool.map(find_rule, range(len(sizes))), strict=True)

    summary = {
        "cluster": names,
        "size": sizes,
        "share": sizes / table.n_rows,
        "rule": object_array(rules),
        "precision": np.array(precisions),
        "coverage": np.array(coverages),
    }
    by_cluster = zip(*(clearest for _, clearest in parts), strict=True)
    contrasts = _tabulate([_best(chain(*c), n_contrasts) for c in by_cluster], names, words)
    typical = chain(*(values for values, _ in parts))
    values = dict(zip(map(table.schema.label, range(n_columns)), typical, strict=True))
    key = "cluster"
    while key in values:
        key += "_"
    return ClusterDescription(
        make_table(summary, table.library),
        user_table({key: names} | values, table.schema, table.library),
        make_table(contrasts, table.library),
        _paragraphs(summary, contrasts, language),
    )


def _study(
    table: Table,
    clusters: np.ndarray,
    n_contrasts: int,
    digits: int | None,
    pool: Pool,
    start: int,
    stop: int,
) -> tuple[list[np.ndarray], list[list[Contrast]]]:
    """Of a range of columns: the typical values of each, and each cluster's clearest contrasts."""
    sizes, typical = np.bincount(clusters), []
    clearest: list[list[Contrast]] = [[] for _ in sizes]
    to_beat = np.full(len(sizes), np.nextafter(_CLEAR_LEAD, 0) if n_contrasts else np.inf)
    for j in range(start, stop):
        pool.checkpoint()
        profile = Profile(table, j, clusters, sizes)
        typical.append(_typical_values(table, j, profile.typical_rows()))
        for cluster in np.flatnonzero(profile.greatest_leads() > to_beat).tolist():
            if (contrast := profile.contrast(cluster, digits)).lead > to_beat[cluster]:
                kept = clearest[cluster] = _best([*clearest[cluster], contrast], n_contrasts)
                if len(kept) == n_contrasts:
                    to_beat[cluster] = kept[-1].lead
    return typical, clearest


def _best(contrasts: Iterable[Contrast], count: int) -> list[Contrast]:
    """The first wins a tie."""
    return sorted(contrasts, key=lambda contrast: -contrast.lead)[:count]


@np.errstate(invalid="ignore")
def _typical_values(table: Table, j: int, rows: np.ndarray) -> np.ndarray:
    """From each cluster's two middle rows. Only plain numbers have a value between two."""
    if j in table.schema.types:
        return user_values(table, j, rows[:, 0])
    lower, upper = table.columns[j][rows].astype(np.float64).T
    return np.where(lower < upper, lower / 2 + upper / 2, lower)


def _best_rule(branches: Branches, table: Table, members: np.ndarray) -> tuple[Rule, np.ndarray]:
    """The path to any node that best trades precision, coverage and length, and its rows."""

    def paths() -> Iterator[tuple[Rule, np.ndarray]]:
        waiting: list[tuple[int, Rule, np.ndarray]] = [(0, {}, np.ones(table.n_rows, bool))]
        while waiting:
            node, rule, met = waiting.pop()
            yield rule, met
            first = branches.nodes.first_children[node]
            for child, asked in enumerate(branches.of(node) if first >= 0 else [], first):
                merged = rule[asked.column].merge(asked) if asked.column in rule else asked
                waiting.append((child, rule | {asked.column: merged}, met & passes(table, asked)))

    def merit(path: tuple[Rule, np.ndarray]) -> float:
        rule, met = path
        n_terms = sum(
            (c.low is not None) + (c.high is not None) + len(c.levels) for c in rule.values()
        )
        n_right, n_met = np.count_nonzero(met & members), np.count_nonzero(met)
        return 2 * n_right / (n_met + n_members) - _TERM_COST * n_terms

    n_members = np.count_nonzero(members)
    return max(paths(), key=merit)


def _word_rule(rule: Rule, met: np.ndarray, table: Table, words: Wording) -> str:
    language = words.language
    parts: list[str] = []
    for j, asked in rule.items():
        text = words.condition(asked)
        if asked.admits_known and exact_column(table, j)[1][met].any():
            text = language.or_missing.format(text)
            text = f"({text})" if len(rule) > 1 and text.endswith("missing") else text
        parts.append(words.spaced(text) if parts else text)
    return language.conjunction.join(parts) or language.always


def _tabulate(clearest: list[list[Contrast]], names: np.ndarray, words: Wording) -> dict[str, Any]:
    found = [contrast for contrasts in clearest for contrast in contrasts]
    return {
        "cluster": names.repeat(list(map(len, clearest))),
        "feature": object_array([words.schema.label(c.condition.column) for c in found]),
        "condition": object_array([words.condition(c.condition) for c in found]),
        "inside": np.array([c.inside for c in found], float),
        "outside": np.array([c.outside for c in found], float),
        "lead": np.array([c.lead for c in found], float),
    }


def _paragraphs(
    summary: dict[str, np.ndarray], contrasts: dict[str, np.ndarray], language: str
) -> str:
    texts = {}
    for name, size, share, rule, *scores in zip(*summary.values(), strict=True):
        texts[name] = _PARAGRAPHS[language].format(
            name, size, write_share(share), rule, *map(write_share, scores)
        )
    for name, _, condition, *shares, _ in zip(*contrasts.values(), strict=True):
        texts[name] += _CONTRASTS[language].format(condition, *map(write_share, shares))
    return "\n".join(texts.values())
