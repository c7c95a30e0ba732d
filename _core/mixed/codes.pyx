"""Distances that count: between rows of packed bits, of byte codes or of 64-bit keys.

Each target has a lane, so no sum runs across a vector. A table look-up counts the shared bits of
a whole vector of targets at once, in half the time of a population count for each pair.
"""

from functools import wraps

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from bits cimport count_bits
from distance.real cimport LANES, load, splat, store, store_first, vreal
from mixed.formulas cimport HAMMING, HAMMING_COUNT, Formula, measure_sets
from mixed.lanes cimport (
    VECTOR_BYTES, add_bytes, add_keys, count_equal_bytes, count_equal_keys, end_streaming,
    load_bytes, load_counts, load_keys, no_bytes, no_keys, nonzero_bits, shared_bits, stream, vbyte,
    vkey,
)
from mixed.one_by_one cimport (
    code, count_differing_characters, count_pair, count_shared, measure_pair, measure_plain, number,
)
from views cimport address_at

cdef enum:
    WIDTH = 64
    BYTE_VECTORS = WIDTH // VECTOR_BYTES
    TILE_ROWS = 3  # With more, the counts of bits do not fit in sixteen registers.
    KEY_VECTORS = 4
    SPAN = 1024  # Targets whose counts are gathered before rows of results are written.
    SPAN_BYTES = 1 << 18  # Fewer of them, if their panels would leave the second-level cache.
    # The most columns whose counts fit in a byte.
    BYTE_RUN = 255
    BIT_RUN = 255 // 8
    # Rows up to this long are counted faster than results are written through the cache.
    QUICK_BYTES = 32
    # A result of this size leaves the cache before it is read. Twice as much gets fresh pages from
    # the C library, and those are in the cache from being zeroed.
    STREAMED_BYTES = 1 << 24

PANEL_WIDTH = WIDTH

cdef uint8_t SHARED[256][2][16]


cdef void tabulate_shared_bits() noexcept:
    cdef int byte, half
    for byte in range(256):
        for half in range(16):
            SHARED[byte][0][half] = count_bits(byte & half)
            SHARED[byte][1][half] = count_bits(byte >> 4 & half)


tabulate_shared_bits()


cdef inline void count_bytes(
    const uint8_t** rows, const uint8_t* panel, Py_ssize_t start, Py_ssize_t stop, bint packed,
    int32_t* totals,
) noexcept nogil:
    """Add the shared bits or the equal bytes in a run of columns."""
    cdef vbyte counts[TILE_ROWS][BYTE_VECTORS]
    cdef vbyte others
    cdef Py_ssize_t column, i, j
    cdef uint8_t x
    for i in range(TILE_ROWS):
        for j in range(BYTE_VECTORS):
            counts[i][j] = no_bytes()
    for column in range(start, stop):
        for i in range(TILE_ROWS):
            x = rows[i][column]
            for j in range(BYTE_VECTORS):
                others = load_bytes(panel + column * WIDTH + j * VECTOR_BYTES)
                if packed:
                    counts[i][j] += shared_bits(others, x, SHARED[x])
                else:
                    counts[i][j] = count_equal_bytes(counts[i][j], others, x)
    for i in range(TILE_ROWS):
        for j in range(BYTE_VECTORS):
            add_bytes(totals + i * SPAN + j * VECTOR_BYTES, counts[i][j], start == 0)


cdef inline void count_keys(
    const int64_t** rows, const int64_t* strip, Py_ssize_t n_columns, int32_t* totals
) noexcept nogil:
    """Count the equal keys of the first targets from `strip` on."""
    cdef vkey counts[TILE_ROWS][KEY_VECTORS]
    cdef Py_ssize_t column, i, j
    for i in range(TILE_ROWS):
        for j in range(KEY_VECTORS):
            counts[i][j] = no_keys()
    for column in range(n_columns):
        for i in range(TILE_ROWS):
            for j in range(KEY_VECTORS):
                counts[i][j] = count_equal_keys(
                    counts[i][j], load_keys(strip + column * WIDTH + j * LANES), rows[i][column]
                )
    for i in range(TILE_ROWS):
        for j in range(KEY_VECTORS):
            add_keys(totals + i * SPAN + j * LANES, counts[i][j], True)


cdef inline void count_panel(
    const code** rows, const code* panel, Py_ssize_t n_columns, Py_ssize_t n_targets, bint packed,
    int32_t* totals,
) noexcept nogil:
    cdef Py_ssize_t start = 0
    if code is int64_t:
        while start < min(n_targets, <Py_ssize_t>WIDTH):
            count_keys(rows, panel + start, n_columns, totals + start)
            start += KEY_VECTORS * LANES
    elif packed:
        while start < max(n_columns, 1):  # Sets that are all empty have no columns.
            count_bytes(rows, panel, start, min(start + BIT_RUN, n_columns), True, totals)
            start += BIT_RUN
    else:
        while start < n_columns:
            count_bytes(rows, panel, start, min(start + BYTE_RUN, n_columns), False, totals)
            start += BYTE_RUN


cdef inline void write_row(
    Formula formula, const int32_t* counts, double size, const double* target_sizes,
    double n_places, double* out, Py_ssize_t count, bint streamed,
) noexcept nogil:
    """Hamming's formulas are so short that each gets a loop without the choice in it."""
    if formula == HAMMING:
        write_by(HAMMING, counts, size, target_sizes, n_places, out, count, streamed)
    elif formula == HAMMING_COUNT:
        write_by(HAMMING_COUNT, counts, size, target_sizes, n_places, out, count, streamed)
    else:
        write_by(formula, counts, size, target_sizes, n_places, out, count, streamed)


cdef inline void write_by(
    Formula formula, const int32_t* counts, double size, const double* target_sizes,
    double n_places, double* out, Py_ssize_t count, bint streamed,
) noexcept nogil:
    cdef Py_ssize_t j = 0
    while streamed and <size_t>out % 16 == 0 and j + LANES <= count:
        stream(out + j, measure_counts(formula, counts, size, target_sizes, n_places, j))
        j += LANES
    while j + LANES <= count:
        store(out + j, measure_counts(formula, counts, size, target_sizes, n_places, j))
        j += LANES
    if j < count:
        store_first(
            out + j, measure_counts(formula, counts, size, target_sizes, n_places, j), count - j
        )


cdef inline vreal measure_counts(
    Formula formula, const int32_t* counts, double size, const double* target_sizes,
    double n_places, Py_ssize_t first,
) noexcept nogil:
    """The counts are of shared bits, or of equal codes if there are no `target_sizes`."""
    cdef vreal differing, other_sizes = splat(0), shared = load_counts(counts + first)
    if target_sizes == NULL:
        differing = splat(n_places) - shared
    else:
        other_sizes = load(target_sizes + first)
        differing = splat(size) + other_sizes - (shared + shared)
    return measure_sets(formula, differing, splat(size), other_sizes, n_places)


cdef bint is_streamed(block, Py_ssize_t row_bytes) except -1:
    """Whether to write a block past the cache, judged by the matrix that it is part of."""
    cdef Py_ssize_t n_bytes = getattr(block.base, "nbytes", block.nbytes)
    return row_bytes <= QUICK_BYTES and STREAMED_BYTES <= n_bytes < 2 * STREAMED_BYTES


cdef void fill_block(
    Formula formula, const code[:, ::1] rows, const code[:, :, ::1] panels, const double* sizes,
    const double* target_sizes, double n_places, double[:, :] out,
) except *:
    cdef int32_t counts[TILE_ROWS * SPAN]
    cdef const code* tile[TILE_ROWS]
    cdef Py_ssize_t n_rows = rows.shape[0], n_columns = rows.shape[1], width = out.shape[1]
    cdef Py_ssize_t first = 0, row, i, panel, count
    cdef Py_ssize_t n_panels = SPAN_BYTES // (WIDTH * sizeof(code) * max(n_columns, 1))
    cdef Py_ssize_t span = min(max(n_panels, 1) * WIDTH, <Py_ssize_t>SPAN)
    cdef bint packed = target_sizes != NULL
    cdef bint streamed = is_streamed(out.base, n_columns * sizeof(code))
    if not (
        panels.shape[1] == n_columns and panels.shape[2] == WIDTH and out.shape[0] == n_rows
        and width <= panels.shape[0] * WIDTH
    ):
        raise ValueError("The rows, the targets and the block do not fit each other.")
    with nogil:
        while first < width:
            row, count = 0, min(width - first, span)
            while row < n_rows:
                for i in range(TILE_ROWS):
                    tile[i] = <code*>address_at(rows, min(row + i, n_rows - 1))
                for panel in range((count + WIDTH - 1) // WIDTH):
                    count_panel(
                        tile, <code*>address_at(panels, first // WIDTH + panel), n_columns,
                        count - panel * WIDTH, packed, counts + panel * WIDTH,
                    )
                for i in range(min(n_rows - row, <Py_ssize_t>TILE_ROWS)):
                    write_row(
                        formula, counts + i * SPAN, sizes[row + i] if packed else 0,
                        target_sizes + first if packed else NULL, n_places, &out[row + i, first],
                        count, streamed,
                    )
                row += TILE_ROWS
            first += span
        end_streaming()


def fill_bits(
    int formula, const uint8_t[:, ::1] rows, const double[::1] sizes,
    const uint8_t[:, :, ::1] panels, const double[::1] target_sizes, double n_places,
    double[:, :] out,
):
    """Measure sets against the first targets of `panels`. Each lane has a size, used or not."""
    if sizes.shape[0] != rows.shape[0] or target_sizes.shape[0] != panels.shape[0] * WIDTH:
        raise ValueError("The sets and their sizes do not fit each other.")
    fill_block(
        <Formula>formula, rows, panels, <double*>address_at(sizes, 0),
        <double*>address_at(target_sizes, 0), n_places, out,
    )


def fill_codes(int formula, rows, panels, double[:, :] out):
    """Measure rows of uint8 or of int64 against the first targets of `panels`."""
    if rows.itemsize == 1:
        fill_block[uint8_t](<Formula>formula, rows, panels, NULL, NULL, rows.shape[1], out)
    else:
        fill_block[int64_t](<Formula>formula, rows, panels, NULL, NULL, rows.shape[1], out)


def fill_few(
    int formula, rows, const double[::1] sizes, others, const double[::1] other_sizes,
    double n_places, double[:, :] out,
):
    """Measure a few rows against `others` as they lie. Codes have None for their sizes."""
    if rows.itemsize == 1:
        fill_along[uint8_t](<Formula>formula, rows, sizes, others, other_sizes, n_places, out)
    else:
        fill_along[int64_t](<Formula>formula, rows, sizes, others, other_sizes, n_places, out)


cdef void fill_along(
    Formula formula, const code[:, ::1] rows, const double[::1] sizes, const code[:, ::1] others,
    const double[::1] other_sizes, double n_places, double[:, :] out,
) except *:
    cdef int32_t counts[SPAN]
    cdef double span_sizes[SPAN]
    cdef Py_ssize_t i, j, count, first = 0, n_columns = rows.shape[1], width = out.shape[1]
    cdef bint packed = sizes is not None
    if not (
        others.shape[1] == n_columns and out.shape[0] == rows.shape[0] and width <= others.shape[0]
        and (not packed or sizes.shape[0] == rows.shape[0] and width <= other_sizes.shape[0])
    ):
        raise ValueError("The rows, the targets and the block do not fit each other.")
    memset(counts, 0, sizeof(counts))
    memset(span_sizes, 0, sizeof(span_sizes))
    with nogil:
        while first < width:
            count = min(width - first, <Py_ssize_t>SPAN)
            if packed:
                memcpy(span_sizes, &other_sizes[first], count * sizeof(double))
            for i in range(rows.shape[0]):
                for j in range(count):
                    counts[j] = count_pair(
                        <code*>address_at(rows, i), <code*>address_at(others, first + j),
                        n_columns, packed,
                    )
                write_row(
                    formula, counts, sizes[i] if packed else 0,
                    &span_sizes[0] if packed else NULL, n_places, &out[i, first], count, False,
                )
            first += SPAN


def paired_bits(
    int formula, const uint8_t[:, ::1] rows, const uint8_t[:, ::1] others,
    const double[::1] sizes, const double[::1] other_sizes, double n_places, double[::1] out,
):
    """Measure each set against the other in its place."""
    cdef double differing
    cdef Py_ssize_t i
    if not (
        rows.shape[0] == others.shape[0] == sizes.shape[0] == other_sizes.shape[0] == out.shape[0]
        and rows.shape[1] == others.shape[1]
    ):
        raise ValueError("The two lists of sets do not fit each other.")
    with nogil:
        for i in range(rows.shape[0]):
            differing = sizes[i] + other_sizes[i]
            differing -= 2 * count_shared(
                <uint8_t*>address_at(rows, i), <uint8_t*>address_at(others, i), rows.shape[1]
            )
            out[i] = measure_pair(<Formula>formula, differing, sizes[i], other_sizes[i], n_places)


def pack(const uint8_t[:, ::1] flags):
    """The bytes that are not zero as bits, the lowest first, and their number in each row."""
    cdef Py_ssize_t i, j, n_columns = flags.shape[1]
    cdef Py_ssize_t n_vectors = n_columns // VECTOR_BYTES
    cdef uint8_t[:, ::1] bits = np.empty((flags.shape[0], (n_columns + 7) // 8), np.uint8)
    cdef double[::1] sizes = np.empty(flags.shape[0])
    cdef const uint8_t* row
    cdef uint8_t* packed
    cdef uint64_t word
    cdef int64_t size
    with nogil:
        for i in range(flags.shape[0]):
            row, packed, size = <uint8_t*>address_at(flags, i), <uint8_t*>address_at(bits, i), 0
            for j in range(n_vectors):
                word = nonzero_bits(load_bytes(row + j * VECTOR_BYTES))
                size += count_bits(word)
                write_bytes(packed + j * (VECTOR_BYTES // 8), word, VECTOR_BYTES // 8)
            word = 0
            for j in range(n_columns % VECTOR_BYTES):
                word |= <uint64_t>(row[n_vectors * VECTOR_BYTES + j] != 0) << j
            write_bytes(
                packed + n_vectors * (VECTOR_BYTES // 8), word, (n_columns % VECTOR_BYTES + 7) // 8
            )
            sizes[i] = size + count_bits(word)
    return bits.base, sizes.base


cdef inline void write_bytes(uint8_t* target, uint64_t word, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        target[i] = <uint8_t>(word >> 8 * i)


def narrow(const number[::1] numbers, uint8_t[::1] out):
    """Copy numbers to bytes. Give all their bits in one byte, or -1 as soon as one does not fit."""
    cdef const number* source = &numbers[0]
    cdef uint8_t* target = &out[0]
    cdef Py_ssize_t i, start = 0, count = min(numbers.shape[0], out.shape[0])
    cdef int64_t whole, seen = 0
    with nogil:
        while start < count and 0 <= seen <= 255:
            for i in range(start, min(start + SPAN, count)):
                if number is float or number is double:
                    whole = <int32_t>min(max(source[i], <number>-1), <number>256)
                    seen |= -<int64_t>(<number>whole != source[i])
                else:
                    whole = <int64_t>source[i]
                target[i] = <uint8_t>whole
                seen |= whole
            start += SPAN
    return seen if 0 <= seen <= 255 else -1


def measure_small(int formula, X, Y, double[:, ::1] out):
    """Measure two C-contiguous arrays of one type as they lie. Say whether that could be done."""
    cdef str kind = X.dtype.kind
    cdef Py_ssize_t size = X.itemsize
    if kind == "f" and size == 8:
        return measure_plain[double](<Formula>formula, X, Y, out)
    if kind == "f" and size == 4:
        return measure_plain[float](<Formula>formula, X, Y, out)
    if kind == "i" and size == 8:
        return measure_plain[int64_t](<Formula>formula, X, Y, out)
    if kind == "i" and size == 4:
        return measure_plain[int32_t](<Formula>formula, X, Y, out)
    return kind in "bu" and size == 1 and measure_plain[uint8_t](<Formula>formula, X, Y, out)


def counting_strings_first(general):
    """Wrap a function of two sequences, whose Python frame takes longer than two strings do."""

    def hamming_count(a, b):  # Errors about its arguments give this name.
        if type(a) is str and type(b) is str and len(<str>a) == len(<str>b):
            return count_differing_characters(a, b)
        return general(a, b)

    return wraps(general)(hamming_count)
