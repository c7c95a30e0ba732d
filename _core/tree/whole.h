/* Vectors of 32-bit whole numbers, as many as a vfloat has lanes, and sets of four of them. */
#pragma once
#include "primitives.h"

typedef int32_t four __attribute__((vector_size(16), aligned(4), may_alias));

#define DEFINE_WHOLE(vector)                                                                      \
    SIMD_INLINE vector vector##_load(const void *from) { return *(const vector *)from; }          \
    SIMD_INLINE void vector##_store(void *to, vector v) { *(vector *)to = v; }                    \
    SIMD_INLINE vector vector##_splat(int32_t x) { return x + (vector){0}; }                      \
    SIMD_INLINE int32_t vector##_lane(vector v, int lane) { return v[lane]; }                     \
    SIMD_INLINE vector vector##_min(vector a, vector b) {                                         \
        vector less = a < b;                                                                      \
        return (less & a) | (~less & b);                                                          \
    }                                                                                             \
    SIMD_INLINE vector vector##_max(vector a, vector b) {                                         \
        vector less = a < b;                                                                      \
        return (less & b) | (~less & a);                                                          \
    }

DEFINE_WHOLE(vint)
DEFINE_WHOLE(four)

SIMD_INLINE four four_of(int32_t a, int32_t b, int32_t c, int32_t d) { return (four){a, b, c, d}; }

SIMD_INLINE vint if_at_most(vint a, vint b, vint value) { return ~(a > b) & value; }

SIMD_INLINE vint if_below(vint a, vint b, vint value) { return (a < b) & value; }

SIMD_INLINE vint wrapped_difference(vint a, uint32_t b) { return (vint)((vunsigned)a - b); }

SIMD_INLINE vint whole_lane_numbers(void) { return LANE_NUMBERS(vint); }

SIMD_INLINE vint repeat_four(const int32_t *from) {
#if VECTOR_BYTES == 64 /* In a loop, GCC would load the lanes one by one. */
    return (vint)_mm512_broadcast_i32x4((__m128i)four_load(from));
#elif VECTOR_BYTES == 32
    return (vint)_mm256_broadcastsi128_si256((__m128i)four_load(from));
#else
    vint v = {0};
    EACH_LANE(v) v[lane] = from[lane % 4];
    return v;
#endif
}

/* Four doubles times four scales, rounded towards zero. */
SIMD_INLINE four round_four(const double *from, const double *scales) {
    typedef double doubles __attribute__((vector_size(32), aligned(8), may_alias));
    return __builtin_convertvector(*(const doubles *)from * *(const doubles *)scales, four);
}

/* Bit i says whether lane i is at least `least`. */
SIMD_INLINE uint64_t lanes_reaching(vfloat v, float least) {
    return AT_MOST_BITS(ps, vfloat_splat(least), v);
}

/* Each lane plus all before it (Sklansky's adder). */
SIMD_INLINE vint running_sums(vint v) {
#pragma GCC unroll 4
    for (int half = 1; half < FLOAT_LANES; half *= 2) {
        vint before = v;
        EACH_LANE(v) before[lane] = v[(lane & -2 * half) + half - 1];
        v += before & ((whole_lane_numbers() & half) != 0);
    }
    return v;
}

SIMD_INLINE vint last_lane(vint v) { return vint_splat(v[FLOAT_LANES - 1]); }

SIMD_INLINE vfloat larger_floats(vfloat a, vfloat b) { return vfloat_if_less(a, b, b, a); }

DEFINE_FOLD(largest_float, vfloat, float, larger_floats)
DEFINE_FOLD(largest_whole, vint, int32_t, vint_max)
