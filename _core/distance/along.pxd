"""Sweeping along: the lanes hold one pair's columns.

That needs no packing, and suits rows that are read only once.
"""

from distance.elementary cimport largest_lane, load_every, load_first, magnitude
from distance.real cimport (
    INFINITY, LANES, TINY, VECTOR_REGISTERS, load, maximum, minimum, real, splat, store, transpose,
    vreal,
)
from distance.steps cimport (
    LARGEST, POWERS, Formula, Step, Sums, add_column, finish, merge, no_sums, reads_logarithms,
)
from distance.sweeps cimport SPAN, Block

cdef enum:
    # Pairs that are summed together: 4, or 2 with two lanes or with AVX-512, where that is faster.
    N_STREAMS = 4 - 2 * (2 // LANES + VECTOR_REGISTERS // 32)
    NARROW = 6  # Up to this many columns are gathered value by value.


cdef inline Py_ssize_t pick_pairs(
    Py_ssize_t n_pairs, Py_ssize_t n_done, Py_ssize_t* pairs
) noexcept nogil:
    """Give each lane one of the next pairs, and count them. Spare lanes repeat the last.

    Pairs that are summed together come from distant streams: a Zen 3 core reads four at 33 GB/s,
    where it reads one at 21, or four adjacent rows at 17. Prefetching made each of these slower.
    """
    cdef size_t lane, stream = n_pairs // LANES * (LANES // N_STREAMS)
    if n_done + LANES <= n_pairs:
        for lane in range(LANES):
            pairs[lane] = lane % N_STREAMS * stream + (n_done + lane) // N_STREAMS
        return LANES
    for lane in range(LANES):
        pairs[lane] = min(n_done + <Py_ssize_t>lane, n_pairs - 1)
    return n_pairs - n_done


cdef inline void add_along(
    Step step, const Formula* formula, const Block* block, const Py_ssize_t* pairs, Sums* sums
) noexcept nogil:
    """The sums of N_STREAMS pairs, each spread over the lanes."""
    cdef Sums span[N_STREAMS]
    cdef const real* x[N_STREAMS]
    cdef const real* y[N_STREAMS]
    cdef Py_ssize_t i, stop, at = 0, rest = <size_t>block.n_terms % LANES
    cdef Py_ssize_t logs = block.n_terms if reads_logarithms(step) else 0
    for i in range(N_STREAMS):
        x[i] = block.rows + pairs[i] * block.row_stride
        y[i] = block.others + pairs[i] * block.other_stride
        sums[i] = no_sums(step, sums[i].extra)
    while at < block.n_terms - rest:
        for i in range(N_STREAMS):
            span[i] = no_sums(step, sums[i].extra)
        stop = min(at + LANES * SPAN, block.n_terms - rest)
        while at < stop:
            for i in range(N_STREAMS):
                add_column(
                    step, formula, &span[i], load(x[i] + at), load(y[i] + at),
                    load(x[i] + at + logs), load(y[i] + at + logs),
                )
            at += LANES
        for i in range(N_STREAMS):
            merge(step, &sums[i], span[i])
    if rest:
        for i in range(N_STREAMS):
            add_column(
                step, formula, &sums[i], load_first(x[i] + at, rest), load_first(y[i] + at, rest),
                load_first(x[i] + at + logs, rest), load_first(y[i] + at + logs, rest),
            )


cdef inline Sums add_wide_pairs(
    Step step, const Formula* formula, const Block* block, const Py_ssize_t* pairs, Py_ssize_t count
) noexcept nogil:
    """Sum along each of `count` pairs, and turn the sums so that each pair has a lane."""
    cdef vreal totals[LANES]
    cdef vreal extras[LANES]
    cdef Sums sums[N_STREAMS]
    cdef Py_ssize_t i, lane = 0
    for i in range(N_STREAMS):
        sums[i] = Sums(splat(0), splat(0))
    while lane < LANES:
        if lane < count:
            if step == POWERS:
                add_along(LARGEST, formula, block, pairs + lane, sums)
                for i in range(N_STREAMS):
                    sums[i].extra = splat(max(largest_lane(sums[i].total), TINY))
            add_along(step, formula, block, pairs + lane, sums)
        for i in range(N_STREAMS):
            totals[lane + i], extras[lane + i] = sums[i].total, sums[i].extra
        lane += N_STREAMS
    transpose(totals, totals)
    transpose(extras, extras)
    sums[0] = Sums(totals[0], extras[0])
    for lane in range(1, LANES):
        merge(step, sums, Sums(totals[lane], extras[lane]))
    return sums[0]


cdef inline Sums add_narrow_pairs(
    Step step, const Formula* formula, const Block* block,
    const real* x, const real* y, vreal extra,
) noexcept nogil:
    """Gather each column of LANES pairs."""
    cdef Sums sums = no_sums(step, extra)
    cdef Py_ssize_t column, logs = block.n_terms if reads_logarithms(step) else 0
    for column in range(block.n_terms):
        add_column(
            step, formula, &sums,
            load_every(x + column, block.row_stride), load_every(y + column, block.other_stride),
            load_every(x + column + logs, block.row_stride),
            load_every(y + column + logs, block.other_stride),
        )
    return sums


cdef inline vreal store_narrow_pairs(
    Step step, const Formula* formula, Block block, Py_ssize_t start, Py_ssize_t count
) noexcept nogil:
    """Either LANES pairs or one. Gives the results too."""
    cdef real lanes[LANES]
    cdef const real* x = block.rows + start * block.row_stride
    cdef const real* y = block.others + start * block.other_stride
    cdef Sums sums = Sums(splat(0), splat(0))
    cdef Py_ssize_t lane
    if count < LANES:
        block.row_stride = block.other_stride = 0
    if step == POWERS:
        sums = add_narrow_pairs(LARGEST, formula, &block, x, y, sums.extra)
        sums.extra = maximum(sums.total, splat(TINY))
    sums = add_narrow_pairs(step, formula, &block, x, y, sums.extra)
    cdef vreal results = finish(step, formula, sums, block.n_terms)
    if count == LANES and block.out_stride == 1:
        store(block.out + start, results)
    else:
        store(lanes, results)
        for lane in range(count):
            block.out[(start + lane) * block.out_stride] = lanes[lane]
    return results


cdef inline vreal store_wide_pairs(
    Step step, const Formula* formula, const Block* block, Py_ssize_t n_done
) noexcept nogil:
    """Up to LANES more pairs. Gives the results too."""
    cdef real lanes[LANES]
    cdef Py_ssize_t pairs[LANES]
    cdef Py_ssize_t lane, count = pick_pairs(block.n_rows, n_done, pairs)
    cdef Sums sums = add_wide_pairs(step, formula, block, pairs, count)
    cdef vreal results = finish(step, formula, sums, block.n_terms)
    store(lanes, results)
    for lane in range(count):
        block.out[pairs[lane] * block.out_stride] = lanes[lane]
    return results


cdef inline real sweep_along(Step step, const Formula* formula, const Block* block) noexcept nogil:
    """Gives the largest magnitude of a result, or infinity if one is NaN."""
    cdef vreal results, largest = splat(0)
    cdef Py_ssize_t count = LANES, n_done = 0
    while n_done < block.n_rows:
        if block.n_terms > NARROW:
            results = store_wide_pairs(step, formula, block, n_done)
        else:
            count = LANES if n_done + LANES <= block.n_rows else 1
            results = store_narrow_pairs(step, formula, block[0], n_done, count)
        largest = maximum(largest, minimum(magnitude(results), splat(INFINITY)))
        n_done += count
    return largest_lane(largest)
