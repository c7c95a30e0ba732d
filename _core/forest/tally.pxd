"""Each row's loss under the trees that have judged it so far."""

from libc.math cimport fabs, ldexp
from libc.stdint cimport int32_t, int64_t

from tree.lists cimport Places

cdef struct Tally:
    # Of a block of rows: their predictions summed over the trees so far, and the loss of the mean.
    const double* truths  # [row, output]
    const int64_t* class_ends  # [output], or NULL in regression
    Py_ssize_t n_outputs
    Py_ssize_t width
    int exponent  # the truths are the targets over 2 to this
    double* sums
    double* losses
    int32_t* n_votes
    int32_t* safe_votes  # up to so many, whether a row's classes are right cannot change


cdef inline double squared_error(const Tally* tally, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t k
    cdef double total = 0, error
    for k in range(tally.n_outputs):
        error = tally.sums[row * tally.width + k] / tally.n_votes[row]
        error = ldexp(error, -tally.exponent) if tally.exponent else error
        error -= tally.truths[row * tally.n_outputs + k]
        total += error * error
    return total / tally.n_outputs


cdef inline double largest(const double* sums, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
    cdef double even = -1, odd = -1
    while first + 1 < end:
        even, odd = max(even, sums[first]), max(odd, sums[first + 1])
        first += 2
    return max(even, odd, sums[first] if first < end else -1)


cdef inline bint any_class_wrong(const Tally* tally, Py_ssize_t row) noexcept nogil:
    """Also note how long that holds: a tree moves the true class's lead by 1 at most."""
    cdef const double* sums = tally.sums + row * tally.width
    cdef double n_votes = tally.n_votes[row], closest = n_votes, own, earlier, later
    cdef Py_ssize_t k, truth, first = 0
    cdef bint wrong = False
    for k in range(tally.n_outputs):
        truth = <Py_ssize_t>tally.truths[row * tally.n_outputs + k]
        earlier, later = largest(sums, first, truth), largest(sums, truth + 1, tally.class_ends[k])
        # Sums that differ in the last place can tie once divided, as they do in `predict`.
        own = sums[truth] / n_votes
        wrong |= (earlier / n_votes >= own) | (later / n_votes > own)
        closest = min(closest, fabs(sums[truth] - max(earlier, later)))
        first = tally.class_ends[k]
    tally.safe_votes[row] = <int32_t>(n_votes + closest - 0.01)
    return wrong


cdef inline Py_ssize_t score(const Tally* tally, Places voted) noexcept nogil:
    """Bring these rows' losses up to date. Return how many had no vote before."""
    cdef Py_ssize_t i, row, n_first = 0, n_open = 0
    for i in range(voted.n):
        row = voted.rows[i]
        n_first += tally.n_votes[row] == 0
        tally.n_votes[row] += 1
        voted.rows[n_open] = row
        n_open += tally.n_votes[row] > tally.safe_votes[row]
    for i in range(n_open):
        row = voted.rows[i]
        if tally.class_ends == NULL:
            tally.losses[row] = squared_error(tally, row)
        else:
            tally.losses[row] = any_class_wrong(tally, row)
    return n_first


cdef inline double add_up(const double* values, Py_ssize_t n) noexcept nogil:
    """Up to three zeros after the values are read too."""
    cdef double a = 0, b = 0, c = 0, d = 0
    cdef Py_ssize_t i
    for i in range(0, n, 4):
        a, b, c, d = a + values[i], b + values[i + 1], c + values[i + 2], d + values[i + 3]
    return (a + b) + (c + d)
