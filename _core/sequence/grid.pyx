"""Time warping distances, and edit distances at any costs, with code points as the values.

`costs` is None for time warping. Values are by step and channel, and spans count steps.
"""

import numpy as np

from cpython.ref cimport PyObject
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND, PyUnicode_READ
from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uint16_t

from clock cimport Clock
from distance.real cimport LANES, real
from sequence.cells cimport Editing, Grid, Warping, band_of
from sequence.costs cimport Terms, as_result, read_terms
from sequence.grid_lanes cimport WIDTH, Group, group_room, pack_group, sweep_group
from sequence.grid_pair cimport Pair, moves_per_diagonal, pair_room, sweep_pair, trace_back
from sequence.spans cimport CHUNK, Span, order_by_length, spans_of
from views cimport address_at

cdef enum:
    # A group of more values than this is far out of the cache, where single pairs are quicker.
    MAX_GROUP_ROOM = 1 << 20
    # A pair of strings up to this long is measured on the stack.
    SHORT = 400

# A sum of squares below this may lack terms that underflowed.
cdef real DOUBTFUL_SUM = 2.0 ** -900
# Values from here up are equal, or differ by enough to be squared.
cdef real FAINT_VALUE = 2.0 ** -450
# After this every square is precise, and the largest values allowed are still finite.
cdef real MAGNIFICATION = 2.0 ** 550


def find_unusable(const real[:, ::1] values, double largest):
    """The flat position of the first value that is NaN or beyond `largest` in size, or -1."""
    cdef const real* flat = &values[0, 0]
    cdef Py_ssize_t i
    for i in range(values.shape[0] * values.shape[1]):
        if not fabs(flat[i]) <= largest:
            return i
    return -1


def find_spans(const int64_t[:] lengths, int64_t total):
    """The start and length of each sequence, or None unless they make up the total."""
    spans = np.empty((lengths.shape[0], 2), np.int64)
    cdef int64_t[:, ::1] out = spans
    cdef int64_t i, start = 0
    for i in range(lengths.shape[0]):
        if not 0 <= lengths[i] <= total - start:
            return None
        out[i, 0], out[i, 1] = start, lengths[i]
        start += lengths[i]
    return spans if start == total else None


cdef Grid read_grid(int64_t n_channels, int64_t y_channels, int64_t window, costs) except *:
    if n_channels != y_channels or n_channels < 1:
        raise ValueError(f"Series of {n_channels} and {y_channels} channels cannot be compared.")
    cdef Grid grid = Grid(n_channels, window, costs is not None, 0, 0, 0)
    if grid.editing:
        grid.insertion, grid.deletion, grid.substitution = costs
    return grid


cdef int64_t find_longest(const int64_t[:, ::1] spans) noexcept:
    cdef int64_t i, longest = 0
    for i in range(spans.shape[0]):
        longest = max(longest, spans[i, 1])
    return longest


cdef inline Pair pair_of(
    const Grid* grid, const real* x, Span a, const real* y, Span b
) noexcept nogil:
    return Pair(x + a.start * grid.n_channels, y + b.start * grid.n_channels, a.length, b.length, 1)


cdef bint holds_faint(const real* values, int64_t count) noexcept nogil:
    cdef int64_t i, n_faint = 0
    for i in range(count):
        n_faint += (0 < fabs(values[i])) & (fabs(values[i]) < FAINT_VALUE)
    return n_faint > 0


cdef inline real settle(
    const Grid* grid, Pair pair, real total, real* room, uint16_t* moves, Clock* clock
) except -1 nogil:
    """The warping distance from a sweep's total. If squares were lost, the sweep is done again."""
    if total >= DOUBTFUL_SUM or not (
        holds_faint(pair.x, pair.n * grid.n_channels)
        or holds_faint(pair.y, pair.m * grid.n_channels)
    ):
        return sqrt(total)
    pair.scale = MAGNIFICATION
    return sqrt(sweep_pair(<Warping*>NULL, grid[0], &pair, room, moves, clock)) / MAGNIFICATION


cdef real measure_pair(
    const Grid* grid, const real* x, Span a, const real* y, Span b, real* room, Clock* clock
) except -1 nogil:
    cdef Pair pair = pair_of(grid, x, a, y, b)
    if grid.editing:
        return sweep_pair(<Editing*>NULL, grid[0], &pair, room, NULL, clock)
    cdef real total = sweep_pair(<Warping*>NULL, grid[0], &pair, room, NULL, clock)
    return settle(grid, pair, total, room, NULL, clock)


def paired(
    const real[:, ::1] x, const int64_t[:, ::1] x_spans,
    const real[:, ::1] y, const int64_t[:, ::1] y_spans,
    double[::1] out, int64_t window, costs, checkpoint,
):
    """Write the distance from each sequence of `x` to its partner in `y`."""
    cdef Grid grid = read_grid(x.shape[1], y.shape[1], window, costs)
    cdef Clock clock = Clock(<PyObject*>checkpoint, 0)
    cdef const Span* a = spans_of(x_spans)
    cdef const Span* b = spans_of(y_spans)
    cdef int64_t i, longest = max(find_longest(x_spans), find_longest(y_spans))
    cdef real[::1] room = np.empty(pair_room(&grid, longest))
    with nogil:
        for i in range(out.shape[0]):
            out[i] = measure_pair(
                &grid, <real*>address_at(x, 0), a[i], <real*>address_at(y, 0), b[i], &room[0],
                &clock,
            )


def warp(const real[:, ::1] x, const real[:, ::1] y, int64_t window):
    """The time warping distance of two series."""
    cdef Grid grid = read_grid(x.shape[1], y.shape[1], window, None)
    cdef Clock clock = Clock(<PyObject*>None, 0)
    cdef Span a = Span(0, x.shape[0]), b = Span(0, y.shape[0])
    cdef real[::1] room = np.empty(pair_room(&grid, max(a.length, b.length)))
    cdef real distance
    with nogil:
        distance = measure_pair(&grid, &x[0, 0], a, &y[0, 0], b, &room[0], &clock)
    return distance


cdef void copy_codes(string, real* codes) noexcept:
    cdef Py_ssize_t i
    for i in range(PyUnicode_GET_LENGTH(string)):
        codes[i] = <int32_t>PyUnicode_READ(PyUnicode_KIND(string), PyUnicode_DATA(string), i)


def measure(a, b, cutoff, costs, /):
    """The edit distance of one pair. None unless the arguments are plain and the strings short."""
    cdef real x[SHORT]
    cdef real y[SHORT]
    cdef real room[5 * (SHORT + 2 * LANES)]
    cdef Clock clock = Clock(<PyObject*>None, 0)
    cdef Terms terms
    if not read_terms(a, b, cutoff, costs, &terms):
        return None
    cdef Span first = Span(0, PyUnicode_GET_LENGTH(a)), second = Span(0, PyUnicode_GET_LENGTH(b))
    if max(first.length, second.length) > SHORT:
        return None
    cdef Grid grid = Grid(1, SHORT, True, terms.insertion, terms.deletion, terms.substitution)
    copy_codes(a, x)
    copy_codes(b, y)
    return as_result(&terms, measure_pair(&grid, x, first, y, second, room, &clock))


def path_bytes(int64_t n, int64_t m, int64_t window):
    """The memory that `warp_path` needs for its moves."""
    cdef Grid grid = read_grid(1, 1, window, None)
    cdef Pair pair = Pair(NULL, NULL, n, m, 1)
    return <object>moves_per_diagonal(&pair, band_of(&grid, n, m)) * (n + m) * sizeof(uint16_t)


def warp_path(const real[:, ::1] x, const real[:, ::1] y, int64_t window):
    """The pairs of steps on a best path. The summed squares must not overflow."""
    cdef Grid grid = read_grid(x.shape[1], y.shape[1], window, None)
    cdef Clock clock = Clock(<PyObject*>None, 0)
    cdef Pair pair = Pair(&x[0, 0], &y[0, 0], x.shape[0], y.shape[0], 1)
    cdef real[::1] room = np.empty(pair_room(&grid, max(pair.n, pair.m)))
    cdef uint16_t[::1] moves = np.empty(path_bytes(pair.n, pair.m, window) // 2, np.uint16)
    path = np.empty((pair.n + pair.m, 2), np.int64)
    cdef int64_t[:, ::1] steps = path
    cdef int64_t count
    cdef real total
    with nogil:
        total = sweep_pair(<Warping*>NULL, grid, &pair, &room[0], &moves[0], &clock)
        settle(&grid, pair, total, &room[0], &moves[0], &clock)
        count = trace_back(&pair, band_of(&grid, pair.n, pair.m), &moves[0], &steps[0, 0])
    return path[:count][::-1].copy()


cdef struct Matrix:
    Grid grid
    const real* x
    const real* y
    const Span* rows
    real* group_room
    real* pair_room
    Clock clock


cdef bint suits_lanes(
    const Grid* grid, const Span* spans, const int32_t* members, int count
) noexcept nogil:
    """Whether the lanes would be full enough to beat single pairs, and would fit the room."""
    cdef int64_t lane, longest = 0, total = 0
    for lane in range(count):
        longest = max(longest, spans[members[lane]].length)
        # A pair pays about this many cells for each anti-diagonal, besides the cells on it.
        total += spans[members[lane]].length + 16 * LANES
    return group_room(grid, longest) <= MAX_GROUP_ROOM and 2 * total > longest * WIDTH


cdef int fill_group(
    Matrix* matrix, const Span* spans, const int32_t* members, int count, double[:, :] out,
    int64_t first,
) except -1 nogil:
    cdef const Grid* grid = &matrix.grid
    cdef Py_ssize_t row, lane
    cdef const real* x
    cdef real cell
    cdef Group group
    cdef Pair pair
    if not suits_lanes(grid, spans, members, count):
        for row in range(out.shape[0]):
            for lane in range(count):
                out[row, first + members[lane]] = measure_pair(
                    grid, matrix.x, matrix.rows[row], matrix.y, spans[members[lane]],
                    matrix.pair_room, &matrix.clock,
                )
        return 0
    pack_group(&group, grid, matrix.y, spans, members, count, matrix.group_room)
    for row in range(out.shape[0]):
        x = matrix.x + matrix.rows[row].start * grid.n_channels
        if grid.editing:
            sweep_group(<Editing*>NULL, grid, &group, x, matrix.rows[row].length, &matrix.clock)
        else:
            sweep_group(<Warping*>NULL, grid, &group, x, matrix.rows[row].length, &matrix.clock)
        for lane in range(count):
            cell = group.cells[group.lengths[lane] * WIDTH + lane]
            if not grid.editing:
                pair = pair_of(grid, matrix.x, matrix.rows[row], matrix.y, spans[members[lane]])
                cell = settle(grid, pair, cell, matrix.pair_room, NULL, &matrix.clock)
            out[row, first + members[lane]] = cell
    return 0


def fill(
    const real[:, ::1] x, const int64_t[:, ::1] x_spans,
    const real[:, ::1] y, const int64_t[:, ::1] y_spans,
    double[:, :] out, int64_t window, costs, checkpoint,
):
    """Write the distance from each sequence of `x` to each of `y`, which go in the lanes."""
    cdef Grid grid = read_grid(x.shape[1], y.shape[1], window, costs)
    cdef int64_t longest = find_longest(y_spans), first = 0, count, i
    cdef int64_t for_group = min(group_room(&grid, longest), MAX_GROUP_ROOM)
    cdef int64_t for_pair = pair_room(&grid, max(longest, find_longest(x_spans)))
    cdef real[::1] room = np.empty(for_group + for_pair + 8)
    cdef real* aligned = &room[(-<size_t>&room[0] & 63) // sizeof(real)]
    cdef Matrix matrix = Matrix(
        grid, <real*>address_at(x, 0), <real*>address_at(y, 0), spans_of(x_spans), aligned,
        aligned + for_group, Clock(<PyObject*>checkpoint, 0),
    )
    cdef const Span* spans = spans_of(y_spans)
    cdef int32_t order[CHUNK]
    with nogil:
        while first < out.shape[1]:
            i, count = 0, min(out.shape[1] - first, CHUNK)
            order_by_length(spans + first, count, order)
            while i < count:
                fill_group(&matrix, spans + first, order + i, min(count - i, WIDTH), out, first)
                i += WIDTH
            first += CHUNK
