"""Quicker forms of `append_run_where` and `transpose`."""

from libc.stdint cimport int32_t

from distance.real cimport vreal


cdef extern from "distance/shuffles.h" nogil:
    int list_rows_where(int32_t* list, int32_t first, unsigned bits)
    void turn_square(const vreal* square, vreal* out)
