"""The forms that rows are put in before a step reads them, and the checks that come with each.

Rows are written a whole vector at a time, so `out` needs LANES places to spare.
"""

from libc.math cimport M_LN2, M_PI_2, cos, fabs, frexp, ldexp, sin

from distance.elementary cimport (
    HUGE, MANTISSA_BITS, keep_first, lane_sum, largest_lane, load_first, logarithm, magnitude,
)
from distance.real cimport (
    EPSILON, INFINITY, LANES, TINY, if_less, load, maximum, prefetch, real, real_sqrt, splat, store,
    vreal,
)
from distance.steps cimport KL_LIMIT

cdef enum Form:
    # These three only check the rows, which are then read where they lie.
    FINITE
    WITH_GAPS
    NON_NEGATIVE
    CENTRED
    # Unit vectors, and a last column that is 1 in a row without direction and otherwise 0.
    DIRECTION
    CENTRED_DIRECTION
    SPHERE
    ENTROPY_SHARES  # Shares, and then p log 2p for each.
    LOG_SHARES  # Shares, and then their logarithms.

cdef enum:
    SUM_SPAN = 1024  # So many values are added in `real`, and those sums in double precision.
    PREFETCH_BYTES = 2048


cdef inline bint is_copied(Form form) noexcept nogil:
    return form > NON_NEGATIVE


cdef inline Py_ssize_t formed_width(Form form, Py_ssize_t n_columns) noexcept nogil:
    if form == DIRECTION or form == CENTRED_DIRECTION or form == SPHERE:
        return n_columns + 1
    return 2 * n_columns if form >= ENTROPY_SHARES else n_columns


cdef inline real check_values(Form form, const real* values, Py_ssize_t size) noexcept nogil:
    """The largest magnitude, or infinity if a value does not suit one of the uncopied forms."""
    cdef vreal largest[4]
    cdef vreal faults[4]
    cdef Py_ssize_t i
    for i in range(4):
        largest[i] = faults[i] = splat(0)
    while size >= 4 * LANES:
        for i in range(4):
            check_vector(form, load(values + i * LANES), &largest[i], &faults[i])
        values, size = values + 4 * LANES, size - 4 * LANES
    while size > 0:
        check_vector(form, load_first(values, min(size, <Py_ssize_t>LANES)), largest, faults)
        values, size = values + LANES, size - LANES
    if lane_sum(faults[0] + faults[1] + faults[2] + faults[3]) != 0:
        return INFINITY
    return largest_lane(maximum(maximum(largest[0], largest[1]), maximum(largest[2], largest[3])))


cdef inline void check_vector(Form form, vreal v, vreal* largest, vreal* faults) noexcept nogil:
    largest[0] = maximum(magnitude(v), largest[0])
    if form == FINITE:
        faults[0] = faults[0] + v * splat(0)
    elif form == NON_NEGATIVE:
        faults[0] = faults[0] + (magnitude(v) - v)


cdef struct Centre:
    # The mean is `first + rest`. Taking a value off first makes a constant row exactly zero.
    real first
    real rest


cdef inline vreal centred(vreal v, Centre centre) noexcept nogil:
    return (v - splat(centre.first)) - splat(centre.rest)


cdef inline double add_up(
    const real* row, Py_ssize_t size, Centre centre, bint squared
) noexcept nogil:
    cdef vreal sums[4]
    cdef vreal v
    cdef double total = 0
    cdef Py_ssize_t i, stop, count
    while size >= 4 * LANES:
        sums[0] = sums[1] = sums[2] = sums[3] = splat(0)
        stop = max(size - SUM_SPAN, 4 * LANES - 1)
        while size > stop:
            for i in range(4):
                v = centred(load(row + i * LANES), centre)
                sums[i] = sums[i] + (v * v if squared else v)
            row, size = row + 4 * LANES, size - 4 * LANES
        total += lane_sum((sums[0] + sums[1]) + (sums[2] + sums[3]))
    if size == 0:
        return total
    sums[0] = splat(0)
    while size > 0:
        count = min(size, <Py_ssize_t>LANES)
        v = keep_first(centred(load_first(row, count), centre), count)
        sums[0] = sums[0] + (v * v if squared else v)
        row, size = row + LANES, size - LANES
    return total + lane_sum(sums[0])


cdef inline Centre find_centre(const real* row, Py_ssize_t size) noexcept nogil:
    return Centre(row[0], <real>(add_up(row, size, Centre(row[0], 0), False) / size))


cdef inline void write_scaled(
    const real* row, Py_ssize_t size, Centre centre, real scale, real* out
) noexcept nogil:
    # The next row is on its way from memory meanwhile.
    cdef Py_ssize_t ahead = max(size, <Py_ssize_t>(PREFETCH_BYTES // sizeof(real)))
    while size > LANES:
        prefetch(row + ahead)
        store(out, centred(load(row), centre) * splat(scale))
        row, out, size = row + LANES, out + LANES, size - LANES
    store(out, centred(load_first(row, size), centre) * splat(scale))


cdef inline bint write_unit(
    const real* row, Py_ssize_t size, bint centring, real* out
) noexcept nogil:
    """Write the row at length 1, unless its squares leave the range that keeps their digits."""
    cdef Centre centre = find_centre(row, size) if centring else Centre(0, 0)
    cdef double squares = add_up(row, size, centre, True)
    if not TINY / EPSILON / EPSILON < squares < HUGE:
        return False
    write_scaled(row, size, centre, 1 / real_sqrt(<real>squares), out)
    out[size] = 0
    return True


cdef inline bint write_rescaled(const real* row, Py_ssize_t size, real* out) noexcept nogil:
    """Bring the largest value near 1 without rounding. False if a value is not finite."""
    cdef real largest = check_values(FINITE, row, size)
    cdef int exponent
    cdef Py_ssize_t i
    if largest == INFINITY:
        return False
    frexp(largest, &exponent)
    for i in range(size):
        out[i] = <real>ldexp(row[i], -exponent) if exponent else row[i]
    return True


cdef inline bint write_direction(
    const real* row, Py_ssize_t size, bint centring, real* out
) noexcept nogil:
    if write_unit(row, size, centring, out):
        return True
    if not write_rescaled(row, size, out):
        return False
    if not write_unit(out, size, centring, out):
        write_scaled(out, size, Centre(0, 0), 0, out)
        out[size] = 1
    return True


cdef inline bint write_on_sphere(const real* row, real* out) noexcept nogil:
    cdef double latitude = row[0], longitude = row[1]
    out[0] = <real>(cos(latitude) * cos(longitude))
    out[1] = <real>(cos(latitude) * sin(longitude))
    out[2] = <real>sin(latitude)
    # A pole may have been rounded to float32 on its way here.
    return fabs(latitude) <= M_PI_2 * (1 + 1e-6) and fabs(longitude) <= HUGE


cdef inline bint write_shares(const real* row, Py_ssize_t size, real* out) noexcept nogil:
    cdef double total = add_up(row, size, Centre(0, 0), False)
    if not TINY < total < 1 / TINY:
        write_rescaled(row, size, out)
        row, total = out, add_up(out, size, Centre(0, 0), False)
    write_scaled(row, size, Centre(0, 0), <real>(1 / total), out)
    return total > 0


cdef inline void append_logarithms(real* row, Py_ssize_t size, real min_share) noexcept nogil:
    """Shares are raised to `min_share`. The logarithm of a share of 0 is vast but finite.

    Then it gives 0 when multiplied by a share of 0, and passes KL_LIMIT with any other, since
    the least shares are raised (by under 1e-33) once their logarithms are taken.
    """
    cdef vreal shares, logs, lift, vast = splat(-HUGE / 4)
    cdef Py_ssize_t i, start = 0
    cdef real least = max(<real>(8 * KL_LIMIT) / HUGE, min_share)
    while start < size:
        shares = load_first(row + start, min(size - start, <Py_ssize_t>LANES))
        shares = maximum(shares, splat(min_share))
        lift = if_less(shares, splat(TINY), splat(1 / EPSILON), splat(1))
        logs = logarithm(shares * lift)
        logs = if_less(shares, splat(TINY), logs - splat(MANTISSA_BITS * M_LN2), logs)
        store(row + size + start, if_less(splat(0), shares, logs, vast))
        start += LANES
    for i in range(size):
        row[i] = max(row[i], least) if row[i] > 0 else min_share


cdef inline void append_entropies(real* row, Py_ssize_t size) noexcept nogil:
    cdef vreal shares
    cdef Py_ssize_t start = 0
    while start < size:
        shares = load_first(row + start, min(size - start, <Py_ssize_t>LANES))
        store(row + size + start, shares * logarithm(shares + shares))
        start += LANES


cdef inline real put_in_form(
    Form form, real min_share, const real* rows, Py_ssize_t n_rows, Py_ssize_t size, real* out
) noexcept nogil:
    """Gives infinity if a row does not suit the form, and otherwise bounds the formed values."""
    cdef Py_ssize_t _, width = formed_width(form, size)
    cdef real largest = 1
    cdef bint fine = True
    if form == FINITE or form == CENTRED:
        largest = check_values(FINITE, rows, n_rows * size)
    elif form == WITH_GAPS:
        largest = check_values(WITH_GAPS, rows, n_rows * size)
    elif form == NON_NEGATIVE or form >= ENTROPY_SHARES:
        largest = check_values(NON_NEGATIVE, rows, n_rows * size)
    if not is_copied(form) or largest == INFINITY:
        return largest
    for _ in range(n_rows):
        if form == CENTRED:
            write_scaled(rows, size, find_centre(rows, size), 1, out)
        elif form == DIRECTION:
            fine &= write_direction(rows, size, False, out)
        elif form == CENTRED_DIRECTION:
            fine &= write_direction(rows, size, True, out)
        elif form == SPHERE:
            fine &= size == 2 and write_on_sphere(rows, out)
        else:
            fine &= write_shares(rows, size, out)
            if form == LOG_SHARES:
                append_logarithms(out, size, min_share)
            else:
                append_entropies(out, size)
        rows, out = rows + size, out + width
    return largest if fine else INFINITY
