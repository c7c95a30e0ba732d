"""One step of mini-batch K-means (Sculley, 2010), on rows that are read in place.

A batch is labelled, and then each centre moves to the mean of all the rows it was ever given.
"""

cimport cython
from libc.stdint cimport int32_t
from libc.stdlib cimport free, malloc

from distance.panels cimport (
    Rows, count_vectors, new_panels, pack_targets, panel_offset, rows_of, squared_distance,
)
from distance.real cimport LANES, real, real_dtype, real_sqrt
from distance.tile cimport BATCH, PADDING, Nearest, fill_batch, find_nearest, pad, rounding_margin
from task cimport native_task

import numpy as np

cdef enum:
    NO_PLACE = -1


@cython.final
cdef class Stepper:
    """Centres, and the weight that each has been given. Both are updated in place.

    A step is `begin`, `packing`, `labelling`, `group` and `moving`. `weights` are by row.
    """

    cdef object points
    cdef Rows rows
    cdef const double[::1] weights
    cdef real[:, ::1] centres
    cdef double[::1] counts, joining
    cdef real[::1] panels
    cdef int32_t[::1] batch
    cdef int32_t[::1] first, following  # Linked lists of the batch's places, one for each centre.
    cdef readonly object labels, squared  # By place in the batch.
    cdef readonly object shifts  # By centre: its last move, squared.
    cdef int32_t[::1] label_at
    cdef real[::1] squared_at, second_at
    cdef real drift
    cdef double[::1] shift_of
    cdef readonly Py_ssize_t n_panels

    def __init__(self, points, weights, centres, counts, Py_ssize_t batch_size):
        self.points, self.rows, self.weights = points, rows_of(points), weights
        self.centres, self.counts = centres, counts
        self.n_panels = count_vectors(len(centres))
        self.panels = new_panels(len(centres), points.n_columns)
        self.batch = np.empty(batch_size + PADDING, np.int32)
        self.first, self.joining = np.empty(len(centres), np.int32), np.empty(len(centres))
        self.following = np.empty(batch_size, np.int32)
        self.label_at = self.labels = np.empty(batch_size, np.int32)
        self.squared_at = self.squared = np.empty(batch_size, real_dtype())
        self.second_at = np.empty(batch_size, real_dtype())
        self.shift_of = self.shifts = np.zeros(len(centres))

    def begin(self, const int32_t[::1] batch):
        """Take the rows of the next batch."""
        self.batch[:batch.shape[0]] = batch
        pad(&self.batch[0], batch.shape[0])

    def packing(self):
        """The native task over panels that readies the centres for `labelling`."""
        return native_task(self, pack_centres)

    def labelling(self):
        """The native task over the batch that fills `labels` and `squared`."""
        return native_task(self, label_rows)

    def relabelling(self, real drift):
        """`labelling` for dense rows, when no centre has moved further than `drift` since."""
        self.drift = drift
        return native_task(self, relabel_rows)

    def moving(self):
        """The native task over centres that moves them, and fills `shifts`."""
        return native_task(self, move_centres)

    def group(self):
        """List each centre's rows, and give the mean of the squared distances."""
        cdef Py_ssize_t place
        cdef double total = 0
        self.first[:] = NO_PLACE
        self.joining[:] = 0
        for place in range(self.following.shape[0] - 1, -1, -1):
            total += self.squared_at[place]
            if self.weight(place) > 0:
                self.joining[self.label_at[place]] += self.weight(place)
                self.following[place] = self.first[self.label_at[place]]
                self.first[self.label_at[place]] = place
        return total / self.following.shape[0]

    cdef inline double weight(self, Py_ssize_t place) noexcept nogil:
        return 1 if self.weights is None else self.weights[self.batch[place]]

    cdef void pack(self, Py_ssize_t start) noexcept nogil:
        cdef int32_t centres[PADDING]
        cdef Py_ssize_t n_columns = self.rows.n_columns
        cdef real* panel = &self.panels[panel_offset(start, n_columns)]
        cdef int count = fill_batch(centres, start, self.centres.shape[0])
        pack_targets(
            &self.centres[0, 0], centres, count, n_columns, panel, self.rows.starts != NULL
        )

    cdef void label(self, Py_ssize_t start, int count) noexcept nogil:
        cdef Nearest nearest
        cdef int i
        find_nearest(
            &self.rows, &self.batch[start], count, &self.panels[0], 0, self.centres.shape[0],
            &nearest,
        )
        for i in range(count):
            self.label_at[start + i] = <int32_t>nearest.position[i]
            self.squared_at[start + i] = nearest.first[i]
            self.second_at[start + i] = nearest.second[i]

    cdef void relabel(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Search again only for the rows that the second nearest centre could have reached."""
        cdef int32_t places[BATCH]
        cdef Py_ssize_t place, count = 0, n_columns = self.rows.n_columns
        cdef real margin = 2 * rounding_margin(&self.rows)
        cdef const real* row
        for place in range(start, stop):
            row = self.rows.values + self.batch[place] * n_columns
            self.squared_at[place] = <real>squared_distance(
                row, &self.centres[self.label_at[place], 0], n_columns
            )
            places[count] = place
            count += not (
                (real_sqrt(self.squared_at[place]) + self.drift) * (1 + margin)
                < real_sqrt(self.second_at[place])
            )
            if count == BATCH or place == stop - 1:
                self.search_places(places, count)
                count = 0

    cdef void search_places(self, const int32_t* places, int count) noexcept nogil:
        cdef int32_t rows[BATCH + PADDING]
        cdef Nearest nearest
        cdef int i
        for i in range(count):
            rows[i] = self.batch[places[i]]
        pad(rows, count)
        find_nearest(&self.rows, rows, count, &self.panels[0], 0, self.centres.shape[0], &nearest)
        for i in range(count):
            self.label_at[places[i]] = <int32_t>nearest.position[i]
            self.squared_at[places[i]] = nearest.first[i]

    cdef void move(self, Py_ssize_t label, double* mean) noexcept nogil:
        cdef double before = self.counts[label]
        cdef real* centre = &self.centres[label, 0]
        self.counts[label] += self.joining[label]
        if self.rows.starts == NULL:
            self.dense_mean(label, before, mean)
        else:
            self.sparse_mean(label, before, mean)
        self.shift_of[label] = replace(centre, mean, self.rows.n_columns)

    cdef void dense_mean(self, Py_ssize_t label, double before, double* mean) noexcept nogil:
        """Sum differences from a point nearby, so that an offset in the data costs no digits."""
        cdef Py_ssize_t column, place = self.first[label], n_columns = self.rows.n_columns
        cdef const real* row = self.rows.values + self.batch[place] * n_columns
        cdef const real* origin = row
        cdef double share
        if before:
            origin = &self.centres[label, 0]
        for column in range(n_columns):
            mean[column] = 0
        while place != NO_PLACE:
            row = self.rows.values + self.batch[place] * n_columns
            share = self.weight(place) / self.counts[label]
            for column in range(n_columns):
                mean[column] += share * (<double>row[column] - origin[column])
            place = self.following[place]
        for column in range(n_columns):
            mean[column] += origin[column]

    cdef void sparse_mean(self, Py_ssize_t label, double before, double* mean) noexcept nogil:
        cdef Py_ssize_t column, entry, row, place = self.first[label]
        cdef const real* centre = &self.centres[label, 0]
        cdef double share = before / self.counts[label]
        for column in range(self.rows.n_columns):
            mean[column] = share * centre[column]
        while place != NO_PLACE:
            row, share = self.batch[place], self.weight(place) / self.counts[label]
            for entry in range(self.rows.starts[row], self.rows.starts[row + 1]):
                mean[self.rows.columns[entry]] += share * self.rows.values[entry]
            place = self.following[place]


cdef inline double replace(real* centre, const double* mean, Py_ssize_t size) noexcept nogil:
    """Give the squared length of the move, in eight sums that the compiler can vectorise."""
    cdef double[8] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef double total = 0
    cdef Py_ssize_t i, j, whole = size - size % 8
    for i in range(0, whole, 8):
        for j in range(8):
            sums[j] += (mean[i + j] - centre[i + j]) * (mean[i + j] - centre[i + j])
    for i in range(whole, size):
        total += (mean[i] - centre[i]) * (mean[i] - centre[i])
    for j in range(8):
        total += sums[j]
    for i in range(size):
        centre[i] = <real>mean[i]
    return total


cdef Py_ssize_t pack_centres(void* stepper, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t panel
    for panel in range(start, stop):
        (<Stepper>stepper).pack(panel * LANES)
    return 0


cdef Py_ssize_t label_rows(void* stepper, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    while start < stop:
        (<Stepper>stepper).label(start, min(stop - start, <Py_ssize_t>BATCH))
        start += BATCH
    return 0


cdef Py_ssize_t relabel_rows(void* stepper, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    (<Stepper>stepper).relabel(start, stop)
    return 0


cdef Py_ssize_t move_centres(void* stepper, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t label
    cdef double* mean = <double*>malloc((<Stepper>stepper).rows.n_columns * sizeof(double))
    if mean == NULL:
        return -1
    for label in range(start, stop):
        (<Stepper>stepper).shift_of[label] = 0
        if (<Stepper>stepper).first[label] != NO_PLACE:
            (<Stepper>stepper).move(label, mean)
    free(mean)
    return 0
