"""Searching an inverted index, which lists for each term its documents and its weight in each.

A score is a sum over the query's terms. They are always added in one order, from the term that can
add most, so a pruned search and a full scoring give the same bits.
"""

import numpy as np

from libc.float cimport DBL_MIN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from bits cimport lowest_bit
from memory cimport address, take
from text.best cimport Best, Entry, offer, thin, write_best

cdef enum:
    FIRST_WINDOW = 64
    WINDOW = 2048
    GROUP = 4  # documents that are marked as touched together
    N_GROUPS = WINDOW >> 2
    SAMPLE = 64  # documents that stand for a window when its candidates are estimated
    LOOK_UP_COST = 12  # in postings added
    FEW_TERMS = 16
    STRIP = 32  # columns that are mirrored together

# Widens a bound by more than a sum's rounding.
cdef double MARGIN = 1 + 1e-9


cdef struct Term:
    int64_t cursor, stop  # its postings that have not been passed
    double weight  # in the query
    double most  # that it can add to a score
    double density  # the share of documents that have it
    double rest  # that it and all later terms can add


cdef struct Window:
    double sums[WINDOW]
    uint8_t touched[N_GROUPS]
    int32_t candidates[WINDOW]
    double scores[WINDOW]


cdef int compare_terms(const void* left, const void* right) noexcept nogil:
    cdef const Term* a = <const Term*>left
    cdef const Term* b = <const Term*>right
    if a.most != b.most:
        return -1 if a.most > b.most else 1
    return (a.cursor > b.cursor) - (a.cursor < b.cursor)


cdef inline void sort_terms(Term* terms, Py_ssize_t n_terms) noexcept nogil:
    cdef Py_ssize_t i, place
    cdef Term term
    if n_terms > FEW_TERMS:
        qsort(terms, n_terms, sizeof(Term), compare_terms)
        return
    for i in range(1, n_terms):
        term, place = terms[i], i
        while place and compare_terms(&term, &terms[place - 1]) < 0:
            terms[place] = terms[place - 1]
            place -= 1
        terms[place] = term


cdef class Scorer:
    """An index and a batch of queries. Any number of threads may score ranges of the queries.

    The index's documents ascend within each term, and no weight is negative.
    """

    cdef const int64_t[::1] starts, query_starts
    cdef const int32_t[::1] documents, query_terms
    cdef const double[::1] weights, highest, query_weights
    cdef double n_documents

    def __init__(self, index, n_documents, highest, queries):
        self.weights, self.documents, self.starts = index
        self.query_weights, self.query_terms, self.query_starts = queries
        self.n_documents, self.highest = n_documents, highest

    def count_postings(self):
        """How many postings the queries' terms have: the work of scoring without pruning."""
        cdef int64_t i, count = 0
        for i in range(self.query_terms.shape[0]):
            count += self.starts[self.query_terms[i] + 1] - self.starts[self.query_terms[i]]
        return count

    cdef Term* room_for_terms(self, list owned, Py_ssize_t start, Py_ssize_t stop) except NULL:
        cdef Py_ssize_t query, longest = 0
        for query in range(start, stop):
            longest = max(longest, self.query_starts[query + 1] - self.query_starts[query])
        return <Term*>take(owned, longest * sizeof(Term))

    cdef Py_ssize_t read_query(self, Py_ssize_t query, Term* terms) noexcept nogil:
        cdef Py_ssize_t i, term, first = self.query_starts[query]
        cdef Py_ssize_t n_terms = self.query_starts[query + 1] - first
        cdef double rest = 0
        for i in range(n_terms):
            term = self.query_terms[first + i]
            terms[i].cursor, terms[i].stop = self.starts[term], self.starts[term + 1]
            terms[i].density = (terms[i].stop - terms[i].cursor) / self.n_documents
            terms[i].weight = self.query_weights[first + i]
            terms[i].most = terms[i].weight * self.highest[term]
        sort_terms(terms, n_terms)
        for i in range(n_terms - 1, -1, -1):
            rest += terms[i].most
            terms[i].rest = rest * MARGIN
        return n_terms

    def add_scores(self, double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop):
        """Add every document's score to each query's row."""
        cdef list owned = []
        cdef Term* terms = self.room_for_terms(owned, start, stop)
        cdef Py_ssize_t query, i, j
        cdef double weight
        with nogil:
            for query in range(start, stop):
                for i in range(self.read_query(query, terms)):
                    weight = terms[i].weight
                    for j in range(terms[i].cursor, terms[i].stop):
                        out[query, self.documents[j]] += weight * self.weights[j]

    def add_lower_half(self, double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop):
        """Like `add_scores` when the queries are the documents, below the diagonal only."""
        if not self.documents.shape[0]:
            return
        cdef const int32_t* documents = &self.documents[0]
        cdef const double* weights = &self.weights[0]
        cdef Py_ssize_t query, i, j
        cdef double* row
        cdef double weight
        with nogil:
            for query in range(start, stop):
                row = &out[query, 0]
                for i in range(self.query_starts[query], self.query_starts[query + 1]):
                    weight, j = self.query_weights[i], self.starts[self.query_terms[i]]
                    # The query is among its own term's documents, which ends the loop.
                    while documents[j] < query:
                        row[documents[j]] += weight * weights[j]
                        j += 1

    def find_best(
        self, double[:, ::1] scores, int64_t[:, ::1] found, Py_ssize_t start, Py_ssize_t stop
    ):
        """Write each query's best documents, the first on a tie."""
        cdef list owned = []
        cdef Term* terms = self.room_for_terms(owned, start, stop)
        cdef Py_ssize_t query, k = scores.shape[1], room = 2 * k + WINDOW + 1
        cdef Window* window = <Window*>take(owned, sizeof(Window))
        # Left uninitialised, since clearing it would take as long as a short search.
        owned.append(np.empty(2 * room * sizeof(Entry), np.uint8))
        cdef Entry* entries = <Entry*>address(owned[2])
        cdef Best best
        with nogil:
            for query in range(start, stop):
                best = Best(entries, entries + room, 0, k, 0)
                self.max_score(terms, self.read_query(query, terms), window, &best)
                write_best(&best, &scores[query, 0], &found[query, 0])

    cdef void max_score(
        self, Term* terms, Py_ssize_t n_terms, Window* window, Best* best
    ) noexcept nogil:
        """MaxScore, a window of documents at a time.

        The last terms together cannot lift a document into the best. So only the others, the
        essential ones, propose candidates. The last are added whole while candidates are many,
        and then looked up for each candidate that still has hope.
        """
        cdef Py_ssize_t i, count, n_added, n_essential = n_terms, width = FIRST_WINDOW
        cdef int64_t first
        while True:
            while n_essential and terms[n_essential - 1].rest <= best.threshold:
                n_essential -= 1
            first = -1
            for i in range(n_essential):
                if terms[i].cursor < terms[i].stop:
                    if first < 0 or self.documents[terms[i].cursor] < first:
                        first = self.documents[terms[i].cursor]
            if first < 0:
                return
            n_added = self.add_terms(terms, n_essential, n_terms, first, width, window, best)
            count = collect(window, first, width, least_hopeful(best, terms, n_added, n_terms))
            for i in range(n_added, n_terms):
                self.look_up(&terms[i], window, count)
                count = keep_above(window, count, least_hopeful(best, terms, i + 1, n_terms))
            for i in range(count):
                offer(best, window.scores[i], window.candidates[i])
            if best.size > best.k + best.k // 2:
                thin(best)
            width = min(4 * width, <Py_ssize_t>WINDOW)

    cdef inline Py_ssize_t add_terms(
        self, Term* terms, Py_ssize_t n_essential, Py_ssize_t n_terms, int64_t first,
        int64_t width, Window* window, const Best* best,
    ) noexcept nogil:
        """Add the essential terms, and more while that is cheaper than looking up. Count them."""
        cdef Py_ssize_t i
        cdef double share
        for i in range(n_terms):
            if i >= n_essential:
                share = share_above(window, least_hopeful(best, terms, i, n_terms))
                if share * LOOK_UP_COST < terms[i].density:
                    return i
                terms[i].cursor = gallop(&self.documents[0], terms[i].cursor, terms[i].stop, first)
            self.add_window(&terms[i], first, width, window)
        return n_terms

    cdef inline void add_window(
        self, Term* term, int64_t first, int64_t width, Window* window
    ) noexcept nogil:
        cdef const int32_t* documents = &self.documents[0]
        cdef const double* weights = &self.weights[0]
        cdef int64_t cursor = term.cursor, stop = term.stop
        cdef uint64_t slot
        cdef double weight = term.weight
        while cursor < stop:
            slot = documents[cursor] - first
            if slot >= <uint64_t>width:
                break
            window.sums[slot] += weight * weights[cursor]
            window.touched[slot // GROUP] = True
            cursor += 1
        term.cursor = cursor

    cdef void look_up(self, Term* term, Window* window, Py_ssize_t count) noexcept nogil:
        cdef const int32_t* documents = &self.documents[0]
        cdef int64_t i, cursor = term.cursor
        for i in range(count):
            cursor = gallop(documents, cursor, term.stop, window.candidates[i])
            if cursor == term.stop:
                break
            window.scores[i] += (
                term.weight * self.weights[cursor] * (documents[cursor] == window.candidates[i])
            )
        term.cursor = cursor


cdef inline int64_t gallop(
    const int32_t* documents, int64_t start, int64_t stop, int32_t wanted
) noexcept nogil:
    """The first place from `start` whose document is not below `wanted`, or `stop`."""
    cdef int64_t half, size = 16
    while start + size < stop and documents[start + size] < wanted:
        start += size
        size *= 2
    size = min(size, stop - start)
    while size > 1:
        half = size >> 1
        start += half * (documents[start + half] < wanted)
        size -= half
    return start + 1 if size and documents[start] < wanted else start


cdef inline double least_hopeful(
    const Best* best, const Term* terms, Py_ssize_t n_added, Py_ssize_t n_terms
) noexcept nogil:
    """The sum that a document needs by now to end among the best. Untouched ones fall short."""
    cdef double rest = terms[n_added].rest if n_added < n_terms else 0
    return max(best.threshold / MARGIN - rest, DBL_MIN)


cdef inline double share_above(const Window* window, double least) noexcept nogil:
    """An estimate, which leaves out the first document since a window starts at a candidate."""
    cdef int slot, count = 0
    for slot in range(1, SAMPLE):
        count += window.sums[slot] >= least
    return count / <double>SAMPLE


cdef inline Py_ssize_t collect(
    Window* window, int64_t first, Py_ssize_t width, double least
) noexcept nogil:
    """List in order the documents whose sums reach `least`, and clear all sums."""
    cdef Py_ssize_t word, i, start, count = 0
    cdef uint64_t bits
    cdef double score
    for word in range(width // (8 * GROUP)):
        memcpy(&bits, window.touched + 8 * word, 8)
        while bits:
            start = GROUP * (8 * word + (lowest_bit(bits) >> 3))
            for i in range(GROUP):
                score, window.sums[start + i] = window.sums[start + i], 0
                window.candidates[count], window.scores[count] = first + start + i, score
                count += score >= least
            bits &= bits - 1
    memset(window.touched, 0, width // GROUP)
    return count


cdef inline Py_ssize_t keep_above(Window* window, Py_ssize_t count, double least) noexcept nogil:
    cdef Py_ssize_t i, n_kept = 0
    cdef double score
    for i in range(count):
        score = window.scores[i]
        window.candidates[n_kept], window.scores[n_kept] = window.candidates[i], score
        n_kept += score >= least
    return n_kept


def mirror_cosines(double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop):
    """Cap some columns below the diagonal at 1, and copy them to their rows above it."""
    cdef Py_ssize_t row, column, first = start
    with nogil:
        while first < stop:
            for row in range(first + 1, out.shape[0]):
                for column in range(first, min(first + STRIP, stop, row)):
                    out[column, row] = out[row, column] = min(out[row, column], 1)
            first += STRIP
