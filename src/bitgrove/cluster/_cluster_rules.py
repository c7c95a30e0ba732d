"""A short rule for each cluster: a path in a tree that tells it from the rest."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bitgrove._input import Table
from bitgrove._threads import Pool
from bitgrove.tree import DecisionTreeClassifier
from bitgrove.tree._conditions import Branches, Condition
from bitgrove.tree._growing import grow_ranked
from bitgrove.tree._nominal import exact_column
from bitgrove.tree._plan import make_plan
from bitgrove.tree._ranks import rank_table
from bitgrove.tree._targets import Targets
from bitgrove.tree._wide import settle_cuts
from bitgrove.tree._wording import Wording

# What each bound or level of a rule has to add to its F1 score.
_TERM_COST = 0.005
_OUT_AND_IN = [np.array([False, True])]


class Rule(NamedTuple):
    """A condition for each of some columns, the rows that meet them, and how many are right."""

    conditions: dict[int, Condition]
    rows: np.ndarray
    n_right: int

    @property
    def n_terms(self) -> int:
        return sum(
            (each.low is not None) + (each.high is not None) + len(each.levels)
            for each in self.conditions.values()
        )


class RuleFinder:
    """The trees of all clusters share one ranking of the table."""

    def __init__(self, table: Table, max_depth: int, digits: int | None, pool: Pool) -> None:
        self.table, self.digits = table, digits
        self.ranked = rank_table(table, None, pool, False)
        self.weights = np.ones(table.n_rows)
        model = DecisionTreeClassifier(max_depth=max_depth)
        targets = _as_targets(np.zeros(table.n_rows, bool))
        self.plan = make_plan(model, table.schema, targets, in_forest=False)

    def find(self, members: np.ndarray) -> Rule:
        """The path to any node that best trades precision, coverage and length."""
        branches, size = self._grow(members), int(np.count_nonzero(members))
        best = Rule({}, np.arange(len(members)), size)
        waiting, highest = [(0, best)], -np.inf
        while waiting:
            node, rule = waiting.pop()
            merit = 2 * rule.n_right / (len(rule.rows) + size) - _TERM_COST * rule.n_terms
            if merit > highest:
                best, highest = rule, merit
            # At best, a longer rule leaves out every wrong row and no right one.
            first = branches.nodes.first_children[node]
            if first >= 0 and 2 * rule.n_right / (rule.n_right + size) > highest:
                longer = (self._extend(rule, asked, members) for asked in branches.of(node))
                waiting += enumerate(longer, first)
        return best

    def _grow(self, members: np.ndarray) -> Branches:
        targets = _as_targets(members)
        ranked = replace(self.ranked, order=targets.class_order())
        with Pool(1, 0) as pool:
            grown = grow_ranked(
                ranked, targets, self.plan, [0], lambda _: self.weights, lambda tree: tree, pool
            )
        (tree,), cuts = settle_cuts(grown, self.table, [], {}, False)
        return Branches(tree, self.table.schema, cuts).rounded(self.digits)

    def _extend(self, rule: Rule, asked: Condition, members: np.ndarray) -> Rule:
        j, conditions = asked.column, rule.conditions
        values, missing = exact_column(self.table, j, rule.rows)
        met = asked.admits_each(values)
        met[missing] = asked.admits_missing
        rows = rule.rows.compress(met)
        merged = conditions[j].merge(asked) if j in conditions else asked
        return Rule(conditions | {j: merged}, rows, int(np.count_nonzero(members.take(rows))))


def _as_targets(members: np.ndarray) -> Targets:
    return Targets(members.astype(np.int32)[:, None], _OUT_AND_IN)


def word_rule(rule: Rule, table: Table, words: Wording) -> str:
    language = words.language
    parts: list[str] = []
    for j, asked in rule.conditions.items():
        text = words.condition(asked)
        if asked.admits_known and exact_column(table, j, rule.rows)[1].any():
            text = language.or_missing.format(text)
            text = f"({text})" if len(rule.conditions) > 1 and text.endswith("missing") else text
        parts.append(words.spaced(text) if parts else text)
    return language.conjunction.join(parts) or language.always
