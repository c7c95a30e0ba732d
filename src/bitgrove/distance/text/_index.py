"""The base of the estimators that index documents. They differ in how they weigh terms."""

from collections.abc import Mapping
from functools import partial
from numbers import Integral
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from bitgrove._checks import require, require_array, require_within
from bitgrove._docstrings import NEW_ROWS, shares_parameters
from bitgrove._interrupt import MANY_ROWS, run_interruptibly
from bitgrove._lazy import cached_property
from bitgrove._state import Stateful
from bitgrove.distance.text._postings import MAX_WEIGHT, Postings
from bitgrove.distance.text._tokens import Compressed, Tokenizer, count_terms, read_texts, tokenize


class TextIndex(Stateful):
    """Documents to score and search. A subclass gives the weights."""

    _fitted = ("_postings", "_terms", "idf_")
    _derived = ("_numbers",)
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "tokenizer": [callable, None],
        "n_jobs": [Integral, None],
    }

    _postings: Postings
    _terms: list[str]
    idf_: np.ndarray
    tokenizer: Tokenizer | None
    n_jobs: int | None

    def _idf(self, n_containing: np.ndarray, n_documents: int) -> np.ndarray:
        raise NotImplementedError

    def _weigh_documents(self, counts: Compressed, idf: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _weigh_queries(self, counts: Compressed, idf: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _finish(self, scores: np.ndarray) -> np.ndarray:
        return scores

    @shares_parameters(NEW_ROWS)
    def fit(self, documents: Any, y: Any = None) -> Self:
        """Index a sequence of texts, each a string or a list of tokens.

        Parameters
        ----------
        documents : sequence of texts
            A list, an iterator or a column. A missing value is an empty text.
        """
        self._validate_params()
        numbers: dict[str, int] = {}
        tokens = read_texts(documents, self.tokenizer or tokenize, "documents")
        counts = count_terms(tokens, numbers, learn=True)
        if not counts.n_rows:
            raise ValueError("documents is empty. Pass at least one text.")
        # A user's tokenizer keeps `fit` on the calling thread, but is not needed from here on.
        index = partial(self._index_counts, counts, len(numbers))
        idf, postings = run_interruptibly(index) if counts.n_rows >= MANY_ROWS else index()
        self._set_fitted(_postings=postings, _terms=list(numbers), idf_=idf)
        self._numbers = numbers
        return self

    def _index_counts(self, counts: Compressed, n_terms: int) -> tuple[np.ndarray, Postings]:
        idf = self._idf(np.bincount(counts.indices), counts.n_rows)
        weighted = counts._replace(values=self._weigh_documents(counts, idf))
        return idf, Postings.invert(weighted, n_terms)

    def scores(self, queries: Any) -> np.ndarray:
        """Score every document for each query.

        Parameters
        ----------
        queries : str or sequence of texts
            One string gives a result without the first axis.

        Returns
        -------
        ndarray of shape (n_queries, n_documents)
        """
        weighted = self._read_queries(queries)
        scores = self._finish(self._postings.score(weighted, self.n_jobs))
        return scores[0] if isinstance(queries, str) else scores

    def search(self, queries: Any, k: int = 10) -> tuple[np.ndarray, np.ndarray]:
        """Find exactly the ``k`` best documents for each query, best first.

        The earlier document wins a tie. One that shares no term with the query scores 0, and is
        listed only if fewer than ``k`` do.

        Parameters
        ----------
        queries : str or sequence of texts
            One string gives results without the first axis.
        k : int, default=10
            If there are fewer documents, all are listed.

        Returns
        -------
        scores : ndarray of shape (n_queries, k)
        indices : ndarray of shape (n_queries, k)
            Positions among the fitted documents.
        """
        if not isinstance(k, (int, Integral)) or k < 1:
            raise ValueError(f"k must be a whole number of at least 1, not {k!r}.")
        weighted = self._read_queries(queries)
        scores, found = self._postings.search(weighted, int(k), self.n_jobs)
        scores = self._finish(scores)
        return (scores[0], found[0]) if isinstance(queries, str) else (scores, found)

    def _read_queries(self, queries: Any) -> Compressed:
        self._check_fitted()
        texts = [queries] if isinstance(queries, str) else queries
        tokens = read_texts(texts, self.tokenizer or tokenize, "queries")
        counts = count_terms(tokens, self._numbers, learn=False)
        return Compressed(self._weigh_queries(counts, self.idf_), *counts[1:])

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {term: number for number, term in enumerate(self._terms)}

    @property
    def vocabulary_(self) -> Mapping[str, int]:
        """Each term's place in `idf_`, in order of first appearance."""
        self._check_fitted()
        return MappingProxyType(self._numbers)

    @property
    def n_documents_(self) -> int:
        """The number of documents in the index."""
        self._check_fitted()
        return self._postings.n_documents

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    def _check_state(self) -> None:
        super()._check_state()
        n_terms = len(self._terms)
        require(len(self._numbers) == n_terms, "a term is listed twice")
        require(len(self._postings.starts) == n_terms + 1, "the index does not fit its terms")
        require_array(self.idf_, "idf_", np.float64, n_terms)
        require_within(self.idf_, "idf_", 0, MAX_WEIGHT)
