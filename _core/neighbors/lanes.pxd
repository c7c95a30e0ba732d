"""Operations across the lanes of a vector. `lanes.h` describes them."""

from libc.stdint cimport int16_t, int32_t

from distance.real cimport real, vreal


cdef extern from "neighbors/lanes.h" nogil:
    ctypedef long long wide_index
    ctypedef int vcodes
    ctypedef int vindex

    enum:
        CODE_LANES

    void insert_sorted(real* keys, wide_index* rows, int size, real key, int row)
    int least_of_sixteen(const real* values, unsigned bits)
    real lane_sum(vreal v)
    vcodes add_code_products(vcodes total, int32_t twice, vcodes codes)
    void store_shorts(int16_t* target, vreal v)
    void store_codes(int16_t* target, vreal low, vreal high)
    vindex load_shorts(const int16_t* source)
    vreal as_reals(vindex v)
    void fetch_ahead(const void* address)
