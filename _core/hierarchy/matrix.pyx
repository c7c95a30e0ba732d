"""Agglomeration on a square matrix that is only ever read and written along its rows.

A merge changes a row and a column, and writing a column costs a cache miss for each value. So
merges are logged, and a row replays those that it has missed when it is next needed. It does the
same arithmetic as if it had been updated at once. Clusters that are gone are infinitely far.
Where those merges have left few clusters, the row reads its distances from theirs instead.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from clock cimport Clock, PyObject, spend
from distance.real cimport LANES, less_bits, load, minimum, prefetch, splat, vreal
from hierarchy.closest cimport (
    Neighbour, Queue, first_cluster, is_current, merge_first, new_queue, revise_first,
)
from hierarchy.methods cimport (
    AVERAGE, CENTROID, COMPLETE, MEDIAN, WARD, WEIGHTED, Merge, Method, lance_williams,
    method_named, ward_factor,
)
from memory cimport address, take

cdef enum:
    STRETCH = 8 * LANES
    LINE = 8  # Values in a cache line.
    UNREAD = -1
    MERGES_PER_READ = 3  # Reading from another row takes as long as replaying so many.

# Sums of distances times sizes must not overflow.
cdef double LARGEST = 1e280


cdef struct Grown:
    int32_t cluster
    int32_t merge  # The last that it grew by.


def spread(
    const double[::1] values, const Py_ssize_t[::1] starts, double[:, ::1] square,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Fill some rows above the diagonal. The values of row i begin at `starts[i]`."""
    cdef Py_ssize_t row, size = square.shape[0]
    with nogil:
        for row in range(start, min(stop, size - 1)):
            memcpy(&square[row, row + 1], &values[starts[row]], (size - row - 1) * sizeof(double))


def agglomerate(double[:, ::1] square, str method, double scale, weights, merges, check):
    """Fill `merges`, using up the matrix. Distances are multiplied by `scale`.

    Raises FloatingPointError at a distance that is negative, too large or NaN.
    """
    cdef Matrix matrix = Matrix(square, method, scale, weights, merges, check)
    if matrix.method >= CENTROID:
        matrix.merge_closest_pairs()
    else:
        matrix.follow_chains()


cdef class Matrix:
    cdef double* values
    cdef double* sizes
    cdef const double* ward_weights  # NULL unless they change the distances between rows.
    cdef Merge* merges
    cdef int32_t* replayed  # How many merges each row has seen.
    cdef Grown* grown  # The clusters that merges have made, and that are still there.
    cdef int32_t* places  # One more than each cluster's place among those, or 0.
    cdef Py_ssize_t count, n_merges, n_grown
    cdef double scale
    cdef Method method
    cdef Clock clock
    cdef list owned

    def __init__(self, double[:, ::1] square, method, scale, weights, merges, check):
        cdef double[::1] sizes = weights.copy()
        self.owned = [square, sizes, weights, merges, check]
        if method == "ward" and (weights != 1).any():
            self.ward_weights = <double*>address(weights)
        self.values, self.sizes, self.count = &square[0, 0], &sizes[0], square.shape[0]
        self.method, self.scale = method_named(method), scale
        self.merges, self.clock = <Merge*>address(merges), Clock(<PyObject*>check, 0)
        self.replayed = <int32_t*>take(self.owned, self.count * sizeof(int32_t))
        self.grown = <Grown*>take(self.owned, self.count * sizeof(Grown))
        self.places = <int32_t*>take(self.owned, self.count * sizeof(int32_t))
        for row in range(self.count):
            self.replayed[row] = UNREAD

    cdef int follow_chains(self) except -1:
        """The nearest-neighbour chain. Ties go to the previous link, then to the lowest number."""
        cdef int32_t* chain = <int32_t*>take(self.owned, self.count * sizeof(int32_t))
        cdef char* chained = <char*>take(self.owned, self.count)
        cdef Py_ssize_t length = 0, lowest = 0, tip, gone, kept
        cdef Neighbour found
        cdef const double* row
        with nogil:
            while self.n_merges < self.count - 1:
                if not length:
                    while not self.sizes[lowest]:
                        lowest += 1
                    chain[0], chained[lowest], length = lowest, True, 1
                tip = chain[length - 1]
                row = self.current_row(tip)
                found = Neighbour(INFINITY, tip)
                if length > 1:
                    found = Neighbour(row[chain[length - 2]], chain[length - 2])
                found = find_nearer(row, self.count, found)
                # Only rounding can make an earlier link nearer than the previous one.
                if not chained[found.cluster]:
                    chain[length], chained[found.cluster] = found.cluster, True
                    length += 1
                    continue
                length -= 2
                gone, kept = min(tip, chain[length]), max(tip, chain[length])
                chained[gone] = chained[kept] = False
                self.merge_rows(
                    Merge(gone, kept, self.sizes[gone], self.sizes[kept], row[chain[length]])
                )
                self.sizes[gone], self.sizes[kept] = 0, self.sizes[gone] + self.sizes[kept]
        return 0

    cdef int merge_closest_pairs(self) except -1:
        cdef Queue queue = new_queue(self.owned, self.count, self.merges)
        cdef int32_t cluster
        cdef const double* row
        with nogil:
            while self.n_merges < self.count - 1:
                cluster = first_cluster(&queue)
                if is_current(&queue):
                    self.merge_rows(merge_first(&queue, self.sizes))
                row = self.current_row(cluster)
                revise_first(&queue, find_nearer(row, self.count, Neighbour(INFINITY, cluster)))
        return 0

    cdef double* current_row(self, Py_ssize_t cluster) except NULL nogil:
        cdef double* row = self.values + cluster * self.count
        cdef Py_ssize_t line, first = max(self.replayed[cluster], 0)
        cdef const Merge* missed = self.merges + first
        cdef Py_ssize_t n_missed = self.n_merges - first
        spend(&self.clock, self.count // 4)
        if self.replayed[cluster] == UNREAD:
            self.prepare(row, cluster)
        elif n_missed > self.count // (8 * LINE):  # Fetching in order is quicker than at random.
            for line in range(self.count // LINE):
                prefetch(row + line * LINE)
        if n_missed > MERGES_PER_READ * self.n_grown:
            self.read_across(row, cluster, first)
        elif self.method == COMPLETE:
            replay(COMPLETE, row, missed, n_missed, 0)
        elif self.method == AVERAGE:
            replay(AVERAGE, row, missed, n_missed, 0)
        elif self.method == WARD:
            replay(WARD, row, missed, n_missed, self.sizes[cluster])
        else:
            replay(self.method, row, missed, n_missed, 0)
        self.replayed[cluster] = self.n_merges
        return row

    cdef void read_across(self, double* row, Py_ssize_t cluster, Py_ssize_t first) noexcept nogil:
        """A cluster that has grown since the merge `first` has its distance to this one already."""
        cdef const double* column = self.values + cluster
        cdef const Merge* merges = self.merges
        cdef Py_ssize_t i
        for i in range(self.n_grown):
            if self.grown[i].merge >= first:
                row[self.grown[i].cluster] = column[self.grown[i].cluster * self.count]
        for i in range(first, self.n_merges):
            row[merges[i].gone] = INFINITY

    cdef void note_growth(self, Merge merge) noexcept nogil:
        cdef int32_t place = self.places[merge.gone]
        if place:
            self.n_grown -= 1
            self.grown[place - 1] = self.grown[self.n_grown]
            self.places[self.grown[place - 1].cluster] = place
        if not self.places[merge.kept]:
            self.n_grown += 1
            self.places[merge.kept] = self.n_grown
        self.grown[self.places[merge.kept] - 1] = Grown(merge.kept, self.n_merges)

    cdef int prepare(self, double* row, Py_ssize_t cluster) except -1 nogil:
        """Check and scale a row on first use, which saves a pass over the whole matrix."""
        cdef Py_ssize_t i, n_sound = 0
        cdef double value, scale = self.scale, largest = LARGEST
        row[cluster] = 0
        if self.method < WARD and scale == 1:
            for i in range(self.count):
                n_sound += (row[i] >= 0) & (row[i] < largest)
        else:
            for i in range(self.count):
                value = row[i] * scale
                row[i] = value * value if self.method >= WARD else value
                n_sound += (value >= 0) & (row[i] < largest)
        if n_sound < self.count:
            raise FloatingPointError
        if self.ward_weights != NULL:
            for i in range(self.count):
                row[i] *= ward_factor(self.ward_weights[cluster], self.ward_weights[i])
        row[cluster] = INFINITY
        return 0

    cdef int merge_rows(self, Merge merge) except -1 nogil:
        """The diagonal is infinite, and so the new row is in both of the merged places."""
        cdef const double* gone = self.current_row(merge.gone)
        cdef double* kept = self.current_row(merge.kept)
        if self.method == COMPLETE:
            combine(COMPLETE, merge, gone, kept, self.sizes, self.count)
        elif self.method == AVERAGE:
            combine(AVERAGE, merge, gone, kept, self.sizes, self.count)
        elif self.method == WEIGHTED:
            combine(WEIGHTED, merge, gone, kept, self.sizes, self.count)
        elif self.method == WARD:
            combine(WARD, merge, gone, kept, self.sizes, self.count)
        elif self.method == CENTROID:
            combine(CENTROID, merge, gone, kept, self.sizes, self.count)
        else:
            combine(MEDIAN, merge, gone, kept, self.sizes, self.count)
        self.note_growth(merge)
        self.merges[self.n_merges] = merge
        self.n_merges += 1
        self.replayed[merge.kept] = self.n_merges
        return 0


cdef inline void replay(
    Method method, double* row, const Merge* merges, Py_ssize_t n_merges, double size
) noexcept nogil:
    cdef Py_ssize_t i
    cdef Merge merge
    for i in range(n_merges):
        merge = merges[i]
        row[merge.kept] = lance_williams(method, merge, row[merge.gone], row[merge.kept], size)
        row[merge.gone] = INFINITY


cdef inline void combine(
    Method method, Merge merge, const double* gone, double* kept, const double* sizes,
    Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        kept[i] = lance_williams(method, merge, gone[i], kept[i], sizes[i])


cdef inline Neighbour find_nearer(
    const double* row, Py_ssize_t count, Neighbour best
) noexcept nogil:
    """The first of the least values, if it is below `best`."""
    cdef Py_ssize_t i, start = 0
    cdef vreal least
    while start < count:
        if start + STRETCH <= count:
            least = load(row + start)
            for i in range(1, STRETCH // LANES):
                least = minimum(least, load(row + start + i * LANES))
            if not less_bits(least, splat(best.distance)):
                start += STRETCH
                continue
        for i in range(start, min(start + STRETCH, count)):
            if row[i] < best.distance:
                best = Neighbour(row[i], i)
        start += STRETCH
    return best
