"""Passes over counts or probabilities. Each array of counts comes with its total."""

from libc.float cimport DBL_EPSILON, DBL_MAX, DBL_MIN
from libc.math cimport M_LN2

from distance.elementary cimport load_first, logarithm, magnitude, split_exponent
from distance.real cimport (
    INFINITY, LANES, first_lanes, if_less, less_bits, load, splat, store, store_first, vreal,
)
from distance.steps cimport imbalance

cdef enum:
    N_SUMS = 8  # The same at every CPU level, so that all round alike.

cdef enum Sum:
    ENTROPY
    DIVERGENCE
    TO_AVERAGE


def add_up(const double[::1] counts):
    """The sum of the counts, and whether all are 0 or more."""
    cdef double[N_SUMS] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef double[N_SUMS] lowest = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t n = counts.shape[0], i, lane
    cdef double total = 0, low = 0
    with nogil:
        for i in range(n // N_SUMS):
            for lane in range(N_SUMS):
                sums[lane] += counts[i * N_SUMS + lane]
                lowest[lane] = min(lowest[lane], counts[i * N_SUMS + lane])
        for i in range(n - n % N_SUMS, n):
            total += counts[i]
            low = min(low, counts[i])
        for lane in range(N_SUMS):
            total += sums[lane]
            low = min(low, lowest[lane])
    return total, low == 0 and total == total


cdef inline vreal load_some(const double* source, Py_ssize_t count) noexcept nogil:
    return load(source) if count == LANES else load_first(source, count)


cdef inline vreal term_of(vreal share, vreal ratio) noexcept nogil:
    """share × log(ratio), which is 0 where the share is, even if the ratio is NaN."""
    ratio = if_less(splat(DBL_MIN), ratio, ratio, splat(DBL_MIN))
    return share * if_less(splat(DBL_MAX), ratio, splat(INFINITY), logarithm(ratio))


cdef inline vreal terms_of(Sum kind, vreal p, vreal q) noexcept nogil:
    if kind == ENTROPY:
        return term_of(p, p)
    if kind == DIVERGENCE:
        return term_of(p, p / (q + splat(0)))  # -0.0 + 0.0 is 0.0.
    return (p + q) * splat(0.5) * imbalance(magnitude(p - q), p + q)


cdef inline double add_terms(
    Sum kind, const double[::1] p, double p_total, const double[::1] q, double q_total
) noexcept nogil:
    cdef double[N_SUMS] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t i = 0, count, n = min(p.shape[0], q.shape[0])
    cdef vreal a, b
    cdef double total = 0
    while i < n:
        count = min(n - i, <Py_ssize_t>LANES)
        a, b = load_some(&p[i], count), load_some(&q[i], count)
        a = terms_of(kind, a / splat(p_total), b / splat(q_total))
        store(sums + (i & N_SUMS - 1), load(sums + (i & N_SUMS - 1)) + a)
        i += LANES
    for i in range(N_SUMS):
        total += sums[i]
    return total


def surprise(const double[::1] shares, double unit, double[::1] out):
    """Write -log(share) / unit. Says whether all the shares are from 0 to 1."""
    cdef Py_ssize_t i = 0, count, n = min(shares.shape[0], out.shape[0])
    cdef vreal share, exponent, mantissa, result
    cdef unsigned valid = first_lanes(LANES)
    with nogil:
        while i < n:
            count = min(n - i, <Py_ssize_t>LANES)
            share = load_some(&shares[i], count)
            valid &= less_bits(share, splat(1 + DBL_EPSILON)) & ~less_bits(share, splat(0))
            # The factor makes subnormal numbers normal. Powers of two give whole bits.
            mantissa = split_exponent(share * splat(2.0 ** 64), &exponent)
            result = (splat(64) - exponent) * splat(M_LN2 / unit)
            result -= logarithm(mantissa) * splat(1 / unit)
            store_first(&out[i], if_less(splat(0), share, result, splat(INFINITY)), count)
            i += LANES
    return valid == first_lanes(LANES)


def entropy(const double[::1] p, double total):
    """In nats."""
    with nogil:
        total = add_terms(ENTROPY, p, total, p, total)
    return -total


def divergence(
    const double[::1] p, double p_total, const double[::1] q, double q_total, bint to_average
):
    """KL(p, q) in nats, or else KL(p, m) + KL(q, m) for their average m."""
    cdef double total
    with nogil:
        if to_average:
            total = add_terms(TO_AVERAGE, p, p_total, q, q_total)
        else:
            total = add_terms(DIVERGENCE, p, p_total, q, q_total)
    return total
