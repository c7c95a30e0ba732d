"""Memory that starts on a cache line, so that no vector straddles two."""

from memory cimport take

cdef enum:
    CACHE_LINE = 64


cdef inline void* on_cache_line(void* memory) noexcept nogil:
    """The first such address. The memory needs CACHE_LINE bytes to spare."""
    return <char*>memory + -<size_t>memory % CACHE_LINE


cdef inline void* take_aligned(list owned, Py_ssize_t size) except NULL:
    """As `take`."""
    return on_cache_line(take(owned, size + CACHE_LINE))
