"""The exact best cut of a column with many ranks, at about the cost of a histogram.

Ranks are shifted into buckets and the edges between buckets are scored. Once every candidate
column has had its turn, only the buckets whose bound reaches the best score are sorted.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from simd cimport DOUBLE_LANES, vdouble, vdouble_if_less, vdouble_load, vdouble_splat, vdouble_store
from sorting cimport bit_length, sort_keys
from tree.bounds cimport bound_buckets
from tree.cuts cimport (
    EXTRA_ROWS, PADDING, SCORE_ROW, add_cut, constrain, judge, keys_of, lay_out_cuts
)
from tree.gather cimport MissingSide, Span, find_span, gather, place_missing
from tree.histogram cimport Shifted, fill_histogram
from tree.lanes cimport larger, largest_lane
from tree.node cimport Node
from tree.ranks cimport RankedColumn
from tree.scan cimport accumulate, count_up, list_sorted
from tree.search cimport (
    CHECKPOINT_WORK, MANY_CELLS, MOST_BUCKETS, MOST_PENDING, Buckets, Search, can_win, count_work,
    must_stop,
)


cdef inline Py_ssize_t most_buckets(const Search* search) noexcept nogil:
    """Bounds are tight once a bucket holds fewer rows than about the root of the node's."""
    return min(<Py_ssize_t>2 << (bit_length(search.node.n) + 1) // 2, search.cuts.capacity)


cdef inline void score_edges(Search* search, Buckets* buckets) noexcept nogil:
    """Edge e has the first e buckets on its left."""
    cdef const Node* node = &search.node
    cdef Py_ssize_t cell, n = buckets.n, stride = buckets.edges.stride
    cdef double* left = buckets.edges.left
    cdef double* keys = keys_of(&buckets.edges)
    fill_histogram(node, Shifted(search.ranks, buckets.lowest, buckets.shift), n, search.slots)
    for cell in range(node.n_cells):
        left[cell * stride] = 0
        vdouble_store(left + cell * stride + n + 1, vdouble_splat(0))
        if not cell & 1:
            accumulate(
                search.slots, node.n_cells, n, left + 1, stride, cell,
                min(cell + 1, node.n_cells - 1),
            )
    count_up(keys, n, buckets.first_key + 2.0 * buckets.lowest - 2, 2ULL << buckets.shift)
    keys[0] = INFINITY
    buckets.edges.n = n
    judge(node, &buckets.edges)


cdef inline double bound_all(const Node* node, const Buckets* buckets) noexcept nogil:
    """Replace the edges' scores with the buckets' bounds, and return the highest."""
    cdef Py_ssize_t at = 0, stride = buckets.edges.stride
    cdef double* keys = keys_of(&buckets.edges)
    cdef vdouble endless = vdouble_splat(INFINITY), top = -endless, bound
    keys[0] = 0
    while at < buckets.n:
        bound = bound_buckets(node, buckets.edges.left + at, stride)
        bound = vdouble_if_less(vdouble_load(keys + at), endless, bound, -endless)
        vdouble_store(buckets.edges.left + SCORE_ROW * stride + at, bound)
        top = larger(top, bound)
        at += DOUBLE_LANES
    return largest_lane(top)


cdef inline Py_ssize_t sort_hopeful(
    Search* search, Shifted source, const uint8_t* hopeful
) noexcept nogil:
    """Sort the samples of the hopeful buckets into `keys`, and return their number."""
    cdef Py_ssize_t i, n_keys = 0
    cdef uint64_t* keys = search.keys
    for i in range(search.node.n):
        keys[n_keys] = i
        n_keys += hopeful[(source.ranks[i] - source.lowest) >> source.shift]
    for i in range(n_keys):
        keys[i] |= <uint64_t>source.ranks[keys[i]] << 32
    sort_keys(keys, search.spare_keys, n_keys)
    return n_keys


cdef inline Py_ssize_t count_in_bucket(
    const uint64_t* keys, Py_ssize_t n, Shifted source, Py_ssize_t* bucket
) noexcept nogil:
    """Find the bucket of the first sorted key, and return how many keys it holds."""
    cdef Py_ssize_t size = 1
    bucket[0] = ((keys[0] >> 32) - source.lowest) >> source.shift
    cdef uint64_t next_bucket = (source.lowest + (<uint64_t>(bucket[0] + 1) << source.shift)) << 32
    while size < n and keys[size] < next_bucket:
        size += 1
    return size


cdef inline void list_keys(
    Search* search, const uint64_t* keys, Py_ssize_t n, double first_key
) noexcept nogil:
    """`list_sorted`. A cut costs a step for each cell, so with many it looks for Ctrl-C."""
    cdef const Node* node = &search.node
    cdef Py_ssize_t size = n
    while n:
        if node.n_cells > MANY_CELLS:
            size = min(n, 4 * CHECKPOINT_WORK // node.n_cells + 1)
            if must_stop(search, size * node.n_cells >> 2):
                return
        list_sorted(node, &search.cuts, keys, size, first_key, search.sums)
        if size < n and (keys[size - 1] ^ keys[size]) >> 32:
            add_cut(node, &search.cuts, search.sums, first_key + 2.0 * (keys[size - 1] >> 32))
        keys += size
        n -= size


cdef inline void open_buckets(Search* search, const Buckets* buckets) noexcept nogil:
    cdef const Node* node = &search.node
    cdef uint8_t hopeful[MOST_BUCKETS]
    cdef const double* bounds = buckets.edges.left + SCORE_ROW * buckets.edges.stride
    cdef const uint64_t* keys = search.keys
    cdef uint32_t* ranks = search.ranks
    cdef Shifted source = Shifted(ranks, buckets.lowest, buckets.shift)
    cdef Py_ssize_t n_keys, size, bucket, cell
    for bucket in range(buckets.n):
        hopeful[bucket] = can_win(search, bounds[bucket])
    gather(&search.rows, buckets.column, node.samples, node.n, search.keys, ranks)
    if buckets.column.has_missing:
        place_missing(ranks, node.n, find_span(buckets.column, ranks, node.n), buckets.side, 0)
    n_keys = sort_hopeful(search, source, hopeful)
    constrain(node, &search.cuts, buckets.edges.direction)
    while n_keys:
        size = count_in_bucket(keys, n_keys, source, &bucket)
        if (keys[0] ^ keys[size - 1]) >> 32:
            for cell in range(node.n_cells):
                search.sums[cell] = buckets.edges.left[cell * buckets.edges.stride + bucket]
            list_keys(search, keys, size, buckets.first_key)
        keys += size
        n_keys -= size


cdef inline int settle(Search* search) except -1 nogil:
    """Bring `best` up to date with every column searched so far."""
    cdef Py_ssize_t i
    judge(&search.node, &search.cuts)
    for i in range(search.n_pending):
        if can_win(search, search.pending[i].bound):
            open_buckets(search, &search.pending[i])
            judge(&search.node, &search.cuts)
            count_work(search, search.node.n)
    search.n_pending = search.edge_used = 0
    return 0


cdef inline Py_ssize_t edge_cells(const Search* search, Py_ssize_t n_buckets) noexcept nogil:
    return (search.node.n_cells + EXTRA_ROWS) * (n_buckets + PADDING)


cdef inline int make_room(Search* search) except -1 nogil:
    """Settle now if one more column's two passes might not fit. That overwrites `ranks`."""
    if search.n_pending and (
        search.n_pending + 2 > MOST_PENDING
        or search.edge_used + 2 * edge_cells(search, most_buckets(search)) > search.edge_room
    ):
        settle(search)
    return 0


cdef inline void search_buckets(
    Search* search, const RankedColumn* column, Span span, MissingSide side, double first_key
) noexcept nogil:
    cdef Buckets* buckets = &search.pending[search.n_pending]
    cdef uint32_t reach = span.highest - span.lowest
    buckets.column = column
    buckets.side = side
    buckets.first_key = first_key
    buckets.lowest = span.lowest
    buckets.shift = max(bit_length(reach) - bit_length(most_buckets(search)) + 1, 0)
    buckets.n = (reach >> buckets.shift) + 1
    buckets.edges = lay_out_cuts(search.edge_space + search.edge_used, buckets.n, &search.best)
    buckets.edges.direction = search.cuts.direction
    score_edges(search, buckets)
    buckets.bound = bound_all(&search.node, buckets)
    if can_win(search, buckets.bound):
        search.n_pending += 1
        search.edge_used += edge_cells(search, buckets.n)
