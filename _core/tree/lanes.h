/* The few vector operations of the tree kernels that Cython cannot spell. */
#pragma once
#include "primitives.h"

typedef uint64_t vword __attribute__((vector_size(VECTOR_BYTES)));
typedef double quad __attribute__((vector_size(32), aligned(8)));

SIMD_INLINE void add_quad(double *to, const double *from) { *(quad *)to += *(const quad *)from; }

SIMD_INLINE vdouble lane_numbers(void) {
    return __builtin_convertvector(LANE_NUMBERS(vhalf), vdouble);
}

SIMD_INLINE vdouble larger(vdouble a, vdouble b) { return vdouble_if_less(a, b, b, a); }
SIMD_INLINE vdouble smaller(vdouble a, vdouble b) { return vdouble_if_less(b, a, b, a); }

DEFINE_FOLD(largest_lane, vdouble, double, larger)

SIMD_INLINE vdouble square_root(vdouble v) {
    for (int lane = 0; lane < DOUBLE_LANES; lane++) v[lane] = __builtin_sqrt(v[lane]);
    return v;
}

/* Stops the compiler from vectorising a loop that is too short to gain from it. */
#define keep_scalar(value) __asm__("" : : "r"(value))
/* Stops it from splitting a pointer into parts that a hot loop would add up again. */
#define keep_whole(pointer) __asm__("" : "+r"(pointer))
