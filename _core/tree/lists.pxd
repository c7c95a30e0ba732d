"""Lists of rows, read and thinned out a vector at a time. Each has padding after its end."""

from libc.stdint cimport uint32_t


cdef extern from "row_lists.h" nogil:
    enum:
        LIST_LANES

    ctypedef unsigned int vlist
    vlist vlist_load(const uint32_t* source)
    void vlist_store(uint32_t* target, vlist v)
    vlist vlist_splat(uint32_t x)
    vlist vlist_lanes()
    vlist vlist_gather(const uint32_t* source, const uint32_t* places)
    unsigned sign_bits(vlist v)
    unsigned equal_bits(vlist a, vlist b)
    unsigned signed_above_bits(vlist a, vlist b)
    void store_chosen(uint32_t* target, vlist v, unsigned bits)
    unsigned count_chosen(unsigned bits)

cdef enum:
    PADDING = 32

cdef struct Places:
    # Rows of a block, and the node that each is at.
    uint32_t* rows
    uint32_t* nodes
    Py_ssize_t n


cdef inline unsigned first_lanes(Py_ssize_t n) noexcept nogil:
    return (1U << min(n, <Py_ssize_t>LIST_LANES)) - 1


cdef inline void add_rows(
    Places* places, const uint32_t* rows, Py_ssize_t n, uint32_t node
) noexcept nogil:
    """Copy whole paddings, so that a short list takes no branch."""
    cdef uint32_t* to_rows = places.rows + places.n
    cdef uint32_t* to_nodes = places.nodes + places.n
    cdef Py_ssize_t done = 0, _vector
    places.n += n
    while True:
        for _vector in range(PADDING // LIST_LANES):
            vlist_store(to_rows + done, vlist_load(rows + done))
            vlist_store(to_nodes + done, vlist_splat(node))
            done += LIST_LANES
        if done >= n:
            return


cdef inline void add_chosen(Places* places, vlist rows, vlist nodes, unsigned bits) noexcept nogil:
    store_chosen(places.rows + places.n, rows, bits)
    store_chosen(places.nodes + places.n, nodes, bits)
    places.n += count_chosen(bits)


cdef inline Py_ssize_t take_out_arrived(
    Places walking, const uint32_t* stops, Places* arrived
) noexcept nogil:
    """Move the rows whose entry in `stops` is 0. Return how many walk on."""
    cdef Places remaining = Places(walking.rows, walking.nodes, 0), ended = arrived[0]
    cdef Py_ssize_t i = 0
    cdef unsigned at_leaf, lanes
    cdef vlist rows, nodes
    while i < walking.n:
        rows, nodes = vlist_load(walking.rows + i), vlist_load(walking.nodes + i)
        at_leaf = equal_bits(vlist_load(stops + i), vlist_splat(0))
        lanes = first_lanes(walking.n - i)
        add_chosen(&ended, rows, nodes, lanes & at_leaf)
        add_chosen(&remaining, rows, nodes, lanes & ~at_leaf)
        i += LIST_LANES
    arrived.n = ended.n
    return remaining.n
