"""The vector arithmetic of split scores. Lanes never mix, so the width changes no result."""

from libc.stdint cimport uint32_t

from simd cimport vdouble, vdouble_splat


cdef extern from "tree/lanes.h" nogil:
    # A cast between vdouble and vword keeps the bits.
    ctypedef unsigned long long vword
    void add_quad(double* target, const double* source)
    vdouble load_ranks "load_as_doubles"(const uint32_t* source)
    vdouble lane_numbers()
    vdouble larger(vdouble a, vdouble b)
    vdouble smaller(vdouble a, vdouble b)
    double largest_lane(vdouble v)
    vdouble square_root(vdouble v)
    void keep_scalar(Py_ssize_t value)
    void keep_whole(const void* pointer)
    void prefetch "__builtin_prefetch"(const void* address)


cdef inline vdouble logarithm(vdouble x) noexcept nogil:
    """The natural logarithm of x >= 0, to about 1e-16. It is finite at 0, so 0 log 0 is 0.

    Its last bits decide near ties, and so which tree grows. That is why it is not shared with
    distance/elementary.pxd, whose logarithm is free to change for speed.
    """
    # x is 2**exponent times a mantissa between the roots of 1/2 and 2.
    cdef vword biased = (<vword>x + 0x00095F619980C433ULL) >> 52
    cdef vdouble mantissa = <vdouble>(<vword>x - ((biased - 1023ULL) << 52))
    cdef vdouble exponent = <vdouble>(biased | 0x4330000000000000ULL) - 4503599627371519.0
    # log(mantissa) = 2 artanh(s), whose series is summed in two interleaved halves.
    cdef vdouble s = (mantissa - 1.0) / (mantissa + 1.0)
    cdef vdouble s2 = s * s
    cdef vdouble s4 = s2 * s2
    cdef vdouble even = vdouble_splat(2.0 / 17.0)
    cdef vdouble odd = vdouble_splat(2.0 / 19.0)
    cdef int power
    for power in range(13, 0, -4):
        even = even * s4 + 2.0 / power
        odd = odd * s4 + 2.0 / (power + 2)
    return exponent * 0.6931471805599453 + s * (even + odd * s2)
