"""Counting a kernel's work, so that it looks for Ctrl-C or a time limit now and then."""

from cpython.module cimport PyImport_ImportModule
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t


cdef enum:
    STEPS_BETWEEN_LOOKS = 2000000  # a few milliseconds


cdef struct Clock:
    PyObject* check  # borrowed: None, or a Python function that raises to stop the work
    int64_t steps


cdef inline int spend(Clock* clock, int64_t steps) except -1 nogil:
    clock.steps += steps
    if clock.steps > STEPS_BETWEEN_LOOKS:
        clock.steps = 0
        with gil:
            run_check(<object>clock.check)
    return 0


cdef inline int run_check(check) except -1:
    (check or PyImport_ImportModule("bitgrove._core").heed_interruption)()
    return 0
