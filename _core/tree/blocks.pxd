"""A block of the user's rows, copied into the dense forms that trees are walked on."""

from cpython.buffer cimport PyObject_CheckBuffer
from cython cimport floating
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from memory cimport take
from tree.columns cimport FLOATING, Column, read_value, read_values, view_array
from tree.packed cimport MISSING_KEY, float_order, level_key

cdef enum:
    STRIP = 256  # values converted at a time

cdef struct Source:
    # A matrix, a list of columns or a CSR matrix.
    Py_ssize_t n_columns
    Column whole  # a matrix's first column, or the entries of a sparse one
    Py_ssize_t spacing  # between a matrix's columns
    Column* columns  # of a list, else NULL
    bint sparse
    Column indices
    Column starts
    const int64_t* categorical  # the columns that hold category codes
    Py_ssize_t n_categorical
    const uint8_t* is_used  # [column], or NULL if most are

cdef struct Block:
    Source source
    Py_ssize_t start
    Py_ssize_t n
    double* values  # [row, column], or NULL
    # [1 + column, row], or NULL. If some columns hold categories, as many lines of codes follow.
    uint32_t* keys
    Py_ssize_t stride  # between those lines. It is 1 if the block holds one row at a time.
    bint rounded  # float32 does not hold some number
    bint has_gaps


cdef inline int view_source(object rows, Source* source, list owned) except -1:
    cdef Py_ssize_t j
    source.columns, source.sparse = NULL, False
    if isinstance(rows, list):
        source.columns = <Column*>take(owned, source.n_columns * sizeof(Column))
        for j in range(source.n_columns):
            view_array(rows[j], &source.columns[j])
    elif not PyObject_CheckBuffer(rows):
        source.sparse = True
        view_array(rows.data, &source.whole)
        view_array(rows.indices, &source.indices)
        view_array(rows.indptr, &source.starts)
    else:
        source.spacing = view_array(rows, &source.whole)
    return 0


cdef inline Column column_at(const Source* source, Py_ssize_t j) noexcept nogil:
    if source.columns != NULL:
        return source.columns[j]
    return Column(source.whole.data + j * source.spacing, source.whole.stride, source.whole.type)


cdef inline Column row_at(const Source* source, Py_ssize_t row) noexcept nogil:
    return Column(source.whole.data + row * source.whole.stride, source.spacing, source.whole.type)


cdef inline Py_ssize_t index_at(const Column* indices, Py_ssize_t i) noexcept nogil:
    cdef const char* place = indices.data + i * indices.stride
    return (<const int32_t*>place)[0] if indices.type & 4 else (<const int64_t*>place)[0]


cdef inline double exact_value(const Source* source, Py_ssize_t row, Py_ssize_t j) noexcept nogil:
    cdef Column column
    cdef Py_ssize_t entry
    if not source.sparse:
        column = column_at(source, j)
        return read_value(&column, row)
    for entry in range(index_at(&source.starts, row), index_at(&source.starts, row + 1)):
        if index_at(&source.indices, entry) == j:
            return read_value(&source.whole, entry)
    return 0


cdef inline int32_t* codes_of(const Block* block, Py_ssize_t j) noexcept nogil:
    return <int32_t*>block.keys + (1 + block.source.n_columns + j) * block.stride


cdef inline void convert(
    const floating* values, Py_ssize_t stride, Py_ssize_t n, uint32_t* keys, Block* block
) noexcept nogil:
    cdef uint32_t rounded = 0, gaps = 0, gap
    cdef floating value
    cdef float nearest
    cdef Py_ssize_t i
    for i in range(n):
        value = (<const floating*>(<const char*>values + i * stride))[0]
        nearest = <float>value
        gap = MISSING_KEY if nearest != nearest else 0
        keys[i] = float_order(nearest) + (nearest < value) | gap
        rounded |= (nearest < value) | (nearest > value)
        gaps |= gap
    block.rounded |= rounded
    block.has_gaps |= gaps != 0


cdef inline void to_keys(
    const Column* line, Py_ssize_t start, Py_ssize_t n, uint32_t* keys, Block* block
) noexcept nogil:
    """Convert up to a strip of numbers, and note in the block what they are like."""
    cdef double values[STRIP]
    cdef const char* first = line.data + start * line.stride
    if line.type == FLOATING + 4 and line.stride == 4:
        convert(<const float*>first, 4, n, keys, block)
    elif line.type == FLOATING + 4:
        convert(<const float*>first, line.stride, n, keys, block)
    elif line.type == FLOATING + 8 and line.stride == 8:
        convert(<const double*>first, 8, n, keys, block)
    else:
        read_values(line, start, n, values, 1)
        convert(<const double*>values, 8, n, keys, block)


cdef inline void to_level_keys(
    const Column* column, Py_ssize_t start, Py_ssize_t n, uint32_t* keys, int32_t* codes
) noexcept nogil:
    cdef double values[STRIP]
    cdef Py_ssize_t i
    read_values(column, start, n, values, 1)
    for i in range(n):
        codes[i] = <int32_t>(values[i] if values[i] == values[i] else -1)
        keys[i] = level_key(codes[i])


cdef inline void read_row_keys(Block* block) noexcept nogil:
    """Take every value in one row of a matrix for a number."""
    cdef Column line = row_at(&block.source, block.start)
    cdef Py_ssize_t j = 0, d = block.source.n_columns
    while j < d:
        to_keys(&line, j, min(d - j, <Py_ssize_t>STRIP), block.keys + 1 + j, block)
        j += STRIP


cdef inline void read_dense_keys(Block* block) noexcept nogil:
    cdef const Source* source = &block.source
    cdef Py_ssize_t first = 0, n, j, k
    cdef bint by_row = block.stride == 1 and source.columns == NULL
    cdef uint32_t* keys
    cdef Column line
    if by_row:
        read_row_keys(block)
    while first < block.n:  # a strip of rows stays in the cache while its columns are read
        n, k = min(block.n - first, <Py_ssize_t>STRIP), 0
        for j in range(source.n_columns if source.n_categorical or not by_row else 0):
            line, keys = column_at(source, j), block.keys + (1 + j) * block.stride + first
            if k < source.n_categorical and source.categorical[k] == j:
                to_level_keys(&line, block.start + first, n, keys, codes_of(block, j) + first)
                k += 1
            elif not by_row and (source.is_used == NULL or source.is_used[j]):
                to_keys(&line, block.start + first, n, keys, block)
        first += n


cdef inline void read_dense_values(Block* block) noexcept nogil:
    cdef Py_ssize_t i, d = block.source.n_columns
    cdef Column line
    if block.source.columns != NULL:
        for i in range(d):
            read_values(&block.source.columns[i], block.start, block.n, block.values + i, d)
        return
    for i in range(block.n):
        line = row_at(&block.source, block.start + i)
        read_values(&line, 0, d, block.values + i * d, 1)


cdef inline void scatter(Block* block, bint keep) noexcept nogil:
    """Write the block's stored entries, or zeros in their places."""
    cdef const Source* source = &block.source
    cdef uint32_t strip[STRIP]
    cdef Py_ssize_t i, k, n, entry, stop, stride = block.stride
    cdef uint32_t* keys
    for i in range(block.n):
        entry = index_at(&source.starts, block.start + i)
        stop = index_at(&source.starts, block.start + i + 1)
        if block.values != NULL:
            for k in range(entry, stop):
                block.values[i * source.n_columns + index_at(&source.indices, k)] = (
                    read_value(&source.whole, k) if keep else 0
                )
        while block.keys != NULL and entry < stop:
            n, keys = min(stop - entry, <Py_ssize_t>STRIP), block.keys + stride + i
            if keep:
                to_keys(&source.whole, entry, n, strip, block)
            for k in range(n):
                keys[index_at(&source.indices, entry + k) * stride] = (
                    strip[k] if keep else float_order(0)
                )
            entry += n


cdef inline void clear_block(Block* block, Py_ssize_t capacity) noexcept nogil:
    """Set what loading leaves alone: the key of column 0 and, in a sparse block, the zeros."""
    cdef Py_ssize_t i
    if block.source.sparse and block.values != NULL:
        memset(block.values, 0, 8 * capacity * block.source.n_columns)
    if block.keys == NULL:
        return
    memset(block.keys, 0, 4 * block.stride)
    for i in range(block.source.n_columns * block.stride if block.source.sparse else 0):
        block.keys[block.stride + i] = float_order(0)


cdef inline void load_block(Block* block, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
    """Replace the block's rows. Call `clear_block` before the first time."""
    if block.source.sparse:
        scatter(block, False)
    block.start, block.n, block.rounded, block.has_gaps = start, n, False, False
    if block.source.sparse:
        scatter(block, True)
        return
    if block.keys != NULL:
        read_dense_keys(block)
    if block.values != NULL:
        read_dense_values(block)
