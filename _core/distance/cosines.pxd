"""The cosines of rows as they lie, in the one pass that brings them from memory."""

from libc.math cimport NAN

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


cdef inline Products pair_products(const real* x, const real* y, Py_ssize_t size) noexcept nogil:
    """One pair's sums, spread over the lanes."""
    cdef Products span[2]
    cdef Products sums = Products(splat(0), splat(0), splat(0))
    cdef Py_ssize_t i, stop, count
    while size >= 2 * LANES:
        span[0] = span[1] = Products(splat(0), splat(0), splat(0))
        stop = max(size - 2 * LANES * SPAN, 2 * LANES - 1)
        while size > stop:
            for i in range(2):
                add_products(&span[i], load(x), load(y))
                x, y, size = x + LANES, y + LANES, size - LANES
        sums = add_spans(sums, add_spans(span[0], span[1]))
    while size > 0:
        count = min(size, <Py_ssize_t>LANES)
        add_products(&sums, load_first(x, count), load_first(y, count))
        x, y, size = x + LANES, y + LANES, size - LANES
    return sums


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


cdef inline vreal plain_cosines(Block pairs) noexcept nogil:
    """Of up to LANES pairs. NaN where a row is blank, extreme or not finite."""
    cdef vreal xx[LANES]
    cdef vreal yy[LANES]
    cdef vreal xy[LANES]
    cdef Products sums = Products(splat(0), splat(0), splat(0))
    cdef Py_ssize_t lane
    for lane in range(LANES):
        if lane < pairs.n_rows:
            sums = pair_products(pairs.rows, pairs.others, pairs.n_terms)
            pairs.rows += pairs.row_stride
            pairs.others += pairs.other_stride
        xx[lane], yy[lane], xy[lane] = sums.xx, sums.yy, sums.xy
    return add_across(xy) / (safe_length(add_across(xx)) * safe_length(add_across(yy)))
