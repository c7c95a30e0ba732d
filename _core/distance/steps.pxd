"""The vector metrics as steps: what one column adds to a pair's sums, and what the sums become.

Every function here is inlined with `step` a constant, so its branches cost nothing. A column in
which both rows are zero adds nothing, and swapping the rows changes no bit, except under KL.
"""

from libc.math cimport M_PI

from distance.elementary cimport (
    logarithm, magnitude, one_if_nan, power, small_arctangent, zero_if_nan,
)
from distance.real cimport (
    INFINITY, REAL_BITS, TINY, if_less, maximum, minimum, real, root, splat, vreal,
)

cdef enum Step:
    SQUARES
    ABSOLUTE
    LARGEST
    PRODUCTS
    POWERS  # Of differences divided by the largest, so that no power overflows.
    KNOWN_SQUARES
    CHORDS
    CHI_SQUARE
    CANBERRA
    BRAY_CURTIS
    # From here on, a row is shares followed by as many terms that were made from their logarithms.
    JENSEN_SHANNON
    ENTROPIES  # The same with half the logarithms, for rows that are not close.
    KL
    PSI
    WEIGHTED_CANBERRA  # Here a row is values followed by their weights.

cdef enum:
    # No finite KL divergence is this large: the least positive double is exp(-745).
    KL_LIMIT = 1000


cdef struct Formula:
    Step step
    # The result is `factor` times the sum, kept from `low` to `high`; or the root of that.
    real factor
    real low
    real high
    bint rooted
    real unit  # Multiplies a root, to undo a change of unit.
    real exponent
    int whole_exponent  # The same if it is a small whole number, or else 0.


cdef struct Sums:
    vreal total
    # POWERS: the largest difference. KNOWN_SQUARES: the gaps. CHORDS and BRAY_CURTIS: the total to
    # the antipode.
    vreal extra


cdef inline bint reads_logarithms(Step step) noexcept nogil:
    return step >= JENSEN_SHANNON


cdef inline bint has_two_totals(Step step) noexcept nogil:
    return step == KNOWN_SQUARES or step == CHORDS or step == BRAY_CURTIS


cdef inline real least_entropies() noexcept nogil:
    """A smaller total of ENTROPIES has lost too many digits to cancellation."""
    return 2.0 ** -4 if REAL_BITS == 32 else 2.0 ** -10


cdef inline void add_column(
    Step step, const Formula* formula, Sums* sums, vreal x, vreal y, vreal log_x, vreal log_y
) noexcept nogil:
    cdef vreal difference = x - y
    if step == SQUARES:
        sums.total = sums.total + difference * difference
    elif step == ABSOLUTE:
        # The factor is 1. Some CPUs have separate multiply-add units, which would otherwise idle.
        sums.total = sums.total + magnitude(difference) * splat(formula.factor)
    elif step == LARGEST:
        sums.total = maximum(sums.total, magnitude(difference))
    elif step == PRODUCTS:
        sums.total = sums.total + x * y
    elif step == POWERS:
        sums.total = sums.total + raised(magnitude(difference) / sums.extra, formula)
    elif step == KNOWN_SQUARES:
        sums.extra = sums.extra + one_if_nan(difference)
        difference = zero_if_nan(difference)
        sums.total = sums.total + difference * difference
    elif step == CHORDS:
        sums.total = sums.total + difference * difference
        sums.extra = sums.extra + (x + y) * (x + y)
    elif step == CHI_SQUARE:
        sums.total = sums.total + difference * (difference / maximum(x + y, splat(TINY)))
    elif step == CANBERRA or step == WEIGHTED_CANBERRA:
        difference = zero_if_nan(magnitude(difference) / (magnitude(x) + magnitude(y)))
        sums.total = sums.total + (difference if step == CANBERRA else difference * log_x)
    elif step == BRAY_CURTIS:
        sums.total = sums.total + magnitude(difference)
        sums.extra = sums.extra + magnitude(x + y)
    elif step == ENTROPIES:
        sums.total = sums.total + ((log_x + log_y) - (x + y) * logarithm(x + y))
    elif step == JENSEN_SHANNON:
        sums.total = sums.total + (x + y) * splat(0.5) * imbalance(magnitude(difference), x + y)
    elif step == KL:
        sums.total = sums.total + x * (log_x - log_y)
    else:
        sums.total = sums.total + difference * (log_x - log_y)


cdef inline vreal raised(vreal base, const Formula* formula) noexcept nogil:
    cdef vreal product = base
    cdef int _
    if not formula.whole_exponent:
        return power(base, formula.exponent)
    for _ in range(formula.whole_exponent - 1):
        product = product * base
    return product


cdef inline vreal imbalance(vreal difference, vreal total) noexcept nogil:
    """a log a + b log b, for two shares divided by their mean.

    a + b is exactly 2, so the error shrinks with the difference, and close rows keep their digits.
    """
    cdef vreal a = splat(1) + difference / maximum(total, splat(TINY))
    cdef vreal b = splat(2) - a
    return a * logarithm(a) + b * logarithm(b)


cdef inline Sums no_sums(Step step, vreal extra) noexcept nogil:
    """The sums of no columns. Only POWERS carries `extra` over."""
    return Sums(splat(0), extra if step == POWERS else splat(0))


cdef inline void merge(Step step, Sums* sums, Sums more) noexcept nogil:
    sums.total = maximum(sums.total, more.total) if step == LARGEST else sums.total + more.total
    if has_two_totals(step):
        sums.extra = sums.extra + more.extra


cdef inline vreal finish(
    Step step, const Formula* formula, Sums sums, Py_ssize_t n_terms
) noexcept nogil:
    cdef vreal total = sums.total
    if step == ABSOLUTE or step == LARGEST or step == CHI_SQUARE or step == CANBERRA:
        return total
    if step == WEIGHTED_CANBERRA:
        return total * splat(formula.unit)
    if step == BRAY_CURTIS:
        return zero_if_nan(total / sums.extra)
    if step == POWERS:
        total = root(total) if formula.whole_exponent == 2 else power(total, 1 / formula.exponent)
        return total * sums.extra * splat(formula.unit)
    if step == CHORDS:
        return angle(total, sums.extra)
    if step == KL:
        return if_less(total, splat(KL_LIMIT), maximum(total, splat(0)), splat(INFINITY))
    if step == KNOWN_SQUARES:
        total = total * (splat(n_terms) / (splat(n_terms) - sums.extra))
    # A NaN in the second place passes through both.
    total = minimum(splat(formula.high), maximum(splat(formula.low), total * splat(formula.factor)))
    return root(total) * splat(formula.unit) if formula.rooted else total


cdef inline vreal angle(vreal near, vreal far) noexcept nogil:
    """Between unit vectors u and v, from |u - v|² and |u + v|². Right at the antipode too."""
    cdef vreal tangent = root(minimum(near, far)) / (splat(2) + root(maximum(near, far)))
    cdef vreal acute = splat(4) * small_arctangent(tangent)
    return if_less(far, near, splat(M_PI) - acute, acute)
