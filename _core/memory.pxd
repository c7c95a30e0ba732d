"""Raw memory that NumPy arrays own, so that nothing is freed by hand."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer


cdef inline void* address(object array) except NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void* start = view.buf
    PyBuffer_Release(&view)
    return start


cdef inline void* take(list owned, Py_ssize_t size) except NULL:
    """Zeroed memory that lives as long as `owned`. Pages cost nothing until they are used."""
    import numpy
    owned.append(numpy.zeros(size, "u1"))
    return address(owned[len(owned) - 1])


cdef inline void* address_or_null(object array) except? NULL:
    if array is None:
        return NULL
    return address(array)
