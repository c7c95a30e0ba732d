"""Absolute error, whose cost is the weighted distance from the median.

A node's samples are sorted by target once. For each column they are then taken out of that
order one by one, as from a linked list, while a pointer follows the median: a step or two each.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint32_t, uint64_t

from sorting cimport sort_keys
from tree.criteria cimport GIVEN_SCORE, LEFT_MEDIAN, RIGHT_MEDIAN
from tree.cuts cimport Cuts, keys_of, reserve
from tree.node cimport ABSOLUTE_ERROR, Node, Sample, counts_rows, summarise, tie_width
from tree.scan cimport pack_keys
from tree.search cimport Ladder, Search, must_stop

cdef enum:
    MOST_SUBSETS = 512
    RUNG_WORK = 8  # a step on the ladder takes as long as reading this many samples
    RUNGS_PER_LOOK = 1 << 16  # between two looks for Ctrl-C

cdef struct Median:
    # Rungs count from 1; rungs 0 and n + 1 are the ends of the list.
    int32_t rung
    double weight_below
    double sum_below
    double weight
    double sum


cdef inline void summarise_medians(Search* search) noexcept nogil:
    """Finish the node's summary: build the ladders, and centre them on the medians."""
    cdef Node* node = &search.node
    cdef Py_ssize_t i, output, n = node.n, n_outputs = node.targets.n_outputs
    cdef const Ladder* ladder
    cdef uint32_t sample
    cdef double below, median, margin = tie_width(node.weight)
    node.cost = 0
    for output in range(n_outputs):
        ladder = &search.ladders[output]
        for i in range(n):
            search.ranks[i] = search.target_ranks[node.samples[i].row * n_outputs + output]
        pack_keys(search.ranks, n, search.keys)
        sort_keys(search.keys, search.spare_keys, n)
        for i in range(1, n + 1):
            ladder.sample_at[i] = sample = <uint32_t>search.keys[i - 1]
            ladder.rung_of[sample] = i
            ladder.weights[i] = node.samples[sample].weight
            ladder.targets[i] = node.targets.values[node.samples[sample].row * n_outputs + output]
        i = 1
        below = ladder.weights[1]
        while i < n and 2 * below < node.weight - margin:
            i += 1
            below += ladder.weights[i]
        median = ladder.targets[i]
        if i < n and 2 * below <= node.weight + margin:
            median += (ladder.targets[i + 1] - median) / 2
        node.centers[output] = median
        for i in range(1, n + 1):
            ladder.targets[i] -= median
            node.cost += ladder.weights[i] * fabs(ladder.targets[i])
    node.unsplit_score = -node.cost
    node.tolerance = tie_width(node.cost)


cdef inline void study(Search* search, Sample* samples, Py_ssize_t n) noexcept nogil:
    """Make these samples the search's node, under any criterion."""
    summarise(&search.node, samples, n)
    if search.node.targets.criterion == ABSOLUTE_ERROR:
        summarise_medians(search)


cdef inline void rebalance(
    Median* median, const Ladder* ladder, const int32_t* down, const int32_t* up, int32_t top,
    double margin,
) noexcept nogil:
    """Move to the lowest rung that has half the weight at or below it."""
    cdef int32_t rung = median.rung
    while down[rung] and (rung == top or 2 * median.weight_below >= median.weight - margin):
        rung = down[rung]
        median.weight_below -= ladder.weights[rung]
        median.sum_below -= ladder.weights[rung] * ladder.targets[rung]
    while up[rung] != top and (
        2 * (median.weight_below + ladder.weights[rung]) < median.weight - margin
    ):
        median.weight_below += ladder.weights[rung]
        median.sum_below += ladder.weights[rung] * ladder.targets[rung]
        rung = up[rung]
    median.rung = rung


cdef inline void sweep(
    Search* search, const Ladder* ladder, bint backward, double* costs, double* medians
) noexcept nogil:
    """Take samples out in the order of `keys`. Add the cost of the rest to that of each cut."""
    cdef int32_t n = search.node.n, i, rung, cut
    cdef int32_t* down = search.links
    cdef int32_t* up = down + n + 2
    cdef double weight, value, margin = tie_width(search.node.weight)
    cdef Median median = Median(1, 0, 0, search.node.weight, 0)
    for rung in range(n + 2):
        down[rung] = rung - 1
        up[rung] = rung + 1
    for rung in range(1, n + 1):
        median.sum += ladder.weights[rung] * ladder.targets[rung]
    for i in range(n - 1):
        if i & (RUNGS_PER_LOOK - 1) == 0 and must_stop(
            search, RUNG_WORK * min(n, <int32_t>RUNGS_PER_LOOK)
        ):
            return
        rung = ladder.rung_of[<uint32_t>search.keys[n - 1 - i if backward else i]]
        cut = n - 2 - i if backward else i
        weight = ladder.weights[rung]
        median.weight -= weight
        median.sum -= weight * ladder.targets[rung]
        weight *= rung < median.rung
        median.weight_below -= weight
        median.sum_below -= weight * ladder.targets[rung]
        if rung == median.rung:
            median.rung = up[rung]
        up[down[rung]] = up[rung]
        down[up[rung]] = down[rung]
        rebalance(&median, ladder, down, up, n + 1, margin)
        value = ladder.targets[median.rung]
        costs[cut] += (
            median.sum - 2 * median.sum_below + value * (2 * median.weight_below - median.weight)
        )
        if search.node.monotonic:
            weight = median.weight_below + ladder.weights[median.rung]
            if up[median.rung] <= n and 2 * weight <= median.weight + margin:
                value = (value + ladder.targets[up[median.rung]]) / 2
            medians[cut] = value


cdef inline void list_absolute(Search* search, Cuts* cuts, double first_key) noexcept nogil:
    """List every cut of `ranks`."""
    cdef const Node* node = &search.node
    cdef Py_ssize_t i, output, at, n = node.n
    cdef const uint64_t* keys = search.keys
    cdef double* costs = search.deviations
    cdef double weight = 0
    pack_keys(search.ranks, n, search.keys)
    sort_keys(search.keys, search.spare_keys, n)
    for i in range(n):
        costs[i] = 0
    for output in range(node.targets.n_outputs):
        sweep(search, &search.ladders[output], True, costs, costs + n)
        sweep(search, &search.ladders[output], False, costs, costs + 2 * n)
        if must_stop(search, 0):
            return
    for i in range(n - 1):
        weight += node.samples[<uint32_t>keys[i]].weight
        if (keys[i] ^ keys[i + 1]) >> 32:
            at = reserve(node, cuts, 1)
            keys_of(cuts)[at] = first_key + 2.0 * <int32_t>(keys[i] >> 32)
            cuts.left[at] = weight
            cuts.left[GIVEN_SCORE * cuts.stride + at] = -costs[i]
            if node.monotonic:
                cuts.left[LEFT_MEDIAN * cuts.stride + at] = costs[n + i]
                cuts.left[RIGHT_MEDIAN * cuts.stride + at] = costs[2 * n + i]
            if counts_rows(node):
                cuts.left[(node.n_cells - 1) * cuts.stride + at] = i + 1


cdef inline void score_absolute_subsets(
    Search* search, Py_ssize_t n_levels, double* scores
) noexcept nogil:
    """Score each subset of the levels, which `ranks` numbers from 0, as a bit mask.

    A subset's distance from a point is piecewise linear in it, and least at one of the targets.
    """
    cdef double cost[MOST_SUBSETS]
    cdef double slope[MOST_SUBSETS]
    cdef double least[MOST_SUBSETS]
    cdef Py_ssize_t subset, output, rung, n_subsets = 1 << n_levels, level
    cdef const Ladder* ladder
    cdef double step, turn
    for subset in range(n_subsets // 2):
        scores[subset] = 0
    for output in range(search.node.targets.n_outputs):
        ladder = &search.ladders[output]
        for subset in range(n_subsets):
            cost[subset] = slope[subset] = 0
            least[subset] = INFINITY
        for rung in range(1, search.node.n + 1):
            subset = 1 << search.ranks[ladder.sample_at[rung]]
            cost[subset] += ladder.weights[rung] * (ladder.targets[rung] - ladder.targets[1])
            slope[subset] -= ladder.weights[rung]
        for level in range(n_levels):
            for subset in range(1, 1 << level):
                cost[(1 << level) + subset] = cost[1 << level] + cost[subset]
                slope[(1 << level) + subset] = slope[1 << level] + slope[subset]
        for rung in range(1, search.node.n + 1):
            if must_stop(search, 1 + n_subsets // RUNG_WORK):
                return
            step = ladder.targets[rung] - ladder.targets[max(rung - 1, 1)]
            turn = 2 * ladder.weights[rung]
            level = 1 << search.ranks[ladder.sample_at[rung]]
            for subset in range(n_subsets):
                cost[subset] += step * slope[subset]
                least[subset] = min(least[subset], cost[subset])
                slope[subset] += turn if subset & level else 0.0
        for subset in range(n_subsets // 2):
            scores[subset] -= least[subset] + least[n_subsets - 1 - subset]


cdef inline void find_level_medians(
    const Search* search, Py_ssize_t n_levels, double* medians
) noexcept nogil:
    """Sum over outputs the median of each level, which `ranks` numbers from 0."""
    cdef double* wanted = medians + n_levels
    cdef Py_ssize_t level, output, rung
    cdef const Ladder* ladder
    for level in range(n_levels):
        medians[level] = 0
    for output in range(search.node.targets.n_outputs):
        ladder = &search.ladders[output]
        for level in range(n_levels):
            wanted[level] = 0
        for rung in range(1, search.node.n + 1):
            wanted[search.ranks[ladder.sample_at[rung]]] += ladder.weights[rung] / 2
        for rung in range(1, search.node.n + 1):
            level = search.ranks[ladder.sample_at[rung]]
            wanted[level] -= ladder.weights[rung]
            if wanted[level] <= 0:
                medians[level] += ladder.targets[rung]
                wanted[level] = INFINITY
