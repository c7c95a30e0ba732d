"""Single pairs that may be neighbours, by a *loose* total: one summed in the fastest order.

The order of the tile is slow for a single pair, and most pairs that lead for a while are overtaken.
So loose totals set the limits, and only pairs that stay within them are summed again to be kept.
"""

from libc.stdint cimport int32_t

from aligned cimport CACHE_LINE
from distance.elementary cimport lane_sum
from distance.panels cimport pack_panel
from distance.real cimport INFINITY, LANES, TINY, load, prefetch, real, splat, store, vreal
from distance.sweeps cimport SPAN
from neighbors.best cimport Best, drop_worse, offer
from neighbors.norm cimport COSINE, GROUP, SQEUCLIDEAN, add_gap
from neighbors.sink cimport Sink, keep

cdef enum:
    LOOK_AHEAD = 2048  # Bytes.


cdef struct Shortlist:
    const real* queries
    const real* targets
    Py_ssize_t n_columns
    real margin
    Best* leaders  # For each query, its least totals of either kind. NULL in a search by radius.
    real* panels  # Room for two groups.
    # The pairs, with the least that their totals can be.
    int32_t* rows
    int32_t* others
    real* floors
    Py_ssize_t count
    Py_ssize_t room


cdef inline real loose_total(
    const real* a, const real* b, Py_ssize_t size, bint streaming
) noexcept nogil:
    """`streaming` says that what follows `b` in memory is wanted next."""
    cdef vreal totals[4]
    cdef real total = 0
    cdef Py_ssize_t j, i = 0
    if size >= LANES:
        for j in range(4):
            totals[j] = splat(0)
        while i + 4 * LANES <= size:
            for j in range(4 * sizeof(vreal) // CACHE_LINE if streaming else 0):
                prefetch(<const char*>(b + i) + j * CACHE_LINE + LOOK_AHEAD)
            for j in range(4):
                totals[j] = add_gap(SQEUCLIDEAN, totals[j], load(a + i) - load(b + i))
                i += LANES
        while i + LANES <= size:
            totals[0] = add_gap(SQEUCLIDEAN, totals[0], load(a + i) - load(b + i))
            i += LANES
        total = lane_sum((totals[0] + totals[1]) + (totals[2] + totals[3]))
    for j in range(<size_t>size % LANES):
        total += (a[i + j] - b[i + j]) * (a[i + j] - b[i + j])
    return total


cdef inline void loose_totals(
    const real* query, const real* targets, Py_ssize_t count, Py_ssize_t n_columns, real* out
) noexcept nogil:
    """Given a constant width, the compiler puts a target in each lane."""
    cdef Py_ssize_t i
    if n_columns == 1:
        narrow_totals(query, targets, count, 1, out)
    elif n_columns == 2:
        narrow_totals(query, targets, count, 2, out)
    elif n_columns == 3:
        narrow_totals(query, targets, count, 3, out)
    elif n_columns == 4:
        narrow_totals(query, targets, count, 4, out)
    else:
        for i in range(count):
            out[i] = loose_total(query, targets + i * n_columns, n_columns, True)


cdef inline void narrow_totals(
    const real* query, const real* targets, Py_ssize_t count, Py_ssize_t n_columns, real* out
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef real gap, total
    for i in range(count):
        total = 0
        for j in range(n_columns):
            gap = targets[i * n_columns + j] - query[j]
            total += gap * gap
        out[i] = total


cdef inline void tighten(Shortlist* pairs, Sink* sink, Py_ssize_t row, real total) noexcept nogil:
    """Count a total, loose or not, towards its query's limit."""
    cdef Py_ssize_t i = row - sink.start
    cdef Best* leaders = pairs.leaders + i
    offer(leaders, total, 0)
    cdef real limit = leaders.distances[leaders.worst] * (<real>1 + <real>2 * pairs.margin)
    if sink.norm == COSINE and limit >= 4:  # From here on, all distances tie at 2.
        return
    sink.limits[i] = min(sink.limits[i], limit + <real>2 * TINY)


cdef inline void consider(
    Shortlist* pairs, Sink* sink, Py_ssize_t row, Py_ssize_t target, real total
) noexcept nogil:
    """List a pair if its loose total allows."""
    cdef real floor = min(total, <real>1 / TINY) * (<real>1 - pairs.margin) - TINY
    if floor > sink.limits[row - sink.start] or (sink.skip_own and row == target):
        return
    pairs.rows[pairs.count], pairs.others[pairs.count] = row, target
    pairs.floors[pairs.count] = floor
    pairs.count += 1
    if pairs.leaders != NULL:
        tighten(pairs, sink, row, total)
    if pairs.count == pairs.room:
        drop_overtaken(pairs, sink)
        if 2 * pairs.count > pairs.room:
            settle(pairs, sink)


cdef inline void finish(Shortlist* pairs, Sink* sink) noexcept nogil:
    """Settle the pairs that are still among the nearest."""
    cdef Py_ssize_t i
    for i in range(0 if pairs.leaders == NULL else sink.stop - sink.start):
        if pairs.leaders[i].count > pairs.leaders[i].k:
            drop_worse(pairs.leaders + i)
            tighten(pairs, sink, sink.start + i, INFINITY)
    drop_overtaken(pairs, sink)
    settle(pairs, sink)


cdef inline void drop_overtaken(Shortlist* pairs, const Sink* sink) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    for i in range(pairs.count):
        pairs.rows[count], pairs.others[count] = pairs.rows[i], pairs.others[i]
        pairs.floors[count] = pairs.floors[i]
        count += not pairs.floors[i] > sink.limits[pairs.rows[i] - sink.start]
    pairs.count = count


cdef inline void settle(Shortlist* pairs, Sink* sink) noexcept nogil:
    """Measure the pairs as the tile would, and hand them to the sink."""
    cdef real totals[GROUP]
    cdef Py_ssize_t i, count, done = 0
    while done < pairs.count:
        count = min(pairs.count - done, <Py_ssize_t>GROUP)
        measure_pairs(pairs, done, count, totals)
        for i in range(count):
            keep(sink, pairs.rows[done + i], totals + i, 1, pairs.others + done + i)
        done += count
    pairs.count = 0


cdef inline void measure_pairs(
    const Shortlist* pairs, Py_ssize_t first, Py_ssize_t count, real* out
) noexcept nogil:
    cdef vreal totals[GROUP]
    cdef vreal spans[GROUP]
    cdef Py_ssize_t i, at, column, start = 0, n_columns = pairs.n_columns
    cdef real* queries = pairs.panels
    cdef real* targets = pairs.panels + GROUP * n_columns
    for i in range(GROUP // LANES):
        totals[i], at = splat(0), i * LANES
        if at < count:
            pack_panel(
                pairs.queries, pairs.rows + first + at, count - at, n_columns,
                queries + at * n_columns,
            )
            pack_panel(
                pairs.targets, pairs.others + first + at, count - at, n_columns,
                targets + at * n_columns,
            )
    while start < n_columns:
        for i in range(GROUP // LANES):
            spans[i] = splat(0)
        for column in range(start, min(start + SPAN, n_columns)):
            for i in range(GROUP // LANES):
                at = (i * n_columns + column) * LANES
                spans[i] = add_gap(SQEUCLIDEAN, spans[i], load(targets + at) - load(queries + at))
        for i in range(GROUP // LANES):
            totals[i] = totals[i] + spans[i]
        start += SPAN
    for i in range(GROUP // LANES):
        store(out + i * LANES, totals[i])
