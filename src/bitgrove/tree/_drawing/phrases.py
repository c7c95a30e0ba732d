"""The words of drawings, and the two ways in which they put a branch's condition."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from bitgrove._input import Schema
from bitgrove.tree._conditions import Condition
from bitgrove.tree._languages import find_language
from bitgrove.tree._wording import Wording, write_number, write_share


class Phrases(NamedTuple):
    samples: str
    value: str
    shares: str
    predicted_class: str
    weights: str
    node: str
    impurities: dict[str, str]
    colon: str
    truncated: str
    folded: str
    more_classes: str
    other_than: str
    missing: str
    known: str
    or_missing: str
    share_of_missing: str
    after_surrogates: str

    def on_missing(self, asked: Condition) -> str:
        """Which missing values join the known ones on a branch, if any do."""
        if not (asked.missing and asked.admits_known):
            return ""
        if asked.missing < 1:
            return self.share_of_missing.format(write_share(asked.missing))
        return self.after_surrogates if asked.by_surrogates else self.or_missing


PHRASES = {
    "en": Phrases(
        samples="samples",
        value="value",
        shares="value",
        predicted_class="class",
        weights="weights",
        node="node",
        impurities={},
        colon=": ",
        truncated="truncated branch of depth {}",
        folded="+ {:,} leaves",
        more_classes="and {:,} more",
        other_than="other than {1}",
        missing="missing",
        known="not missing",
        or_missing="or missing",
        share_of_missing="{} of missing",
        after_surrogates="or missing, if no surrogate",
    ),
    "zh": Phrases(
        samples="样本数",
        value="预测值",
        shares="分布",
        predicted_class="类别",
        weights="权重",
        node="节点",
        impurities={"gini": "基尼指数", "entropy": "信息熵", "log_loss": "信息熵"}
        | {"squared_error": "均方误差", "friedman_mse": "均方误差"}
        | {"absolute_error": "平均绝对误差", "poisson": "泊松偏差"},
        colon="：",
        truncated="已省略深度为 {} 的分支",
        folded="下有 {:,} 个叶节点",
        more_classes="另有 {:,} 类",
        other_than="{1} 以外",
        missing="缺失",
        known="未缺失",
        or_missing="含缺失",
        share_of_missing="含 {} 的缺失样本",
        after_surrogates="含无法替代的缺失",
    ),
}


@dataclass(frozen=True)
class ListingWording(Wording):
    """Whole conditions, whose cuts line up under each other as in scikit-learn's listing."""

    decimals: int
    # The two sides of a split share a column and a cut.
    _worded: dict[tuple[int, float], tuple[str, str]] = field(default_factory=dict)

    def condition(self, asked: Condition) -> str:
        j, low, high = asked[:3]
        if j in self.schema.types or (low is None) == (high is None):
            return super().condition(asked)
        key = j, high if low is None else low
        if (sides := self._worded.get(key)) is None:
            sides = self._worded[key] = self._sides(*key)
        return sides[high is None]

    def _sides(self, j: int, exact: float) -> tuple[str, str]:
        (cut, is_next), language, name = self._cut(j, exact), self.language, self.schema.label(j)
        below, above = ("<", language.at_least) if is_next else (language.at_most, ">")
        width = len(language.at_most)
        return f"{name} {below.ljust(width)} {cut}", f"{name} {above.ljust(width)} {cut}"

    def value(self, j: int, exact: Any) -> str:
        if j in self.schema.types:
            return super().value(j, exact)
        fixed = f"{exact:.{self.decimals}f}"
        return fixed if float(fixed) == exact and abs(exact) < 1e16 else write_number(exact)


class BranchWording(Wording):
    """Conditions without their column, which the box above the branch names."""

    @classmethod
    def of(cls, schema: Schema, language: str, special_characters: bool) -> "BranchWording":
        phrases = PHRASES[language]
        short = find_language(language)._replace(
            at_most="≤" if special_characters else "<=",
            at_least="≥" if special_characters else ">=",
            equals="{1}",
            among="{1}",
            differs=phrases.other_than,
            outside=phrases.other_than,
            is_missing=phrases.missing,
            is_known=phrases.known,
            gap="",
        )
        return cls(replace(schema, names=np.broadcast_to("x", schema.n_columns)), short)

    def level(self, level: Any) -> str:
        """Bare, unless it could be taken for a list, for nothing or for a missing value."""
        text, language = str(level), self.language
        unclear = language.comma.strip() in text or text in ("", language.is_missing)
        return super().level(level) if unclear or text != text.strip() else text

    def _interval(self, asked: Condition) -> str:
        text = super()._interval(asked)
        return text.removeprefix("x ") if asked.low is None or asked.high is None else text
