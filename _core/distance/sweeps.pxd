"""A block of pairs, which a step is run over in one of two ways: `across.pxd` or `along.pxd`."""

from distance.real cimport real

cdef enum:
    # Sums restart after this many terms, or float32 would lose its digits on long rows.
    SPAN = 256


cdef struct Block:
    # Across: `n_rows` rows against `n_others` points in the panels at `others`.
    # Along: `n_rows` pairs, and a stride of zero repeats one row.
    const real* rows
    const real* others
    real* out
    Py_ssize_t n_rows
    Py_ssize_t n_others
    Py_ssize_t row_stride
    Py_ssize_t other_stride
    Py_ssize_t out_stride
    Py_ssize_t n_terms
