/* A `vreal`'s bits, its sum and extremes, and loads and stores that are not of one whole vector. */
#pragma once
#include "distance/real.h"

#if REAL_BITS == 32
typedef uint32_t word;
#define MANTISSA_BITS 23
#define EXPONENT_BIAS 127
#define REAL_HUGE FLT_MAX
#else
typedef uint64_t word;
#define MANTISSA_BITS 52
#define EXPONENT_BIAS 1023
#define REAL_HUGE DBL_MAX
#endif
typedef word vword __attribute__((vector_size(VECTOR_BYTES)));

#define BITS_OF(x) ((vword)OF_REAL(splat)(x))
/* From here to twice as much, the low bits of a float count whole numbers. */
#define WHOLE ((real)((word)1 << MANTISSA_BITS))

SIMD_INLINE vreal magnitude(vreal v) { return (vreal)((vword)v & ((word)-1 >> 1)); }

/* `v` in the lanes where `test` is a number, and zero where it is NaN. */
SIMD_INLINE vreal unless_nan(vreal test, vreal v) {
    return (vreal)((vword)v & (vword)(test == test));
}

SIMD_INLINE vreal zero_if_nan(vreal v) { return unless_nan(v, v); }

SIMD_INLINE vreal one_if_nan(vreal v) { return (vreal)(BITS_OF(1) & ~(vword)(v == v)); }

SIMD_INLINE vreal nearest_whole(vreal v) { return (v + 3 * WHOLE / 2) - 3 * WHOLE / 2; }

/* Write a normal positive number as 2^exponent times a result between sqrt(1/2) and sqrt(2). */
SIMD_INLINE vreal split_exponent(vreal v, vreal *exponent) {
    vword least = BITS_OF(0.70710678118654752), bits = (vword)v + (BITS_OF(1) - least);
    *exponent = (vreal)(bits >> MANTISSA_BITS | BITS_OF(WHOLE)) - (WHOLE + EXPONENT_BIAS);
    return (vreal)((bits & (((word)1 << MANTISSA_BITS) - 1)) + least);
}

SIMD_INLINE vreal power_of_two(vreal whole) {
    return (vreal)((vword)(whole + (WHOLE + EXPONENT_BIAS)) << MANTISSA_BITS);
}

/* All ones in the first `count` lanes, where 0 <= count <= LANES. */
SIMD_INLINE vword first_mask(int64_t count) {
    static const word edge[2 * LANES] = {[0 ... LANES - 1] = (word)-1};
    return (vword)OF_REAL(load)((const real *)edge + LANES - count);
}

SIMD_INLINE vreal keep_first(vreal v, int64_t count) { return (vreal)((vword)v & first_mask(count)); }

/* Read `count` values, up to LANES, and nothing beyond them. The other lanes are zero. */
SIMD_INLINE vreal load_first(const real *from, int64_t count) {
#if VECTOR_BYTES == 64
    return X86(maskz_loadu)(first_lanes(count), from);
#elif VECTOR_BYTES == 32
    return X86(maskload)(from, (__m256i)first_mask(count));
#else
    vreal v = {0};
    UNROLLED for (int lane = 0; lane < LANES; lane++) v[lane] = lane < count ? from[lane] : 0;
    return v;
#endif
}

/* By way of an array: GCC sets the lanes of a 512-bit vector in a slow chain of masked loads. */
SIMD_INLINE vreal load_every(const real *from, int64_t stride) {
    real lanes[LANES];
    UNROLLED for (int lane = 0; lane < LANES; lane++) lanes[lane] = from[lane * stride];
    return OF_REAL(load)(lanes);
}

typedef int16_t vshorts __attribute__((vector_size(2 * LANES), aligned(2), may_alias));

/* Store whole numbers modulo 2^16. */
SIMD_INLINE void store_shorts(int16_t *to, vreal v) {
    *(vshorts *)to = __builtin_convertvector(__builtin_convertvector(v, vindex), vshorts);
}

SIMD_INLINE real lane_sum(vreal v) {
    typedef real quarter __attribute__((vector_size(16)));
    union { vreal whole; quarter parts[VECTOR_BYTES / 16]; } lanes = {v};
    quarter sums = lanes.parts[0];
    UNROLLED for (int i = 1; i < VECTOR_BYTES / 16; i++) sums += lanes.parts[i];
#if REAL_BITS == 32
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
#else
    return sums[0] + sums[1];
#endif
}

/* No lane may be NaN. */
DEFINE_FOLD(largest_lane, vreal, real, maximum)
DEFINE_FOLD(least_lane, vreal, real, minimum)
