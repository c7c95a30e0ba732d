/* Vectors of 32-bit whole numbers, as many as a vfloat has lanes, and sets of four of them. */
#pragma once
#include "simd.h"
#if defined(__SSE2__)
#include <immintrin.h>
#endif

typedef vfloat_bits vint;
typedef int32_t four __attribute__((vector_size(16), aligned(4), may_alias));

/* Unrolled, a loop that picks lanes becomes one shuffle. */
#define EACH_LANE(n) _Pragma("GCC unroll 16") for (int lane = 0; lane < (n); lane++)

#define DEFINE_WHOLE(vector, n)                                                                   \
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

DEFINE_WHOLE(vint, FLOAT_LANES)
DEFINE_WHOLE(four, 4)

SIMD_INLINE four four_of(int32_t a, int32_t b, int32_t c, int32_t d) { return (four){a, b, c, d}; }

SIMD_INLINE vint if_at_most(vint a, vint b, vint value) { return ~(a > b) & value; }

SIMD_INLINE vint if_below(vint a, vint b, vint value) { return (a < b) & value; }

SIMD_INLINE vint wrapped_difference(vint a, uint32_t b) {
    typedef uint32_t modular __attribute__((vector_size(VECTOR_BYTES)));
    return (vint)((modular)a - b);
}

SIMD_INLINE vfloat as_floats(vint v) { return __builtin_convertvector(v, vfloat); }

SIMD_INLINE vint whole_lane_numbers(void) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return vint_load(numbers);
}

SIMD_INLINE vint repeat_four(const int32_t *from) {
#if VECTOR_BYTES == 32 /* In a loop, GCC would load the lanes one by one. */
    return (vint)_mm256_broadcastsi128_si256((__m128i)four_load(from));
#else
    vint v;
    EACH_LANE(FLOAT_LANES) v[lane] = from[lane % 4];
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
    vint reaches = v >= vfloat_splat(least);
#if VECTOR_BYTES == 32
    return (uint32_t)_mm256_movemask_ps((__m256)reaches);
#elif VECTOR_BYTES == 16 && defined(__SSE2__)
    return (uint32_t)_mm_movemask_ps((__m128)reaches);
#else
    uint32_t bits = 0;
    reaches &= 1 << whole_lane_numbers();
    EACH_LANE(FLOAT_LANES) bits |= reaches[lane];
    return bits;
#endif
}

/* Each lane plus all before it (Sklansky's adder). */
SIMD_INLINE vint running_sums(vint v) {
#pragma GCC unroll 4
    for (int half = 1; half < FLOAT_LANES; half *= 2) {
        vint before = v;
        EACH_LANE(FLOAT_LANES) before[lane] = v[(lane & -2 * half) + half - 1];
        v += before & ((whole_lane_numbers() & half) != 0);
    }
    return v;
}

SIMD_INLINE vint last_lane(vint v) { return vint_splat(v[FLOAT_LANES - 1]); }

SIMD_INLINE float largest_float(vfloat v) {
#pragma GCC unroll 4
    for (int distance = FLOAT_LANES / 2; distance; distance /= 2) {
        vfloat other = v;
        EACH_LANE(FLOAT_LANES) other[lane] = v[lane ^ distance];
        v = vfloat_if_less(v, other, other, v);
    }
    return v[0];
}

SIMD_INLINE int32_t largest_whole(vint v) {
#pragma GCC unroll 4
    for (int distance = FLOAT_LANES / 2; distance; distance /= 2) {
        vint other = v;
        EACH_LANE(FLOAT_LANES) other[lane] = v[lane ^ distance];
        v = vint_max(v, other);
    }
    return v[0];
}
