"""Cutting text into terms, and counting the terms of documents."""

from unicodedata import category

import numpy as np

from cpython.unicode cimport PyUnicode_Substring
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t

from clock cimport Clock, spend


cdef enum:
    UNSEEN
    SEPARATOR
    UNSPACED
    LETTER
    MARK

# Thai and Lao, Myanmar, Khmer, 々〆〇, kana and Bopomofo, Han, Hangul, and the rarer Han.
cdef tuple UNSPACED_RANGES = (
    (0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3005, 0x3007), (0x3040, 0x312F),
    (0x31F0, 0x9FFF), (0xAC00, 0xD7AF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF),
)
# Filled in as characters are met: asking about all of them takes a fifth of a second.
cdef uint8_t kinds[0x110000]


cdef int classify(long code) except -1:
    cdef str group = category(chr(code))
    cdef int kind = MARK if group[0] == "M" else LETTER if group[0] in "LN" else SEPARATOR
    for first, last in UNSPACED_RANGES:
        # Han that is newer than Python's tables is still Han.
        if first <= code <= last and (kind != SEPARATOR or group == "Cn"):
            kind = UNSPACED
    kinds[code] = kind
    return kind


cdef inline int kind_of(Py_UCS4 character) except -1:
    return kinds[<long>character] or classify(<long>character)


def split(str text not None, cut_run=None):
    """The words of `text`. A run of a script without spaces gives `cut_run(run)`.

    By default it gives each character and each pair of adjacent characters.
    """
    cdef Py_ssize_t start, i, stop = 0, size = len(text)
    cdef list tokens = []
    cdef int kind
    while stop < size:
        start, kind = stop, kind_of(text[stop])
        stop += 1
        if kind == LETTER:
            while stop < size and kind_of(text[stop]) >= LETTER:
                stop += 1
            tokens.append(PyUnicode_Substring(text, start, stop))
        elif kind == UNSPACED:
            while stop < size and kind_of(text[stop]) == UNSPACED:
                stop += 1
            if cut_run is not None:
                tokens.extend(cut_run(PyUnicode_Substring(text, start, stop)))
                continue
            for i in range(start, stop):
                tokens.append(PyUnicode_Substring(text, i, i + 1))
                if i + 1 < stop:
                    tokens.append(PyUnicode_Substring(text, i, i + 2))
    return tokens


cdef object enlarged(array, Py_ssize_t size):
    larger = np.zeros(2 * size, array.dtype)
    larger[:len(array)] = array
    return larger


def count_terms(documents, dict numbers not None, bint learn):
    """The counts, terms and row starts of a CSR matrix, from an iterable of lists of tokens.

    `numbers` numbers the terms from 0. A new term is added to it if `learn`. Otherwise it is left
    out.
    """
    cdef double[::1] counts = np.zeros(64)
    cdef int32_t[::1] terms = np.zeros(64, np.int32)
    # For each term, one past its latest entry. Queries number their terms afresh as slots, so that
    # their cost does not grow with the vocabulary.
    cdef int64_t[::1] latest = np.zeros(64, np.int64)
    cdef dict slots = {}
    cdef Py_ssize_t slot, start, size = 0
    cdef list tokens, starts = [0]
    cdef Clock clock = Clock(<PyObject*>None, 0)
    for tokens in documents:
        start = size
        for token in tokens:
            number = numbers.get(token)
            if number is None:
                if not isinstance(token, str):
                    raise TypeError(
                        f"Tokens must be strings, but text {len(starts) - 1} has {token!r}. "
                        "Convert them with str."
                    )
                if not learn:
                    continue
                number = numbers[str(token)] = len(numbers)
            slot = number if learn else slots.setdefault(number, len(slots))
            if slot >= latest.shape[0]:
                latest = enlarged(latest.base, slot)
            if latest[slot] > start:
                counts[latest[slot] - 1] += 1
                continue
            latest[slot] = size + 1
            if size == terms.shape[0]:
                terms, counts = enlarged(terms.base, size), enlarged(counts.base, size)
            terms[size], counts[size] = number, 1
            size += 1
        starts.append(size)
        spend(&clock, 64 * (len(tokens) + 8))
    return counts.base[:size], terms.base[:size], np.array(starts, np.int64)
