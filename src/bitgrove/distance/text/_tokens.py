"""Turning the texts that users have into lists of tokens."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from bitgrove._core.text import terms
from bitgrove._input.objects import is_missing

Tokenizer = Callable[[str], Iterable[str]]


class Compressed(NamedTuple):
    """The arrays of a compressed sparse matrix, without SciPy's cost for each one made."""

    values: np.ndarray
    indices: np.ndarray
    starts: np.ndarray

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    def rows(self) -> np.ndarray:
        """The row of each entry."""
        return np.repeat(np.arange(self.n_rows), np.diff(self.starts))


def tokenize(text: str, segmenter: Tokenizer | None = None) -> list[str]:
    """Cut a text into lower-case tokens, without spaces or punctuation.

    Full-width and other compatibility forms are folded first (NFKC). A word is a run of letters
    and digits. Chinese, Japanese, Korean, Thai, Lao, Khmer and Burmese give each character and
    each pair of adjacent characters, which needs no dictionary.

    Parameters
    ----------
    text : str
    segmenter : callable, optional
        Cuts each run of those scripts into words instead, as ``jieba.cut`` does.

    Returns
    -------
    list of str

    Examples
    --------
    >>> from bitgrove.distance.text import tokenize
    >>> tokenize("用Python种决策树！")
    ['用', 'python', '种', '种决', '决', '决策', '策', '策树', '树']
    """
    if not isinstance(text, str):
        raise TypeError(f"text must be a string, not {text!r:.80}.")
    if segmenter is not None and not callable(segmenter):
        raise TypeError(f"segmenter must be a function such as jieba.cut, not {segmenter!r:.80}.")
    return terms.split(normalize("NFKC", text).casefold(), segmenter)


def read_texts(texts: Any, tokenizer: Tokenizer, argument: str) -> Iterator[list[str]]:
    """The tokens of each text in turn. A text is a string, its tokens, or missing and so empty."""
    for place, text in enumerate(_open_column(texts, argument)):
        if type(text) is list:
            tokens: Any = text
        elif isinstance(text, str):
            tokens = tokenizer(text)
            if type(tokens) is not list and (
                isinstance(tokens, str) or not isinstance(tokens, Iterable)
            ):
                raise TypeError(
                    f"tokenizer must return a list of tokens, but gave {tokens!r:.80} for text "
                    f"{place} of {argument}."
                )
        elif isinstance(text, list | tuple | np.ndarray):
            tokens = text
        elif is_missing(text):
            tokens = []
        else:
            raise TypeError(
                f"Text {place} of {argument} is {text!r:.80}, but must be a string or a list of "
                "tokens. Decode bytes, and convert other values with str."
            )
        yield tokens if type(tokens) is list else list(tokens)


def _open_column(texts: Any, argument: str) -> Iterable[Any]:
    if type(texts) is list:
        return texts
    if hasattr(texts, "columns"):
        raise TypeError(f"{argument} is a table. Pass its column of texts.")
    if isinstance(texts, str | bytes | Mapping | Set) or not isinstance(texts, Iterable):
        raise TypeError(
            f"{argument} must be a sequence of texts, not {texts!r:.80}. Put the texts in a list."
        )
    for method in ("to_pylist", "to_list", "tolist"):  # pyarrow; pandas and polars; NumPy
        if hasattr(texts, method):
            return getattr(texts, method)()
    return texts


def count_terms(
    documents: Iterable[list[str]], numbers: dict[str, int], *, learn: bool
) -> Compressed:
    """A row of counts for each document. New terms join ``numbers``, if ``learn``."""
    return Compressed(*terms.count_terms(documents, numbers, learn))
