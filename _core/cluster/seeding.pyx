"""Greedy k-means++ (Arthur and Vassilvitskii, 2007).

Each round draws a few candidates, each row with the chance of its potential: its weight times its
squared distance to the nearest seed. The candidate that lowers the total potential most becomes a
seed. One pass of the tile tries all candidates, and skips the rows that are less than half as far
from their seed as it is from any candidate.

With a screen, the pass runs on the rows' sketches, which bracket each candidate's gain. It is
repeated with exact distances only if the brackets leave the winner in doubt.
"""

cimport cython
from libc.stdint cimport int32_t, uint16_t

from cluster.screen cimport TAKER_BITS, Claims, Screen, screen_of
from distance.appending cimport append_run_where
from distance.panels cimport (
    Rows, count_vectors, find_norms, new_panels, pack, panel_offset, rows_of,
)
from distance.real cimport (
    LANES, first_lanes, less_bits, load, look_up, maximum, real, real_dtype,
    splat, store, vreal,
)
from distance.tile cimport BATCH, PADDING, Nearest, find_nearest, pad, rounding_margin, tile
from task cimport native_task

import numpy as np

cdef enum:
    CHUNK = 256

CHUNK_SIZE = CHUNK

cdef extern from *:
    # A screened winner leads by more than exact gains are rounded, or small ones underflow.
    const double CLEAR_LEAD "1.0002"
    const double LEAST_LEAD "1e-9"


@cython.final
cdef class Seeder:
    """The state of one seeding. Row `first` is the only candidate of the first round."""

    cdef object points, sketched
    cdef Rows rows
    cdef Py_ssize_t n_rows, n_seeds, n_candidates, winner, block_size
    cdef const double[::1] weights
    cdef int32_t[::1] seeds, labels, candidates
    cdef real[::1] panels
    cdef real[::1] squared  # From each row to its nearest seed.
    cdef real[::1] safe  # By seed: no candidate can take a row whose `squared` is below this.
    cdef uint16_t[::1] takers  # By row: the bits of the candidates that may take it.
    cdef double[::1] potentials  # By chunk.
    cdef double[:, ::1] gains  # By block of rows and candidate: the potential it would take off.
    cdef double[:, ::1] most_gains  # While screening, upper bounds; `gains` are then lower ones.
    cdef const Screen* screen
    cdef public bint screening

    def __init__(self, points, sketches, weights, labels, n_seeds, n_candidates, first, block_size):
        """`labels` is zeros, with a batch to spare. It will hold each row's nearest seed."""
        self.points, self.rows, self.n_rows = points, rows_of(points), points.n_rows
        self.weights, self.labels, self.n_candidates = weights, labels, n_candidates
        self.seeds = np.zeros(n_seeds + PADDING, np.int32)
        self.candidates = np.full(n_candidates, first, np.int32)
        self.panels = new_panels(n_candidates, points.n_columns)
        self.squared = np.full(self.n_rows + LANES, np.inf, real_dtype())
        self.safe = np.zeros(n_seeds + 2 * LANES, real_dtype())
        self.takers = np.ones(self.n_rows, np.uint16)
        self.potentials = np.zeros(count_blocks(self.n_rows, CHUNK))
        self.block_size = block_size
        self.gains = np.zeros((count_blocks(self.n_rows, block_size), n_candidates))
        self.most_gains = np.zeros_like(self.gains)
        self.sketched = None if sketches is None else sketches.targets(n_candidates)
        self.screen = screen_of(self.sketched)
        self.pack_candidates()

    cdef inline double weight(self, Py_ssize_t row) noexcept nogil:
        return 1 if self.weights is None else self.weights[row]

    def draw(self, const double[::1] uniform):
        """Turn one number in [0, 1) for each candidate into a row."""
        cdef double total = 0
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.potentials.shape[0]):
                total += self.potentials[i]
            for i in range(self.n_candidates):
                self.candidates[i] = self.row_at(uniform[i] * total)
            self.pack_candidates()
            self.find_safe_radii()

    cdef void pack_candidates(self) noexcept nogil:
        cdef const real* row
        cdef Py_ssize_t i
        for i in range(self.n_candidates):
            pack(&self.rows, self.candidates[i], &self.panels[0], i)
            if self.screen != NULL:
                row = self.rows.values + self.candidates[i] * self.rows.n_columns
                self.screen.place(self.screen.owner, row, i)
        if self.rows.starts != NULL:
            for i in range(count_vectors(self.n_candidates)):
                find_norms(self.panel_of(i * LANES), self.rows.n_columns)

    cdef Py_ssize_t row_at(self, double potential) noexcept nogil:
        """The row at which the running potential passes a value. Rounding never picks a zero."""
        cdef Py_ssize_t i, chunk = 0, row = self.seeds[0]
        cdef double share
        for i in range(self.potentials.shape[0]):
            if self.potentials[i] > 0:
                chunk = i
                potential -= self.potentials[i]
                if potential < 0:
                    break
        potential += self.potentials[chunk]
        for i in range(chunk * CHUNK, min((chunk + 1) * CHUNK, self.n_rows)):
            share = self.weight(i) * self.squared[i]
            if share > 0:
                row = i
                potential -= share
                if potential < 0:
                    break
        return row

    cdef void find_safe_radii(self) noexcept nogil:
        cdef real quarter = (1 - 4 * rounding_margin(&self.rows)) / 4
        cdef Nearest nearest
        cdef Py_ssize_t start, i, count
        start = 0
        while start < self.n_seeds:
            count = min(self.n_seeds - start, <Py_ssize_t>BATCH)
            find_nearest(
                &self.rows, &self.seeds[start], count, &self.panels[0], 0, self.n_candidates,
                &nearest,
            )
            for i in range(count):
                self.safe[start + i] = nearest.first[i] * quarter
            start += BATCH

    def trying(self):
        """The native task that tries the candidates on whole blocks, and counts rows measured."""
        return native_task(self, try_candidates)

    cdef Py_ssize_t try_candidates(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef int32_t exposed[CHUNK + PADDING]
        cdef Py_ssize_t n_exposed, n_tried = 0
        while start < stop:
            n_exposed = self.list_exposed(start, min(start + CHUNK, stop), exposed)
            if self.screening:
                self.screen_rows(exposed, n_exposed, start // self.block_size)
            else:
                self.try_rows(exposed, n_exposed, start // self.block_size)
            n_tried += n_exposed
            start += CHUNK
        return n_tried

    cdef Py_ssize_t list_exposed(
        self, Py_ssize_t start, Py_ssize_t stop, int32_t* exposed
    ) noexcept nogil:
        cdef Py_ssize_t i, row, n_exposed = 0
        cdef vreal safe
        cdef unsigned beyond
        for row in range(start, stop):
            self.takers[row] = 0
        for i in range(count_vectors(stop - start)):
            row = start + i * LANES
            safe = look_up(&self.safe[0], self.n_seeds, &self.labels[row])
            beyond = less_bits(safe, load(&self.squared[row])) & first_lanes(stop - row)
            n_exposed += append_run_where(exposed + n_exposed, row, beyond)
        pad(exposed, n_exposed)
        return n_exposed

    cdef void screen_rows(
        self, const int32_t* exposed, Py_ssize_t n_exposed, Py_ssize_t block
    ) noexcept nogil:
        cdef float weights[CHUNK + BATCH]
        cdef float squared[CHUNK + BATCH]
        cdef real factor = 1 / self.screen.squared_unit
        cdef Py_ssize_t i
        for i in range(n_exposed + BATCH):
            weights[i], squared[i] = self.weight(exposed[i]), self.squared[exposed[i]] * factor
        cdef Claims claims = Claims(
            n_exposed, exposed, &weights[0], &squared[0], &self.takers[0], &self.gains[block, 0],
            &self.most_gains[block, 0],
        )
        self.screen.claim(self.screen.owner, &claims)

    cdef void try_rows(
        self, const int32_t* exposed, Py_ssize_t n_exposed, Py_ssize_t block
    ) noexcept nogil:
        cdef real gain[LANES]
        cdef Py_ssize_t lane, first = 0
        while first < self.n_candidates:
            self.try_panel(first, exposed, n_exposed, gain)
            for lane in range(min(self.n_candidates - first, <Py_ssize_t>LANES)):
                self.gains[block, first + lane] += gain[lane]
            first += LANES

    cdef inline real* panel_of(self, Py_ssize_t candidate) noexcept nogil:
        return &self.panels[panel_offset(candidate - candidate % LANES, self.rows.n_columns)]

    cdef void try_panel(
        self, Py_ssize_t first, const int32_t* exposed, Py_ssize_t n_exposed, real* gains
    ) noexcept nogil:
        cdef const real* panel = self.panel_of(first)
        cdef vreal distances[BATCH]
        cdef vreal now, gain = splat(0)
        cdef Py_ssize_t done, i, count, row
        done = 0
        while done < n_exposed:
            count = min(n_exposed - done, <Py_ssize_t>BATCH)
            tile(&self.rows, exposed + done, count, panel, LANES, distances)
            for i in range(count):
                row = exposed[done + i]
                now = splat(self.squared[row])
                self.takers[row] |= less_bits(distances[i], now) << <size_t>first % TAKER_BITS
                gain = gain + splat(<real>self.weight(row)) * maximum(now - distances[i], splat(0))
            done += BATCH
        store(gains, gain)

    def judge(self):
        """Find the best of the candidates tried, and say whether it is beyond doubt."""
        cdef Py_ssize_t candidate
        cdef double gain, best = -1, rival = -1
        for candidate in range(self.n_candidates):
            gain = drain(self.gains, candidate)
            if gain > best:
                best, self.winner = gain, candidate
        if not self.screening:
            return True
        for candidate in range(self.n_candidates):
            gain = drain(self.most_gains, candidate)
            if self.candidates[candidate] != self.candidates[self.winner]:
                rival = max(rival, gain)
        return best > rival * CLEAR_LEAD + LEAST_LEAD

    def accept(self):
        """Make the best candidate the next seed, and give its row. `taking` must then follow."""
        self.seeds[self.n_seeds] = self.candidates[self.winner]
        self.n_seeds += 1
        return self.candidates[self.winner]

    def taking(self):
        """The native task that hands the newest seed the rows of whole chunks that it takes."""
        return native_task(self, take_rows)

    cdef void take_rows(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t end
        while start < stop:
            end = min(start + CHUNK, stop)
            if self.take_from_chunk(start, end):
                self.potentials[start // CHUNK] = self.potential(start, end)
            start = end

    cdef bint take_from_chunk(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef int32_t taken[CHUNK + PADDING]
        cdef vreal distances[BATCH]
        cdef Py_ssize_t row, done, i, count, n_taken = 0, lane = self.winner % LANES
        cdef int bit = self.winner % TAKER_BITS
        cdef uint16_t any_takers = 0
        cdef real squared
        for row in range(start, stop):
            any_takers |= self.takers[row]
        if not any_takers >> bit & 1:
            return False
        for row in range(start, stop):
            taken[n_taken] = row
            n_taken += self.takers[row] >> bit & 1
        pad(taken, n_taken)
        done = 0
        while done < n_taken:
            count = min(n_taken - done, <Py_ssize_t>BATCH)
            tile(&self.rows, taken + done, count, self.panel_of(self.winner), LANES, distances)
            for i in range(count):
                row, squared = taken[done + i], (<real*>&distances[i])[lane]
                if squared < self.squared[row]:  # Its bit says only that it may.
                    self.squared[row], self.labels[row] = squared, self.n_seeds - 1
            done += BATCH
        return True

    cdef double potential(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef double[8] sums = [0, 0, 0, 0, 0, 0, 0, 0]
        cdef double total = 0
        cdef Py_ssize_t row, i, whole = stop - (stop - start) % 8
        for row in range(start, whole, 8):
            for i in range(8):
                sums[i] += self.weight(row + i) * self.squared[row + i]
        for row in range(whole, stop):
            total += self.weight(row) * self.squared[row]
        for i in range(8):
            total += sums[i]
        return total


cdef double drain(double[:, ::1] gains, Py_ssize_t candidate) noexcept:
    """Add up a candidate's gains, and clear them."""
    cdef double total = 0
    cdef Py_ssize_t block
    for block in range(gains.shape[0]):
        total += gains[block, candidate]
        gains[block, candidate] = 0
    return total


cdef Py_ssize_t count_blocks(Py_ssize_t n_rows, Py_ssize_t size) noexcept:
    return (n_rows + size - 1) // size


cdef Py_ssize_t try_candidates(void* seeder, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    return (<Seeder>seeder).try_candidates(start, stop)


cdef Py_ssize_t take_rows(void* seeder, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    (<Seeder>seeder).take_rows(start, stop)
    return 0
