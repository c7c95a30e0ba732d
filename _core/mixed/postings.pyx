"""Distances between sparse rows, through an inverted index of a chunk of the targets.

A column's *postings* are the targets that have it. A row adds its share to those of each of its
columns, so a pair costs only the columns that it has in common. A distance then follows from the
two sizes less twice what is shared; where that cancels, it is summed again from the differences.
Shares are added in column order, so a pair has the same bits whichever of its rows is indexed.
"""

import numpy as np

from cython cimport floating
from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from aligned cimport take_aligned
from distance.elementary cimport magnitude
from distance.real cimport (
    LANES, first_lanes, less_bits, load, maximum, minimum, prefetch, root, splat, store, vreal,
)
from memory cimport take
from mixed.formulas cimport (
    COSINE, COSINE_SIMILARITY, DOT, EUCLIDEAN, MANHATTAN, SQEUCLIDEAN, Formula, measure_sets,
)
from mixed.sparse_rows cimport Row, Rows, measure_directly, row_at, rows_of, share, shared_by

cdef enum:
    MAX_TARGETS = 4096
    # A column that this share of the targets have is stored whole, and added in vectors.
    DENSE_SHARE = 4
    STRIP = 8  # Vectors of sums that stay in registers while dense columns pass.
    BATCH = 128  # Columns of a row that are looked up, and fetched, before any is added.
    MIN_SLOTS = 8192
    FEW_COLUMNS = 1 << 17  # A slot for each of so many takes 0.1 ms to set up.

cdef uint32_t TAKEN = 0x80000000U
# A distance this much smaller than the sizes that it came from has lost 12 of its 53 bits.
cdef double CANCELLED = 2.0 ** -12
# Below this, squares may have underflowed.
cdef double TINY = 2.0 ** -900


cdef struct Measure:
    Formula formula
    double n_places
    bint exact  # All sums are of small integers, so nothing cancels.


cdef struct Match:
    # A row's value in a column, and that column's postings.
    double value
    uint32_t start
    uint32_t count


cdef class Index:
    """The postings of `items[start:stop]`. Any number of threads may measure against them."""

    cdef list owned
    cdef Rows targets
    cdef Py_ssize_t width  # The number of targets, rounded up to whole vectors.
    cdef double* sizes
    # A column's slot is its number, unless there are many more columns than entries. Then `keys`
    # is a hash table of the columns, each with its top bit set.
    cdef uint32_t* keys
    cdef uint32_t n_slots
    cdef uint32_t* starts
    cdef double* values
    cdef uint16_t* positions

    def __init__(self, items, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t n_columns):
        self.owned = [items]
        self.targets = rows_of(items, start, stop)
        cdef Py_ssize_t n_entries = self.targets.starts[stop - start] - self.targets.starts[0]
        if stop - start > MAX_TARGETS or n_entries >= 2 ** 29 or n_columns < 0:
            raise ValueError(
                f"{stop - start} sparse rows hold {n_entries:,} values, and the limit for a chunk "
                "of rows is 2**29. Drop columns, or pass dense arrays."
            )
        self.width = (stop - start + LANES - 1) // LANES * LANES
        self.n_slots = MIN_SLOTS
        while self.n_slots < 2 * n_entries:
            self.n_slots *= 2
        if n_columns <= max(4 * <int64_t>self.n_slots, <int64_t>FEW_COLUMNS):
            self.n_slots = min(n_columns, 2 ** 31 - 1)
        else:
            self.keys = <uint32_t*>take(self.owned, self.n_slots * sizeof(uint32_t))
        self.sizes = <double*>take(self.owned, self.width * sizeof(double))
        self.starts = <uint32_t*>take(self.owned, (self.n_slots + <size_t>2) * sizeof(uint32_t))
        if self.keys == NULL and 0 < n_entries == (stop - start) * n_columns:
            self.values = <double*>take_aligned(self.owned, n_columns * self.width * sizeof(double))
            with nogil:
                self.post_whole_rows()
            return
        cdef list scratch = []
        cdef uint16_t* counts = <uint16_t*>take(scratch, (self.n_slots + 1) * sizeof(uint16_t))
        with nogil:
            n_entries = self.lay_out()
        self.values = <double*>take_aligned(self.owned, n_entries * sizeof(double))
        self.positions = <uint16_t*>take(self.owned, n_entries * sizeof(uint16_t))
        with nogil:
            self.post(counts)

    cdef inline uint32_t slot_of(self, uint32_t column) noexcept nogil:
        """The column's slot, or else an empty one."""
        if self.keys == NULL:
            return min(column, self.n_slots)
        cdef uint32_t slot = (column * <uint64_t>0x9E3779B97F4A7C15ULL >> 32) & (self.n_slots - 1)
        while self.keys[slot] != 0 and self.keys[slot] != column | TAKEN:
            slot = (slot + 1) & (self.n_slots - 1)
        return slot

    cdef Py_ssize_t lay_out(self) noexcept nogil:
        """Give each column its room, and return the total. A dense column has `width` places."""
        cdef Py_ssize_t entry
        cdef uint32_t slot, count, total = 0, width = self.width
        for entry in range(self.targets.starts[0], self.targets.starts[self.targets.count]):
            slot = self.slot_of(self.targets.columns[entry])
            if self.keys != NULL:
                self.keys[slot] = <uint32_t>self.targets.columns[entry] | TAKEN
            self.starts[slot] += 1
        for slot in range(self.n_slots + 2):
            count, self.starts[slot] = self.starts[slot], total
            total += width if count * DENSE_SHARE >= width else count
        return total

    cdef void post(self, uint16_t* counts) noexcept nogil:
        cdef Py_ssize_t target, entry
        cdef uint32_t slot, place
        cdef Row row
        for target in range(self.targets.count):
            row = row_at(&self.targets, target)
            self.sizes[target] = row.size
            for entry in range(row.count):
                slot = self.slot_of(row.columns[entry])
                place = self.starts[slot]
                if self.starts[slot + 1] - place == self.width:
                    place += target
                else:
                    place += counts[slot]
                    counts[slot] += 1
                    self.positions[place] = target
                self.values[place] = row.values[entry]

    cdef void post_whole_rows(self) noexcept nogil:
        """Every target has every column, so the postings are their transpose."""
        cdef Py_ssize_t target, column, n_columns = self.n_slots, width = self.width
        cdef const double* rows = self.targets.values + self.targets.starts[0]
        for target in range(self.targets.count):
            self.sizes[target] = self.targets.sizes[target]
        for column in range(n_columns + 2):
            self.starts[column] = min(column, n_columns) * width
        for column in range(n_columns):
            for target in range(self.targets.count):
                self.values[column * width + target] = rows[target * n_columns + column]

    def fill(
        self, int formula, double n_places, bint exact, items, Py_ssize_t start, Py_ssize_t stop,
        out, Py_ssize_t first,
    ):
        """Measure `items[start:stop]` against the targets from `first` on. Any strides will do."""
        cdef Rows rows = rows_of(items, start, stop)
        cdef Measure measure = Measure(<Formula>formula, n_places, exact)
        if out.shape[0] != rows.count or not 0 <= first <= self.targets.count - out.shape[1]:
            raise ValueError("The rows, the targets and the block do not fit each other.")
        if out.itemsize == 4:
            fill_block[float](self, &measure, &rows, out, first)
        else:
            fill_block[double](self, &measure, &rows, out, first)

    cdef inline Py_ssize_t look_up(
        self, const double* values, const int32_t* columns, Py_ssize_t count, Match* matches
    ) noexcept nogil:
        """List the columns that have postings."""
        cdef Py_ssize_t entry, n_matches = 0
        cdef uint32_t slot, start, length
        for entry in range(count):
            slot = self.slot_of(columns[entry])
            start = self.starts[slot]
            length = self.starts[slot + 1] - start
            prefetch(self.values + start)
            prefetch(self.positions + (0 if length == self.width else start))
            matches[n_matches] = Match(values[entry], start, length)
            n_matches += length != 0
        return n_matches

    cdef inline void add_shares(self, Row row, bint overlap, double* shared) noexcept nogil:
        cdef Match matches[BATCH]
        cdef Match match
        cdef Py_ssize_t i, n_dense, n_matches, place, first = 0
        cdef const double* values = self.values
        cdef const uint16_t* positions = self.positions
        while first < row.count:
            i, n_matches = 0, self.look_up(
                row.values + first, row.columns + first,
                min(row.count - first, <Py_ssize_t>BATCH), matches,
            )
            while i < n_matches:
                n_dense = 0
                while i + n_dense < n_matches and matches[i + n_dense].count == self.width:
                    n_dense += 1
                if n_dense:
                    add_dense(matches + i, n_dense, values, self.width, overlap, shared)
                    i += n_dense
                    continue
                match = matches[i]
                for place in range(match.start, <Py_ssize_t>match.start + match.count):
                    shared[positions[place]] += share(match.value, values[place], overlap)
                i += 1
            first += BATCH


cdef void fill_block(
    Index index, const Measure* measure, const Rows* rows, floating[:, :] out, Py_ssize_t first
) noexcept:
    cdef double sums[MAX_TARGETS]
    cdef floating* line
    cdef Py_ssize_t i, j
    cdef Row row
    with nogil:
        for i in range(rows.count):
            row = row_at(rows, i)
            memset(sums, 0, index.width * sizeof(double))
            if measure.formula == MANHATTAN:
                index.add_shares(row, True, sums)
            else:
                index.add_shares(row, False, sums)
            finish(measure, row, &index.targets, index.sizes, sums)
            if out.strides[1] == sizeof(floating):
                line = &out[i, 0]
                for j in range(out.shape[1]):
                    line[j] = <floating>sums[first + j]
            else:
                for j in range(out.shape[1]):
                    out[i, j] = <floating>sums[first + j]


cdef inline void add_dense(
    const Match* matches, Py_ssize_t count, const double* values, Py_ssize_t width, bint overlap,
    double* shared,
) noexcept nogil:
    cdef Py_ssize_t first = 0
    while first + STRIP * LANES <= width:
        add_strip(matches, count, values + first, STRIP, overlap, shared + first)
        first += STRIP * LANES
    if first + STRIP // 2 * LANES <= width:
        add_strip(matches, count, values + first, STRIP // 2, overlap, shared + first)
        first += STRIP // 2 * LANES
    if first + STRIP // 4 * LANES <= width:
        add_strip(matches, count, values + first, STRIP // 4, overlap, shared + first)
        first += STRIP // 4 * LANES
    if first < width:
        add_strip(matches, count, values + first, 1, overlap, shared + first)


cdef inline void add_strip(
    const Match* matches, Py_ssize_t count, const double* values, int n_vectors, bint overlap,
    double* shared,
) noexcept nogil:
    cdef vreal sums[STRIP]
    cdef vreal x, y
    cdef Py_ssize_t i, j
    for j in range(n_vectors):
        sums[j] = load(shared + j * LANES)
    for i in range(count):
        x = splat(matches[i].value)
        for j in range(n_vectors):
            y = load(values + matches[i].start + j * LANES)
            if overlap:
                sums[j] += magnitude(
                    maximum(minimum(y, maximum(x, splat(0))), minimum(x, splat(0)))
                )
            else:
                sums[j] += x * y
    for j in range(n_vectors):
        store(shared + j * LANES, sums[j])


cdef inline void finish(
    const Measure* measure, Row row, const Rows* targets, const double* target_sizes, double* sums
) noexcept nogil:
    """Turn what a row shares with each target into the measure. Both arrays hold whole vectors."""
    cdef Formula formula = measure.formula
    cdef Py_ssize_t lane, first = 0
    cdef vreal shared, sizes, result
    cdef unsigned doubtful
    cdef bint exact = measure.exact
    while first < targets.count and formula != DOT:
        shared, sizes = load(sums + first), splat(row.size) + load(target_sizes + first)
        result, doubtful = sizes - (shared + shared), 0
        if formula == COSINE_SIMILARITY:
            result = maximum(minimum(shared, splat(1)), splat(-1))
        elif formula == COSINE:
            result = minimum(splat(1) - shared, sizes)  # Two rows of zeros are equal.
            doubtful = less_bits(result, splat(CANCELLED))
        elif formula == EUCLIDEAN or formula == SQEUCLIDEAN or formula == MANHATTAN:
            if not exact:  # Written so that NaN, from sizes that overflowed, is doubtful.
                doubtful = ~less_bits(sizes * splat(CANCELLED) + splat(TINY), result)
            if formula == EUCLIDEAN:
                result = root(result)
        else:
            result = measure_sets(
                formula, result, splat(row.size), load(target_sizes + first), measure.n_places
            )
        store(sums + first, result)
        if doubtful & first_lanes(LANES):
            for lane in range(min(targets.count - first, <Py_ssize_t>LANES)):
                if doubtful >> lane & 1:
                    sums[first + lane] = measure_directly(
                        formula, row, row_at(targets, first + lane)
                    )
        first += LANES


def paired(int formula, double n_places, a, b, double[::1] out):
    """Measure each row of `a` against the row of `b` in its place."""
    cdef Rows rows = rows_of(a, 0, out.shape[0]), others = rows_of(b, 0, out.shape[0])
    cdef Measure measure = Measure(<Formula>formula, n_places, False)
    cdef double sums[LANES]
    cdef double sizes[LANES]
    cdef Rows other = others
    cdef Py_ssize_t i
    other.count = 1
    with nogil:
        for i in range(rows.count):
            other.starts, other.sizes = others.starts + i, others.sizes + i
            store(sizes, splat(other.sizes[0]))
            store(sums, splat(shared_by(row_at(&rows, i), row_at(&other, 0), formula == MANHATTAN)))
            finish(&measure, row_at(&rows, i), &other, sizes, sums)
            out[i] = sums[0]


def find_sizes(int formula, items, double[::1] sizes):
    """Write each row's sum of squares, or of magnitudes. Say whether all sums of them are exact."""
    cdef Rows rows = rows_of(items, 0, sizes.shape[0])
    cdef Py_ssize_t i, entry
    cdef bint exact = True
    cdef Row row
    with nogil:
        for i in range(rows.count):
            row = row_at(&rows, i)
            sizes[i] = size_of(row, formula == MANHATTAN)
            exact &= sizes[i] < 2.0 ** 50
            for entry in range(row.count if exact else 0):
                exact &= row.values[entry] == <int64_t>row.values[entry]
    return exact


cdef inline double size_of(Row row, bint overlap) noexcept nogil:
    """Four sums are in flight, whatever the width of a vector."""
    cdef double sums[4]
    cdef double value
    cdef Py_ssize_t i, j
    sums[0] = sums[1] = sums[2] = sums[3] = 0
    for i in range(row.count // 4):
        for j in range(4):
            value = row.values[4 * i + j]
            sums[j] += fabs(value) if overlap else value * value
    value = (sums[0] + sums[1]) + (sums[2] + sums[3])
    for i in range(row.count - row.count % 4, row.count):
        value += share(row.values[i], row.values[i], overlap)
    return value


def normalize(items, double[::1] sizes):
    """The values of the rows at unit length. Their sizes become 1, or 0 for rows of zeros."""
    cdef Rows rows = rows_of(items, 0, sizes.shape[0])
    result = np.empty_like(items.values)
    cdef double[::1] out = result
    cdef Py_ssize_t i, entry
    cdef double scale, total, value
    cdef Row row
    with nogil:
        for i in range(rows.count):
            row, scale = row_at(&rows, i), 1
            total = row.size
            if not TINY < total < 1 / TINY:
                scale, total = 2.0 ** -600 if total > 1 else 2.0 ** 600, 0
                for entry in range(row.count):
                    value = row.values[entry] * scale
                    total += value * value
            sizes[i] = total > 0
            total = sqrt(total) if total else 1
            for entry in range(row.count):
                out[rows.starts[i] + entry] = row.values[entry] * scale / total
    return result


def compress(const floating[:, ::1] dense):
    """The values, columns and starts of a matrix's entries that are not zero."""
    cdef Py_ssize_t i, j, count = 0
    with nogil:
        for i in range(dense.shape[0]):
            for j in range(dense.shape[1]):
                count += dense[i, j] != 0
    if count == dense.shape[0] * dense.shape[1]:
        return (
            np.asarray(dense, np.float64).reshape(-1),
            np.tile(np.arange(dense.shape[1], dtype=np.int32), dense.shape[0]),
            np.arange(dense.shape[0] + 1, dtype=np.int64) * dense.shape[1],
        )
    # One more place takes the zeros that follow the last entry.
    cdef double[::1] values = np.empty(count + 1)
    cdef int32_t[::1] columns = np.empty(count + 1, np.int32)
    cdef int64_t[::1] starts = np.zeros(dense.shape[0] + 1, np.int64)
    cdef Py_ssize_t place = 0
    with nogil:
        for i in range(dense.shape[0]):
            for j in range(dense.shape[1]):
                values[place], columns[place] = dense[i, j], j
                place = min(place + (dense[i, j] != 0), count)
            starts[i + 1] = place
    return values.base[:count], columns.base[:count], starts.base
