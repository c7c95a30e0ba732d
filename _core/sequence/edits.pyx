"""Edit distances between strings, for the costs that bit-parallel algorithms can handle.

Those are equal costs, and a substitution that costs no less than a deletion and an insertion.
"""

import numpy as np

from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from cpython.ref cimport PyObject
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND
from libc.math cimport ceil
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

from clock cimport Clock, spend
from sequence.costs cimport Terms, as_result, read_terms
from sequence.edit_lanes cimport (
    BLOCK_LENGTH, BLOCK_TEXTS, GROUP_BYTES, RISES_WIDTH, STRIPED_LENGTH, Block, Group, forget_texts,
    number_texts, run_block,
)
from sequence.edit_pair cimport measure_pair
from sequence.spans cimport CHUNK, Span, order_by_length, spans_of
from sequence.words cimport VECTOR_BYTES, Common, Edits, vbits
from views cimport address_at

cdef int64_t NO_LIMIT = 1LL << 56

cdef enum:
    # Fewer patterns than this are quicker one by one than in mostly empty vectors.
    FEW_PATTERNS = 3
    FEW_TEXTS = 16
    STACK_CODES = 1024


cdef struct Costs:
    double insertion
    double deletion
    double ceiling
    bint by_common
    # The most edits that cost less than the ceiling.
    int64_t limit


cdef Costs read_costs((double, double, double) costs, double ceiling) noexcept:
    cdef Costs read = Costs(costs[0], costs[1], ceiling, costs[2] >= costs[0] + costs[1], NO_LIMIT)
    if not read.by_common and ceiling < NO_LIMIT * read.insertion:
        read.limit = <int64_t>ceil(ceiling / read.insertion)
        if read.limit * read.insertion >= ceiling:
            read.limit -= 1
    return read


cdef inline double price_common(
    const Costs* costs, double n_deleted, double n_inserted
) noexcept nogil:
    return min(n_deleted * costs.deletion + n_inserted * costs.insertion, costs.ceiling)


cdef double price_pair(
    const Costs* costs, const uint32_t* a, int64_t a_length, const uint32_t* b, int64_t b_length,
    Clock* clock,
) except -1 nogil:
    cdef int64_t found
    spend(clock, a_length + b_length + 1)
    if costs.by_common:
        found = measure_pair(<Common*>NULL, a, a_length, b, b_length, NO_LIMIT, clock)
        return price_common(costs, a_length - found, b_length - found)
    found = measure_pair(<Edits*>NULL, a, a_length, b, b_length, costs.limit, clock)
    return min(found * costs.insertion, costs.ceiling)


cdef inline void widen_four(const uint8_t* characters, uint32_t* codes) noexcept:
    codes[0], codes[1], codes[2], codes[3] = (
        characters[0], characters[1], characters[2], characters[3]
    )


cdef inline void copy_codes(string, uint32_t* codes) noexcept:
    cdef const void* data = PyUnicode_DATA(string)
    cdef Py_ssize_t i, start, length = PyUnicode_GET_LENGTH(string)
    if PyUnicode_KIND(string) == 1 and 4 <= length <= 16:
        # Overlapping fours, as a loop whose end varies from word to word is mispredicted.
        for i in range(4):
            start = min(4 * i, length - 4)
            widen_four(<const uint8_t*>data + start, codes + start)
    elif PyUnicode_KIND(string) == 1:
        for i in range(length):
            codes[i] = (<const uint8_t*>data)[i]
    elif PyUnicode_KIND(string) == 2:
        for i in range(length):
            codes[i] = (<const uint16_t*>data)[i]
    else:
        memcpy(codes, data, 4 * length)


def encode(list strings not None):
    """All the code points and each string's length, or the position of an item that is not one.

    The list must be the caller's own, as it is read twice.
    """
    cdef Py_ssize_t i, total = 0
    lengths = np.empty(len(strings), np.int64)
    cdef int64_t[::1] counts = lengths
    for i, item in enumerate(strings):
        if not isinstance(item, str):
            return i
        counts[i] = PyUnicode_GET_LENGTH(item)
        total += counts[i]
    codes = np.empty(total, np.uint32)
    cdef uint32_t[::1] out = codes
    total = 0
    for i, item in enumerate(strings):
        if counts[i]:
            copy_codes(item, &out[total])
        total += counts[i]
    return codes, lengths


def measure(a, b, cutoff, costs, /):
    """The distance of one pair. None unless the arguments are plain and the costs suit."""
    cdef uint32_t on_stack[STACK_CODES]
    cdef uint32_t* codes = on_stack
    cdef Clock clock = Clock(<PyObject*>None, 0)
    cdef Terms terms
    cdef double distance
    if not read_terms(a, b, cutoff, costs, &terms):
        return None
    cdef Costs prices = read_costs(
        (terms.insertion, terms.deletion, terms.substitution), terms.ceiling
    )
    if not (prices.by_common or terms.insertion == terms.deletion == terms.substitution):
        return None
    cdef Py_ssize_t n = PyUnicode_GET_LENGTH(a), m = PyUnicode_GET_LENGTH(b)
    if n + m > STACK_CODES:
        codes = <uint32_t*>PyMem_RawMalloc(4 * (n + m))
        if codes == NULL:
            raise MemoryError
    copy_codes(a, codes)
    copy_codes(b, codes + n)
    if codes == on_stack:
        distance = price_pair(&prices, codes, n, codes + n, m, &clock)
    else:
        try:
            with nogil:
                distance = price_pair(&prices, codes, n, codes + n, m, &clock)
        finally:
            PyMem_RawFree(codes)
    return as_result(&terms, distance)


def paired(
    const uint32_t[::1] x, const int64_t[:, ::1] x_spans,
    const uint32_t[::1] y, const int64_t[:, ::1] y_spans,
    double[::1] out, costs, double ceiling, checkpoint,
):
    """Write the cost of turning each string of `x` into its partner in `y`."""
    cdef Costs prices = read_costs(costs, ceiling)
    cdef Clock clock = Clock(<PyObject*>checkpoint, 0)
    cdef Py_ssize_t i
    with nogil:
        for i in range(out.shape[0]):
            out[i] = price_pair(
                &prices, <uint32_t*>address_at(x, x_spans[i, 0]), x_spans[i, 1],
                <uint32_t*>address_at(y, y_spans[i, 0]), y_spans[i, 1], &clock,
            )


cdef struct Matrix:
    const uint32_t* x
    const uint32_t* y
    const Span* texts
    const Span* patterns
    Py_ssize_t n_texts
    Costs costs


cdef object allocate(Block* block, const Matrix* matrix):
    """Give the block its memory, which lives as long as the array returned."""
    cdef int64_t i, text, size = 1, longest = STRIPED_LENGTH
    cdef uint32_t highest = 0
    cdef Span span
    for text in range(matrix.n_texts):
        span = matrix.texts[text]
        if span.length < BLOCK_LENGTH:
            size, longest = size + span.length, max(longest, span.length)
            for i in range(span.start, span.start + span.length):
                highest = max(highest, matrix.x[i])
    size = min(size, BLOCK_LENGTH)
    cdef int64_t table_bytes = min(size, highest + 2) * GROUP_BYTES
    cdef int64_t n_rises = min(matrix.n_texts, BLOCK_TEXTS) * RISES_WIDTH
    cdef int64_t carry_bytes = min(size, longest) * 2 * GROUP_BYTES
    owner = np.empty(64 + table_bytes + carry_bytes + 2 * (n_rises + size + highest + 2), "B")
    cdef uint8_t[::1] memory = owner
    block.table = <vbits*>(&memory[0] + (-<size_t>&memory[0] & 63))
    block.carries = block.table + table_bytes // VECTOR_BYTES
    block.rises = <int16_t*>(block.carries + carry_bytes // VECTOR_BYTES)
    block.symbols = <uint16_t*>block.rises + n_rises
    block.symbol_of = block.symbols + size
    memset(block.symbol_of, 0, 2 * (highest + 2))
    block.absent_code, block.limit = highest + 1, matrix.costs.limit
    return owner


cdef inline void price_rises(
    Costs costs, int32_t length, const int32_t* lengths, int count, const int16_t* rises,
    double* out, Py_ssize_t stride,
) noexcept nogil:
    cdef int64_t j
    if costs.by_common:
        for j in range(count):
            out[j * stride] = price_common(&costs, length - lengths[j] + rises[j], rises[j])
    else:
        for j in range(count):
            out[j * stride] = min((length + rises[j]) * costs.insertion, costs.ceiling)


cdef struct Chunk:
    const Span* patterns
    int count
    # The first patterns in the order go in the lanes. Others are measured pair by pair.
    int n_short
    int64_t longest
    bint is_sorted
    int32_t order[CHUNK]
    int32_t lengths[CHUNK]
    uint16_t places[CHUNK]


cdef void arrange_chunk(Chunk* chunk, Py_ssize_t n_texts) noexcept nogil:
    cdef int j, longest = 0, n_short = 0
    for j in range(chunk.count):
        chunk.lengths[j] = min(chunk.patterns[j].length, <int64_t>BLOCK_LENGTH)
        chunk.order[j] = j
        longest = max(longest, chunk.lengths[j])
        n_short += chunk.lengths[j] < BLOCK_LENGTH
    chunk.longest, chunk.n_short = longest, n_short if n_short >= FEW_PATTERNS else 0
    # Patterns that all fit the narrowest lanes are left in place, which saves sorting results back.
    chunk.is_sorted = longest > 16 or n_texts < FEW_TEXTS
    if chunk.is_sorted:
        order_by_length(chunk.patterns, chunk.count, chunk.order)
        for j in range(chunk.count):
            chunk.places[chunk.order[j]] = j if j < chunk.n_short else 0


cdef void write_row(
    const Chunk* chunk, const Costs* costs, int32_t length, const int16_t* rises, double* out,
    Py_ssize_t stride,
) noexcept nogil:
    cdef int16_t in_place[CHUNK]
    cdef int64_t j
    if chunk.is_sorted:
        for j in range(chunk.count):
            in_place[j] = rises[chunk.places[j]]
        rises = &in_place[0]
    # The constant lets the compiler use vectors.
    if stride == 1:
        price_rises(costs[0], length, chunk.lengths, chunk.count, rises, out, 1)
    else:
        price_rises(costs[0], length, chunk.lengths, chunk.count, rises, out, stride)


cdef int fill_chunk(
    const Matrix* matrix, Block* block, int64_t first, int count, double[:, :] out, Clock* clock
) except -1 nogil:
    cdef Chunk chunk
    chunk.patterns, chunk.count = matrix.patterns + first, count
    arrange_chunk(&chunk, matrix.n_texts)
    cdef Group group = Group(matrix.y, chunk.patterns, &chunk.order[0], 0, 0)
    cdef Py_ssize_t i, j, row = 0, n_short = chunk.n_short
    cdef int64_t room = STRIPED_LENGTH if chunk.longest > 64 else BLOCK_LENGTH
    cdef Span text, pattern
    while row < matrix.n_texts:
        number_texts(
            block, matrix.x, matrix.texts + row, matrix.n_texts - row if n_short else 0, room
        )
        if block.n_texts and matrix.costs.by_common:
            run_block(<Common*>NULL, block, &group, n_short, clock)
        elif block.n_texts:
            run_block(<Edits*>NULL, block, &group, n_short, clock)
        forget_texts(block, matrix.x, matrix.texts + row)
        # An empty block means that this text is left to be measured pair by pair.
        for i in range(max(block.n_texts, 1)):
            text = matrix.texts[row]
            if block.n_texts:
                write_row(
                    &chunk, &matrix.costs, text.length, block.rises + i * RISES_WIDTH,
                    &out[row, first], out.strides[1] // <Py_ssize_t>sizeof(double),
                )
            for j in range(n_short if block.n_texts else 0, count):
                pattern = chunk.patterns[chunk.order[j]]
                out[row, first + chunk.order[j]] = price_pair(
                    &matrix.costs, matrix.x + text.start, text.length, matrix.y + pattern.start,
                    pattern.length, clock,
                )
            row += 1
    return 0


def fill(
    const uint32_t[::1] x, const int64_t[:, ::1] x_spans,
    const uint32_t[::1] y, const int64_t[:, ::1] y_spans,
    double[:, :] out, costs, double ceiling, checkpoint,
):
    """Write the cost of turning each string of `x` into each of `y`, which go in the lanes."""
    cdef Matrix matrix = Matrix(
        <uint32_t*>address_at(x, 0), <uint32_t*>address_at(y, 0), spans_of(x_spans),
        spans_of(y_spans), out.shape[0], read_costs(costs, ceiling),
    )
    cdef Clock clock = Clock(<PyObject*>checkpoint, 0)
    cdef Block block
    cdef Py_ssize_t first = 0
    _owner = allocate(&block, &matrix)
    with nogil:
        while first < out.shape[1]:
            fill_chunk(&matrix, &block, first, min(out.shape[1] - first, CHUNK), out, &clock)
            first += CHUNK
