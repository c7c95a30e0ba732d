"""Captions: the lines of text and the colours of each node's box and of the branch to it."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bitgrove._colours import MUTED, PAPER, RULE, colour_of, tint
from bitgrove._lazy import cached_property
from bitgrove._lettering import ELLIPSIS, printable, wrap
from bitgrove.tree._drawing.phrases import BranchWording
from bitgrove.tree._drawing.sketch import Node, Sketch
from bitgrove.tree._wording import write_number, write_share

_LINE_EMS, _MAX_LINES = 13, 5
# With more classes than this, a box names its heaviest few instead of listing all.
_LISTED_CLASSES, _HEAVIEST_CLASSES = 10, 3
_DEEPEST_TINT = 0.4
_REMEMBERED = 1024


# Most lines and numbers, such as "gini = 0", occur in many boxes.
@lru_cache(_REMEMBERED)
def _lines(text: str) -> list[str]:
    return wrap(text, _LINE_EMS, _MAX_LINES)


@lru_cache(_REMEMBERED)
def _rounded(value: float, decimals: int) -> str:
    """To so many decimals, unless that would leave a zero."""
    if abs(value) < 10.0**-decimals:
        return f"{value + 0.0:.{max(decimals, 1)}g}"
    return write_number(round(value, decimals))


class Caption(NamedTuple):
    title: list[str]  # The column of a split, or the prediction of a leaf.
    details: list[str]
    folded: str  # What the depth cut hides.
    branch: list[str]
    missing: str
    unabridged: str
    fill: str
    outline: str
    bars: list[list[tuple[float, str]]]  # For each output, parts of a bar: length and colour.


@dataclass(frozen=True)
class Captions:
    """The options are scikit-learn's. A `brief` box leaves the class weights to its bar."""

    sketch: Sketch
    label: str
    filled: bool
    impurity: bool
    node_ids: bool
    proportion: bool
    show_missing: bool
    special_characters: bool = True
    brief: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.label, str) or self.label not in ("all", "root", "none"):
            raise ValueError(f'label must be "all", "root" or "none", not {self.label!r}.')

    def each(self) -> list[Caption]:
        return [self._caption(node) for node in self.sketch.nodes]

    def _caption(self, node: Node) -> Caption:
        phrases, asked = self.sketch.phrases, node.condition
        title = self._prediction(node) if node.column is None else node.column
        details = self._details(node)
        branch = "" if asked is None else printable(self._words.condition(asked))
        missing = phrases.on_missing(asked) if asked is not None and self.show_missing else ""
        colour, strength = self._colour(node)
        weights = self._heaviest(node) if self.brief else ""
        is_marked = self.filled and node.column is None
        return Caption(
            _lines(title),
            [line for text in details for line in _lines(text)],
            phrases.folded.format(node.hidden_leaves) if node.hidden_leaves else "",
            _lines(branch) if branch else [],
            missing,
            "\n".join(filter(None, [branch, title, *details, weights])),
            tint(colour, _DEEPEST_TINT * strength) if self.filled else PAPER,
            MUTED if node.hidden_leaves else colour if is_marked else RULE,
            self._bars(node),
        )

    def _prediction(self, node: Node) -> str:
        sketch, names = self.sketch, self.sketch.class_names
        if not sketch.outputs:
            values = ", ".join(map(self._number, node.values.tolist()))
            return self._named(node, sketch.phrases.value, values)
        if self.brief and node.weight:
            return ", ".join(f"{names[k]} ({write_share(node.values[k])})" for k in node.winners)
        return self._named(node, sketch.phrases.predicted_class, sketch.classes_of(node))

    def _details(self, node: Node) -> list[str]:
        sketch, phrases = self.sketch, self.sketch.phrases
        lines = [self._named(node, phrases.node, f"#{node.number}", " ")] if self.node_ids else []
        if self.impurity:
            name = phrases.impurities.get(sketch.criterion, sketch.criterion)
            lines.append(self._named(node, name, self._number(node.impurity)))
        share = node.samples / sketch.nodes[0].samples
        samples = write_share(share) if self.proportion else self._number(node.samples)
        lines.append(self._named(node, phrases.samples, samples))
        if sketch.outputs and not self.brief:
            weights = ", ".join(self._weights(node, output) for output in sketch.outputs)
            lines.append(self._named(node, phrases.shares, weights))
        return lines if node.column is None else [*lines, self._prediction(node)]

    def _named(self, node: Node, name: str, text: str, between: str = " = ") -> str:
        is_named = self.label == "all" or (self.label == "root" and not node.depth)
        return name + between + text if is_named else text

    def _weights(self, node: Node, output: range) -> str:
        total = bool(node.weight) if self.proportion else node.weight
        if len(output) <= _LISTED_CLASSES:
            return f"[{', '.join([self._number(node.values.item(k) * total) for k in output])}]"
        return f"[{self._name_heaviest(node.values * total, output, _HEAVIEST_CLASSES)}]"

    def _heaviest(self, node: Node) -> str:
        """The class weights that a brief box leaves out."""
        weights, outputs = node.values * node.weight, self.sketch.outputs
        return "\n".join(self._name_heaviest(weights, part, _LISTED_CLASSES) for part in outputs)

    def _name_heaviest(self, weights: np.ndarray, output: range, count: int) -> str:
        order = output.start + np.argsort(-weights[output.start : output.stop], kind="stable")
        present, names = order[weights[order] > 0].tolist(), self.sketch.class_names
        named = [f"{names[k]}:{self._number(weights.item(k))}" for k in present[:count]]
        return ", ".join(named + [ELLIPSIS] * (len(present) > count))

    def _number(self, value: float) -> str:
        return _rounded(value, self.sketch.decimals)

    def _colour(self, node: Node) -> tuple[str, float]:
        """The first output's class and its lead over the next, or how high its value is."""
        if not self.sketch.outputs:
            return colour_of(0), self._heights(node)[0]
        second, first = sorted([0.0, *node.values[: self.sketch.outputs[0].stop].tolist()])[-2:]
        return colour_of(node.winners[0]), (first - second) / (1 - second) if node.weight else 0.0

    def _bars(self, node: Node) -> list[list[tuple[float, str]]]:
        if not self.sketch.outputs:
            return [[(height, colour_of(0))] for height in self._heights(node)]
        shares = node.values.tolist()
        return [
            [(shares[k], colour_of(k)) for k in output if shares[k] and node.weight]
            for output in self.sketch.outputs
        ]

    def _heights(self, node: Node) -> list[float]:
        """Where each output's value lies between the lowest and the highest in the picture."""
        lowest, span = self._range
        return ((node.values - lowest) / span).tolist()

    @cached_property
    def _range(self) -> tuple[np.ndarray, np.ndarray]:
        values = np.array([node.values for node in self.sketch.nodes])
        span = np.ptp(values, axis=0)
        return values.min(axis=0), np.where(span > 0, span, 1)

    @cached_property
    def _words(self) -> BranchWording:
        return BranchWording.of(self.sketch.schema, self.sketch.language, self.special_characters)
