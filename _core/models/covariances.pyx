"""Covariance matrices from moments, and the inverses of their Cholesky factors.

LAPACK is not used: its bits depend on its thread count, and its idle threads spin on the cores that
the E step needs.
"""

from libc.math cimport sqrt
from libc.string cimport memcpy

from distance.panels cimport new_vectors
from distance.real cimport LANES
from models.products cimport TILE_COLUMNS, TILE_ROWS, Operands, add_products, padded_width

cdef enum:
    BAND = 16  # A triangle is mirrored in bands of columns, whose images stay in the cache.
    CHECKED_ROWS = 128
    TERMS = 128


def centre_products(
    const double[:, :, :] products, const double[:, ::1] shifts, const double[::1] masses,
    const double[::1] ridge, double[:, :, ::1] out, Py_ssize_t start, Py_ssize_t stop,
):
    """Turn lower triangles of summed products into covariances, with a ridge on the diagonal."""
    cdef Py_ssize_t k, i, j, band, d = ridge.shape[0]
    cdef double share
    with nogil:
        for k in range(start, stop):
            share = 1 / masses[k]
            band = 0
            while band < d:
                for i in range(band, d):
                    for j in range(band, min(band + BAND, i + 1)):
                        out[k, i, j] = products[k, i, j] * share - shifts[k, i] * shifts[k, j]
                        out[k, j, i] = out[k, i, j]
                band += BAND
            for i in range(d):
                out[k, i, i] += ridge[i]


def factorise(
    const double[:, :, ::1] covariances, bint inverted, double[:, :, ::1] out, checkpoint,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Write L' where C = L L' or, if `inverted`, the inverse W of L. False if C is not definite.

    Eliminating below the diagonal of [C | I] leaves [L' | W]. `out` must start as zeros.
    """
    cdef Py_ssize_t k, i, d = covariances.shape[1], width = padded_width(d)
    cdef double[::1] memory = new_vectors(2 * (d + TILE_ROWS) * width // LANES)
    cdef double* factor = &memory[0]
    cdef double* inverse = factor + (d + TILE_ROWS) * width
    cdef bint definite = True
    with nogil:
        for k in range(start, stop):
            if k > start:
                memory[:] = 0
            for i in range(d):
                memcpy(factor + i * width + i, &covariances[k, i, i], (d - i) * sizeof(double))
                inverse[i * width + i] = 1
            i = 0
            while definite and i < d:
                subtract_earlier_rows(factor, inverse if inverted else NULL, i, d, width)
                definite = eliminate_within(factor, inverse, i, d, width)
                i += TILE_ROWS
                if i % CHECKED_ROWS == 0:
                    with gil:
                        checkpoint()
            for i in range(d):
                if inverted:
                    memcpy(&out[k, i, 0], inverse + i * width, (i + 1) * sizeof(double))
                else:
                    memcpy(&out[k, i, i], factor + i * width + i, (d - i) * sizeof(double))
    return definite


cdef void subtract_earlier_rows(
    double* factor, double* inverse, Py_ssize_t first, Py_ssize_t d, Py_ssize_t width
) noexcept nogil:
    """Bring the TILE_ROWS rows from `first` up to date with all the rows above them."""
    cdef Py_ssize_t column, n_terms, row = 0
    cdef Operands terms
    while row < first:
        n_terms = min(first - row, TERMS)
        terms = Operands(factor + row * width + first, NULL, width, n_terms)
        column = first - first % LANES
        while column < d:
            terms.right = factor + row * width + column
            add_products(terms, d - column, -1, factor + first * width + column)
            column += TILE_COLUMNS
        column = 0
        while inverse != NULL and column < row + n_terms:
            terms.right = inverse + row * width + column
            add_products(terms, row + n_terms - column, -1, inverse + first * width + column)
            column += TILE_COLUMNS
        row += TERMS


cdef bint eliminate_within(
    double* factor, double* inverse, Py_ssize_t first, Py_ssize_t d, Py_ssize_t width
) noexcept nogil:
    """Finish those rows one by one. False if a pivot is not positive."""
    cdef Py_ssize_t row, above, j
    cdef double multiple
    for row in range(first, min(first + TILE_ROWS, d)):
        for above in range(first, row):
            multiple = factor[above * width + row]
            for j in range(row, d):
                factor[row * width + j] -= multiple * factor[above * width + j]
            for j in range(row):
                inverse[row * width + j] -= multiple * inverse[above * width + j]
        if not factor[row * width + row] > 0:
            return False
        multiple = 1 / sqrt(factor[row * width + row])
        for j in range(row, d):
            factor[row * width + j] *= multiple
        for j in range(row + 1):
            inverse[row * width + j] *= multiple
    return True
