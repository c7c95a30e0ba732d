"""Lloyd's algorithm for two centres, on a cluster whose rows are read in place.

Two centres divide space by a plane, so one dot product gives a row's side. When the plane turns by
a and shifts by b, its distance to a row changes by at most a * r + b, where r is the row's distance
from the middle of the cluster. Rows that the plane cannot have reached are skipped.
"""

cimport cython
from libc.math cimport fabs, sqrt
from libc.stdint cimport int8_t, int32_t
from libc.string cimport memcpy, memset

from distance.appending cimport append_run_where
from distance.panels cimport (
    Rows, count_vectors, new_panels, pack_targets, rows_of, squared_distance,
)
from distance.real cimport (
    LANES, first_lanes, less_bits, load, prefetch, real, real_dtype, real_sqrt, splat, store,
    transpose, vreal,
)
from distance.tile cimport BATCH, PADDING, Nearest, find_nearest, pad
from task cimport native_task

import numpy as np

cdef enum:
    CHUNK = 256
    NO_SIDE = 2

# A half that has shed all but this share of its weight has too few digits left in its sums.
cdef extern from *:
    const double LEAST_WEIGHT_LEFT "1e-6"


@cython.final
cdef class Halver:
    """Rows, listed in `order` so that each cluster is a range of places.

    To split one: `select` it and call `restart`; alternate `assigning`, `gather` and `move`; then
    `fix`, `measuring` and `divide`. The tasks run over the blocks of the cluster.
    """

    cdef object points
    cdef Rows rows
    cdef const double[::1] weights
    cdef readonly object order, centres
    cdef int32_t[::1] row_at, spare
    cdef real[:, ::1] halves
    cdef real[::1] middle, normal, panel
    cdef double[::1] origin  # Sums are relative to it: the middle or, for sparse rows, zero.
    cdef double[:, :, ::1] sums  # By block and side: each column's weighted sum, then the weight.
    cdef double[:, ::1] totals, inertias
    cdef double[2] peak_weights
    cdef Py_ssize_t start, stop, n_blocks
    cdef bint fresh  # No row has a side yet.

    # By place. A row keeps its side while `radius * turn + shift` stays below its `limit`.
    cdef real[::1] radius, limit, squared
    cdef int8_t[::1] sides
    cdef double turn, shift  # The plane's moves so far, added up.
    cdef double height  # How far the plane lies along `normal` from the middle.
    cdef double level  # The same, from the point that `project` measures from.

    def __init__(self, points, weights, Py_ssize_t most_blocks):
        cdef Py_ssize_t n_rows = points.n_rows, n_columns = points.n_columns
        self.points, self.rows, self.weights = points, rows_of(points), weights
        self.row_at = self.order = np.arange(n_rows + PADDING, dtype=np.int32)
        pad(&self.row_at[0], n_rows)
        self.spare, self.sides = np.empty(n_rows, np.int32), np.empty(n_rows, np.int8)
        self.radius, self.limit, self.squared = np.zeros((3, n_rows + LANES), real_dtype())
        self.halves = self.centres = np.zeros((2, n_columns), real_dtype())
        self.middle, self.normal = np.zeros((2, n_columns), real_dtype())
        self.panel, self.origin = new_panels(2, n_columns), np.zeros(n_columns)
        # A cache line apart, as threads write to their own blocks.
        self.sums = np.zeros((most_blocks, 2, n_columns + 9))
        self.totals, self.inertias = np.zeros((2, n_columns + 1)), np.zeros((most_blocks, 4))

    def select(self, Py_ssize_t start, Py_ssize_t stop, n_blocks, const real[::1] middle):
        """Take up a cluster. Its rows were last measured against `middle`."""
        cdef Py_ssize_t column
        self.start, self.stop, self.n_blocks = start, stop, min(n_blocks, self.sums.shape[0])
        for column in range(self.rows.n_columns):
            self.middle[column] = middle[column]
            self.origin[column] = middle[column] if self.rows.starts == NULL else 0

    def restart(self):
        """Begin a run from `centres`."""
        self.place_plane()
        self.forget_sides()

    cdef void forget_sides(self) noexcept:
        self.fresh, self.turn, self.shift, self.peak_weights = True, 0, 0, [0, 0]
        memset(&self.sides[self.start], NO_SIDE, self.stop - self.start)
        memset(&self.limit[self.start], 0, (self.stop - self.start) * sizeof(real))
        memset(&self.sums[0, 0, 0], 0, self.n_blocks * self.sums.strides[0])

    cdef void place_plane(self) noexcept:
        cdef Py_ssize_t column, n_columns = self.rows.n_columns
        cdef const real* first = &self.halves[0, 0]
        cdef const real* second = &self.halves[1, 0]
        cdef double gap = sqrt(squared_distance(first, second, n_columns))
        cdef double scale = 1 / gap if gap else 0, turn = 0, height = gap / 2, level = 0
        cdef real along
        for column in range(n_columns):
            along = <real>((<double>second[column] - first[column]) * scale)
            turn += (along - self.normal[column]) * (along - self.normal[column])
            height += (<double>first[column] - self.middle[column]) * along
            level += <double>self.middle[column] * along
            self.normal[column] = along
        self.turn += sqrt(turn)
        self.shift += fabs(height - self.height)
        self.height, self.level = height, height if self.rows.starts == NULL else height + level

    def assigning(self):
        """The native task that gives rows their sides, and counts those that moved."""
        return native_task(self, assign_blocks)

    cdef inline Py_ssize_t edge(self, Py_ssize_t block) noexcept nogil:
        return self.start + (self.stop - self.start) * block // self.n_blocks

    cdef Py_ssize_t assign(self, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t start = self.edge(block), stop = self.edge(block + 1), side, n_moved = 0
        cdef int32_t doubts[CHUNK + PADDING]
        cdef int32_t joining[2][CHUNK + PADDING]
        cdef Py_ssize_t counts[2]
        cdef Py_ssize_t n_doubts
        while start < stop:
            n_doubts = self.list_doubts(start, min(start + CHUNK, stop), doubts)
            self.find_sides(doubts, n_doubts, joining, counts)
            for side in range(2):
                self.add_rows(joining[side], counts[side], 1, &self.sums[block, side, 0])
                if not self.fresh:
                    self.add_rows(joining[side], counts[side], -1, &self.sums[block, 1 - side, 0])
                n_moved += counts[side]
            start += CHUNK
        return n_moved

    cdef Py_ssize_t list_doubts(
        self, Py_ssize_t place, Py_ssize_t stop, int32_t* doubts
    ) noexcept nogil:
        cdef vreal reach, turn = splat(<real>self.turn), shift = splat(<real>self.shift)
        cdef Py_ssize_t count = 0
        cdef unsigned reached
        while place < stop:
            reach = load(&self.radius[place]) * turn + shift
            reached = ~less_bits(reach, load(&self.limit[place])) & first_lanes(stop - place)
            count += append_run_where(doubts + count, place, reached)
            place += LANES
        pad(doubts, count)
        return count

    cdef void find_sides(
        self, const int32_t* doubts, Py_ssize_t n_doubts, int32_t[CHUNK + PADDING]* joining,
        Py_ssize_t* counts,
    ) noexcept nogil:
        """List the rows that join each side, and renew the limits."""
        cdef int32_t rows[CHUNK + PADDING]
        cdef real offsets[CHUNK + PADDING]
        cdef real turn = <real>self.turn, shift = <real>self.shift
        cdef int8_t* sides = &self.sides[0]
        cdef real* limits = &self.limit[0]
        cdef const real* radii = &self.radius[0]
        cdef Py_ssize_t i, place, side, old, n_first = 0, n_second = 0
        for i in range(n_doubts):
            rows[i] = self.row_at[doubts[i]]
        pad(rows, n_doubts)
        self.find_offsets(rows, n_doubts, offsets)
        for i in range(n_doubts):
            place, side = doubts[i], offsets[i] > 0
            limits[place] = <real>fabs(offsets[i]) + radii[place] * turn + shift
            old, sides[place] = sides[place], side
            joining[0][n_first] = joining[1][n_second] = rows[i]
            n_first += (side != old) & (1 - side)
            n_second += (side != old) & side
        counts[0], counts[1] = n_first, n_second

    cdef void find_offsets(self, const int32_t* rows, Py_ssize_t count, real* out) noexcept nogil:
        """How far each row lies beyond the plane."""
        cdef const real* normal = &self.normal[0]
        cdef Py_ssize_t i
        if self.rows.starts != NULL:
            for i in range(count):
                out[i] = <real>(project_sparse(&self.rows, rows[i], normal) - self.level)
            return
        for i in range(count_vectors(count)):
            store(
                out + i * LANES,
                project(&self.rows, rows + i * LANES, &self.middle[0], normal)
                - splat(<real>self.level),
            )

    cdef inline double weight(self, Py_ssize_t row) noexcept nogil:
        return 1 if self.weights is None else self.weights[row]

    cdef void add_rows(
        self, int32_t* rows, Py_ssize_t count, double sign, double* sums
    ) noexcept nogil:
        """Dense rows go four at a time, so that the sums are not loaded and stored for each."""
        cdef Py_ssize_t i, j, column, entry, n_columns = self.rows.n_columns
        cdef const double* origin = &self.origin[0]
        cdef const real* row[4]
        cdef double[4] weights
        cdef double part, total = 0
        if self.rows.starts != NULL:
            for i in range(count):
                part = sign * self.weight(rows[i])
                total += part
                for entry in range(self.rows.starts[rows[i]], self.rows.starts[rows[i] + 1]):
                    sums[self.rows.columns[entry]] += part * self.rows.values[entry]
        elif count:
            pad(rows, count)
            for i in range(0, count, 4):
                for j in range(4):
                    row[j] = self.rows.values + rows[i + j] * n_columns
                    weights[j] = sign * self.weight(rows[i + j]) if i + j < count else 0
                total += (weights[0] + weights[1]) + (weights[2] + weights[3])
                for column in range(n_columns):
                    part = 0
                    for j in range(4):
                        part += weights[j] * (row[j][column] - origin[column])
                    sums[column] += part
        sums[n_columns] += total

    def gather(self):
        """Add up the blocks. If that gives False, the rows must be assigned again."""
        cdef Py_ssize_t block, side, column, n_columns = self.rows.n_columns
        self.fresh = False
        for side in range(2):
            memcpy(&self.totals[side, 0], &self.sums[0, side, 0], self.totals.strides[0])
            for block in range(1, self.n_blocks):
                for column in range(n_columns + 1):
                    self.totals[side, column] += self.sums[block, side, column]
            self.peak_weights[side] = max(self.peak_weights[side], self.totals[side, n_columns])
            if self.totals[side, n_columns] < LEAST_WEIGHT_LEFT * self.peak_weights[side]:
                self.forget_sides()
                return False
        return True

    def move(self):
        """Move the centres to their means. Give their squared moves, or 0 if a side is empty."""
        cdef Py_ssize_t side, column, n_columns = self.rows.n_columns
        cdef real* mean = &self.panel[0]  # Free until `fix`.
        cdef double weight, moves = 0
        if not min(self.totals[0, n_columns], self.totals[1, n_columns]) > 0:
            return 0
        for side in range(2):
            weight = self.totals[side, n_columns]
            for column in range(n_columns):
                mean[column] = <real>(self.origin[column] + self.totals[side, column] / weight)
            moves += squared_distance(mean, &self.halves[side, 0], n_columns)
            memcpy(&self.halves[side, 0], mean, n_columns * sizeof(real))
        self.place_plane()
        return moves

    def fix(self):
        """Take `centres` as final."""
        cdef int32_t[2] both = [0, 1]
        pack_targets(
            &self.halves[0, 0], both, 2, self.rows.n_columns, &self.panel[0],
            self.rows.starts != NULL,
        )

    def measuring(self):
        """The native task that finds each row's nearer centre as prediction does."""
        return native_task(self, measure_blocks)

    cdef void measure(self, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t i, count, start = self.edge(block), stop = self.edge(block + 1)
        cdef double[4] sums = [0, 0, 0, 0]
        cdef double weight, second
        cdef Nearest nearest
        while start < stop:
            count = min(stop - start, <Py_ssize_t>BATCH)
            find_nearest(&self.rows, &self.row_at[start], count, &self.panel[0], 0, 2, &nearest)
            for i in range(count):
                self.sides[start + i] = <int8_t>nearest.position[i]
                self.squared[start + i] = nearest.first[i]
                weight = self.weight(self.row_at[start + i])
                second = weight * nearest.position[i]
                sums[0] += weight - second
                sums[1] += second
                sums[2] += (weight - second) * nearest.first[i]
                sums[3] += second * nearest.first[i]
            start += count
        for i in range(4):
            self.inertias[block, i] = sums[i]

    def measures(self):
        """The weights of the two halves, and their inertias."""
        cdef double[4] sums = [0, 0, 0, 0]
        cdef Py_ssize_t block, i
        for block in range(self.n_blocks):
            for i in range(4):
                sums[i] += self.inertias[block, i]
        return (sums[0], sums[1]), (sums[2], sums[3])

    def divide(self):
        """Put the first half's rows first, keeping their order. Give where the second starts."""
        cdef Py_ssize_t place, side, split = self.start, n_second = 0
        cdef real radius
        with nogil:
            for place in range(self.start, self.stop):
                side, radius = self.sides[place], real_sqrt(self.squared[place])
                self.spare[n_second] = self.row_at[place]
                self.row_at[split] = self.spare[n_second]
                self.radius[split] = self.limit[self.start + n_second] = radius
                split += 1 - side
                n_second += side
            for place in range(n_second):
                self.row_at[split + place] = self.spare[place]
                self.radius[split + place] = self.limit[self.start + place]
        return split


cdef inline vreal project(
    const Rows* rows, const int32_t* batch, const real* middle, const real* normal
) noexcept nogil:
    """How far LANES dense rows lie along `normal` from `middle`, one in each lane."""
    cdef const real* row[LANES]
    cdef vreal by_row[LANES]
    cdef vreal by_lane[LANES]
    cdef real values[LANES]
    cdef vreal total = splat(0)
    cdef Py_ssize_t i, column = 0, n_columns = rows.n_columns
    for i in range(LANES):
        row[i], by_row[i] = rows.values + batch[i] * n_columns, splat(0)
        prefetch(rows.values + batch[i + BATCH] * n_columns)
    if n_columns >= LANES:
        while column + LANES <= n_columns:
            for i in range(LANES):
                by_row[i] = by_row[i] + (
                    (load(row[i] + column) - load(middle + column)) * load(normal + column)
                )
            column += LANES
        transpose(by_row, by_lane)
        for i in range(LANES):
            total = total + by_lane[i]
    while column < n_columns:
        for i in range(LANES):
            values[i] = row[i][column]
        total = total + (load(values) - splat(middle[column])) * splat(normal[column])
        column += 1
    return total


cdef inline double project_sparse(
    const Rows* rows, Py_ssize_t row, const real* normal
) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef Py_ssize_t entry = rows.starts[row], stop = rows.starts[row + 1]
    while entry + 1 < stop:
        even += <double>rows.values[entry] * normal[rows.columns[entry]]
        odd += <double>rows.values[entry + 1] * normal[rows.columns[entry + 1]]
        entry += 2
    if entry < stop:
        even += <double>rows.values[entry] * normal[rows.columns[entry]]
    return even + odd


cdef Py_ssize_t assign_blocks(void* halver, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t block, n_moved = 0
    for block in range(start, stop):
        n_moved += (<Halver>halver).assign(block)
    return n_moved


cdef Py_ssize_t measure_blocks(void* halver, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t block
    for block in range(start, stop):
        (<Halver>halver).measure(block)
    return 0
