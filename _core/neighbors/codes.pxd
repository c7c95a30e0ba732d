"""Lower bounds on Euclidean distances from 8-bit codes, at four times the speed of float32.

A row, less a common centre, is scaled and rounded to whole numbers, and the length of what rounding
took away is its *error*. By the triangle inequality, two rows are no nearer than their rounded
forms less both errors, and the distance of those follows exactly from a dot product of codes.

Products are summed in 16 bits, over a *segment* of at most 64 columns. Each row's scale keeps its
segments shorter than the root of 2^15, so by Cauchy-Schwarz every such sum fits. Columns are dealt
to the segments in pairs, in turn, which evens out their lengths.
"""

from libc.stdint cimport int16_t, int32_t, uint8_t

from aligned cimport take_aligned
from distance.elementary cimport nearest_whole, store_shorts
from distance.panels cimport pack_panel
from distance.real cimport (
    INFINITY, LANES, TINY, first_lanes, if_less, less_bits, load, maximum, real, real_sqrt, root,
    splat, store, vreal,
)
from neighbors.lanes cimport (
    CODE_LANES, add_code_products, as_reals, load_shorts, store_codes, vcodes, vindex,
)
from neighbors.norm cimport summing_margin

cdef enum:
    CHUNK = 32  # Rows whose codes lie together, with a 16-bit lane each.
    CODE_VECTORS = CHUNK // CODE_LANES
    CODE_ROWS = 12 // CODE_VECTORS  # Queries that meet a chunk at once.
    SEGMENT_PAIRS = 32
    SEGMENT_LENGTH = 176  # Rounding adds at most 4.
    # A query's codes are raised by this much to lose their sign. Two products then fit 15 bits.
    GREATEST_CODE = 90


cdef struct Codes:
    # Of one chunk of rows.
    real scales[CHUNK]
    real errors[CHUNK]
    real norms[CHUNK]  # The rounded row's squared length, less its squared error.
    # For each segment: a line that cancels the raising of the queries, and one for each step.
    int16_t* steps
    Py_ssize_t n_segments
    Py_ssize_t n_steps  # The pairs of columns in a segment.
    Py_ssize_t n_columns
    const real* centre
    real* panel  # Columns of zeros fill its last segments.


cdef struct Reach:
    # A query's terms in the bound. The last two follow from its limit.
    real twice_scale
    real error
    real norm
    real twice_radius
    real threshold


cdef inline Codes* new_codes(list owned, const real* centre, Py_ssize_t n_columns) except NULL:
    cdef Codes* codes = <Codes*>take_aligned(owned, sizeof(Codes))
    cdef Py_ssize_t n_pairs = (n_columns + 1) // 2
    cdef Py_ssize_t n_segments = (n_pairs + SEGMENT_PAIRS - 1) // SEGMENT_PAIRS
    codes.n_segments, codes.n_steps = n_segments, (n_pairs + n_segments - 1) // n_segments
    codes.n_columns, codes.centre = n_columns, centre
    codes.steps = <int16_t*>take_aligned(owned, n_segments * (codes.n_steps + 1) * CHUNK * 2)
    codes.panel = <real*>take_aligned(owned, 2 * n_segments * codes.n_steps * sizeof(vreal))
    return codes


cdef inline bint encode(
    Codes* codes, const real* points, const int32_t* rows, Py_ssize_t count
) noexcept nogil:
    """Encode up to a chunk of rows, and say whether all were in range."""
    cdef Py_ssize_t column, first = 0
    cdef real* panel = codes.panel
    cdef const real* centre = codes.centre
    cdef bint in_range = True
    while first < count:
        pack_panel(points, rows + first, count - first, codes.n_columns, panel)
        for column in range(codes.n_columns):
            store(panel + column * LANES, load(panel + column * LANES) - splat(centre[column]))
        in_range &= encode_panel(codes, first)
        first += LANES
    return in_range


cdef inline vreal choose_scales(const Codes* codes) noexcept nogil:
    cdef const real* panel = codes.panel
    cdef vreal low, high, length, longest = splat(0), greatest = splat(0)
    cdef Py_ssize_t segment, step, pair
    for segment in range(codes.n_segments):
        length = splat(0)
        for step in range(codes.n_steps):
            pair = step * codes.n_segments + segment
            low, high = load(panel + 2 * pair * LANES), load(panel + (2 * pair + 1) * LANES)
            length = length + (low * low + high * high)
            greatest = maximum(greatest, maximum(low * low, high * high))
        longest = maximum(longest, length)
    longest = maximum(
        longest / splat(SEGMENT_LENGTH * SEGMENT_LENGTH),
        greatest / splat(GREATEST_CODE * GREATEST_CODE),
    )
    return root(maximum(longest, splat(TINY * <real>1e12)))


cdef inline bint encode_panel(Codes* codes, Py_ssize_t first) noexcept nogil:
    cdef const real* panel = codes.panel
    cdef vreal scales = choose_scales(codes), factors = splat(1) / scales
    cdef vreal low, high, low_code, high_code, total, lost = splat(0), norms = splat(0)
    cdef int16_t* steps = codes.steps + first
    cdef Py_ssize_t segment, step, pair, n_segments = codes.n_segments, n_steps = codes.n_steps
    for segment in range(n_segments):
        total = splat(0)
        for step in range(n_steps):
            pair = step * n_segments + segment
            low = load(panel + 2 * pair * LANES) * factors
            high = load(panel + (2 * pair + 1) * LANES) * factors
            low_code, high_code = nearest_whole(low), nearest_whole(high)
            store_codes(steps + (step + 1) * CHUNK, low_code, high_code)
            low, high = low - low_code, high - high_code
            total = total + (low_code + high_code)
            lost = lost + (low * low + high * high)
            norms = norms + (low_code * low_code + high_code * high_code)
        store_shorts(steps, total * splat(-GREATEST_CODE))
        steps += (n_steps + 1) * CHUNK
    # Margins cover the float rounding here and in the bound.
    cdef vreal margin = splat(summing_margin(codes.n_columns))
    cdef vreal errors = scales * (root(lost) + margin * (root(lost) + splat(SEGMENT_LENGTH)))
    norms = scales * scales * norms * (splat(1) - margin) - errors * errors
    # A row so long that the bound could overflow gets none.
    cdef vreal too_long = splat(<real>1e-6 / real_sqrt(TINY))
    store(codes.norms + first, if_less(scales, too_long, norms, splat(-INFINITY)))
    store(codes.errors + first, if_less(scales, too_long, errors, splat(0)))
    store(codes.scales + first, if_less(scales, too_long, scales, splat(0)))
    return less_bits(errors, too_long) == first_lanes(LANES)


cdef inline Reach raise_codes(const Codes* codes, Py_ssize_t row, int32_t* out) noexcept nogil:
    """Copy a query's codes to every CODE_ROWS-th place, as `multiply_codes` reads them."""
    cdef const int16_t* steps = codes.steps + row
    cdef Py_ssize_t _segment, step
    cdef unsigned low, high
    for _segment in range(codes.n_segments):
        for step in range(1, codes.n_steps + 1):
            low = <uint8_t>(steps[step * CHUNK] + GREATEST_CODE)
            high = <uint8_t>((steps[step * CHUNK] >> 8) + GREATEST_CODE)
            out[0] = (low | high << 8) * 0x10001u
            out += CODE_ROWS
        steps += (codes.n_steps + 1) * CHUNK
    return Reach(<real>2 * codes.scales[row], codes.errors[row], codes.norms[row], 0, 0)


cdef inline void multiply_codes(
    const int32_t* queries, const int16_t* chunk, Py_ssize_t n_steps, int16_t* products
) noexcept nogil:
    """One segment's products of CODE_ROWS queries with a chunk, query after query."""
    cdef vcodes totals[CODE_ROWS][CODE_VECTORS]
    cdef const vcodes* targets = <const vcodes*>chunk
    cdef Py_ssize_t _step, i, j
    for i in range(CODE_ROWS):
        for j in range(CODE_VECTORS):
            totals[i][j] = targets[j]
    for _step in range(n_steps):
        targets += CODE_VECTORS
        for i in range(CODE_ROWS):
            for j in range(CODE_VECTORS):
                totals[i][j] = add_code_products(totals[i][j], queries[i], targets[j])
        queries += CODE_ROWS
    for i in range(CODE_ROWS):
        for j in range(CODE_VECTORS):
            (<vcodes*>products)[i * CODE_VECTORS + j] = totals[i][j]


cdef inline void set_limit(Reach* reach, real limit, real margin) noexcept nogil:
    cdef real radius = (real_sqrt(limit + TINY) + reach.error) * (<real>1 + margin)
    reach.twice_radius, reach.threshold = radius + radius, radius * radius - reach.norm


cdef inline unsigned bits_in_reach(
    const Reach* reach, const Codes* targets, const int16_t* products
) noexcept nogil:
    """A bit for each target of a chunk that the bound cannot rule out."""
    cdef vindex sums[CHUNK]
    cdef vreal shared, bounds
    cdef unsigned beyond = 0
    cdef Py_ssize_t _segment, i, at
    for i in range(CHUNK // LANES):
        sums[i] = load_shorts(products + i * LANES)
    for _segment in range(1, targets.n_segments):
        products += CODE_ROWS * CHUNK
        for i in range(CHUNK // LANES):
            sums[i] = sums[i] + load_shorts(products + i * LANES)
    for i in range(CHUNK // LANES):
        at = i * LANES
        shared = as_reals(sums[i]) * load(targets.scales + at)
        bounds = load(targets.norms + at) - splat(reach.twice_radius) * load(targets.errors + at)
        bounds = bounds - splat(reach.twice_scale) * shared
        beyond |= less_bits(splat(reach.threshold), bounds) << at
    return ~beyond
