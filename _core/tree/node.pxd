"""A node under study: its rows, and the sums that every split score is made of.

The sums of any set of rows fill one *slot* of `n_cells` doubles. For classification a cell is
the weight of a class that occurs in the node. For regression there are four moments, then the
first moment of each further output. A last cell counts rows when a leaf needs more than one.
"""

from libc.math cimport fabs, log, sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset

from tree.lanes cimport keep_scalar


cdef enum Criterion:
    AGREEMENT = -1  # of a surrogate split, whose two classes are the real split's sides
    GINI
    ENTROPY
    SQUARED_ERROR
    POISSON
    ABSOLUTE_ERROR

cdef enum:
    # With z = y - mean: the sums of w, wz, w|z| and wz², the last two over all outputs.
    # Under Poisson loss z = y / mean, and the last is the sum of wy log z.
    WEIGHT
    FIRST_MOMENT
    MAGNITUDE
    OWN_SCORE
    N_MOMENTS

cdef enum:
    MOST_WHOLE_WEIGHT = 1 << 24
    LONG_RUN = 24  # samples of one class, whose end a binary search finds sooner than a walk

cdef struct Sample:
    uint32_t row  # of the rank matrix
    uint32_t cell  # with one output, that of its class. Samples stay sorted by it.
    double weight

cdef struct Targets:
    Criterion criterion
    Py_ssize_t n_outputs
    const int32_t* labels  # [row, output]. Classes are numbered on from one output to the next.
    const double* values  # [row, output]

cdef struct Channel:
    # A cell that scores read, and where the samples from start to stop keep what they add to it.
    Py_ssize_t cell
    const double* addends
    Py_ssize_t step
    Py_ssize_t start
    Py_ssize_t stop

cdef struct Node:
    Targets targets
    Py_ssize_t min_leaf_rows
    double min_leaf_weight
    double row_weight  # of every row, or 0 if they differ
    bint whole_weights
    bint monotonic
    bint by_ratio  # columns compete by gain ratio
    double lowest_value  # the limits that monotonic constraints put on predictions here
    double highest_value

    Sample* samples
    Py_ssize_t n
    double weight
    bint pure
    double cost  # weight times impurity, summed over outputs, in nats
    double unsplit_score  # a split's gain is its score less this
    double tolerance  # scores this close are a tie
    double spread  # of the first output about its centre
    double least_weight  # the floor under a weight that comes from a subtraction

    Py_ssize_t n_cells
    Py_ssize_t n_classes  # that occur, in all outputs
    Py_ssize_t n_first_classes  # that occur in the first output
    Py_ssize_t n_channels
    Channel* channels
    double* totals  # [cell]
    int32_t* class_of  # [cell]
    int32_t* cell_of  # [class], -1 between calls
    int32_t* counts  # [sample]: the weights if they are whole, in a classifier with one output
    uint32_t* cells  # [sample, output], with several outputs
    double* centers  # [output]: the mean, or under absolute error the median
    double* moments  # [sample, moment]
    double one


cdef inline bint classifies(const Node* node) noexcept nogil:
    return node.targets.criterion <= ENTROPY


cdef inline bint counts_rows(const Node* node) noexcept nogil:
    return node.min_leaf_rows > 1


cdef inline void limit_leaves(
    Node* node, Py_ssize_t min_rows, double min_weight, double row_weight
) noexcept nogil:
    """`row_weight` is what every row weighs, or 0 if they differ. Equal rows need no counting."""
    node.row_weight = row_weight
    node.min_leaf_rows = 1 if row_weight else min_rows
    node.min_leaf_weight = max(min_weight, (min_rows - 0.5) * row_weight * (min_rows > 1))


cdef inline bint has_whole_weights(const Sample* samples, Py_ssize_t n) noexcept nogil:
    """And so few that sums of them are exact even in float32."""
    cdef Py_ssize_t i
    cdef int64_t total = 0, weight, n_fractions = 0
    for i in range(n):
        weight = <int64_t>min(samples[i].weight, <double>MOST_WHOLE_WEIGHT)
        n_fractions += weight < samples[i].weight
        total += weight
    return n_fractions == 0 and total < MOST_WHOLE_WEIGHT


cdef inline Py_ssize_t first_moment(Py_ssize_t output) noexcept nogil:
    return output + N_MOMENTS - 1 if output else FIRST_MOMENT


cdef inline Py_ssize_t count_moments(const Node* node) noexcept nogil:
    """Rounded up to fours, which are added together."""
    return (node.targets.n_outputs + N_MOMENTS + 2) & -4


cdef inline void add_channel(
    Node* node,
    Py_ssize_t cell,
    const double* addends,
    Py_ssize_t step,
    Py_ssize_t start,
    Py_ssize_t stop,
) noexcept nogil:
    node.channels[node.n_channels] = Channel(cell, addends, step, start, stop)
    node.n_channels += 1


cdef inline Py_ssize_t renumber_run(Sample* samples, Py_ssize_t n, uint32_t cell) noexcept nogil:
    """Give this cell to the samples that share the first one's. Return their number."""
    cdef Py_ssize_t i, last = 0, half
    while n > 1:
        half = n >> 1
        last += half * (samples[last + half].cell == samples[0].cell)
        n -= half
    if samples[0].cell != cell:
        for i in range(last + 1):
            samples[i].cell = cell
    return last + 1


cdef inline int32_t count_weights(
    const Sample* samples, Py_ssize_t n, int32_t* counts
) noexcept nogil:
    """Copy whole weights as integers, and return their sum."""
    cdef Py_ssize_t i
    cdef int32_t total = 0
    for i in range(n):
        counts[i] = <int32_t>samples[i].weight
        total += counts[i]
    return total


cdef inline void sum_sorted_classes(Node* node) noexcept nogil:
    """Number the runs of one class, and weigh them."""
    cdef Sample* samples = node.samples
    cdef Py_ssize_t i = 0, start, cell = 0, n = node.n
    cdef uint32_t old_cell
    cdef int32_t* counts = node.counts if node.whole_weights else NULL
    cdef bint any_order = node.whole_weights or node.row_weight > 0
    cdef double total
    while i < n:
        start = i
        old_cell = samples[i].cell
        total = 0
        if any_order and i + LONG_RUN < n and samples[i + LONG_RUN].cell == old_cell:
            i += renumber_run(samples + i, n - i, cell)
            total = (
                count_weights(samples + start, i - start, counts + start) if counts != NULL
                else (i - start) * node.row_weight
            )
        while i < n and samples[i].cell == old_cell:
            total += samples[i].weight
            samples[i].cell = cell
            if counts != NULL:
                counts[i] = <int32_t>samples[i].weight
            i += 1
        node.totals[cell] = total
        node.class_of[cell] = node.targets.labels[samples[start].row]
        add_channel(node, cell, &samples[0].weight, 2, start, i)
        cell += 1
    node.n_classes = node.n_first_classes = cell


cdef inline void sum_classes_of_outputs(Node* node) noexcept nogil:
    cdef Py_ssize_t i, output, cell, n_outputs = node.targets.n_outputs
    cdef int32_t label
    for output in range(n_outputs):
        for i in range(node.n):
            label = node.targets.labels[node.samples[i].row * n_outputs + output]
            if node.cell_of[label] < 0:
                cell = node.cell_of[label] = node.n_channels
                node.class_of[cell] = label
                node.totals[cell] = 0
                add_channel(node, cell, NULL, 0, 0, 0)
            node.cells[i * n_outputs + output] = cell = node.cell_of[label]
            node.totals[cell] += node.samples[i].weight
        if output == 0:
            node.n_first_classes = node.n_channels
    node.n_classes = node.n_channels
    for cell in range(node.n_classes):
        node.cell_of[node.class_of[cell]] = -1


cdef inline double summarise_classes(Node* node) noexcept nogil:
    """Return the size of the node's scores."""
    cdef Py_ssize_t cell, n_outputs = node.targets.n_outputs
    cdef double total, weight = 0, cost = 0
    if n_outputs == 1:
        sum_sorted_classes(node)
    else:
        sum_classes_of_outputs(node)
    for cell in range(node.n_first_classes):
        weight += node.totals[cell]
    node.pure = node.n_classes == n_outputs
    if not node.pure and node.targets.criterion != AGREEMENT:
        for cell in range(node.n_classes):
            total = node.totals[cell]
            if node.targets.criterion == GINI:
                cost += total * ((weight - total) / weight)
            else:
                cost += total * (log(weight) - log(total))
    node.n_cells = node.n_classes
    node.weight = weight
    node.cost = cost
    node.unsplit_score = (n_outputs * weight if node.targets.criterion == GINI else 0) - cost
    return n_outputs * weight


cdef inline double own_score(const Node* node, double* z, double mean) noexcept nogil:
    """Turn a target into z. Return what it would score in a child of its own, by weight."""
    if node.targets.criterion != POISSON:
        z[0] -= mean
        return z[0] * z[0]
    z[0] = z[0] / mean if mean > 0 else 0
    return mean * z[0] * log(z[0]) if z[0] > 0 else 0


cdef inline void sum_one_output(Node* node) noexcept nogil:
    cdef const Sample* samples = node.samples
    cdef const double* values = node.targets.values
    cdef double* moments = node.moments
    cdef double origin = values[samples[0].row], weight = 0, first = 0, own = 0, mean, z, alone
    cdef bint differ = False
    cdef Py_ssize_t i
    for i in range(node.n):
        moments[N_MOMENTS * i + FIRST_MOMENT] = z = values[samples[i].row]
        differ |= z != origin
        weight += samples[i].weight
        first += samples[i].weight * (z - origin)
    node.pure, node.weight = not differ, weight
    node.centers[0] = mean = origin + first / weight
    first = 0
    for i in range(node.n):
        weight, z = samples[i].weight, moments[FIRST_MOMENT]
        alone = weight * own_score(node, &z, mean)
        moments[WEIGHT] = weight
        moments[FIRST_MOMENT] = weight * z
        moments[MAGNITUDE] = fabs(weight * z)
        moments[OWN_SCORE] = alone
        first += weight * z
        own += alone
        moments += N_MOMENTS
        keep_scalar(i)
    node.totals[FIRST_MOMENT], node.totals[OWN_SCORE] = first, own


cdef inline void sum_several_outputs(Node* node) noexcept nogil:
    """As `sum_one_output`, a row of targets at a time."""
    cdef Py_ssize_t i, output, n_outputs = node.targets.n_outputs, step = count_moments(node)
    cdef const double* origins = node.targets.values + node.samples[0].row * n_outputs
    cdef const double* values
    cdef double* means = node.centers
    cdef double* moments = node.moments
    cdef double weight, z, alone
    cdef Py_ssize_t n_differing = 0
    memset(means, 0, n_outputs * sizeof(double))
    memset(node.totals, 0, step * sizeof(double))
    node.weight = 0
    for i in range(node.n):
        values = node.targets.values + node.samples[i].row * n_outputs
        weight = node.samples[i].weight
        node.weight += weight
        for output in range(n_outputs):
            n_differing += values[output] != origins[output]
            means[output] += weight * (values[output] - origins[output])
    node.pure = n_differing == 0
    for output in range(n_outputs):
        means[output] = origins[output] + means[output] / node.weight
    for i in range(node.n):
        values = node.targets.values + node.samples[i].row * n_outputs
        weight, alone = node.samples[i].weight, 0
        for output in range(n_outputs):
            z = values[output]
            alone += own_score(node, &z, means[output])
            moments[N_MOMENTS - 1 + output] = weight * z
        moments[FIRST_MOMENT] = moments[N_MOMENTS - 1]
        moments[WEIGHT] = weight
        moments[MAGNITUDE] = weight * sqrt(fabs(alone))
        moments[OWN_SCORE] = weight * alone
        for output in range(step):
            node.totals[output] += moments[output]
        moments += step


cdef inline double summarise_targets(Node* node) noexcept nogil:
    """Return the size of the node's scores."""
    cdef Py_ssize_t output, cell, step = count_moments(node)
    cdef double size, first
    if node.targets.n_outputs == 1:
        sum_one_output(node)
    else:
        sum_several_outputs(node)
    node.totals[WEIGHT] = node.weight
    node.n_cells = step
    node.unsplit_score = 0
    size = node.totals[OWN_SCORE]
    add_channel(node, WEIGHT, node.moments, step, 0, node.n)
    for output in range(node.targets.n_outputs):
        cell = first_moment(output)
        add_channel(node, cell, node.moments + cell, step, 0, node.n)
        first = node.totals[cell]
        if node.targets.criterion == POISSON:
            size += 0.01 * node.centers[output] * first  # logarithms near 1 carry an absolute error
        else:
            # This is the rounding error of the mean, which matters when the offset is large.
            node.unsplit_score += first * first / node.weight
    node.cost = max(node.totals[OWN_SCORE] - node.unsplit_score, 0.0)
    node.spread = sqrt(fabs(size) / node.weight) if node.monotonic else 0
    return size


cdef inline double tie_width(double size) noexcept nogil:
    return 1e-12 * size


cdef inline void summarise(Node* node, Sample* samples, Py_ssize_t n) noexcept nogil:
    """Make `node` describe these samples."""
    node.samples = samples
    node.n = n
    node.n_channels = 0
    node.tolerance = tie_width(
        summarise_classes(node) if classifies(node) else summarise_targets(node)
    )
    node.least_weight = node.weight * 1e-16 + 1e-300
    if counts_rows(node):
        node.one = 1
        node.totals[node.n_cells] = n
        add_channel(node, node.n_cells, &node.one, 0, 0, n)
        node.n_cells += 1


cdef inline double slot_weight(const Node* node, const double* slot) noexcept nogil:
    cdef Py_ssize_t cell
    cdef double weight = slot[0]
    if classifies(node):
        for cell in range(1, node.n_first_classes):
            weight += slot[cell]
    return weight
