"""Searching without a tree: a block of queries meets every target, a chunk at a time.

Any metric's blocks of distances can be read. Euclidean distances are measured here, the cheapest
way that applies: very few queries take single pairs (`shortlist.pxd`); many are first sifted by
8-bit codes (`codes.pxd`), which leave a few single pairs; and the tile takes the rest.
"""

from cython cimport final
from libc.stdint cimport int16_t, int32_t, int64_t

from aligned cimport CACHE_LINE, take_aligned
from bits cimport count_bits, lowest_bit
from distance.across cimport MAX_HEIGHT, TILE_WIDTH, add_tile, tile_height
from distance.panels cimport count_vectors, pack_panel, panel_offset
from distance.real cimport (
    INFINITY, LANES, TINY, first_lanes, less_bits, load, real, splat, store, vreal,
)
from distance.steps cimport SQUARES, Sums
from distance.sweeps cimport Block
from memory cimport address, take
from neighbors.best cimport Best, new_lists, write_list
from neighbors.codes cimport (
    CHUNK, CODE_ROWS, Codes, Reach, bits_in_reach, encode, multiply_codes, new_codes, raise_codes,
    set_limit,
)
from neighbors.lanes cimport fetch_ahead
from neighbors.norm cimport GROUP, bits_within, norm_named, summing_margin, total_limit
from neighbors.shortlist cimport (
    Shortlist, consider, finish, loose_total, loose_totals, settle, tighten,
)
from neighbors.sink cimport Sink, keep

cdef enum:
    BAND = 48  # Queries that are sifted together: a multiple of CODE_ROWS and of a tile's height.
    LONGEST_REST = 15  # The chunks that go unsifted after several that sifting did not help.


cdef inline unsigned chunk_bits(Py_ssize_t count) noexcept nogil:
    return 0xFFFFFFFFu >> (CHUNK - count)


cdef inline unsigned near_lanes(const Sink* sink, Py_ssize_t row, vreal totals) noexcept nogil:
    return ~less_bits(splat(sink.limits[row - sink.start]), totals)


cdef class Scan:
    """The search for the queries from `start` to `stop`, which one thread feeds with targets.

    It keeps the `k` nearest or, if `k` is 0, writes those within `radius` to `pairs`: arrays for
    queries, targets and distances, with room for every pair of one call.
    """

    cdef Sink sink
    cdef list owned

    def __init__(
        self, str norm_name, Py_ssize_t start, Py_ssize_t stop, bint skip_own, Py_ssize_t k,
        real radius, pairs,
    ):
        cdef Sink* sink = &self.sink
        cdef Py_ssize_t i
        self.owned = [pairs]
        sink.norm, sink.radius, sink.skip_own = norm_named(norm_name), radius, skip_own
        sink.start, sink.stop = start, stop
        sink.limits = <real*>take(self.owned, (stop - start) * sizeof(real))
        for i in range(stop - start):
            sink.limits[i] = total_limit(sink.norm, radius)
        if k:
            sink.lists = new_lists(self.owned, stop - start, k)
        else:
            sink.sources, sink.targets = <int32_t*>address(pairs[0]), <int32_t*>address(pairs[1])
            sink.distances = <real*>address(pairs[2])

    def write(self, real[:, ::1] distances, int64_t[:, ::1] indices):
        """Write the lists, with a row for each query of the block."""
        cdef Py_ssize_t i
        with nogil:
            for i in range(distances.shape[0]):
                write_list(self.sink.lists + i, &distances[i, 0], &indices[i, 0])

    def read_block(self, real[:, ::1] block, Py_ssize_t first, Py_ssize_t stop):
        """Take distances to the targets from `first` to `stop`, and give the number of pairs.

        The block's width is a multiple of LANES. NaN counts as infinity.
        """
        cdef Sink* sink = &self.sink
        cdef int32_t targets[LANES]
        cdef Py_ssize_t row, vector, lane, target
        cdef real* values
        cdef unsigned bits
        sink.n_pairs = 0
        with nogil:
            for row in range(sink.start, sink.stop):
                for vector in range(count_vectors(stop - first)):
                    values = &block[row - sink.start, vector * LANES]
                    target = first + vector * LANES
                    bits = near_lanes(sink, row, load(values)) & first_lanes(stop - target)
                    if bits:
                        for lane in range(LANES):
                            targets[lane] = target + lane
                            # Adding zero drops the sign of -0, as lists compare bits for a tie.
                            values[lane] = min(INFINITY, values[lane]) + <real>0
                        keep(sink, row, values, bits, targets)
        return sink.n_pairs


@final
cdef class EuclideanScan(Scan):
    """A scan that measures for itself. It is safe on targets that are not finite."""

    cdef Shortlist shortlist
    # The chunk of targets.
    cdef int32_t numbers[CHUNK]
    cdef Py_ssize_t count
    cdef real* panels
    cdef bint packed
    # Sifting. `codes` is NULL without it.
    cdef Codes* codes
    cdef int32_t* raised
    cdef int16_t* products
    cdef Reach* reaches
    cdef unsigned masks[BAND]  # For each query of the band, a bit for each target that is left.
    cdef Py_ssize_t rest, next_rest
    # What is still to be fetched of the next chunk, and how much at a time.
    cdef const char* ahead
    cdef const char* ahead_end
    cdef Py_ssize_t ahead_step
    # Whether a target was not finite, or so large that totals overflow.
    cdef readonly bint out_of_range

    def prepare(self, const real[:, ::1] queries, const real[:, ::1] targets, centre):
        """Codes are taken round `centre`, or not at all if it is None."""
        cdef Shortlist* pairs = &self.shortlist
        cdef Py_ssize_t count = self.sink.stop - self.sink.start, n_columns = queries.shape[1]
        cdef Py_ssize_t k = 0 if self.sink.lists == NULL else self.sink.lists.k
        cdef Py_ssize_t n_values = panel_offset(CHUNK + 2 * GROUP, n_columns)
        self.owned += [queries, targets, centre]
        pairs.queries, pairs.targets = &queries[0, 0], &targets[0, 0]
        pairs.n_columns, pairs.margin = n_columns, summing_margin(n_columns)
        self.panels = <real*>take_aligned(self.owned, n_values * sizeof(real))
        pairs.panels = self.panels + panel_offset(CHUNK, n_columns)
        if count >= tile_height(SQUARES) and centre is None:
            return
        pairs.room = 4 * count * k + 4 * GROUP
        pairs.rows = <int32_t*>take(self.owned, pairs.room * (8 + sizeof(real)))
        pairs.others = pairs.rows + pairs.room
        pairs.floors = <real*>(pairs.others + pairs.room)
        if k:
            pairs.leaders = new_lists(self.owned, count, k)
        if count >= tile_height(SQUARES):
            self.encode_queries(new_codes(self.owned, <real*>address(centre), n_columns))

    cdef encode_queries(self, Codes* codes):
        cdef Py_ssize_t i, n_steps = codes.n_segments * codes.n_steps, start = self.sink.start
        cdef Py_ssize_t count = self.sink.stop - start, room = count + CODE_ROWS
        cdef Py_ssize_t n_lines = CHUNK * codes.n_columns * sizeof(real) // CACHE_LINE
        self.codes = codes
        self.raised = <int32_t*>take(self.owned, room * n_steps * sizeof(int32_t))
        self.products = <int16_t*>take_aligned(self.owned, codes.n_segments * CODE_ROWS * CHUNK * 2)
        self.reaches = <Reach*>take(self.owned, room * sizeof(Reach))
        self.ahead_step = n_lines * CODE_ROWS // (count * codes.n_segments) + 1
        with nogil:
            for i in range(count):
                if i % CHUNK == 0:
                    self.take_chunk(start + i, self.sink.stop)
                    encode(codes, self.shortlist.queries, self.numbers, self.count)
                self.reaches[i] = raise_codes(
                    codes, i % CHUNK, self.raised + (i - i % CODE_ROWS) * n_steps + i % CODE_ROWS
                )
                self.update_reach(start + i)

    def measure(self, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t most_pairs):
        """Go through the targets from `first` to `stop`. Give the next, and the number of pairs.

        A search by radius ends early after the chunk that brings the pairs to `most_pairs`.
        """
        cdef Sink* sink = &self.sink
        sink.n_pairs = 0
        with nogil:
            while first < stop:
                self.take_chunk(first, stop)
                if sink.stop - sink.start < tile_height(SQUARES):
                    self.measure_singly()
                elif self.codes != NULL and not self.rest:
                    self.measure_coded()
                else:
                    self.measure_tiles(sink.start, sink.stop, NULL)
                    self.rest -= self.codes != NULL
                first += self.count
                if sink.lists == NULL and sink.n_pairs + self.shortlist.count >= most_pairs:
                    break
            if sink.lists == NULL:
                settle(&self.shortlist, sink)
        return first, sink.n_pairs

    def write(self, distances, indices):
        with nogil:
            finish(&self.shortlist, &self.sink)
        Scan.write(self, distances, indices)

    cdef inline void take_chunk(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        cdef int i
        for i in range(CHUNK):
            self.numbers[i] = <int32_t>first + i
        self.count, self.packed = min(stop - first, <Py_ssize_t>CHUNK), False

    cdef inline void update_reach(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t i = row - self.sink.start
        set_limit(self.reaches + i, self.sink.limits[i], self.shortlist.margin)

    cdef inline bint is_finished(self, Py_ssize_t row) noexcept nogil:
        """Whether a query has `k` copies of itself, to which all later targets would lose."""
        cdef const Best* best = self.shortlist.leaders
        if best == NULL:
            best = self.sink.lists
        if best == NULL:
            return False
        best += row - self.sink.start
        return best.distances[best.worst] == 0

    cdef void measure_singly(self) noexcept nogil:
        cdef real totals[CHUNK]
        cdef Shortlist* pairs = &self.shortlist
        cdef Py_ssize_t i, row, n_columns = pairs.n_columns, first = self.numbers[0]
        cdef const real* targets = pairs.targets + first * n_columns
        cdef vreal values
        cdef real limit
        cdef unsigned beyond, finite, bits
        for i in range(self.count, CHUNK):
            totals[i] = 0
        for row in range(self.sink.start, self.sink.stop):
            loose_totals(pairs.queries + row * n_columns, targets, self.count, n_columns, totals)
            limit = self.sink.limits[row - self.sink.start] * (<real>1 + <real>2 * pairs.margin)
            beyond = finite = 0
            for i in range(CHUNK // LANES):
                values = load(totals + i * LANES)
                beyond |= less_bits(splat(limit + TINY), values) << (i * LANES)
                finite |= less_bits(values, splat(INFINITY)) << (i * LANES)
            self.out_of_range |= finite != chunk_bits(CHUNK)
            bits = ~beyond & chunk_bits(self.count)
            while bits:
                i = lowest_bit(bits)
                bits &= bits - 1
                consider(pairs, &self.sink, row, first + i, totals[i])

    cdef void measure_coded(self) noexcept nogil:
        cdef Shortlist* pairs = &self.shortlist
        cdef Py_ssize_t stop, start = self.sink.start, n_columns = pairs.n_columns
        # Costs in cycles. A pair within a radius is measured twice.
        cdef Py_ssize_t n_vectors = count_vectors(n_columns), tiled = CHUNK * (n_vectors + 1) // 2
        cdef Py_ssize_t single = 30 + (2 * n_vectors if pairs.leaders != NULL else n_columns)
        cdef bint helped = False
        self.out_of_range |= not encode(self.codes, pairs.targets, self.numbers, self.count)
        self.ahead = <const char*>(pairs.targets + (self.numbers[0] + self.count) * n_columns)
        self.ahead_end = self.ahead + CHUNK * n_columns * sizeof(real)
        while start < self.sink.stop:
            stop = min(start + BAND, self.sink.stop)
            if self.sift(start, stop) * single <= (stop - start) * tiled:
                self.measure_sifted(start, stop)
                helped = True
            else:
                self.measure_tiles(start, stop, self.masks)
            start = stop
        self.rest = 0 if helped else self.next_rest
        self.next_rest = 0 if helped else min(self.next_rest + 1, <Py_ssize_t>LONGEST_REST)

    cdef Py_ssize_t sift(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Fill the masks of a band, and count their bits."""
        cdef const Codes* codes = self.codes
        cdef Py_ssize_t n_segments = codes.n_segments, n_steps = codes.n_steps
        cdef const int32_t* raised = self.raised + (start - self.sink.start) * n_segments * n_steps
        cdef const Reach* reaches = self.reaches + start - self.sink.start
        cdef int16_t* products = self.products
        cdef unsigned present = chunk_bits(self.count)
        cdef Py_ssize_t i, segment, done = 0, n_pairs = 0
        while done < stop - start:
            for segment in range(n_segments):
                self.fetch_some()
                multiply_codes(
                    raised, codes.steps + segment * (n_steps + 1) * CHUNK, n_steps,
                    products + segment * CODE_ROWS * CHUNK,
                )
                raised += n_steps * CODE_ROWS
            for i in range(done, min(done + CODE_ROWS, stop - start)):
                self.masks[i] = present & bits_in_reach(
                    reaches + i, codes, products + (i - done) * CHUNK
                )
                if self.masks[i] and self.is_finished(start + i):
                    self.masks[i] = 0
                n_pairs += count_bits(self.masks[i])
            done += CODE_ROWS
        return n_pairs

    cdef inline void fetch_some(self) noexcept nogil:
        cdef Py_ssize_t line
        if self.ahead < self.ahead_end:
            for line in range(self.ahead_step):
                fetch_ahead(self.ahead + line * CACHE_LINE)
            self.ahead += self.ahead_step * CACHE_LINE

    cdef void measure_sifted(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Shortlist* pairs = &self.shortlist
        cdef Py_ssize_t i, row, target, count = 0, n_columns = pairs.n_columns
        cdef int32_t rows[BAND]
        cdef const real* query
        cdef unsigned bits
        cdef real total
        for row in range(start, stop):
            rows[count] = row
            count += self.masks[row - start] != 0
        for i in range(count):
            row, bits = rows[i], self.masks[rows[i] - start]
            query = pairs.queries + row * n_columns
            while bits:
                target = self.numbers[0] + lowest_bit(bits)
                bits &= bits - 1
                total = loose_total(query, pairs.targets + target * n_columns, n_columns, False)
                consider(pairs, &self.sink, row, target, total)
        for i in range(count):
            self.update_reach(rows[i])

    cdef void measure_tiles(
        self, Py_ssize_t start, Py_ssize_t stop, const unsigned* masks
    ) noexcept nogil:
        """Measure the queries from `start` to `stop`, except tiles whose masks are all empty."""
        cdef Py_ssize_t i, end, row = start, n_columns = self.shortlist.n_columns
        cdef unsigned wanted
        if self.sink.lists == NULL:
            settle(&self.shortlist, &self.sink)
        for i in range(0 if self.packed else count_vectors(self.count)):
            pack_panel(
                self.shortlist.targets, self.numbers + i * LANES, self.count - i * LANES, n_columns,
                self.panels + panel_offset(i * LANES, n_columns),
            )
        self.packed = True
        while row < stop:
            end, wanted = min(row + tile_height(SQUARES), stop), masks == NULL
            for i in range(row, row if masks == NULL else end):
                wanted |= masks[i - start]
            if wanted:
                self.measure_tile(row, end)
            row = end

    cdef inline void measure_tile(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """A tile has its full height, so a short one begins among rows that are done."""
        cdef Sums sums[2 * MAX_HEIGHT]
        cdef real totals[CHUNK * MAX_HEIGHT]
        cdef Block block
        cdef Py_ssize_t i, row, at = 0, height = tile_height(SQUARES), top = stop - height
        cdef unsigned bits
        block.n_terms = block.row_stride = block.other_stride = self.shortlist.n_columns
        while at < CHUNK:
            add_tile(
                SQUARES, NULL, &block, self.shortlist.queries + top * block.n_terms, height,
                self.panels + panel_offset(at, block.n_terms), 2, sums,
            )
            for i in range(2 * height):
                store(totals + i // 2 * CHUNK + at + i % 2 * LANES, sums[i].total)
            at += TILE_WIDTH
        for row in range(start, stop):
            bits = self.near_targets(row, totals + (row - top) * CHUNK)
            if bits and not self.is_finished(row):
                self.keep_targets(row, totals + (row - top) * CHUNK, bits)
        for i in range(self.count if start == self.sink.start else 0):
            self.out_of_range |= not totals[i] < INFINITY

    cdef void keep_targets(self, Py_ssize_t row, const real* totals, unsigned bits) noexcept nogil:
        cdef unsigned left = 0 if self.shortlist.leaders == NULL else bits
        cdef int i
        while left:
            i = lowest_bit(left)
            left &= left - 1
            if not (self.sink.skip_own and self.numbers[i] == row):
                tighten(&self.shortlist, &self.sink, row, totals[i])
        keep(&self.sink, row, totals, bits & self.near_targets(row, totals), self.numbers)
        if self.codes != NULL:
            self.update_reach(row)

    cdef inline unsigned near_targets(self, Py_ssize_t row, const real* totals) noexcept nogil:
        cdef real limit = self.sink.limits[row - self.sink.start]
        cdef unsigned low = bits_within(totals, limit), high = bits_within(totals + GROUP, limit)
        return (low | high << GROUP) & chunk_bits(self.count)
