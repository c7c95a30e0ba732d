"""The nodes that wait to be split: a stack, or a heap with the largest gain on top."""

from libc.math cimport fabs
from libc.stdint cimport int32_t, uint32_t, uint64_t

from tree.store cimport TreeNode

cdef struct Task:
    int32_t node
    int32_t start  # of its samples
    int32_t n
    int32_t depth
    Py_ssize_t n_constants
    uint64_t seed  # so that its draws do not depend on how far other branches grow
    double lowest_value
    double highest_value
    # Once its split is found:
    TreeNode split
    uint32_t cut
    double gain
    double tolerance  # of the gain

cdef struct Frontier:
    Task* tasks
    Py_ssize_t n


cdef inline void push(Frontier* frontier, const Task* task) noexcept nogil:
    frontier.tasks[frontier.n] = task[0]
    frontier.n += 1


cdef inline Task pop(Frontier* frontier) noexcept nogil:
    frontier.n -= 1
    return frontier.tasks[frontier.n]


cdef inline bint precedes(const Task* a, const Task* b) noexcept nogil:
    """Gains that differ only by rounding tie, and then the older node goes first."""
    if fabs(a.gain - b.gain) <= max(a.tolerance, b.tolerance):
        return a.node < b.node
    return a.gain > b.gain


cdef inline void push_by_gain(Frontier* frontier, const Task* task) noexcept nogil:
    cdef Task* tasks = frontier.tasks
    cdef Py_ssize_t at = frontier.n
    frontier.n += 1
    while at and precedes(task, &tasks[(at - 1) // 2]):
        tasks[at] = tasks[(at - 1) // 2]
        at = (at - 1) // 2
    tasks[at] = task[0]


cdef inline Task pop_by_gain(Frontier* frontier) noexcept nogil:
    cdef Task* tasks = frontier.tasks
    cdef Task top = tasks[0], last = pop(frontier)
    cdef Py_ssize_t at = 0, child = 1
    while child < frontier.n:
        child += child + 1 < frontier.n and precedes(&tasks[child + 1], &tasks[child])
        if not precedes(&tasks[child], &last):
            break
        tasks[at] = tasks[child]
        at, child = child, 2 * child + 1
    tasks[at] = last
    return top
