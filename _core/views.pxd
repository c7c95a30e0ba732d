"""Addresses in memoryviews that may be empty."""

cdef extern from * nogil:
    """
    #define address_at(view, index) ((void *)((view).data + (index) * (view).strides[0]))
    """
    # `address_at(view, i)` is `&view[i, 0, ...]` for a view of any type and dimension. A build that
    # checks bounds would refuse the latter where the view is empty, though nothing is read there.
    void* address_at(...)
