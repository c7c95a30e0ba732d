"""Operations across the lanes of a vector. `lanes.h` describes them."""

from libc.stdint cimport int16_t, int32_t

from distance.real cimport vreal


cdef extern from "neighbors/lanes.h" nogil:
    ctypedef long long wide_index
    ctypedef long long vwide  # A cast to or from vreal keeps the bits.
    ctypedef int vcodes
    ctypedef int vindex

    enum:
        CODE_LANES
        VECTOR_BYTES

    vwide splat_index(wide_index row)
    vwide shift_in(vwide a, vwide b)
    vwide if_before(vwide keys, vwide rows, vwide key, vwide row, vwide yes, vwide no)
    vreal minimum_where(unsigned bits, vreal a, vreal b)
    vcodes add_code_products(vcodes total, int32_t twice, vcodes codes)
    void store_codes(int16_t* target, vreal low, vreal high)
    vindex load_shorts(const int16_t* source)
    vreal as_reals(vindex v)
    void fetch_ahead(const void* address)
