/* `real` and its vector `vreal`: float or double, as the build sets REAL_BITS. */
#pragma once
#include <float.h>
#include <math.h>

#include "primitives.h"

#if REAL_BITS == 32
typedef float real;
typedef vfloat vreal;
#define OF_REAL(name) vfloat_##name
#define SUFFIXED(name) name##_ps
#define less_bits(a, b) LESS_BITS(ps, a, b)
#define REAL_EPSILON FLT_EPSILON
#define REAL_TINY FLT_MIN
#define real_sqrt sqrtf
#else
typedef double real;
typedef vdouble vreal;
#define OF_REAL(name) vdouble_##name
#define SUFFIXED(name) name##_pd
#define less_bits(a, b) LESS_BITS(pd, a, b)
#define REAL_EPSILON DBL_EPSILON
#define REAL_TINY DBL_MIN
#define real_sqrt sqrt
#endif

#define LANES (VECTOR_BYTES * 8 / REAL_BITS)
#define VECTOR_REGISTERS (VECTOR_BYTES == 64 ? 32 : 16)
#define REAL_INFINITY ((real)INFINITY)

#if defined(__SSE2__)
#if VECTOR_BYTES == 64
#define X86(name) SUFFIXED(_mm512_##name)
#elif VECTOR_BYTES == 32
#define X86(name) SUFFIXED(_mm256_##name)
#else
#define X86(name) SUFFIXED(_mm_##name)
#endif
#define minimum X86(min)
#define maximum X86(max)
#define root X86(sqrt)
#else
SIMD_INLINE vreal minimum(vreal a, vreal b) { return OF_REAL(if_less)(a, b, a, b); }
SIMD_INLINE vreal maximum(vreal a, vreal b) { return OF_REAL(if_less)(b, a, a, b); }
SIMD_INLINE vreal root(vreal v) {
    for (int lane = 0; lane < LANES; lane++) v[lane] = real_sqrt(v[lane]);
    return v;
}
#endif

/* ZIP_n(i) lists n lanes: i of the first vector, i of the second, i + 1 of the first, ... */
#define ZIP_2(i) (i), (i) + LANES
#define ZIP_4(i) ZIP_2(i), ZIP_2((i) + 1)
#define ZIP_8(i) ZIP_4(i), ZIP_4((i) + 2)
#define ZIP_16(i) ZIP_8(i), ZIP_8((i) + 4)
#if LANES == 16
#define ZIP ZIP_16
#elif LANES == 8
#define ZIP ZIP_8
#elif LANES == 4
#define ZIP ZIP_4
#else
#define ZIP ZIP_2
#endif

/* The listed lanes, where those of `b` are numbered after those of `a`. */
#if defined(__clang__)
#define pick_lanes(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define pick_lanes(a, b, ...) __builtin_shuffle(a, b, (OF_REAL(bits)){__VA_ARGS__})
#endif

/* Transpose LANES vectors: log2(LANES) perfect shuffles bring every value to its place. */
SIMD_INLINE void transpose(const vreal *square, vreal *out) {
    enum { HALF = LANES / 2 };
    vreal rows[LANES], zipped[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) rows[i] = square[i];
#if VECTOR_BYTES == 32 /* AVX2's shuffles are slow across the halves, so only the last crosses. */
    UNROLLED for (int round = 0; round < __builtin_ctz(HALF); round++) {
        UNROLLED for (int i = 0; i < LANES; i += 2) {
            int first = i / HALF * HALF + i % HALF / 2;
            zipped[i] = X86(unpacklo)(rows[first], rows[first + HALF / 2]);
            zipped[i + 1] = X86(unpackhi)(rows[first], rows[first + HALF / 2]);
        }
        UNROLLED for (int i = 0; i < LANES; i++) rows[i] = zipped[i];
    }
    UNROLLED for (int i = 0; i < HALF; i++) {
        out[i] = X86(permute2f128)(rows[i], rows[i + HALF], 0x20);
        out[i + HALF] = X86(permute2f128)(rows[i], rows[i + HALF], 0x31);
    }
#else
    UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
        UNROLLED for (int i = 0; i < HALF; i++) {
            zipped[2 * i] = pick_lanes(rows[i], rows[i + HALF], ZIP(0));
            zipped[2 * i + 1] = pick_lanes(rows[i], rows[i + HALF], ZIP(HALF));
        }
        UNROLLED for (int i = 0; i < LANES; i++) rows[i] = zipped[i];
    }
    UNROLLED for (int i = 0; i < LANES; i++) out[i] = rows[i];
#endif
}

/* A row number or a label for each lane. */
typedef int32_t vindex __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

SIMD_INLINE vreal gather(const real *values, const int32_t *indices) {
    real lanes[LANES];
    UNROLLED for (int lane = 0; lane < LANES; lane++) lanes[lane] = values[indices[lane]];
    return OF_REAL(load)(lanes);
}

SIMD_INLINE void scatter(real *values, const int32_t *indices, vreal v) {
    UNROLLED for (int lane = 0; lane < LANES; lane++) values[indices[lane]] = v[lane];
}

SIMD_INLINE unsigned differing_bits(const int32_t *a, const int32_t *b) {
    vindex differ = *(const vindex *)a != *(const vindex *)b;
    return less_bits(__builtin_convertvector(differ, vreal), (vreal){0});
}

/* The bits of the first `count` lanes, or of all of them. */
SIMD_INLINE unsigned first_lanes(int64_t count) { return (1u << (count < LANES ? count : LANES)) - 1; }

/* Store no more than `count` lanes. */
SIMD_INLINE void store_first(real *to, vreal v, int64_t count) {
#if VECTOR_BYTES == 64
    X86(mask_storeu)(to, first_lanes(count), v);
#else
    if (count >= LANES)
        OF_REAL(store)(to, v);
    else
        for (int lane = 0; lane < count; lane++) to[lane] = v[lane];
#endif
}

/* `table[indices[lane]]` for each lane. The table has `size` entries, and room for two vectors. */
SIMD_INLINE vreal look_up(const real *table, int64_t size, const int32_t *indices) {
#if VECTOR_BYTES == 64
    if (size <= 2 * LANES) {
        __m512i lanes = (__m512i)__builtin_convertvector(*(const vindex *)indices, OF_REAL(bits));
        return X86(permutex2var)(OF_REAL(load)(table), lanes, OF_REAL(load)(table + LANES));
    }
#endif
    return gather(table, indices);
}
