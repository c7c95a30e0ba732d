"""The user's numbers, read where they lie: any stride, any numeric type."""

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
)

ctypedef fused number:
    float
    double
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef enum:
    # A column's type is one of these plus its item size in bytes.
    FLOATING = 0
    SIGNED = 16
    UNSIGNED = 32

cdef struct Column:
    const char* data
    Py_ssize_t stride
    int type


cdef inline Py_ssize_t view_array(object array, Column* first) except? -1:
    """Point at the first column of a 1-D or 2-D array. Return the bytes between its columns."""
    cdef Py_buffer view
    cdef Py_ssize_t spacing
    cdef char letter
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    letter = view.format[1] if view.format[0] in b"@=<>" else view.format[0]
    first.data = <const char*>view.buf
    first.stride = view.strides[0]
    first.type = view.itemsize + (
        FLOATING if letter in b"fd" else SIGNED if letter in b"bhilq" else UNSIGNED
    )
    spacing = view.strides[view.ndim - 1]
    PyBuffer_Release(&view)
    return spacing


cdef inline void widen(
    const number* source, Py_ssize_t stride, Py_ssize_t n, double* target, Py_ssize_t step
) noexcept nogil:
    cdef Py_ssize_t i
    if stride == sizeof(number) and step == 1:
        for i in range(n):
            target[i] = source[i]
    else:
        for i in range(n):
            target[i * step] = (<const number*>(<const char*>source + i * stride))[0]


cdef inline void read_values(
    const Column* column, Py_ssize_t start, Py_ssize_t n, double* target, Py_ssize_t step
) noexcept nogil:
    """Write n values, from row `start` on, to every `step`-th place of `target`."""
    cdef Py_ssize_t stride = column.stride
    cdef const char* data = column.data + start * stride
    if column.type == FLOATING + 8:
        widen(<const double*>data, stride, n, target, step)
    elif column.type == FLOATING + 4:
        widen(<const float*>data, stride, n, target, step)
    elif column.type == SIGNED + 8:
        widen(<const int64_t*>data, stride, n, target, step)
    elif column.type == SIGNED + 4:
        widen(<const int32_t*>data, stride, n, target, step)
    elif column.type == SIGNED + 2:
        widen(<const int16_t*>data, stride, n, target, step)
    elif column.type == SIGNED + 1:
        widen(<const int8_t*>data, stride, n, target, step)
    elif column.type == UNSIGNED + 8:
        widen(<const uint64_t*>data, stride, n, target, step)
    elif column.type == UNSIGNED + 4:
        widen(<const uint32_t*>data, stride, n, target, step)
    elif column.type == UNSIGNED + 2:
        widen(<const uint16_t*>data, stride, n, target, step)
    else:
        widen(<const uint8_t*>data, stride, n, target, step)


cdef inline double read_value(const Column* column, Py_ssize_t row) noexcept nogil:
    cdef const char* place = column.data + row * column.stride
    cdef double value
    if column.type == FLOATING + 4:
        return (<const float*>place)[0]
    if column.type == FLOATING + 8:
        return (<const double*>place)[0]
    read_values(column, row, 1, &value, 1)
    return value


cdef inline double midpoint(double below, double above) noexcept nogil:
    """A threshold in [below, above), even for adjacent, huge or infinite values."""
    cdef double middle = below / 2 + above / 2
    return middle if below <= middle < above else below
