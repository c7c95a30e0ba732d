"""An inverted index, and scoring and searching it on a pool."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from bitgrove._checks import require, require_array, require_sorted_runs, require_within
from bitgrove._core.text import retrieval
from bitgrove._lazy import cached_property
from bitgrove._memory import require_memory
from bitgrove._state import Record
from bitgrove._threads import Pool
from bitgrove.distance.text._tokens import Compressed

# No sum of products of restored weights overflows.
MAX_WEIGHT = 1e100
_SECONDS_PER_POSTING = 1e-9
_SECONDS_PER_RESULT = 2e-7


@dataclass(frozen=True, eq=False)
class Postings(Record):
    """For each term, the documents that have it, in ascending order, and its weight in each.

    A score is the sum, over terms, of the weight in the query times that in the document.
    """

    weights: np.ndarray
    documents: np.ndarray
    starts: np.ndarray
    n_documents: int

    @classmethod
    def invert(cls, rows: Compressed, n_terms: int) -> Self:
        by_term = csr_array(tuple(rows), shape=(rows.n_rows, n_terms)).tocsc()
        documents, starts = by_term.indices.astype(np.int32), by_term.indptr.astype(np.int64)
        return cls(by_term.data, documents, starts, rows.n_rows)

    def check(self) -> None:
        (size,) = require_array(self.weights, "the index's weights", np.float64, None)
        require_within(self.weights, "a weight", 0, MAX_WEIGHT)
        require_within(self.n_documents, "the number of documents", 1, 2**31 - 1)
        require_array(self.documents, "the index's documents", np.int32, size)
        require_within(self.documents, "a document in the index", 0, self.n_documents - 1)
        require_sorted_runs(self.documents, self.starts, "the index's documents")
        require(np.diff(self.starts).all(), "a term of the index is in no document")

    @cached_property
    def highest(self) -> np.ndarray:
        """Each term's greatest weight, or any number if no document has it."""
        return np.maximum.reduceat(np.append(self.weights, [0]), self.starts[:-1])

    def score(self, queries: Compressed, n_jobs: int | None) -> np.ndarray:
        """Every document's score for each query."""
        out, scorer = self._new_scores(queries.n_rows), self._scorer(queries)
        seconds = (scorer.count_postings() + out.size) * _SECONDS_PER_POSTING
        _for_each_query(partial(scorer.add_scores, out), len(out), seconds, n_jobs)
        return out

    def own_cosines(self, rows: Compressed, n_jobs: int | None) -> np.ndarray:
        """`score` for the unit rows that were inverted: exactly symmetric, at half the work."""
        out, scorer = self._new_scores(rows.n_rows), self._scorer(rows)
        seconds = out.size * _SECONDS_PER_POSTING
        adding = seconds + scorer.count_postings() * _SECONDS_PER_POSTING
        _for_each_query(partial(scorer.add_lower_half, out), len(out), adding, n_jobs)
        _for_each_query(partial(retrieval.mirror_cosines, out), len(out), 2 * seconds, n_jobs)
        np.fill_diagonal(out, np.diff(rows.starts) > 0)
        return out

    def _new_scores(self, n_queries: int) -> np.ndarray:
        n_scores = n_queries * self.n_documents
        way_out = "Pass the texts in batches, or use search for the best of each."
        require_memory(8 * n_scores, f"{n_scores:,} scores", way_out)
        return np.zeros((n_queries, self.n_documents))

    def search(
        self, queries: Compressed, k: int, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scores and positions of each query's best documents."""
        shape = queries.n_rows, min(k, self.n_documents)
        require_memory(16 * shape[0] * shape[1], "The results", "Lower k, or search in batches.")
        scores, found = np.empty(shape), np.empty(shape, np.int64)
        scorer = self._scorer(queries)
        seconds = scorer.count_postings() * _SECONDS_PER_POSTING + found.size * _SECONDS_PER_RESULT
        _for_each_query(partial(scorer.find_best, scores, found), len(found), seconds, n_jobs)
        return scores, found

    def _scorer(self, queries: Compressed) -> retrieval.Scorer:
        return retrieval.Scorer(
            (self.weights, self.documents, self.starts), self.n_documents, self.highest, queries
        )


def _for_each_query(
    task: Callable[[int, int], None], n_queries: int, seconds: float, n_jobs: int | None
) -> None:
    if n_queries < 2:
        task(0, n_queries)
        return
    with Pool(n_jobs, seconds) as pool:
        pool.map_ranges(task, n_queries, seconds)
