"""Every metric on dense rows: a form to put the rows in, and a step to run over pairs of them."""

import numpy

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport frexp, ldexp
from libc.stdint cimport int32_t
from libc.stdlib cimport free, malloc

cimport distance.forms as forms
cimport distance.steps as steps
from aligned cimport CACHE_LINE, on_cache_line
from distance.across cimport TILE_WIDTH, sweep_across
from distance.along cimport pick_pairs, sweep_along
from distance.cosines cimport plain_cosines
from distance.elementary cimport EXPONENT_BIAS, HUGE
from distance.forms cimport Form, formed_width, is_copied, put_in_form
from distance.panels cimport pack_panel, panel_offset
from distance.real cimport INFINITY, LANES, maximum, real, real_dtype, splat, store
from distance.steps cimport Formula, Step, reads_logarithms
from distance.sweeps cimport Block

cdef enum:
    # With fewer rows than this on one side, packing the other costs more than it saves.
    FEW_ROWS = 4
    # Rows that are streamed come in chunks that stay in the first-level cache.
    CHUNK_BYTES = 16 * 1024
    MAX_WHOLE_EXPONENT = 16
    # Narrower rows are too often close, and would be measured twice.
    PLAIN_COSINE_WIDTH = 8

# Up to here, 1 - cos loses at most four bits to cancellation.
cdef real MAX_PLAIN_COSINE = 1 - 2.0 ** -4
# Larger values may overflow a sum of squares or products.
cdef double CEILING = ldexp(1, EXPONENT_BIAS // 2 - 14)
# A ratio of sums has no unit, and its sums need this much room above the values.
cdef double RATIO_ROOM = 2.0 ** 32

cdef enum Route:
    ACROSS
    ALONG
    PAIRED

cdef object DTYPE = numpy.dtype(real_dtype())
cdef object ndarray = numpy.ndarray, empty = numpy.empty
cdef dict STEPS = {
    "squares": steps.SQUARES,
    "absolute": steps.ABSOLUTE,
    "largest": steps.LARGEST,
    "products": steps.PRODUCTS,
    "powers": steps.POWERS,
    "known squares": steps.KNOWN_SQUARES,
    "chords": steps.CHORDS,
    "chi square": steps.CHI_SQUARE,
    "canberra": steps.CANBERRA,
    "weighted canberra": steps.WEIGHTED_CANBERRA,
    "bray curtis": steps.BRAY_CURTIS,
    "entropies": steps.ENTROPIES,
    "kl": steps.KL,
    "psi": steps.PSI,
}
cdef dict FORMS = {
    "finite": forms.FINITE,
    "with gaps": forms.WITH_GAPS,
    "non-negative": forms.NON_NEGATIVE,
    "centred": forms.CENTRED,
    "direction": forms.DIRECTION,
    "centred direction": forms.CENTRED_DIRECTION,
    "sphere": forms.SPHERE,
    "entropy shares": forms.ENTROPY_SHARES,
    "log shares": forms.LOG_SHARES,
}


cdef struct Matrix:
    real* values
    Py_ssize_t n_rows
    Py_ssize_t width
    Py_ssize_t stride


cdef struct Stream:
    # Rows as the user gave them, and room to prepare a chunk of them.
    Matrix source
    real* memory
    Py_ssize_t chunk
    bint moves


cdef Route choose_route(Py_ssize_t n_short, bint paired) noexcept:
    if paired:
        return PAIRED
    return ALONG if n_short < FEW_ROWS else ACROSS


def packs_rows(Py_ssize_t n_short, bint paired):
    """Whether a call with so many rows on its shorter side runs on tiles."""
    return choose_route(n_short, paired) == ACROSS


cdef bint view(array, int flags, Matrix* matrix) except -1:
    """View an array with contiguous rows, or a vector as a column. The caller keeps it alive.

    A typed memoryview takes longer to make than a small call takes in all.
    """
    cdef Py_buffer buffer
    if not isinstance(array, ndarray) or (array.dtype is not DTYPE and array.dtype != DTYPE):
        return False
    PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES | flags)
    cdef Py_ssize_t size = sizeof(real)
    cdef bint fits = 1 <= buffer.ndim <= 2 and <size_t>buffer.buf % size == 0
    if fits:
        matrix.values, matrix.n_rows = <real*>buffer.buf, buffer.shape[0]
        matrix.width = buffer.shape[1] if buffer.ndim == 2 else 1
        matrix.stride = buffer.strides[0] // size if matrix.n_rows > 1 else matrix.width
        fits = buffer.strides[0] % size == 0 and (matrix.width < 2 or buffer.strides[1] == size)
    PyBuffer_Release(&buffer)
    return fits


cdef bint view_rows(array, Matrix* rows) except -1:
    return view(array, 0, rows) and rows.stride == rows.width > 0 and array.ndim == 2


cdef bint view_both(X, Y, bint paired, Matrix* a, Matrix* b) except -1:
    if not (view_rows(X, a) and view_rows(Y, b) and a.n_rows and b.n_rows):
        return False
    return a.width == b.width and (a.n_rows == b.n_rows or not paired)


cdef Matrix rows_in(array) except *:
    cdef Matrix rows
    if not view_rows(array, &rows):
        raise ValueError(f"Rows must be a C-contiguous matrix of {DTYPE}.")
    return rows


cdef Matrix results_in(array) except *:
    cdef Matrix out
    if not view(array, PyBUF_WRITABLE, &out):
        raise ValueError(f"Results need a matrix of {DTYPE} whose rows are contiguous.")
    return out


cdef Matrix part(Matrix rows, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    count = min(count, rows.n_rows - start)
    return Matrix(rows.values + start * rows.stride, count, rows.width, rows.stride)


cdef inline real sweep_as(Step step, Formula formula, Block block, bint along) noexcept nogil:
    # By value, so that the compiler knows that no store to `out` changes them.
    if along:
        return sweep_along(
            steps.JENSEN_SHANNON if step == steps.ENTROPIES else step, &formula, &block
        )
    sweep_across(step, &formula, &block)
    return 0


cdef real sweep(const Formula* formula, Block block, bint along) noexcept nogil:
    """Give each step a loop of its own."""
    if formula.step == steps.SQUARES:
        return sweep_as(steps.SQUARES, formula[0], block, along)
    if formula.step == steps.ABSOLUTE:
        return sweep_as(steps.ABSOLUTE, formula[0], block, along)
    if formula.step == steps.LARGEST:
        return sweep_as(steps.LARGEST, formula[0], block, along)
    if formula.step == steps.PRODUCTS:
        return sweep_as(steps.PRODUCTS, formula[0], block, along)
    if formula.step == steps.POWERS:
        return sweep_as(steps.POWERS, formula[0], block, along)
    if formula.step == steps.KNOWN_SQUARES:
        return sweep_as(steps.KNOWN_SQUARES, formula[0], block, along)
    if formula.step == steps.CHORDS:
        return sweep_as(steps.CHORDS, formula[0], block, along)
    if formula.step == steps.CHI_SQUARE:
        return sweep_as(steps.CHI_SQUARE, formula[0], block, along)
    if formula.step == steps.CANBERRA:
        return sweep_as(steps.CANBERRA, formula[0], block, along)
    if formula.step == steps.WEIGHTED_CANBERRA:
        return sweep_as(steps.WEIGHTED_CANBERRA, formula[0], block, along)
    if formula.step == steps.BRAY_CURTIS:
        return sweep_as(steps.BRAY_CURTIS, formula[0], block, along)
    if formula.step == steps.ENTROPIES:
        return sweep_as(steps.ENTROPIES, formula[0], block, along)
    if formula.step == steps.KL:
        return sweep_as(steps.KL, formula[0], block, along)
    return sweep_as(steps.PSI, formula[0], block, along)


cdef Py_ssize_t whole_tiles(Py_ssize_t n_points) noexcept nogil:
    return (n_points + TILE_WIDTH - 1) // TILE_WIDTH * TILE_WIDTH


cdef Py_ssize_t panels_size(Py_ssize_t n_points, Py_ssize_t width) noexcept nogil:
    """With room to start on a cache line."""
    return panel_offset(whole_tiles(n_points), width) + CACHE_LINE


cdef void pack_tiles(Matrix points, real* panels) noexcept nogil:
    """The last point is repeated to fill the last tile."""
    cdef int32_t lanes[LANES]
    cdef Py_ssize_t i, first
    for i in range(LANES):
        lanes[i] = i
    for i in range(whole_tiles(points.n_rows) // LANES):
        first = min(i * LANES, points.n_rows - 1)
        pack_panel(
            points.values + first * points.stride, lanes, points.n_rows - first, points.width,
            panels + panel_offset(i * LANES, points.width),
        )


@cython.final
cdef class Measure:
    """A form and a `Formula`. Any number of threads may use it at once.

    `parameter` is the exponent of "powers", or the least share of "log shares".
    `pair_seconds` and `term_seconds` say roughly what a pair costs, and what each column adds.
    """

    cdef Formula formula
    cdef Form form
    cdef real min_share
    cdef double pair_seconds, term_seconds

    def __init__(
        self, str form, str step, double pair_seconds, double term_seconds, bint rooted,
        double factor, double low, double high, double parameter, double unit,
    ):
        cdef bint whole = 1 <= parameter <= MAX_WHOLE_EXPONENT and parameter == <int>parameter
        self.formula = Formula(
            STEPS[step], <real>factor, <real>low, <real>high, rooted, <real>unit,
            <real>min(parameter, 1e30), <int>parameter if whole else 0,
        )
        self.form, self.min_share = FORMS[form], <real>parameter
        self.pair_seconds, self.term_seconds = pair_seconds, term_seconds

    cpdef double seconds_per_pair(self, Py_ssize_t width) noexcept:
        return self.pair_seconds + self.term_seconds * width * sizeof(real)

    cpdef double safe_unit(self, double largest) noexcept:
        """A power of two to divide rows by, so that their squares neither overflow nor vanish.

        It is 1 for all but extreme values, and for steps that are safe as they are.
        """
        cdef double floor = ldexp(1, -EXPONENT_BIAS // 5)
        cdef int exponent = 0
        if self.formula.step in (steps.CANBERRA, steps.WEIGHTED_CANBERRA, steps.BRAY_CURTIS):
            return RATIO_ROOM if largest > HUGE / RATIO_ROOM else 1
        if is_copied(self.form) or not self.formula.rooted or largest == 0:
            return 1
        if floor <= largest <= CEILING:
            return 1
        frexp(largest, &exponent)
        return ldexp(1, exponent) if largest < floor else ldexp(1 / CEILING, exponent)

    def prepare(self, array):
        """The rows in this form, and a bound on their values: infinite if they do not suit it."""
        cdef Matrix rows = rows_in(array)
        cdef Py_ssize_t width = formed_width(self.form, rows.width)
        cdef real* out = NULL
        cdef real largest
        if is_copied(self.form):
            memory = empty(rows.n_rows * width + LANES, DTYPE)
            out, array = results_in(memory).values, memory[:rows.n_rows * width].reshape(-1, width)
        with nogil:
            largest = self.form_rows(&rows, out)
        return array, largest

    def paired(self, first, second, results):
        """Measure prepared rows, each against the one in its place."""
        cdef Matrix a = rows_in(first), b = rows_in(second), out = results_in(results)
        if not (a.width == b.width and a.n_rows == b.n_rows == out.n_rows and out.width == 1):
            raise ValueError("The rows and the results do not match in shape.")
        with nogil:
            sweep(&self.formula, self.block(a, b, out), True)

    def can_read(self, X, Y, bint paired):
        cdef Matrix a, b
        return view_both(X, Y, paired, &a, &b)

    def at_once(self, X, Y, bint paired, double seconds):
        """The results for two arrays as the user gave them, or None.

        None means that they need converting or explaining, or would take over `seconds`.
        """
        cdef Matrix a, b
        if not view_both(X, Y, paired, &a, &b):
            return None
        cdef double n_pairs = a.n_rows if paired else <double>a.n_rows * b.n_rows
        if (n_pairs + 4 * (a.n_rows + b.n_rows)) * self.seconds_per_pair(a.width) > seconds:
            return None
        results = empty(a.n_rows, DTYPE) if paired else empty((a.n_rows, b.n_rows), DTYPE)
        cdef Route route = choose_route(min(a.n_rows, b.n_rows), paired)
        return results if self.trusts(self.run(a, b, results_in(results), route)) else None

    cpdef bint trusts(self, double bound) noexcept:
        """Whether the results stand, given the largest bound that `stream` gave for them."""
        if bound == 0:  # The squares may have vanished.
            return not self.formula.rooted
        if self.formula.step == steps.PRODUCTS and bound > CEILING:
            return False  # The products may have overflowed.
        return bound < INFINITY and self.safe_unit(bound) == 1

    def stream(self, X, Y, results, bint paired, Py_ssize_t n_short):
        """Check, prepare and measure rows while they are in the cache. Gives a bound to `trusts`.

        They may be part of a call with `n_short` rows on its shorter side, which sets the route.
        """
        cdef Matrix a = rows_in(X), b = rows_in(Y), out = results_in(results)
        cdef bint fits = b.n_rows == (a.n_rows if paired else out.width) and out.width > 0
        if not (fits and a.width == b.width and a.n_rows == out.n_rows):
            raise ValueError("The rows and the results do not match in shape.")
        return self.run(a, b, out, choose_route(n_short, paired))

    cdef double run(self, Matrix a, Matrix b, Matrix out, Route route) except -1:
        cdef Py_ssize_t width = formed_width(self.form, a.width)
        cdef Py_ssize_t chunk = (CHUNK_BYTES // (width * sizeof(real)) // LANES + 1) * LANES
        if route == ACROSS:
            chunk = 3 * whole_tiles(chunk // 3 + 1)  # A multiple of every tile's height.
        elif self.shows_faults(route):  # Rows that are read once need not stay in the cache.
            once = route == PAIRED or min(a.n_rows, b.n_rows) == 1
            chunk = max(a.n_rows, b.n_rows) if once else 16 * chunk
        # The longer side comes in chunks, and the shorter is prepared once.
        cdef Stream rows = Stream(a, NULL, a.n_rows, route == PAIRED or a.n_rows > b.n_rows)
        cdef Stream others = Stream(b, NULL, b.n_rows, route == PAIRED or not rows.moves)
        if rows.moves:
            rows.chunk = min(chunk, a.n_rows)
        if others.moves:
            others.chunk = min(chunk, b.n_rows)
        cdef Py_ssize_t a_size = rows.chunk * width + LANES if is_copied(self.form) else 0
        cdef Py_ssize_t b_size = others.chunk * width + LANES if is_copied(self.form) else 0
        cdef Py_ssize_t packed_size = panels_size(others.chunk if route == ACROSS else 0, width)
        rows.memory = <real*>malloc((a_size + b_size + packed_size) * sizeof(real))
        if rows.memory == NULL:
            raise MemoryError
        others.memory = rows.memory + a_size
        cdef real* panels = <real*>on_cache_line(others.memory + b_size)
        cdef real bound
        with nogil:
            if self.form == forms.DIRECTION and route != ACROSS and a.width >= PLAIN_COSINE_WIDTH:
                bound = self.run_cosines(rows, others, out, route == PAIRED)
            else:
                bound = self.run_chunks(rows, others, panels, out, route)
        free(rows.memory)
        return bound

    cdef real run_cosines(self, Stream a, Stream b, Matrix out, bint paired) noexcept nogil:
        """Rows that meet few others are not worth normalising. Infinity if one is not finite."""
        cdef Matrix x = a.source, y = b.source
        cdef Py_ssize_t pairs[LANES]
        cdef Py_ssize_t i, count, n_done = 0, n_long = max(x.n_rows, y.n_rows)
        cdef Block block = self.block(x, y, out)
        block.row_stride, block.other_stride = a.moves * x.stride, b.moves * y.stride
        block.out_stride, block.n_terms = out.stride if a.moves else 1, x.width
        while n_done < n_long:
            count = pick_pairs(n_long, n_done, pairs)
            for i in range(1 if paired else min(x.n_rows, y.n_rows)):
                block.rows = x.values + (0 if a.moves else i * x.stride)
                block.others = y.values + (0 if b.moves else i * y.stride)
                block.out = out.values + (i if a.moves else i * out.stride)
                if not self.write_cosines(&block, pairs, count, a.memory, b.memory):
                    return INFINITY
            n_done += count
        return 1

    cdef inline bint write_cosines(
        self, const Block* block, const Py_ssize_t* pairs, Py_ssize_t count,
        real* x_memory, real* y_memory,
    ) noexcept nogil:
        """Close rows and extreme ones are normalised after all."""
        cdef real cosines[LANES]
        cdef Matrix x, y
        cdef Py_ssize_t lane, width = block.n_terms
        cdef bint similar = self.formula.step == steps.PRODUCTS
        cdef real* out
        # A NaN passes through.
        store(cosines, maximum(splat(-1), plain_cosines(block, pairs, count)))
        for lane in range(count):
            out = block.out + pairs[lane] * block.out_stride
            if cosines[lane] <= (1 if similar else MAX_PLAIN_COSINE):
                out[0] = cosines[lane] if similar else 1 - cosines[lane]
                continue
            x = Matrix(<real*>block.rows + pairs[lane] * block.row_stride, 1, width, width)
            y = Matrix(<real*>block.others + pairs[lane] * block.other_stride, 1, width, width)
            if max(self.form_rows(&x, x_memory), self.form_rows(&y, y_memory)) == INFINITY:
                return False
            sweep(&self.formula, self.block(x, y, Matrix(out, 1, 1, 1)), True)
        return True

    cdef bint shows_faults(self, Route route) noexcept nogil:
        """Whether the rows can go unchecked, as every fault in them shows in the results."""
        return (
            route != ACROSS and self.form == forms.FINITE
            and self.formula.step in (steps.SQUARES, steps.ABSOLUTE, steps.PRODUCTS)
        )

    cdef real run_chunks(
        self, Stream a, Stream b, real* panels, Matrix out, Route route
    ) noexcept nogil:
        """Gives a bound on the prepared rows, or on the results if the rows went unchecked."""
        cdef bint by_results = self.shows_faults(route)
        cdef Matrix rows, others, results
        cdef Py_ssize_t row = 0, other = 0
        cdef real largest, bound = 0
        while row < a.source.n_rows and other < b.source.n_rows and bound < INFINITY:
            if a.moves or other == 0:
                rows = part(a.source, row, a.chunk)
                bound = max(bound, 0 if by_results else self.form_rows(&rows, a.memory))
            if b.moves or row == 0:
                others = part(b.source, other, b.chunk)
                bound = max(bound, 0 if by_results else self.form_rows(&others, b.memory))
                if route == ACROSS:
                    pack_tiles(others, panels)
                    others.values = panels
            results = part(out, row, a.chunk)
            results.values += 0 if route == PAIRED else other
            if route == ALONG:
                largest = self.cross_along(rows, others, results)
            else:
                largest = sweep(&self.formula, self.block(rows, others, results), route == PAIRED)
            bound = max(bound, largest if by_results else 0)
            row, other = row + a.moves * a.chunk, other + b.moves * b.chunk
        return bound

    cdef real form_rows(self, Matrix* rows, real* memory) noexcept nogil:
        cdef real largest = put_in_form(
            self.form, self.min_share, rows.values, rows.n_rows, rows.width, memory
        )
        if is_copied(self.form):
            rows.values = memory
            rows.width = rows.stride = formed_width(self.form, rows.width)
        return largest

    cdef Block block(self, Matrix rows, Matrix others, Matrix out) noexcept nogil:
        cdef Py_ssize_t n_terms = rows.width
        if reads_logarithms(self.formula.step):
            n_terms //= 2
        elif self.formula.step == steps.PRODUCTS and formed_width(self.form, 0):
            n_terms -= 1  # Rows without direction are not alike.
        return Block(
            rows.values, others.values, out.values, rows.n_rows, others.n_rows,
            rows.stride, others.stride, out.stride, n_terms,
        )

    cdef real cross_along(self, Matrix rows, Matrix others, Matrix out) noexcept nogil:
        """Run each row of the shorter side along all of the longer."""
        cdef Block block = self.block(rows, others, out)
        cdef bint by_column = rows.n_rows > others.n_rows
        cdef real largest = 0
        cdef Py_ssize_t i
        if by_column:
            block.other_stride = 0
        else:
            block.n_rows, block.row_stride, block.out_stride = others.n_rows, 0, 1
        for i in range(min(rows.n_rows, others.n_rows)):
            if by_column:
                block.others, block.out = others.values + i * others.stride, out.values + i
            else:
                block.rows, block.out = rows.values + i * rows.stride, out.values + i * out.stride
            largest = max(largest, sweep(&self.formula, block, True))
        return largest


@cython.final
cdef class Panels:
    """Prepared rows, packed as the targets of a `Measure`."""

    cdef Measure measure
    cdef object memory
    cdef Matrix points

    def __init__(self, Measure measure not None, values):
        cdef Matrix points = rows_in(values)
        self.measure, self.points = measure, points
        self.memory = empty(panels_size(points.n_rows, points.width), DTYPE)
        self.points.values = <real*>on_cache_line(results_in(self.memory).values)
        with nogil:
            pack_tiles(points, self.points.values)

    def __len__(self):
        return self.points.n_rows

    def fill(self, items, Py_ssize_t start, Py_ssize_t stop, out, Py_ssize_t first_target=0):
        values = items.values
        cdef Matrix rows = rows_in(values), results = results_in(out), others = self.points
        if not (
            rows.width == others.width and 0 <= start <= stop <= rows.n_rows
            and results.n_rows == stop - start and first_target % TILE_WIDTH == 0
            and 0 <= first_target <= others.n_rows - results.width
        ):
            raise ValueError("The rows, the targets and the results do not match in shape.")
        others.values += panel_offset(first_target, others.width)
        others.n_rows, rows = results.width, part(rows, start, stop - start)
        with nogil:
            sweep(&self.measure.formula, self.measure.block(rows, others, results), False)
