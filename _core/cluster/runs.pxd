"""Listing the rows of a run whose bits are set. All LANES places may be written."""

from libc.stdint cimport int32_t


cdef extern from "cluster/runs.h" nogil:
    int list_rows_where(int32_t* list, int32_t first, unsigned bits)
