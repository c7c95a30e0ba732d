"""A concept: what some rows have in each column, and how well that predicts them.

A row is a concept too, so that adding a row and merging two concepts are one operation.
"""

from cpython.exc cimport PyErr_NoMemory
from libc.math cimport sqrt
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memmove

cdef enum:
    FEW_LEVELS = 32


cdef struct Cell:
    # One column of a concept.
    double known  # The weight of the rows that have a value.
    double mean  # 0 in a nominal column.
    double squares  # Of the deviations from the mean, or of the levels' weights.


cdef struct Level:
    int64_t key  # The column in the high 32 bits, and the level's code in the low.
    double weight


cdef struct Concept:
    double weight
    Cell* cells
    Level* levels  # Only those that occur, by ascending key.
    Py_ssize_t n_levels, capacity
    Concept* parent
    Concept* first_child
    Concept* sibling
    Py_ssize_t n_children
    Py_ssize_t number, label, depth  # Set when the tree is numbered.


cdef struct Columns:
    Py_ssize_t count
    const double* sharpness  # One over the squared acuity, or negative if the column is nominal.


cdef inline Concept* new_concept(Py_ssize_t n_columns) except NULL nogil:
    cdef Concept* concept = <Concept*>calloc(1, sizeof(Concept) + n_columns * sizeof(Cell))
    if concept == NULL:
        with gil:
            PyErr_NoMemory()
    concept.cells = <Cell*>(concept + 1)
    return concept


cdef inline void discard(Concept* concept) noexcept nogil:
    if concept != NULL:
        free(concept.levels)
        free(concept)


cdef inline int reserve(Concept* concept, Py_ssize_t n_levels) except -1 nogil:
    if n_levels <= concept.capacity:
        return 0
    n_levels = max(n_levels, concept.capacity * 3 // 2)
    cdef Level* levels = <Level*>realloc(concept.levels, n_levels * sizeof(Level))
    if levels == NULL:
        with gil:
            PyErr_NoMemory()
    concept.levels, concept.capacity = levels, n_levels
    return 0


cdef inline void describe_row(
    Concept* row, const double* values, double weight, Columns columns
) noexcept nogil:
    """Make a concept, which has room for a level in every column, stand for one row."""
    cdef int64_t j
    row.weight, row.n_levels = weight, 0
    for j in range(columns.count):
        if values[j] != values[j]:
            row.cells[j] = Cell(0, 0, 0)
        elif columns.sharpness[j] >= 0:
            row.cells[j] = Cell(weight, values[j], 0)
        else:
            row.cells[j] = Cell(weight, 0, weight * weight)
            row.levels[row.n_levels] = Level(j << 32 | <int64_t>values[j] & 0x7FFFFFFF, weight)
            row.n_levels += 1


cdef inline Py_ssize_t locate_among(
    const Level* levels, Py_ssize_t count, int64_t key
) noexcept nogil:
    """The place of the first level whose key is not less."""
    cdef Py_ssize_t half, low = 0
    while count > 1:
        half = count >> 1
        low += half * (levels[low + half - 1].key < key)
        count -= half
    return low + (count > 0 and levels[low].key < key)


cdef inline Py_ssize_t locate(const Concept* concept, int64_t key) noexcept nogil:
    return locate_among(concept.levels, concept.n_levels, key)


cdef inline void pool_cells(
    const Cell* first, const Cell* second, Py_ssize_t count, Cell* out
) noexcept nogil:
    """Chan's update. Nominal columns still lack what `add_overlap` gives them."""
    cdef Py_ssize_t j
    cdef Cell a, b
    cdef double gap, share
    for j in range(count):
        a, b = first[j], second[j]
        if a.known == 0 or b.known == 0:
            out[j] = b if a.known == 0 else a
            continue
        gap, share = b.mean - a.mean, b.known / (a.known + b.known)
        out[j] = Cell(
            a.known + b.known,
            a.mean + gap * share,
            a.squares + b.squares + gap * gap * a.known * share,
        )


cdef inline Py_ssize_t add_overlap(const Concept* a, const Concept* b, Cell* cells) noexcept nogil:
    """Add the cross terms of the levels that two concepts share, and count those."""
    cdef Py_ssize_t i, place, n_shared = 0
    cdef Level level
    if a.n_levels < b.n_levels:
        a, b = b, a
    for i in range(b.n_levels):
        level = b.levels[i]
        place = locate(a, level.key)
        if place < a.n_levels and a.levels[place].key == level.key:
            cells[level.key >> 32].squares += 2 * level.weight * a.levels[place].weight
            n_shared += 1
    return n_shared


cdef inline void bound_overlap(const Concept* a, const Concept* b, Cell* cells) noexcept nogil:
    """As `add_overlap`, but a column with many levels gets the Cauchy-Schwarz bound of its term."""
    cdef Py_ssize_t start = 0, stop
    cdef int64_t column
    cdef Concept part = b[0]
    while start < b.n_levels:
        column = b.levels[start].key >> 32
        stop = locate(b, (column + 1) << 32)
        if stop - start > FEW_LEVELS:
            cells[column].squares += 2 * sqrt(a.cells[column].squares) * sqrt(
                b.cells[column].squares
            )
        else:
            part.levels, part.n_levels = b.levels + start, stop - start
            add_overlap(a, &part, cells)
        start = stop


cdef inline double correct_guesses(const Cell* cells, Columns columns) noexcept nogil:
    """How many of its rows' values a concept is expected to guess.

    A level is guessed with its own probability (Fisher, 1987). For numbers that becomes 1 / sigma
    (Gennari, Langley and Fisher, 1989), with the acuity added to sigma as noise of measurement and
    scaled so that equal numbers, like equal levels, are always guessed.
    """
    cdef double total = 0
    cdef Py_ssize_t j
    cdef Cell cell
    for j in range(columns.count):
        cell = cells[j]
        if cell.known > 0 and columns.sharpness[j] < 0:
            total += cell.squares / cell.known
        elif cell.known > 0:
            total += cell.known * sqrt(
                cell.known / (cell.known + cell.squares * columns.sharpness[j])
            )
    return total


cdef inline int absorb(Concept* concept, const Concept* other, Py_ssize_t count) except -1 nogil:
    """Add another concept's rows, in `count` columns."""
    reserve(concept, concept.n_levels + other.n_levels)
    concept.weight += other.weight
    pool_cells(concept.cells, other.cells, count, concept.cells)
    cdef Py_ssize_t n_new = other.n_levels - add_overlap(concept, other, concept.cells)
    cdef Py_ssize_t place, mine = concept.n_levels - 1, theirs = other.n_levels - 1
    cdef Level* levels = concept.levels
    cdef Level level
    concept.n_levels += n_new
    # Merge from the back, until there is no gap left to open.
    while n_new:
        level = other.levels[theirs]
        if mine > FEW_LEVELS and levels[mine - FEW_LEVELS].key > level.key:
            place = locate_among(levels, mine + 1, level.key + 1)
            memmove(&levels[place + n_new], &levels[place], (mine + 1 - place) * sizeof(Level))
            mine = place - 1
        if mine >= 0 and levels[mine].key >= level.key:
            levels[mine + n_new] = levels[mine]
            if levels[mine].key == level.key:
                levels[mine + n_new].weight += level.weight
                theirs -= 1
            mine -= 1
        else:
            levels[mine + n_new] = level
            theirs -= 1
            n_new -= 1
    while theirs >= 0:
        levels[locate(concept, other.levels[theirs].key)].weight += other.levels[theirs].weight
        theirs -= 1
    return 0


cdef inline void attach(Concept* parent, Concept* child) noexcept nogil:
    child.parent, child.sibling, parent.first_child = parent, parent.first_child, child
    parent.n_children += 1


cdef inline void detach(Concept* child) noexcept nogil:
    cdef Concept** link = &child.parent.first_child
    while link[0] != child:
        link = &link[0].sibling
    link[0] = child.sibling
    child.parent.n_children -= 1
