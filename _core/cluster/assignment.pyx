"""Lloyd's assignment step, which skips the distances that cannot change a label.

Centres are split into groups of whole panels. Every row keeps an upper bound on the distance to
its own centre and a lower bound on that to any other (Hamerly 2010); where memory allows, also a
lower bound for each group (Yinyang: Ding and others, 2015). The distance from its centre to a
group bounds that group too (Elkan 2003). Rows that no bound settles are queued by group, so the
tile runs on full batches. All bounds are widened by the rounding error of a distance, so the
labels are those of a full search.

With a screen, the same steps run first on the rows' sketches, which bracket each distance. Only
rows whose brackets overlap then go through them again with exact distances.
"""

cimport cython
from cpython.ref cimport PyObject
from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcmp, memcpy

from clock cimport Clock, spend
from cluster.chunk cimport MAX_GROUPS, QUEUE, Chunk, enqueue, rows_in_chunk
from cluster.screen cimport Bracket, Screen, screen_of
from distance.appending cimport append_run_where, append_where
from distance.panels cimport (
    Rows, count_vectors, new_panels, pack_targets, panel_offset, rows_of, squared_distance,
)
from distance.real cimport (
    EPSILON, INFINITY, LANES, TINY, first_lanes, gather, if_less, less_bits, load, look_up, maximum,
    minimum, real, real_dtype, real_sqrt, root, scatter, splat, store, store_first, transpose,
    vreal,
)
from distance.tile cimport BATCH, PADDING, Nearest, fill_batch, find_nearest, pad, rounding_margin
from task cimport native_task

import numpy as np

cdef extern from * nogil:
    Py_ssize_t shared_add "__sync_add_and_fetch"(Py_ssize_t* at, Py_ssize_t value)

GROUP_STEP = max(2 * LANES, BATCH)
GROUP_LIMIT = MAX_GROUPS


cdef struct Found:
    # In a screened search, `nearest` holds lower bounds, and `ceiling` bounds its first from above.
    Nearest nearest
    real ceiling[BATCH]


cdef enum Purpose:
    OWN_GROUP
    OTHER_GROUPS
    MEASURE


@cython.final
cdef class Assigner:
    """The labels of some points, kept up to date as the centres move.

    `order` lists the centres group by group, ascending within each. `labels` holds any guess, and
    is updated in place; it has a batch of spare zeros at its end. `bounds` are those of an
    earlier assigner of this CPU level, with these labels, centres and groups; they are copied.
    `sketches` are those of the points, or None.
    """

    cdef object points, sketched
    cdef Rows rows
    cdef Py_ssize_t n_centres, group_size, n_groups, width, chunk_size
    cdef real widen, narrow, largest_drift
    cdef real[:, ::1] centres
    cdef real[::1] panels, drift
    cdef int32_t[::1] order, group_of, labels
    cdef real[::1] upper, lower, squared
    # Group bounds are stored plus the group's `travel` so far, so they age without being touched.
    cdef real[::1] group_lower, travel
    cdef Py_ssize_t group_stride  # 0 if rows keep no group bounds.
    cdef real[:, ::1] separation  # From each centre to the nearest other one in each group.
    cdef bint separated
    cdef real[::1] one_hot  # Infinite at `width` alone: a window on it hides any one group.
    cdef const Screen* screen  # NULL if there is none, or it has left too much in doubt.
    cdef Py_ssize_t n_screened, n_exact  # Searches of a group so far.
    cdef Clock clock

    def __init__(
        self, points, sketches, centres, labels, order, Py_ssize_t group_size, bint group_bounds,
        bounds=None,
    ):
        cdef Py_ssize_t position
        dtype = real_dtype()
        self.points, self.rows = points, rows_of(points)
        self.labels, self.order, self.group_size = labels, order, group_size
        self.n_centres = len(centres)
        self.n_groups = (self.n_centres + group_size - 1) // group_size
        self.width = count_vectors(self.n_groups) * LANES
        self.group_of = (order.argsort() // group_size).astype(np.int32)
        self.chunk_size = rows_in_chunk(points.row_bytes)
        self.widen = 1 + rounding_margin(&self.rows)
        self.narrow = 1 - rounding_margin(&self.rows)

        self.centres = centres.copy()
        self.panels = new_panels(self.n_centres, points.n_columns)
        self.sketched = None if sketches is None else sketches.targets(self.n_centres)
        self.screen = screen_of(self.sketched)
        self.clock = Clock(<PyObject*>None, 0)
        self.pack_centres(0, self.n_centres)
        for position in range(self.n_centres):
            self.sketch_centre(position)
        self.drift = np.zeros(self.n_centres + 2 * LANES, dtype)
        self.group_stride = self.n_groups if group_bounds else 0
        if bounds is None:
            self.upper = np.full(points.n_rows + LANES, np.inf, dtype)
            self.lower = np.zeros(points.n_rows + LANES, dtype)
            self.group_lower = np.zeros(points.n_rows * self.group_stride + self.width, dtype)
            self.travel = np.zeros(self.width, dtype)
        else:
            self.upper, self.lower, self.group_lower, self.travel = map(np.copy, bounds)
        self.separation = np.zeros((self.n_centres, self.width), dtype)
        self.one_hot = np.zeros(2 * self.width, dtype)
        self.one_hot[self.width] = INFINITY

    def snapshot(self):
        """The centres, and the bounds that hold for them. They are views, not copies."""
        bounds = [self.upper, self.lower, self.group_lower, self.travel]
        return np.asarray(self.centres), tuple(map(np.asarray, bounds))

    cdef void pack_centres(self, Py_ssize_t start, Py_ssize_t stop) except *:
        cdef Py_ssize_t n_columns = self.rows.n_columns
        cdef real* panel
        while start < stop:
            spend(&self.clock, LANES * n_columns)
            panel = &self.panels[panel_offset(start, n_columns)]
            pack_targets(
                &self.centres[0, 0], &self.order[start], stop - start, n_columns, panel,
                self.rows.starts != NULL,
            )
            start += LANES

    cdef inline void sketch_centre(self, Py_ssize_t position) noexcept nogil:
        if self.screen != NULL:
            self.screen.place(self.screen.owner, &self.centres[self.order[position], 0], position)

    def move_centres(self, const real[:, ::1] centres):
        """Take new centres. The `assigning` task must then visit every row once."""
        cdef Py_ssize_t group, position
        cdef real furthest
        self.largest_drift = 0
        self.separated = False
        if 2 * self.n_exact > self.n_screened:
            self.screen = NULL
        for group in range(self.n_groups):
            furthest = 0
            for position in range(group * self.group_size, self.group_stop(group)):
                furthest = max(furthest, self.move_centre(position, centres))
            if furthest > 0:
                self.pack_centres(group * self.group_size, self.group_stop(group))
            self.travel[group] = (self.travel[group] + furthest) * (1 + 4 * EPSILON)
            self.largest_drift = max(self.largest_drift, furthest)

    cdef real move_centre(self, Py_ssize_t position, const real[:, ::1] centres) noexcept nogil:
        cdef Py_ssize_t label = self.order[position], n_columns = self.rows.n_columns
        cdef real* old = &self.centres[label, 0]
        cdef const real* new = &centres[label, 0]
        cdef real distance
        self.drift[label] = 0
        if memcmp(old, new, n_columns * sizeof(real)):
            # A move too small to square still counts, so that the centre is packed again.
            distance = <real>sqrt(squared_distance(old, new, n_columns))
            self.drift[label] = distance * self.widen + TINY
            memcpy(old, new, n_columns * sizeof(real))
            self.sketch_centre(position)
        return self.drift[label]

    cdef inline Py_ssize_t group_stop(self, Py_ssize_t group) noexcept nogil:
        return min((group + 1) * self.group_size, self.n_centres)

    cdef void search(
        self, const Rows* rows, const int32_t* batch, int count, Py_ssize_t group, Nearest* nearest
    ) noexcept nogil:
        cdef Py_ssize_t start = group * self.group_size
        find_nearest(rows, batch, count, &self.panels[0], start, self.group_stop(group), nearest)

    cdef inline void search_sketches(
        self, const int32_t* batch, int count, Py_ssize_t group, Found* found
    ) noexcept nogil:
        cdef Py_ssize_t i, start = group * self.group_size
        cdef real unit = self.screen.squared_unit
        cdef Bracket bracket
        self.screen.search(self.screen.owner, batch, count, start, self.group_stop(group), &bracket)
        for i in range(BATCH):
            found.nearest.first[i] = bracket.first[i] * unit
            found.nearest.second[i] = bracket.second[i] * unit
            found.nearest.position[i] = bracket.position[i]
            found.ceiling[i] = bracket.ceiling[i] * unit

    def separate(self, Py_ssize_t start, Py_ssize_t stop):
        """Measure a range of centres against the groups. Cover all centres, or none."""
        cdef Rows centres = Rows(&self.centres[0, 0], NULL, NULL, self.rows.n_columns)
        cdef int32_t batch[PADDING]
        cdef Nearest nearest
        cdef Py_ssize_t group, i, count
        cdef real squared
        self.separated = True
        with nogil:
            while start < stop:
                count = fill_batch(batch, start, stop)
                for group in range(self.n_groups):
                    self.search(&centres, batch, count, group, &nearest)
                    for i in range(count):
                        squared = nearest.first[i]
                        if self.group_of[start + i] == group:
                            squared = nearest.second[i]
                        self.separation[start + i, group] = real_sqrt(squared) * self.narrow
                start += count

    def assigning(self):
        """The native task that relabels rows, and counts its searches of a group."""
        return native_task(self, assign)

    def measuring(self, real[::1] squared):
        """The native task that writes each assigned row's squared distance to its centre."""
        self.squared = squared
        return native_task(self, measure)

    cdef Py_ssize_t visit(self, Py_ssize_t start, Py_ssize_t stop, bint assigning) noexcept nogil:
        cdef Chunk chunk
        chunk.queues = <int32_t*>malloc(self.n_groups * QUEUE * sizeof(int32_t))
        if chunk.queues == NULL:
            return -1
        chunk.stop, chunk.screening = start, False
        chunk.n_searches[False] = chunk.n_searches[True] = 0
        while chunk.stop < stop:
            chunk.start, chunk.stop = chunk.stop, min(chunk.stop + self.chunk_size, stop)
            if assigning:
                self.assign_chunk(&chunk)
            else:
                self.measure_chunk(&chunk)
        free(chunk.queues)
        if assigning and self.screen != NULL:
            shared_add(&self.n_exact, chunk.n_searches[False])
            shared_add(&self.n_screened, chunk.n_searches[True])
        return chunk.n_searches[False] + chunk.n_searches[True] // 2

    cdef void measure_chunk(self, Chunk* chunk) noexcept nogil:
        cdef Py_ssize_t i, n_columns = self.rows.n_columns
        if self.rows.starts == NULL:
            for i in range(chunk.start, chunk.stop):
                self.squared[i] = <real>squared_distance(
                    self.rows.values + i * n_columns, &self.centres[self.labels[i], 0], n_columns
                )
            return
        chunk.n_open = chunk.stop - chunk.start
        for i in range(chunk.n_open):
            chunk.open[i] = chunk.start + i
        self.queue_for_own_group(chunk)
        self.search_queues(chunk, MEASURE)

    cdef void assign_chunk(self, Chunk* chunk) noexcept nogil:
        self.age_bounds(chunk)
        if self.n_groups > 1:
            self.settle_by_group_bounds(chunk)
        if self.screen != NULL:
            self.search_open_rows(chunk, True)
            self.settle_by_row_bounds(chunk)
        self.search_open_rows(chunk, False)

    cdef void search_open_rows(self, Chunk* chunk, bint screening) noexcept nogil:
        chunk.screening = screening
        self.queue_for_own_group(chunk)
        self.search_queues(chunk, OWN_GROUP)
        if self.n_groups > 1:
            self.queue_for_other_groups(chunk)
            self.search_queues(chunk, OTHER_GROUPS)

    cdef void age_bounds(self, Chunk* chunk) noexcept nogil:
        """Loosen the bounds by the centres' drift, and open the rows whose bounds now overlap."""
        cdef real* uppers = &self.upper[0]
        cdef real* lowers = &self.lower[0]
        cdef const real* drift = &self.drift[0]
        cdef const int32_t* labels = &self.labels[0]
        cdef vreal upper, lower, largest_drift = splat(self.largest_drift)
        cdef Py_ssize_t row = chunk.start, stop = chunk.stop, n_open = 0
        cdef unsigned overlap
        while row < stop:
            upper = load(uppers + row) + look_up(drift, self.n_centres, labels + row)
            upper = upper * splat(1 + EPSILON)
            lower = (load(lowers + row) - largest_drift) * splat(1 - EPSILON)
            store_first(uppers + row, upper, stop - row)
            store_first(lowers + row, lower, stop - row)
            overlap = ~less_bits(upper, lower) & first_lanes(stop - row)
            n_open += append_run_where(chunk.open + n_open, row, overlap)
            row += LANES
        chunk.n_open = n_open

    cdef void settle_by_row_bounds(self, Chunk* chunk) noexcept nogil:
        cdef Py_ssize_t i, row, n_open = 0
        for i in range(chunk.n_open):
            row = chunk.open[i]
            chunk.open[n_open] = row
            n_open += not self.upper[row] < self.lower[row]
        chunk.n_open = n_open

    cdef inline void group_bounds(
        self, const int32_t* rows, Py_ssize_t group, bint hide_own, vreal* by_group
    ) noexcept nogil:
        """Bound LANES rows, one in each lane, against LANES groups. Own centres are left out."""
        cdef vreal by_row[LANES]
        cdef vreal travel = load(&self.travel[group])
        cdef Py_ssize_t i, row, label
        for i in range(LANES):
            row = rows[i]
            label = self.labels[row]
            by_row[i] = load(&self.group_lower[row * self.group_stride + group]) - travel
            if self.separated:
                by_row[i] = maximum(
                    by_row[i], load(&self.separation[label, group]) - splat(self.upper[row])
                )
            if hide_own:
                by_row[i] = maximum(
                    by_row[i], load(&self.one_hot[self.width + group - self.group_of[label]])
                )
        transpose(by_row, by_group)

    cdef void settle_by_group_bounds(self, Chunk* chunk) noexcept nogil:
        """Close the open rows that have no group within reach."""
        cdef Py_ssize_t i, j, part, n_open = 0
        cdef int32_t rows[LANES]
        cdef vreal bounds[LANES]
        cdef vreal least
        cdef unsigned doubts
        pad(chunk.open, chunk.n_open)
        for i in range(count_vectors(chunk.n_open)):
            memcpy(rows, chunk.open + i * LANES, sizeof(rows))
            least = splat(INFINITY)
            for part in range(count_vectors(self.n_groups)):
                self.group_bounds(rows, part * LANES, False, bounds)
                for j in range(LANES):
                    if part * LANES + j < self.n_groups:
                        least = minimum(least, bounds[j])
            scatter(&self.lower[0], rows, least)
            doubts = ~less_bits(gather(&self.upper[0], rows), least)
            doubts &= first_lanes(chunk.n_open - i * LANES)
            n_open += append_where(chunk.open + n_open, rows, doubts)
        chunk.n_open = n_open

    cdef void queue_for_own_group(self, Chunk* chunk) noexcept nogil:
        cdef Py_ssize_t i
        if self.n_groups == 1:
            memcpy(chunk.queues, chunk.open, chunk.n_open * sizeof(int32_t))
            chunk.lengths[0] = chunk.n_open
            return
        for i in range(self.n_groups):
            chunk.lengths[i] = 0
        for i in range(chunk.n_open):
            enqueue(chunk, self.group_of[self.labels[chunk.open[i]]], chunk.open[i])

    cdef void queue_for_other_groups(self, Chunk* chunk) noexcept nogil:
        """Queue each open row for the groups within its reach. The rest bound it from below."""
        cdef Py_ssize_t i, j, part, group
        cdef const int32_t* rows
        cdef vreal bounds[LANES]
        cdef vreal reach, least
        cdef unsigned in_use
        pad(chunk.open, chunk.n_open)
        for i in range(count_vectors(chunk.n_open)):
            rows, in_use = chunk.open + i * LANES, first_lanes(chunk.n_open - i * LANES)
            reach, least = gather(&self.upper[0], rows), gather(&self.lower[0], rows)
            for part in range(count_vectors(self.n_groups)):
                self.group_bounds(rows, part * LANES, True, bounds)
                for j in range(min(self.n_groups - part * LANES, <Py_ssize_t>LANES)):
                    group = part * LANES + j
                    least = minimum(least, if_less(reach, bounds[j], bounds[j], splat(INFINITY)))
                    chunk.lengths[group] += append_where(
                        chunk.queues + group * QUEUE + chunk.lengths[group],
                        rows,
                        ~less_bits(reach, bounds[j]) & in_use,
                    )
            scatter(&self.lower[0], rows, least)

    cdef void search_queues(self, Chunk* chunk, Purpose purpose) noexcept nogil:
        cdef Py_ssize_t group, done, length
        cdef int32_t* batch
        cdef Found found
        cdef const real* ceiling = &found.ceiling[0] if chunk.screening else &found.nearest.first[0]
        cdef int i, count
        for group in range(self.n_groups):
            length, chunk.lengths[group] = chunk.lengths[group], 0
            chunk.n_searches[chunk.screening] += length
            pad(chunk.queues + group * QUEUE, length)
            done = 0
            while done < length:
                batch = chunk.queues + group * QUEUE + done
                count = min(length - done, <Py_ssize_t>BATCH)
                if chunk.screening:
                    self.search_sketches(batch, count, group, &found)
                else:
                    self.search(&self.rows, batch, count, group, &found.nearest)
                if purpose == OWN_GROUP:
                    self.restart_rows(chunk, batch, count, group, &found.nearest, ceiling)
                elif purpose == OTHER_GROUPS:
                    self.challenge_rows(chunk, batch, count, group, &found.nearest, ceiling)
                else:
                    for i in range(count):
                        self.squared[batch[i]] = found.nearest.first[i]
                done += BATCH

    cdef inline void restart_rows(
        self, Chunk* chunk, const int32_t* batch, int count, Py_ssize_t group, Nearest* nearest,
        const real* ceiling,
    ) noexcept nogil:
        """Give rows the nearest centre of their own group, and fresh bounds."""
        cdef real upper[BATCH]
        cdef real lower[BATCH]
        cdef Py_ssize_t i, row
        cdef real* uppers = &self.upper[0]
        cdef real* lowers = &self.lower[0]
        cdef int32_t* labels = &self.labels[0]
        cdef const int32_t* order = &self.order[0]
        cdef int32_t label, unchanged
        scaled_roots(ceiling, self.widen, upper)
        scaled_roots(nearest.second, self.narrow, lower)
        for i in range(count):
            row, label = batch[i], order[<int32_t>nearest.position[i]]
            # Writing a label as it was would take its cache line from the thread that sums.
            (&unchanged if labels[row] == label else labels + row)[0] = label
            uppers[row], lowers[row] = upper[i], lower[i]
        if self.n_groups == 1:
            return
        for i in range(count):
            row = batch[i]
            chunk.best[row - chunk.start] = nearest.first[i]
            self.keep_group_bound(row, group, lower[i])

    cdef inline void challenge_rows(
        self, Chunk* chunk, const int32_t* batch, int count, Py_ssize_t group, Nearest* nearest,
        const real* ceiling,
    ) noexcept nogil:
        """Move rows to the nearest centre of another group, if it beats their own."""
        cdef real lower[BATCH]
        cdef real* best
        cdef Py_ssize_t i, row, label
        scaled_roots(nearest.first, self.narrow, lower)
        for i in range(count):
            row = batch[i]
            best = &chunk.best[row - chunk.start]
            if nearest.first[i] <= best[0]:
                label = self.order[<Py_ssize_t>nearest.position[i]]
                if nearest.first[i] < best[0] or label < self.labels[row]:
                    self.bound_group(
                        row, self.group_of[self.labels[row]], real_sqrt(best[0]) * self.narrow
                    )
                    best[0], self.labels[row] = nearest.first[i], label
                    self.upper[row] = real_sqrt(ceiling[i]) * self.widen
                    lower[i] = real_sqrt(nearest.second[i]) * self.narrow
            self.bound_group(row, group, lower[i])

    cdef inline void bound_group(self, Py_ssize_t row, Py_ssize_t group, real bound) noexcept nogil:
        self.lower[row] = min(self.lower[row], bound)
        self.keep_group_bound(row, group, bound)

    cdef inline void keep_group_bound(
        self, Py_ssize_t row, Py_ssize_t group, real bound
    ) noexcept nogil:
        if self.group_stride:
            self.group_lower[row * self.group_stride + group] = bound + self.travel[group]


cdef Py_ssize_t assign(void* assigner, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    return (<Assigner>assigner).visit(start, stop, True)


cdef Py_ssize_t measure(void* assigner, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    return (<Assigner>assigner).visit(start, stop, False)


cdef inline void scaled_roots(const real* squared, real factor, real* out) noexcept nogil:
    cdef int i
    i = 0
    while i < BATCH:
        store(out + i, root(load(squared + i)) * splat(factor))
        i += LANES
