"""A screen: bounds on the distances from sketched rows to some targets, as other kernels call it.

It is built once, on float32, and serves rows of either type. See `sketches.pyx`.
"""

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, uint16_t

from distance.tile cimport BATCH

cdef enum:
    TAKER_BITS = 16  # Target t has bit t % TAKER_BITS.


cdef struct Bracket:
    # For each row of a batch, in squares of the screen's unit. The likely nearest target is at
    # `position`, between `first` and `ceiling`. No other is nearer than `second`.
    float first[BATCH]
    float second[BATCH]
    float ceiling[BATCH]
    float position[BATCH]


cdef struct Claims:
    # Rows, each with a weight and a squared distance to beat, in squares of the screen's unit.
    # The lists are padded.
    Py_ssize_t count
    const int32_t* rows
    const float* weights
    const float* squared
    uint16_t* takers  # By row number: gets a bit for each target that may be nearer.
    # By target: gets bounds on the weighted squared distance that it would take off the rows.
    double* least_gains
    double* most_gains


cdef struct Screen:
    void* owner
    double squared_unit
    void (*place)(void* owner, const void* target, Py_ssize_t position) noexcept nogil
    void (*search)(
        void* owner, const int32_t* batch, int count, Py_ssize_t start, Py_ssize_t stop,
        Bracket* out,
    ) noexcept nogil
    void (*claim)(void* owner, const Claims* claims) noexcept nogil


cdef inline const Screen* screen_of(targets) except? NULL:
    """View `SketchedTargets`, which the caller keeps alive. None gives NULL."""
    if targets is None:
        return NULL
    return <const Screen*>PyCapsule_GetPointer(targets.screen, "Screen")
