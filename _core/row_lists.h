/* Vectors of 32-bit integers, to compare and to thin out lists of rows. */
#pragma once
#include "primitives.h"

/* A table has the order for each choice of lanes, so there are at most eight. */
#define LIST_LANES (VECTOR_BYTES > 16 ? 8 : 4)
typedef uint32_t vlist __attribute__((vector_size(4 * LIST_LANES), aligned(4), may_alias));
typedef int32_t vsigned __attribute__((vector_size(4 * LIST_LANES)));

SIMD_INLINE vlist vlist_load(const uint32_t *from) { return *(const vlist *)from; }
SIMD_INLINE void vlist_store(uint32_t *to, vlist v) { *(vlist *)to = v; }
SIMD_INLINE vlist vlist_splat(uint32_t x) { return x + (vlist){0}; }
SIMD_INLINE vlist vlist_lanes(void) { return LANE_NUMBERS(vlist); }

/* Plain loads: the gather instruction is slower on AMD's cores. */
SIMD_INLINE vlist vlist_gather(const uint32_t *from, const uint32_t *places) {
#define AT(lane) from[places[lane]]
#if LIST_LANES == 8
    return (vlist){AT(0), AT(1), AT(2), AT(3), AT(4), AT(5), AT(6), AT(7)};
#else
    return (vlist){AT(0), AT(1), AT(2), AT(3)};
#endif
#undef AT
}

/* A bit for each lane whose top bit is set. */
SIMD_INLINE unsigned sign_bits(vlist v) { return TOP_BITS(ps, v); }
SIMD_INLINE unsigned equal_bits(vlist a, vlist b) { return sign_bits((vlist)(a == b)); }
SIMD_INLINE unsigned signed_above_bits(vlist a, vlist b) {
    return sign_bits((vlist)((vsigned)a > (vsigned)b));
}

/* For each choice of lanes, their numbers in order, four bits each. */
#define BEFORE(bits, lane) __builtin_popcount((bits) & ((1 << (lane)) - 1))
#define PLACED(bits, lane) (((bits) >> (lane) & 1u) * (lane) << 4 * BEFORE(bits, lane))
#define ORDER(b)                                                                                  \
    (PLACED(b, 1) | PLACED(b, 2) | PLACED(b, 3) | PLACED(b, 4) | PLACED(b, 5) | PLACED(b, 6) |    \
     PLACED(b, 7))
#define ORDERS_4(b) ORDER(b), ORDER(b + 1), ORDER(b + 2), ORDER(b + 3)
#define ORDERS_16(b) ORDERS_4(b), ORDERS_4(b + 4), ORDERS_4(b + 8), ORDERS_4(b + 12)
#define ORDERS_64(b) ORDERS_16(b), ORDERS_16(b + 16), ORDERS_16(b + 32), ORDERS_16(b + 48)
static const uint32_t chosen_orders[] = {
    ORDERS_64(0), ORDERS_64(64), ORDERS_64(128), ORDERS_64(192)};
#define CHOSEN_LANE(order, place) ((order) >> 4 * (place) & (LIST_LANES - 1))

/* Store the lanes whose bits are set, and after them others, to fill a vector. */
SIMD_INLINE void store_chosen(uint32_t *to, vlist v, unsigned bits) {
#if LIST_LANES == 8
    vlist order = vlist_splat(chosen_orders[bits]) >> 4 * vlist_lanes();
    vlist_store(to, (vlist)_mm256_permutevar8x32_epi32((__m256i)v, (__m256i)order));
#else
    for (int lane = 0; lane < 4; lane++) to[lane] = v[CHOSEN_LANE(chosen_orders[bits], lane)];
#endif
}

/* x86-64's baseline has no instruction for this. */
SIMD_INLINE unsigned count_chosen(unsigned bits) {
    return LIST_LANES == 8 ? __builtin_popcount(bits) : 0x4332322132212110 >> 4 * bits & 7;
}
