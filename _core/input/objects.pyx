"""Factorising and encoding Python objects."""

import numpy as np

from libc.math cimport NAN
from libc.string cimport memset

cdef enum:
    N_RECENT = 1024
    VALUES_PER_CHECKPOINT = 1 << 16

cdef object SINGLE = np.float32
cdef frozenset OTHER_NUMBERS = frozenset([bool, *[np.dtype(code).type for code in "?bhilBHILfd"]])


def factorize(list values not None, checkpoint):
    """Number the distinct values in order of appearance. Returns the codes and the values."""
    cdef Py_ssize_t n_rows = len(values), i, slot
    codes = np.empty(n_rows, np.intp)
    cdef Py_ssize_t[::1] out = codes
    cdef dict known = {}
    # File readers reuse one object per distinct string, so its address mostly saves the hashing.
    cdef size_t[N_RECENT] recent_addresses
    cdef Py_ssize_t[N_RECENT] recent_codes
    cdef size_t address
    memset(recent_addresses, 0, sizeof(recent_addresses))
    for i, value in enumerate(values):
        if i == n_rows:
            raise RuntimeError("The list grew while it was read.")
        if (i + 1) % VALUES_PER_CHECKPOINT == 0:
            checkpoint()
        address = <size_t><void*>value
        slot = ((address >> 4) ^ (address >> 14)) % N_RECENT
        if recent_addresses[slot] != address:
            recent_codes[slot] = known.setdefault(value, len(known))
            recent_addresses[slot] = address
        out[i] = recent_codes[slot]
    return codes, list(known)


def encode_row(tuple values not None, list codes not None):
    """One row as a matrix, or None if a value is not a plain number or a known category.

    ``codes`` has a dict for each column of categories, and None for each column of numbers.
    """
    cdef Py_ssize_t j, n_columns = len(codes), n_singles = 0
    if len(values) != n_columns:
        return None
    matrix = np.empty((1, n_columns))
    cdef double[:, ::1] out = matrix
    for j in range(n_columns):
        value = values[j]
        cls = type(value)
        if value is None or (cls is float and value != value):
            out[0, j] = NAN
            continue
        if not (cls is int or cls is float or cls is str or cls in OTHER_NUMBERS):
            return None
        if codes[j] is not None:
            value = (<dict?>codes[j]).get(value)
        if value is None or type(value) is str:
            return None
        n_singles += cls is SINGLE
        try:
            out[0, j] = value
        except OverflowError:
            return None
    return matrix.astype(SINGLE) if n_singles == n_columns else matrix
