/* Operations across the lanes of a vector, which Cython's arithmetic cannot express. */
#pragma once
#include "distance/elementary.h"

/* A row number as wide as a `real`, so that one comparison can move both. */
#if REAL_BITS == 32
typedef int32_t wide_index;
#else
typedef int64_t wide_index;
#endif
typedef OF_REAL(bits) vwide;

#define RUN_2(i) (i), (i) + 1
#define RUN_4(i) RUN_2(i), RUN_2((i) + 2)
#define RUN_8(i) RUN_4(i), RUN_4((i) + 4)
#define RUN_16(i) RUN_8(i), RUN_8((i) + 8)
#if LANES == 16
#define RUN RUN_16
#elif LANES == 8
#define RUN RUN_8
#elif LANES == 4
#define RUN RUN_4
#else
#define RUN RUN_2
#endif

/* The last lane of `a`, and then all but the last of `b`. */
#define shift_in(a, b) pick_lanes(a, b, RUN(LANES - 1))
#define splat_index(row) ((vwide){0} + (row))

#if VECTOR_BYTES == 64 && REAL_BITS == 32
#define WIDE(name, tail) _mm512_##name##_epi32##tail
#elif VECTOR_BYTES == 64
#define WIDE(name, tail) _mm512_##name##_epi64##tail
#endif

/* Lane by lane, `yes` where the pair (`keys`, `rows`) comes before (`key`, `row`). */
SIMD_INLINE vwide if_before(vwide keys, vwide rows, vwide key, vwide row, vwide yes, vwide no) {
#if VECTOR_BYTES == 64
    unsigned lower_row = WIDE(cmplt, _mask)((__m512i)rows, (__m512i)row);
    unsigned before = less_bits((vreal)keys, (vreal)key) |
                      WIDE(mask_cmpeq, _mask)(lower_row, (__m512i)keys, (__m512i)key);
    return (vwide)WIDE(mask_blend, )(before, (__m512i)no, (__m512i)yes);
#else
    vwide before = (vwide)((vreal)keys < (vreal)key) |
                   ((vwide)((vreal)keys == (vreal)key) & (vwide)(rows < row));
    return (before & yes) | (~before & no);
#endif
}

/* The lesser of each pair of lanes whose bit is set, and `a` in the others. */
SIMD_INLINE vreal minimum_where(unsigned bits, vreal a, vreal b) {
#if VECTOR_BYTES == 64
    return X86(mask_min)(a, bits, a, b);
#else
    EACH_LANE(a) a[lane] = bits >> lane & 1 && b[lane] < a[lane] ? b[lane] : a[lane];
    return a;
#endif
}

/* Each 16-bit lane holds two 8-bit codes, or a total that wraps round. */
typedef uint16_t vcodes __attribute__((vector_size(VECTOR_BYTES), aligned(2), may_alias));
#define CODE_LANES (VECTOR_BYTES / 2)

/* Add to each lane the products of its two signed codes with the two unsigned ones in `twice`,
   whose halves are equal. The sum of two products must fit 16 bits. */
SIMD_INLINE vcodes add_code_products(vcodes total, int32_t twice, vcodes codes) {
    vcodes pair = (vcodes)((vint){0} + twice);
#if VECTOR_BYTES == 64
    return total + (vcodes)_mm512_maddubs_epi16((__m512i)pair, (__m512i)codes);
#elif VECTOR_BYTES == 32
    return total + (vcodes)_mm256_maddubs_epi16((__m256i)pair, (__m256i)codes);
#else
    typedef int16_t with_sign __attribute__((vector_size(VECTOR_BYTES)));
    vcodes low = (vcodes)((with_sign)(codes << 8) >> 8), high = (vcodes)((with_sign)codes >> 8);
    return total + low * (pair & 255) + high * (pair >> 8);
#endif
}

/* Store two whole numbers in the bytes of each 16-bit lane. */
SIMD_INLINE void store_codes(int16_t *to, vreal low, vreal high) {
    vindex lows = __builtin_convertvector(low, vindex) & 255;
    vindex highs = __builtin_convertvector(high, vindex) & 255;
    *(vshorts *)to = __builtin_convertvector(lows | highs << 8, vshorts);
}

/* GCC would widen each half of a vector by itself. */
SIMD_INLINE vindex load_shorts(const int16_t *from) {
#if VECTOR_BYTES >= 32 && LANES == 16
    return (vindex)_mm512_cvtepi16_epi32(_mm256_loadu_si256((const __m256i *)from));
#elif VECTOR_BYTES >= 32 && LANES == 8
    return (vindex)_mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i *)from));
#elif VECTOR_BYTES >= 32
    return (vindex)_mm_cvtepi16_epi32(_mm_loadl_epi64((const __m128i *)from));
#else
    return __builtin_convertvector(*(const vshorts *)from, vindex);
#endif
}
#define as_reals(v) __builtin_convertvector(v, vreal)

/* Into the second-level cache. */
#define fetch_ahead(address) __builtin_prefetch(address, 0, 2)
