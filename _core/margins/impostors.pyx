"""LMNN's loss: the pull of target neighbours, and the push between rows of different classes.

A row has a *margin* for each of its target neighbours: their squared distance plus one. An
*impostor* is a row of another class inside a margin, and the push is how far inside. Pairs are
screened in float32, generously enough for its rounding, and those that pass are measured in
float64. A row sums what acts on it in one order, so ranges of rows may go to any threads.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from distance.appending cimport append_run_where
from distance.real cimport EPSILON, LANES, first_lanes, less_bits, load, maximum, real, splat, vreal
from simd cimport DOUBLE_LANES, vdouble, vdouble_lane, vdouble_load, vdouble_splat, vdouble_store


cdef enum:
    TILE_ROWS = 8
    SPAN = 512  # rows screened before the candidates among them are measured


cdef struct Candidates:
    int counts[TILE_ROWS]
    int32_t rows[TILE_ROWS][SPAN + 16]


@cython.final
cdef class Loss:
    """The loss of rows that are sorted by class. A row that is its own target has one fewer.

    To evaluate it, call `place`, then `add_rows` over all the rows, and then `finish`.

    Attributes
    ----------
    forces : ndarray of shape (n_rows, n_columns)
        After `finish`, half of the loss's gradient with respect to the points.
    """

    cdef readonly object forces
    cdef const int32_t[::1] classes
    cdef const Py_ssize_t[:, ::1] targets
    cdef double push_weight, pull
    cdef double[::1] loss_of
    # Points and forces are padded to whole vectors. Hits are the impostors inside each margin.
    cdef double[:, ::1] points, force_of, margins, hits_of
    # For screening, a row is its coordinates, its squared norm and its widest margin.
    cdef real[:, ::1] rows
    cdef real[:, :, ::1] panels
    cdef Py_ssize_t n_rows, n_columns

    def __init__(self, classes, targets, n_columns, push_weight):
        self.classes, self.targets, self.push_weight = classes, targets, push_weight
        n_rows = len(classes)
        self.n_rows, self.n_columns = n_rows, n_columns
        padded = n_rows, n_columns + DOUBLE_LANES - 1 & -DOUBLE_LANES
        self.points, self.loss_of = np.zeros(padded), np.zeros(n_rows)
        self.margins, self.hits_of = np.zeros(targets.shape), np.zeros(targets.shape)
        self.force_of = forces = np.zeros(padded)
        self.forces = forces[:, :n_columns]
        n_panels = (n_rows + TILE_ROWS + LANES - 1) // LANES
        self.rows = np.zeros((n_panels * LANES, n_columns + 2), np.float32)
        self.panels = np.zeros((n_panels, n_columns + 2, LANES), np.float32)

    def place(self, const double[:, ::1] points):
        """Move the rows to centred points."""
        cdef Py_ssize_t row
        if points.shape[0] != self.n_rows or points.shape[1] != self.n_columns:
            raise ValueError("The points do not fit the loss.")
        with nogil:
            self.pull = 0
            for row in range(self.n_rows):
                memcpy(&self.points[row, 0], &points[row, 0], self.n_columns * sizeof(double))
                memset(&self.force_of[row, 0], 0, self.points.shape[1] * sizeof(double))
            for row in range(self.n_rows):
                self.pack(row, self.set_margins(row))

    cdef double set_margins(self, Py_ssize_t row) noexcept nogil:
        """Returns the widest."""
        cdef Py_ssize_t i
        cdef double distance, widest = -INFINITY
        self.loss_of[row] = 0
        for i in range(self.targets.shape[1]):
            distance = self.measure(row, self.targets[row, i])
            self.pull += distance
            self.margins[row, i] = -INFINITY if self.targets[row, i] == row else distance + 1
            self.hits_of[row, i] = 0
            widest = max(widest, self.margins[row, i])
        return widest

    cdef void pack(self, Py_ssize_t row, double widest) noexcept nogil:
        cdef Py_ssize_t column, n_columns = self.n_columns
        cdef const double* point = &self.points[row, 0]
        cdef real* across = &self.rows[row, 0]
        cdef real* down = &self.panels[row // LANES, 0, row % LANES]
        cdef double norm = 0, rounding = (2 * n_columns + 16) * <double>EPSILON
        for column in range(n_columns):
            norm += point[column] * point[column]
            down[column * LANES] = <real>point[column]
            across[column] = -2 * <real>point[column]
        down[n_columns * LANES] = across[n_columns] = <real>(norm * (1 - rounding))
        down[(n_columns + 1) * LANES] = across[n_columns + 1] = <real>(widest * (1 + rounding))

    def finish(self):
        """Add the pull of the targets to the forces, and return the loss."""
        cdef Py_ssize_t row, i
        cdef double strength, push = 0, pull_weight = 1 - self.push_weight
        with nogil:
            for row in range(self.n_rows):
                push += self.loss_of[row]
                for i in range(self.targets.shape[1]):
                    # Each impostor also pulls in the target whose margin it is inside.
                    strength = pull_weight + self.push_weight * self.hits_of[row, i]
                    self.repel(row, self.targets[row, i], -strength)
                    self.repel(self.targets[row, i], row, -strength)
        return pull_weight * self.pull + self.push_weight * push

    def add_rows(self, Py_ssize_t start, Py_ssize_t stop):
        cdef Candidates candidates
        cdef Py_ssize_t first, i, j, height
        with nogil:
            while start < stop:
                height = min(<Py_ssize_t>TILE_ROWS, stop - start)
                first = 0
                while first < self.n_rows:
                    self.screen(start, height, first, &candidates)
                    for i in range(height):
                        for j in range(candidates.counts[i]):
                            self.add_pair(start + i, candidates.rows[i][j])
                    first += SPAN
                start += height

    cdef void screen(
        self, Py_ssize_t start, Py_ssize_t height, Py_ssize_t first, Candidates* out
    ) noexcept nogil:
        """List, for a tile of rows, those of a span that may be within a margin of either."""
        cdef Py_ssize_t i, column, last, n_columns = self.n_columns, width = n_columns + 2
        cdef Py_ssize_t stop = min(first + SPAN, self.n_rows)
        cdef const real* rows = &self.rows[start, 0]
        cdef const real* panel
        cdef vreal totals[TILE_ROWS]
        cdef vreal others
        cdef unsigned bits
        for i in range(TILE_ROWS):
            out.counts[i] = 0
        while first < stop:
            last = min(first + LANES, stop) - 1
            if (
                self.classes[first] != self.classes[start + height - 1]
                or self.classes[last] != self.classes[start]
            ):
                panel = &self.panels[first // LANES, 0, 0]
                others = load(panel + n_columns * LANES)
                for i in range(TILE_ROWS):
                    totals[i] = others + splat(rows[i * width + n_columns])
                for column in range(n_columns):
                    others = load(panel + column * LANES)
                    for i in range(TILE_ROWS):
                        totals[i] = totals[i] + splat(rows[i * width + column]) * others
                others = load(panel + (n_columns + 1) * LANES)
                for i in range(TILE_ROWS):
                    bits = less_bits(totals[i], maximum(others, splat(rows[i * width + width - 1])))
                    if bits:
                        out.counts[i] += append_run_where(
                            &out.rows[i][out.counts[i]], first, bits & first_lanes(stop - first)
                        )
            first += LANES

    cdef inline void add_pair(self, Py_ssize_t row, Py_ssize_t other) noexcept nogil:
        """Charge `row` for `other` as its impostor, and push it for both of their margins."""
        if self.classes[row] == self.classes[other]:
            return
        cdef double distance = self.measure(row, other), loss = 0
        cdef int is_inside, n_active = 0
        cdef Py_ssize_t i
        for i in range(self.margins.shape[1]):
            is_inside = distance < self.margins[row, i]
            self.hits_of[row, i] += is_inside
            loss += max(self.margins[row, i], distance) - distance
            n_active += is_inside + (distance < self.margins[other, i])
        self.loss_of[row] += loss
        self.repel(row, other, self.push_weight * n_active)

    cdef inline double measure(self, Py_ssize_t row, Py_ssize_t other) noexcept nogil:
        """The squared distance."""
        cdef const double* own = &self.points[row, 0]
        cdef const double* far = &self.points[other, 0]
        cdef vdouble gap, total = vdouble_splat(0)
        cdef double distance = 0
        cdef Py_ssize_t i
        for i in range(self.points.shape[1] // DOUBLE_LANES):
            gap = vdouble_load(far + i * DOUBLE_LANES) - vdouble_load(own + i * DOUBLE_LANES)
            total = total + gap * gap
        for i in range(DOUBLE_LANES):
            distance += vdouble_lane(total, i)
        return distance

    cdef inline void repel(self, Py_ssize_t row, Py_ssize_t other, double strength) noexcept nogil:
        """Add to the force on `row` that of a term of minus `strength` squared distances."""
        cdef const double* own = &self.points[row, 0]
        cdef const double* far = &self.points[other, 0]
        cdef double* force = &self.force_of[row, 0]
        cdef vdouble gap, total
        cdef Py_ssize_t i
        for i in range(self.points.shape[1] // DOUBLE_LANES):
            gap = vdouble_load(far + i * DOUBLE_LANES) - vdouble_load(own + i * DOUBLE_LANES)
            total = vdouble_load(force + i * DOUBLE_LANES) + gap * vdouble_splat(strength)
            vdouble_store(force + i * DOUBLE_LANES, total)
