"""Listing the rows of the lanes that passed a test. `appending.h` describes how."""

from libc.stdint cimport int32_t


cdef extern from "distance/appending.h" nogil:
    int append_where(int32_t* list, const int32_t* items, unsigned bits)
    int append_run_where(int32_t* list, int32_t first, unsigned bits)
