"""The cosines of rows as they lie, in the one pass that brings them from memory."""

from libc.math cimport NAN

from distance.along cimport N_STREAMS
from distance.elementary cimport HUGE, load_first
from distance.real cimport EPSILON, LANES, TINY, if_less, load, real, root, splat, transpose, vreal
from distance.sweeps cimport SPAN, Block


cdef struct Products:
    vreal xx
    vreal yy
    vreal xy


cdef inline void add_products(Products* sums, vreal x, vreal y) noexcept nogil:
    sums.xx, sums.yy, sums.xy = sums.xx + x * x, sums.yy + y * y, sums.xy + x * y


cdef inline Products add_spans(Products a, Products b) noexcept nogil:
    return Products(a.xx + b.xx, a.yy + b.yy, a.xy + b.xy)


cdef inline void sum_products(
    const Block* block, const Py_ssize_t* pairs, Products* sums
) noexcept nogil:
    """The sums of N_STREAMS pairs, each spread over the lanes."""
    cdef Products span[N_STREAMS]
    cdef const real* x[N_STREAMS]
    cdef const real* y[N_STREAMS]
    cdef Py_ssize_t i, stop, at = 0, rest = <size_t>block.n_terms % LANES
    for i in range(N_STREAMS):
        x[i] = block.rows + pairs[i] * block.row_stride
        y[i] = block.others + pairs[i] * block.other_stride
        sums[i] = Products(splat(0), splat(0), splat(0))
    while at < block.n_terms - rest:
        for i in range(N_STREAMS):
            span[i] = Products(splat(0), splat(0), splat(0))
        stop = min(at + LANES * SPAN, block.n_terms - rest)
        while at < stop:
            for i in range(N_STREAMS):
                add_products(&span[i], load(x[i] + at), load(y[i] + at))
            at += LANES
        for i in range(N_STREAMS):
            sums[i] = add_spans(sums[i], span[i])
    if rest:
        for i in range(N_STREAMS):
            add_products(&sums[i], load_first(x[i] + at, rest), load_first(y[i] + at, rest))


cdef inline vreal add_across(vreal* sums) noexcept nogil:
    """The total of each of LANES vectors, in a lane of its own."""
    cdef Py_ssize_t lane
    transpose(sums, sums)
    for lane in range(1, LANES):
        sums[0] = sums[0] + sums[lane]
    return sums[0]


cdef inline vreal safe_length(vreal squares) noexcept nogil:
    """NaN if the squares have left the range that keeps their digits."""
    squares = if_less(splat(TINY / EPSILON / EPSILON), squares, squares, splat(NAN))
    return root(if_less(squares, splat(HUGE / 2), squares, splat(NAN)))


cdef inline vreal plain_cosines(
    const Block* block, const Py_ssize_t* pairs, Py_ssize_t count
) noexcept nogil:
    """Of 1 to LANES pairs. NaN where a row is blank, extreme or not finite."""
    cdef vreal xx[LANES]
    cdef vreal yy[LANES]
    cdef vreal xy[LANES]
    cdef Products sums[N_STREAMS]
    cdef Py_ssize_t i, lane = 0
    while lane < LANES:
        if lane == 0 or lane < count:
            sum_products(block, pairs + lane, sums)
        for i in range(N_STREAMS):
            xx[lane + i], yy[lane + i], xy[lane + i] = sums[i].xx, sums[i].yy, sums[i].xy
        lane += N_STREAMS
    return add_across(xy) / (safe_length(add_across(xx)) * safe_length(add_across(yy)))
