"""The errors of dense rows against the means of their clusters."""

from cython cimport floating

cdef enum:
    N_SUMS = 8  # The same at every CPU level, so that all round alike.


cdef inline double add_row(
    const floating* row, const double* mean, Py_ssize_t n_columns, double share, double* drift
) noexcept nogil:
    cdef double[N_SUMS] errors
    cdef double[N_SUMS] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef double error, total = 0
    cdef Py_ssize_t i, lane
    for i in range(n_columns // N_SUMS):
        for lane in range(N_SUMS):
            errors[lane] = row[i * N_SUMS + lane] - mean[i * N_SUMS + lane]
        for lane in range(N_SUMS):
            drift[i * N_SUMS + lane] += share * errors[lane]
            sums[lane] += errors[lane] * errors[lane]
    for i in range(n_columns - n_columns % N_SUMS, n_columns):
        error = row[i] - mean[i]
        drift[i] += share * error
        total += error * error
    for lane in range(N_SUMS // 2):
        sums[lane] += sums[lane + N_SUMS // 2]
    return total + ((sums[0] + sums[2]) + (sums[1] + sums[3]))


def add_errors(
    const floating[:, ::1] rows, const Py_ssize_t[::1] clusters, const double[::1] weights,
    const double[::1] totals, const double[:, ::1] means, double[:, ::1] drift,
):
    """The weighted sum of squared errors. Each cluster's mean error is added to `drift`.

    `totals` has each cluster's weight. Without `weights`, each row counts once.
    """
    cdef Py_ssize_t i, cluster
    cdef bint weighted = weights is not None
    cdef double weight, total = 0
    with nogil:
        for i in range(rows.shape[0]):
            cluster, weight = clusters[i], weights[i] if weighted else 1
            total += weight * add_row(
                &rows[i, 0], &means[cluster, 0], rows.shape[1], weight / totals[cluster],
                &drift[cluster, 0],
            )
    return total
