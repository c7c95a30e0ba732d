/* Products of 16-bit codes. Each 32-bit lane holds the codes of two columns, or a total. */
#pragma once
#include "primitives.h"

typedef vint vpairs;

#if defined(__SSE2__)
#define NATIVE_PRODUCTS 1
#else
#define NATIVE_PRODUCTS 0
#endif

/* Add to each lane the products of its two codes with the two in `pair`. */
SIMD_INLINE vpairs add_pair_products(vpairs total, int32_t pair, vpairs codes) {
#if NATIVE_PRODUCTS && VECTOR_BYTES == 64
    return total + (vpairs)_mm512_madd_epi16(_mm512_set1_epi32(pair), (__m512i)codes);
#elif NATIVE_PRODUCTS && VECTOR_BYTES == 32
    return total + (vpairs)_mm256_madd_epi16(_mm256_set1_epi32(pair), (__m256i)codes);
#elif NATIVE_PRODUCTS && VECTOR_BYTES == 16
    return total + (vpairs)_mm_madd_epi16(_mm_set1_epi32(pair), (__m128i)codes);
#else
    vpairs low = (vpairs)((vunsigned)codes << 16) >> 16;
    return total + low * (int16_t)pair + (codes >> 16) * (pair >> 16);
#endif
}

#define no_products() ((vpairs){0})

/* Replace the bits of `mask` in each lane with `first`, `first + 1` and so on. */
SIMD_INLINE vfloat with_places(vfloat v, int32_t mask, int32_t first) {
    return (vfloat)(((vpairs)v & ~mask) | (LANE_NUMBERS(vpairs) + first));
}

SIMD_INLINE vfloat places_in(vfloat v, int32_t mask) { return as_floats((vpairs)v & mask); }
