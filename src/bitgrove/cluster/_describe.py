"""``describe_clusters``: what each cluster of a table is like, in the user's names and values."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from bitgrove._input import make_table, read_table, require_dense
from bitgrove._input.schema import object_array
from bitgrove._interrupt import interruptible
from bitgrove._threads import Pool
from bitgrove.cluster._cluster_rules import RuleFinder, word_rule
from bitgrove.cluster._contrasts import Contrast, Contraster
from bitgrove.cluster._profiles import profile_columns
from bitgrove.cluster._values import user_table
from bitgrove.metrics._labelings import name_clusters
from bitgrove.tree._languages import find_language
from bitgrove.tree._wording import Wording, write_share

_SECONDS_PER_CELL = 1e-8

_PARAGRAPHS = {
    "en": "Cluster {}: {:,} rows ({})\n  Rule: {} (precision {}, coverage {})",
    "zh": "簇 {}：{:,} 行（{}）\n  规则：{}（精确率 {}，覆盖率 {}）",
}
_CONTRASTS = {"en": "\n  {}: {} of it, {} of the others", "zh": "\n  {}：本簇 {}，其余 {}"}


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


@interruptible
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
    require_dense(X, "describe_clusters", "only the columns to describe")
    table = read_table(X, categorical_features)
    words = Wording(table.schema, find_language(language))
    names, clusters = name_clusters(labels, table.n_rows)
    sizes = np.bincount(clusters)

    def describe(cluster: int) -> tuple[str, float, float, list[Contrast]]:
        members = clusters == cluster
        rule, contraster = finder.find(members), Contraster(table, members, digits)
        return (
            word_rule(rule, table, words),
            rule.n_right / len(rule.rows),
            rule.n_right / sizes[cluster],
            contraster.clearest(greatest_leads[:, cluster], n_contrasts * (len(sizes) > 1)),
        )

    n_columns = table.schema.n_columns
    with Pool(n_jobs, table.n_rows * n_columns * len(sizes) * _SECONDS_PER_CELL) as pool:
        typical, greatest_leads = profile_columns(table, clusters, sizes, pool)
        finder = RuleFinder(table, max_depth, digits, pool)
        described = pool.map(describe, range(len(sizes)))
    rules, precisions, coverages, clearest = zip(*described, strict=True)

    summary = {
        "cluster": names,
        "size": sizes,
        "share": sizes / table.n_rows,
        "rule": object_array(rules),
        "precision": np.array(precisions),
        "coverage": np.array(coverages),
    }
    contrasts = _tabulate(list(clearest), names, words)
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
