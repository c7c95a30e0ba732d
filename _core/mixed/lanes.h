/* Vector operations that have no operator. */
#pragma once
#include "distance/real.h"

/* Integers below 2^31, divided. One fused correction of the product by the reciprocal rounds as the
 * division does, in a third of its time. */
SIMD_INLINE vdouble divide_counts(vdouble counts, double divisor) {
#if defined(__FMA__)
    vdouble reciprocal = vdouble_splat(1 / divisor), guess = counts * reciprocal;
    return X86(fmadd)(X86(fnmadd)(guess, vdouble_splat(divisor), counts), reciprocal, guess);
#else
    return counts / divisor;
#endif
}

/* Store at a multiple of 16 bytes, without first reading the line into the cache. `end_streaming`
 * must follow the last one. */
#ifdef __SSE2__
SIMD_INLINE void stream(double *to, vdouble v) {
    UNROLLED for (int i = 0; i < DOUBLE_LANES; i += 2) _mm_stream_pd(to + i, (__m128d){v[i], v[i + 1]});
}
#define end_streaming _mm_sfence
#else
#define stream vdouble_store
#define end_streaming()
#endif

typedef uint8_t vbyte __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef vdouble_bits vkey;

SIMD_INLINE vbyte load_bytes(const uint8_t *from) { return *(const vbyte *)from; }
SIMD_INLINE vbyte no_bytes(void) { return (vbyte){0}; }
SIMD_INLINE vbyte count_equal_bytes(vbyte counts, vbyte v, uint8_t x) { return counts - (vbyte)(v == x); }

/* A bit for each byte, the lowest for the first. */
SIMD_INLINE uint64_t nonzero_bits(vbyte v) {
#if VECTOR_BYTES == 64
    return _mm512_test_epi8_mask((__m512i)v, (__m512i)v);
#elif VECTOR_BYTES == 32
    return (uint32_t)_mm256_movemask_epi8((__m256i)(v != 0));
#elif defined(__SSE2__)
    return _mm_movemask_epi8((__m128i)(v != 0));
#else
    uint64_t bits = 0;
    for (int lane = 0; lane < VECTOR_BYTES; lane++) bits |= (uint64_t)(v[lane] != 0) << lane;
    return bits;
#endif
}

SIMD_INLINE vkey load_keys(const int64_t *from) { return *(const vkey *)from; }
SIMD_INLINE vkey no_keys(void) { return (vkey){0}; }
SIMD_INLINE vkey count_equal_keys(vkey counts, vkey v, int64_t x) { return counts - (vkey)(v == x); }

#define ADD_LANES(name, vector, n_lanes)                                                          \
    SIMD_INLINE void name(int32_t *restrict totals, vector counts, int afresh) {                  \
        if (afresh)                                                                               \
            for (int lane = 0; lane < n_lanes; lane++) totals[lane] = counts[lane];               \
        else                                                                                      \
            for (int lane = 0; lane < n_lanes; lane++) totals[lane] += counts[lane];              \
    }
ADD_LANES(add_bytes, vbyte, VECTOR_BYTES)
ADD_LANES(add_keys, vkey, DOUBLE_LANES)

/* The number of bits that each byte of `v` shares with `x`. `tables[n]` gives that number for the
 * low half of `x` (n = 0) or its high half against each of the 16 values of half a byte. */
SIMD_INLINE vbyte shared_bits(vbyte v, uint8_t x, const uint8_t tables[2][16]) {
#if VECTOR_BYTES == 64
#define LOOK_UP(table, halves) \
    (vbyte) _mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)table)), (__m512i)(halves))
#elif VECTOR_BYTES == 32
#define LOOK_UP(table, halves) \
    (vbyte) _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table)), (__m256i)(halves))
#endif
#ifdef LOOK_UP
    return LOOK_UP(tables[0], v & 15) + LOOK_UP(tables[1], v >> 4);
#else
    v &= x;
    v -= v >> 1 & 0x55;
    v = (v & 0x33) + (v >> 2 & 0x33);
    return (v + (v >> 4)) & 15;
#endif
}
