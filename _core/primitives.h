/* Vector operations that have no operator, and that several folders of kernels share. */
#pragma once
#include "simd.h"

#if defined(__SSE2__)
#include <immintrin.h>
#endif

#define UNROLLED _Pragma("GCC unroll 16")
#define COUNT_LANES(v) ((int)(sizeof(v) / sizeof((v)[0])))
/* Unrolled, a loop that picks lanes becomes one shuffle. */
#define EACH_LANE(v) UNROLLED for (int lane = 0; lane < COUNT_LANES(v); lane++)

/* 32-bit whole numbers: as many as a vfloat has lanes, with and without a sign, and as a vdouble. */
typedef vfloat_bits vint;
typedef uint32_t vunsigned __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vhalf __attribute__((vector_size(VECTOR_BYTES / 2), aligned(4), may_alias));

/* 0, 1, 2 and so on, in any vector of 32-bit whole numbers. */
static const int32_t counting[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
#define LANE_NUMBERS(vector) (*(const vector *)counting)

SIMD_INLINE vfloat as_floats(vint v) { return __builtin_convertvector(v, vfloat); }

/* Reads 32-bit whole numbers below 2^31. */
SIMD_INLINE vdouble load_as_doubles(const void *from) {
#if VECTOR_BYTES == 32 /* GCC would convert two halves and join them. */
    return _mm256_cvtepi32_pd(_mm_loadu_si128(from));
#else
    return __builtin_convertvector(*(const vhalf *)from, vdouble);
#endif
}

/* Define a function that combines all lanes, in as many steps as their number has halvings. */
#define DEFINE_FOLD(name, vector, scalar, combine)                                                \
    SIMD_INLINE scalar name(vector v) {                                                           \
        UNROLLED for (int step = 1; step <= __builtin_ctz(COUNT_LANES(v)); step++) {              \
            vector other = v;                                                                     \
            EACH_LANE(v) other[lane] = v[lane ^ COUNT_LANES(v) >> step];                          \
            v = combine(v, other);                                                                \
        }                                                                                         \
        return v[0];                                                                              \
    }

/* A bit for each lane of whole numbers whose top bit is set. The lanes are as wide as a float (ps)
   or a double (pd), and the vector is as wide as the level allows, but no more than 256 bits. */
#if VECTOR_BYTES >= 32
typedef __m256 floats_ps;
typedef __m256d floats_pd;
#define TOP_BITS(kind, v) ((unsigned)_mm256_movemask_##kind((floats_##kind)(v)))
#elif defined(__SSE2__)
typedef __m128 floats_ps;
typedef __m128d floats_pd;
#define TOP_BITS(kind, v) ((unsigned)_mm_movemask_##kind((floats_##kind)(v)))
#else
SIMD_INLINE unsigned top_bits_ps(vunsigned v) {
    v = v >> 31 << (vunsigned)LANE_NUMBERS(vint);
    return v[0] | v[1] | v[2] | v[3];
}
SIMD_INLINE unsigned top_bits_pd(vunsigned v) {
    return (((vdouble_bits)v)[0] < 0) | (((vdouble_bits)v)[1] < 0) << 1;
}
#define TOP_BITS(kind, v) top_bits_##kind((vunsigned)(v))
#endif

/* A bit for each lane of floats (ps) or doubles (pd) where a comparison holds. */
#if VECTOR_BYTES == 64
#define LESS_BITS(kind, a, b) ((unsigned)_mm512_cmp_##kind##_mask(a, b, _CMP_LT_OQ))
#define AT_MOST_BITS(kind, a, b) ((unsigned)_mm512_cmp_##kind##_mask(a, b, _CMP_LE_OQ))
#else
#define LESS_BITS(kind, a, b) TOP_BITS(kind, (a) < (b))
#define AT_MOST_BITS(kind, a, b) TOP_BITS(kind, (a) <= (b))
#endif
