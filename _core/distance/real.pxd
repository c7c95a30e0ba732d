"""The floating type that a kernel is built for, and a vector of it.

Cython takes both for doubles and emits `+ - * /` on them unchanged. A literal is a C double, so
cast it to `real` before it meets either.
"""

from libc.stdint cimport int32_t, int64_t


cdef extern from "distance/real.h" nogil:
    ctypedef double real
    ctypedef double vreal

    enum:
        LANES
        REAL_BITS
        VECTOR_REGISTERS
    const real EPSILON "REAL_EPSILON"
    const real TINY "REAL_TINY"
    const real INFINITY "REAL_INFINITY"

    real real_sqrt(real x)

    vreal load "OF_REAL(load)"(const real* source)
    void store "OF_REAL(store)"(real* target, vreal v)
    void store_first(real* target, vreal v, int64_t count)
    vreal splat "OF_REAL(splat)"(real x)
    vreal if_less "OF_REAL(if_less)"(vreal a, vreal b, vreal yes, vreal no)
    vreal minimum(vreal a, vreal b)
    vreal maximum(vreal a, vreal b)
    vreal root(vreal v)
    unsigned less_bits(vreal a, vreal b)
    unsigned differing_bits(const int32_t* a, const int32_t* b)
    unsigned first_lanes(int64_t count)
    vreal gather(const real* values, const int32_t* indices)
    vreal look_up(const real* table, int64_t size, const int32_t* indices)
    void scatter(real* values, const int32_t* indices, vreal v)
    void transpose(const vreal* square, vreal* out)

    void prefetch "__builtin_prefetch"(const void* address)


cdef inline str real_dtype():
    return "float32" if REAL_BITS == 32 else "float64"
