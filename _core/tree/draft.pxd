"""A multiway tree in the making, and the stacks that hold it and the way down to one node.

`bitgrove.tree._draft` mirrors `Twig` and `Count` in NumPy types.
"""

from libc.math cimport M_LN2, log
from libc.stdint cimport int32_t, uint32_t

from memory cimport address
from tree.gather cimport RANK_PADDING
from tree.marking cimport Marking
from tree.node cimport Sample
from tree.search cimport Search


cdef struct Twig:
    double weight
    double errors  # the weight outside the largest class
    double subtree_errors  # of its leaves: counted while it grows, estimated while it is pruned
    double impurity
    int32_t n_rows  # whole or in part
    int32_t column
    int32_t first_child
    int32_t n_children  # 0 in a leaf
    int32_t missing_child
    uint32_t cut  # in a numeric column, ranks up to this go to the first child
    uint32_t above  # the next rank that the node held when it was grown
    uint32_t first_level  # with none listed, code c goes to child c
    uint32_t n_levels
    uint32_t first_count
    uint32_t n_counts
    int32_t has_gaps  # whether a row is divided anywhere in the subtree

cdef struct Count:
    double weight
    Py_ssize_t label

cdef struct Part:
    # A node, and the range of samples that it holds.
    Py_ssize_t node
    Py_ssize_t start
    Py_ssize_t n

cdef struct Branch:
    Py_ssize_t start
    Py_ssize_t n
    double weight

cdef struct Fork:
    # A node whose samples are sorted into its branches, and whose children are being visited.
    Part part
    Py_ssize_t first_branch  # one for each child, and then one for the samples with a gap
    Py_ssize_t largest
    Py_ssize_t n_visited
    Py_ssize_t n_samples  # the height of the stack of samples
    Py_ssize_t n_constants
    double known_weight

cdef struct Stack:
    char* items
    Py_ssize_t n
    Py_ssize_t room
    Py_ssize_t item_size
    Py_ssize_t most_bytes
    void* array  # of bytes, which owns the items

cdef struct Draft:
    Search search
    double* xlogx  # [x], for the whole numbers below `n_tabulated`
    Py_ssize_t n_tabulated
    Marking marking
    bint spreads_missing  # as C4.5 does. Otherwise missing is a level, as in ID3.
    double slack  # weights this close are equal
    Stack twigs
    Stack counts
    Stack levels
    Stack samples
    Stack forks
    Stack branches
    Py_ssize_t n_copies  # of samples with a gap
    Py_ssize_t most_copies
    double* class_weights  # [class], 0 between calls
    int32_t* classes  # those that have weight there


cdef inline Twig* twig_at(const Draft* draft, Py_ssize_t node) noexcept nogil:
    return <Twig*>draft.twigs.items + node


cdef inline Sample* samples_at(const Draft* draft, Py_ssize_t start) noexcept nogil:
    return <Sample*>draft.samples.items + start


cdef inline Py_ssize_t extend(Stack* stack, Py_ssize_t n) except -1 nogil:
    """Add n items and return the place of the first. All items may move."""
    stack.n += n
    if stack.n + RANK_PADDING > stack.room:
        with gil:
            if stack.n * stack.item_size > stack.most_bytes:
                raise ValueError(
                    f"The tree needs a buffer of over {stack.most_bytes:,} bytes, which is the "
                    "limit for this table. Ask for larger leaves, or drop the columns with the "
                    "most categories or missing values."
                )
            stack.room = stack.n + stack.n // 2 + 256
            (<object>stack.array).resize(stack.room * stack.item_size, refcheck=False)
            stack.items = <char*>address(<object>stack.array)
    return stack.n - n


cdef inline Py_ssize_t weigh_classes(Draft* draft, Part part, Py_ssize_t n_classes) noexcept nogil:
    """Add the samples to the `n_classes` class weights so far. Return how many there are now."""
    cdef const Sample* samples = samples_at(draft, part.start)
    cdef const int32_t* labels = draft.search.node.targets.labels
    cdef double* weights = draft.class_weights
    cdef int32_t* classes = draft.classes
    cdef Py_ssize_t i = 0
    cdef int32_t label
    cdef double total
    while i < part.n:  # a run of one class at a time
        label = labels[samples[i].row]
        total = weights[label]
        classes[n_classes] = label
        n_classes += total == 0
        while i < part.n and labels[samples[i].row] == label:
            total += samples[i].weight
            i += 1
        weights[label] = total
    return n_classes


cdef inline (double, double) take_class_weights(Draft* draft, Py_ssize_t n_classes) noexcept nogil:
    """Clear the class weights. Return their sum, and the part outside the largest."""
    cdef double total = 0, largest = 0
    cdef Py_ssize_t k
    for k in range(n_classes):
        total += draft.class_weights[draft.classes[k]]
        largest = max(largest, draft.class_weights[draft.classes[k]])
        draft.class_weights[draft.classes[k]] = 0
    return total, total - largest


cdef inline int count_classes(Draft* draft, Part part) except -1 nogil:
    """Record what the node holds."""
    cdef Twig* twig = twig_at(draft, part.node)
    cdef Py_ssize_t k, n_classes = weigh_classes(draft, part, 0)
    cdef Count* counts
    if n_classes > twig.n_counts:
        twig.first_count = extend(&draft.counts, n_classes)
    twig.n_counts = n_classes
    twig.n_rows = part.n
    counts = <Count*>draft.counts.items + twig.first_count
    for k in range(n_classes):
        counts[k] = Count(draft.class_weights[draft.classes[k]], draft.classes[k])
    twig.weight, twig.errors = take_class_weights(draft, n_classes)
    twig.impurity = 0
    for k in range(n_classes if n_classes > 1 else 0):
        twig.impurity += counts[k].weight / twig.weight * (
            (log(twig.weight) - log(counts[k].weight)) / M_LN2
        )
    return 0
