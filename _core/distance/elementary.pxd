"""Logarithms, powers and angles of vectors, right to a few units in the last place."""

from libc.math cimport M_LN2, M_LOG2E
from libc.stdint cimport int16_t, int64_t

from distance.real cimport REAL_BITS, TINY, if_less, maximum, minimum, real, splat, vreal


cdef extern from "distance/elementary.h" nogil:
    enum:
        EXPONENT_BIAS
        MANTISSA_BITS
    const real HUGE "REAL_HUGE"

    vreal magnitude(vreal v)
    vreal unless_nan(vreal test, vreal v)
    vreal zero_if_nan(vreal v)
    vreal one_if_nan(vreal v)
    vreal nearest_whole(vreal v)
    vreal split_exponent(vreal v, vreal* exponent)
    vreal power_of_two(vreal whole)
    vreal keep_first(vreal v, int64_t count)
    vreal load_first(const real* source, int64_t count)
    vreal load_every(const real* source, int64_t stride)
    void store_shorts(int16_t* target, vreal v)
    real lane_sum(vreal v)
    real least_lane(vreal v)
    real largest_lane(vreal v)


cdef inline vreal odd_series(vreal z, int n_terms) noexcept nogil:
    """1 + z/3 + z²/5 + ..., which is artanh(t)/t for z = t², and arctan(t)/t for z = -t²."""
    # Horner's rule on pairs of terms, which halves the chain of operations that wait on each other.
    cdef vreal pair, total = splat(1.0 / (2 * n_terms - 1))
    cdef int k, n_pairs = n_terms // 2
    for k in range(n_pairs - 1, -1, -1):
        pair = splat(1.0 / (4 * k + 1)) + z * splat(1.0 / (4 * k + 3))
        total = pair if 2 * k + 2 == n_terms else total * (z * z) + pair
    return total


cdef inline vreal logarithm(vreal v) noexcept nogil:
    """For normal positive numbers. Zero and subnormal ones get a finite result."""
    cdef vreal exponent
    cdef vreal mantissa = split_exponent(v, &exponent)
    cdef vreal t = (mantissa - splat(1)) / (mantissa + splat(1))
    return exponent * splat(M_LN2) + (t + t) * odd_series(t * t, 5 if REAL_BITS == 32 else 10)


cdef inline vreal power(vreal base, real exponent) noexcept nogil:
    """For a positive exponent. A subnormal base counts as zero."""
    cdef vreal binary = logarithm(base) * splat(exponent * M_LOG2E)
    binary = minimum(maximum(binary, splat(2 - EXPONENT_BIAS)), splat(1 + EXPONENT_BIAS))
    cdef vreal whole = nearest_whole(binary)
    cdef vreal rest = (binary - whole) * splat(M_LN2)
    cdef vreal series = exponential_series(rest, 7 if REAL_BITS == 32 else 13)
    return if_less(base, splat(TINY), splat(0), series * power_of_two(whole))


cdef inline vreal exponential(vreal x, real least) noexcept nogil:
    """exp(x) for x <= 0, or 0 where x is under `least`, whose own exponential must be normal."""
    cdef vreal bounded = maximum(x, splat(least))
    cdef vreal whole = nearest_whole(bounded * splat(M_LOG2E))
    # log 2 in two parts, the first so short that its product with a whole number is exact.
    cdef vreal rest = bounded - whole * splat(0.693145751953125)
    rest = rest - whole * splat(1.4286068203094173e-6)
    cdef vreal series = exponential_series(rest, 7 if REAL_BITS == 32 else 12)
    return if_less(x, splat(least), splat(0), series * power_of_two(whole))


cdef inline vreal exponential_series(vreal v, int degree) noexcept nogil:
    """Taylor's, for |v| <= log(2)/2."""
    cdef double factorial = 1
    cdef int k
    for k in range(2, degree + 1):
        factorial *= k
    cdef vreal total = splat(1 / factorial)
    for k in range(degree, 0, -1):
        factorial /= k
        total = total * v + splat(1 / factorial)
    return total


cdef inline vreal small_arctangent(vreal t) noexcept nogil:
    """For |t| <= tan(pi/8)."""
    return t * odd_series(splat(0) - t * t, 9 if REAL_BITS == 32 else 19)
