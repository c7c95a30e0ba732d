"""Word Mover's Distance: the cheapest way to carry one text's words onto another's."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any
from unicodedata import normalize

import numpy as np

from bitgrove._core.text import terms
from bitgrove._extras import import_extra
from bitgrove._memory import require_room
from bitgrove.distance._blocks import new_matrix
from bitgrove.distance._metric import Items, Metric
from bitgrove.distance._vocabulary import resolve
from bitgrove.distance.text._tokens import Compressed, Tokenizer, count_terms, read_texts

# POT cannot be interrupted, and takes about a second for two texts of this many distinct words.
MAX_WORDS = 2000
# For each pair of words: the scaled costs, the plan and the solver's arcs.
_SOLVER_BYTES = 64
_LONGEST_WORD = 12
_NO_ITERATION_LIMIT = 2**31 - 1


def word_movers_distance(
    a: Any, b: Any, vectors: Any, *, tokenizer: Tokenizer | None = None
) -> float:
    """The Word Mover's Distance between two texts. It needs the extra ``text``.

    Each text spreads a mass of 1 over its words that have a vector, by their counts. The distance
    is the least sum of mass times Euclidean distance that moves one spread onto the other.

    Parameters
    ----------
    a, b : str or list of str
        Each needs from 1 to 2,000 distinct words that have a vector.
    vectors : mapping of str to 1-D array
        Anything with ``word in vectors`` and ``vectors[word]``, such as a dict or gensim's
        ``KeyedVectors``. They are used as they are, not normalised.
    tokenizer : callable, optional
        Gives the words of a string. By default a word is looked up as written and then in lower
        case, and Chinese is cut from the left into the longest words that have a vector.

    Returns
    -------
    float

    Examples
    --------
    >>> from bitgrove.distance.text import word_movers_distance
    >>> vectors = {"小猫": [0, 0], "小狗": [0, 1], "睡觉": [5, 5]}
    >>> word_movers_distance("小猫在睡觉", "小狗睡觉了", vectors)
    0.5
    """
    words = _Words.read({"a": [a], "b": [b]}, vectors, tokenizer)
    (first,), (second,) = words.bags
    return words.move(first, second, words.metric.targets(words.items.take(second.words)))


def word_movers_distances(
    X: Any, Y: Any = None, *, vectors: Any, tokenizer: Tokenizer | None = None
) -> np.ndarray:
    """The Word Mover's Distance from each text of X to each text of Y.

    Parameters
    ----------
    X, Y : sequence of texts
        Strings, or lists of words. Without Y, X is compared with itself.
    vectors, tokenizer
        As for `word_movers_distance`.

    Returns
    -------
    ndarray of shape (len(X), len(Y))

    Examples
    --------
    >>> from bitgrove.distance.text import word_movers_distances
    >>> word_movers_distances(["Cat", "cat dog"], vectors={"cat": [0, 0], "dog": [3, 4]})
    array([[0. , 2.5],
           [2.5, 0. ]])
    """
    words = _Words.read({"X": X} if Y is None else {"X": X, "Y": Y}, vectors, tokenizer)
    rows, columns = words.bags[0], words.bags[-1]
    out = new_matrix((len(rows), len(columns)), np.dtype(float), "Pass the texts in batches.")
    for j, column in enumerate(columns):
        targets = words.metric.targets(words.items.take(column.words))
        for i, row in enumerate(rows[:j] if Y is None else rows):
            out[i, j] = words.move(row, column, targets)
        if Y is None:
            out[j, :j], out[j, j] = out[:j, j], 0
    return out


@dataclass(frozen=True)
class _Bag:
    """A text's distinct words, by number, and each one's share of it."""

    words: np.ndarray
    shares: np.ndarray


@dataclass(frozen=True)
class _Words:
    """The bags of each argument, and the vectors of all their words."""

    bags: list[list[_Bag]]
    metric: Metric
    items: Items
    transport: Any

    @classmethod
    def read(cls, arguments: dict[str, Any], vectors: Any, tokenizer: Tokenizer | None) -> "_Words":
        if tokenizer is not None and not callable(tokenizer):
            raise TypeError(f"tokenizer must be a function or None, not {tokenizer!r:.80}.")
        transport = import_extra("ot", "text").emd
        if isinstance(vectors, np.ndarray | list | tuple) or not hasattr(vectors, "__getitem__"):
            raise TypeError(
                f"vectors must map each word to its vector, but is a {type(vectors).__name__}. "
                "Pass dict(zip(words, matrix))."
            )
        numbers: dict[str, int] = {}
        bags = []
        for name, texts in arguments.items():
            tokens = read_texts(texts, tokenizer or partial(_find_words, vectors), name)
            known = ([word for word in text if word in vectors] for text in tokens)
            bags.append(list(_make_bags(count_terms(known, numbers, learn=True), name)))
        metric, items, _ = resolve("euclidean", None, _stack_vectors(list(numbers), vectors))
        return cls(bags, metric, items, transport)

    def move(self, source: _Bag, sink: _Bag, targets: Any) -> float:
        """The distance between two bags. ``targets`` are the sink's vectors."""
        costs = np.empty((len(source.words), len(sink.words)))
        targets.fill(self.items.take(source.words), 0, len(costs), costs)
        require_room(_SOLVER_BYTES * costs.size + 2**20)  # POT aborts if it runs out of memory.
        # POT's tolerances are absolute, so it gets costs of at most 1.
        plan = self.transport(
            source.shares,
            sink.shares,
            costs / (costs.max() or 1),
            numItermax=_NO_ITERATION_LIMIT,
            center_dual=False,
            check_marginals=False,
        )
        return float((plan * costs).sum())


def _find_words(vectors: Any, text: str) -> list[str]:
    words = terms.split(normalize("NFKC", text), partial(_longest_matches, vectors))
    return [word if word in vectors else word.lower() for word in words]


def _longest_matches(vectors: Any, run: str) -> Iterator[str]:
    start = 0
    while start < len(run):
        stop = min(start + _LONGEST_WORD, len(run))
        while stop > start + 1 and run[start:stop] not in vectors:
            stop -= 1
        yield run[start:stop]
        start = stop


def _make_bags(counts: Compressed, argument: str) -> Iterator[_Bag]:
    if not counts.n_rows:
        raise ValueError(f"{argument} is empty. Pass at least one text.")
    for place, (start, stop) in enumerate(pairwise(counts.starts.tolist())):
        name = f"Text {argument}" if argument.islower() else f"Text {place} of {argument}"
        if start == stop:
            raise ValueError(
                f"{name} has no word that is in vectors, so it has no distance. Leave it out, or "
                "pass the tokenizer that the vectors were made with."
            )
        if stop - start > MAX_WORDS:
            raise ValueError(
                f"{name} has {stop - start:,} distinct words, and the limit is {MAX_WORDS:,}. "
                "Drop its rarest words, or use tfidf_similarity."
            )
        values = counts.values[start:stop]
        yield _Bag(counts.indices[start:stop], values / values.sum())


def _stack_vectors(words: list[str], vectors: Any) -> np.ndarray:
    rows = [np.asarray(vectors[word]) for word in words]
    for word, row in zip(words, rows, strict=True):
        if row.dtype.kind not in "biuf" or row.ndim != 1 or not row.size:
            raise ValueError(f"vectors[{word!r}] is {row!r:.80}, but must be a row of numbers.")
        if len(row) != len(rows[0]):
            raise ValueError(
                f"vectors[{word!r}] has {len(row)} numbers and vectors[{words[0]!r}] has "
                f"{len(rows[0])}. All vectors must be equally long."
            )
    matrix = np.array(rows, np.float64)
    if not (finite := np.isfinite(matrix).all(axis=1)).all():
        raise ValueError(f"vectors[{words[finite.argmin()]!r}] holds NaN or infinity. Remove it.")
    return matrix
