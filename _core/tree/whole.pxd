"""Vectors of 32-bit whole numbers, and sets of four of them."""

from libc.stdint cimport int32_t, uint32_t, uint64_t

from simd cimport vfloat


cdef extern from "tree/whole.h" nogil:
    ctypedef int vint
    vint vint_load(const void* source)
    void vint_store(void* target, vint v)
    vint vint_splat(int32_t x)
    vint vint_min(vint a, vint b)
    vint vint_max(vint a, vint b)
    # Each gives `value` in the lanes where a stands so to b, and 0 in the others.
    vint if_at_most(vint a, vint b, vint value)
    vint if_below(vint a, vint b, vint value)
    vint wrapped_difference(vint a, uint32_t b)
    vint whole_lane_numbers()
    vint running_sums(vint v)
    vint last_lane(vint v)
    int32_t largest_whole(vint v)
    vfloat as_floats(vint v)
    float largest_float(vfloat v)
    uint64_t lanes_reaching(vfloat v, float least)

    ctypedef int four
    four four_of(int32_t a, int32_t b, int32_t c, int32_t d)
    void four_store(void* target, four v)
    four four_splat(int32_t x)
    int32_t four_lane(four v, int lane)
    four four_min(four a, four b)
    four four_max(four a, four b)
    four round_four(const double* source, const double* scales)
    vint repeat_four(const int32_t* source)
