/* Listing the rows of the lanes that passed a test. `bits` has no bit beyond the last lane. */
#pragma once
#include "distance/real.h"
#include "row_lists.h"

/* Copy to `list` the items whose bit is set, and count them. All LANES places may be written. */
SIMD_INLINE int append_where(int32_t *list, const int32_t *items, unsigned bits) {
#if LANES == 16
    *(vindex *)list = (vindex)_mm512_maskz_compress_epi32(bits, (__m512i)*(const vindex *)items);
#elif VECTOR_BYTES == 64
    *(vindex *)list = (vindex)_mm256_maskz_compress_epi32(bits, (__m256i)*(const vindex *)items);
#elif LANES == 8
    store_chosen((uint32_t *)list, vlist_load((const uint32_t *)items), bits);
#else
    unsigned order = chosen_orders[bits];
    UNROLLED for (int lane = 0; lane < LANES; lane++) list[lane] = items[CHOSEN_LANE(order, lane)];
#endif
    return count_chosen(bits);
}

/* The same for the items `first`, `first + 1` and so on. */
SIMD_INLINE int append_run_where(int32_t *list, int32_t first, unsigned bits) {
#if VECTOR_BYTES == 64
    vindex items = LANE_NUMBERS(vindex) + first;
    return append_where(list, (const int32_t *)&items, bits);
#else
    vindex order = (vindex){0} + (int32_t)chosen_orders[bits];
    *(vindex *)list = CHOSEN_LANE(order, LANE_NUMBERS(vindex)) + first;
    return count_chosen(bits);
#endif
}
