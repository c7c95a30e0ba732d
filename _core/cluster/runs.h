/* Listing the rows of a run whose bits are set, four at a time from a table. */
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
