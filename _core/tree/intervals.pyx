"""Cutting a column of numbers into intervals."""

from libc.math cimport INFINITY, NAN, fabs, nextafter

from memory cimport address
from tree.columns cimport Column, midpoint, read_value, view_array

import numpy as np

cdef enum:
    FEW_VALUES = 8  # comparing each row with more takes longer than sorting


def find_midpoints(const double[:] below, const double[:] above, bint rounded_up):
    """Values in [below, above). With `rounded_up`, they are raised by their rounding error."""
    found = np.empty(below.shape[0])
    cdef double* middles = <double*>address(found)
    cdef double size, raised
    cdef Py_ssize_t i
    for i in range(below.shape[0]):
        middles[i] = midpoint(below[i], above[i])
        if rounded_up:
            size = max(fabs(below[i]), fabs(above[i])) / 2
            raised = below[i] / 2 + above[i] / 2 + 2 * (nextafter(size, INFINITY) - size)
            middles[i] = raised if below[i] <= raised < above[i] else below[i]
    return found


def list_few_values(values, const double[:] weights):
    """The distinct known values of the rows that have weight, sorted, or None if they are many."""
    cdef double seen[FEW_VALUES + 1]
    cdef double value
    cdef Py_ssize_t i, k, n = 0
    cdef bint is_new
    cdef Column column = Column(NULL, 0, 0)
    view_array(values, &column)
    with nogil:
        for i in range(weights.shape[0]):
            value = read_value(&column, i)
            is_new = (value == value) & (weights[i] > 0)
            for k in range(n):
                is_new &= value != seen[k]
            seen[n] = value
            if is_new:
                n += 1
                if n > FEW_VALUES:
                    break
    return np.array(sorted([seen[k] for k in range(n)])) if n <= FEW_VALUES else None


def number_intervals(values, const double[:] cuts):
    """How many of the sorted cuts lie below each value, in float32. Missing values stay so."""
    found = np.empty(len(values), np.float32)
    cdef float* numbers = <float*>address(found)
    cdef Py_ssize_t i, n, half, first, n_values = len(values)
    cdef double value
    cdef Column column = Column(NULL, 0, 0)
    view_array(values, &column)
    with nogil:
        for i in range(n_values):
            value, first, n = read_value(&column, i), 0, cuts.shape[0] + 1
            while n > 1:
                half = n >> 1
                first += half * (cuts[first + half - 1] < value)
                n -= half
            numbers[i] = first if value == value else NAN
    return found
