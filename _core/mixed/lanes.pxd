"""Vector operations that have no operator. `lanes.h` describes them."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from distance.real cimport vreal


cdef extern from "mixed/lanes.h" nogil:
    enum:
        VECTOR_BYTES
    ctypedef int vbyte
    ctypedef long vkey
    vbyte load_bytes(const uint8_t* source)
    vbyte no_bytes()
    uint64_t nonzero_bits(vbyte v)
    vbyte count_equal_bytes(vbyte counts, vbyte v, uint8_t x)
    vbyte shared_bits(vbyte v, uint8_t x, const uint8_t[2][16] tables)
    void add_bytes(int32_t* totals, vbyte counts, bint afresh)
    vkey load_keys(const int64_t* source)
    vkey no_keys()
    vkey count_equal_keys(vkey counts, vkey v, int64_t x)
    void add_keys(int32_t* totals, vkey counts, bint afresh)
    vreal load_counts "load_as_doubles"(const int32_t* source)
    vreal divide_counts(vreal counts, double divisor)
    void stream(double* target, vreal v)
    void end_streaming()
