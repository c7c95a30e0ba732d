/* Quicker forms of two of real.h's shuffles, for vectors of less than 512 bits. */
#pragma once
#include "distance/real.h"

typedef int32_t four_rows __attribute__((vector_size(16), aligned(4), may_alias));

/* `append_run_where`, in a third of the steps where vectors cannot be compressed. */
SIMD_INLINE int list_rows_where(int32_t *list, int32_t first, unsigned bits) {
    static const four_rows places[16] = {
        {0}, {0}, {1}, {0, 1}, {2}, {0, 2}, {1, 2}, {0, 1, 2},
        {3}, {0, 3}, {1, 3}, {0, 1, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3},
    };
    static const uint8_t counts[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    if (VECTOR_BYTES == 64 || LANES < 4) return append_run_where(list, first, bits);
    int count = 0;
    UNROLLED for (int lane = 0; lane < LANES; lane += 4) {
        *(four_rows *)(list + count) = places[bits >> lane & 15] + (first + lane);
        count += counts[bits >> lane & 15];
    }
    return count;
}

/* `transpose`. AVX2's shuffles are slow across the halves of a vector, so only the last crosses. */
SIMD_INLINE void turn_square(const vreal *square, vreal *out) {
#if VECTOR_BYTES == 32
    enum { HALF = LANES / 2 };
    vreal rows[LANES], zipped[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) rows[i] = square[i];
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
    transpose(square, out);
#endif
}
