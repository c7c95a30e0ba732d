"""The state of one thread's split search. `workspace.pxd` gives the size of each buffer."""

from libc.stdint cimport int8_t, int32_t, uint8_t, uint32_t, uint64_t

from tree.cuts cimport PADDING, Best, Cuts
from tree.gather cimport MissingSide, Rows
from tree.node cimport Node
from tree.ranks cimport RankedColumn
from tree.scan cimport MOST_COMPARED

cdef enum:
    MOST_PENDING = 32
    MOST_BUCKETS = 1024
    PANEL_COLUMNS = 8
    PANEL_ROWS = 128
    MOST_SCREENED_CLASSES = 256
    TALLY_ROOM = 1 << 15  # whole numbers in one tally
    SCREEN_ROOM = 3 * TALLY_ROOM
    CHECKPOINT_WORK = 1 << 22  # samples read between two looks for Ctrl-C
    MANY_CELLS = 256  # from here, the cells take more of a search than the samples

cdef struct Buckets:
    # A column whose bucket edges are scored, and whose buckets may still hide a better cut.
    Cuts edges
    const RankedColumn* column
    MissingSide side
    uint32_t lowest
    int shift
    Py_ssize_t n
    double first_key
    double bound

cdef struct Tally:
    # Sums in whole numbers, left of each cut of one column or of a set of four.
    int32_t* sums  # [row, cut]
    Py_ssize_t stride
    Py_ssize_t n
    float* hopes  # [cut]: the most that it, or a cut in the bucket that it ends, can score
    float highest_hope
    const int32_t* places  # of the columns in `drawn`
    # Of one column: cut e comes after the ranks below lowest + ((e + 1) << shift).
    uint32_t lowest
    int shift
    bint has_buckets
    double* slots  # a regressor's exact sums in each bucket
    # Of a set, or else NULL: the ranks as [sample, column], and the last one left of each cut.
    const int32_t* ranks
    const int32_t* limits

cdef struct Screen:
    const int32_t* addends  # [sample]
    Py_ssize_t n_rows
    int32_t weight_mask  # the bits of a regressor's first row that are weights
    float weight
    float least_weight  # of a leaf
    float totals[MOST_SCREENED_CLASSES]
    bint of_two_classes  # under Gini, which is the squared error of belonging to one
    float shares[2]
    double scale  # of rounded moments
    float moment_error
    float score_error
    float assured  # what some cut is known to score
    int32_t* space
    Py_ssize_t used
    Tally kept[MOST_PENDING]
    Py_ssize_t n_kept

cdef struct Level:
    uint32_t rank
    uint32_t slot
    uint32_t number  # what `ranks` calls it

cdef struct Ladder:
    # One output's samples in order of target, for absolute error.
    double* targets
    double* weights
    uint32_t* rung_of  # [sample]
    uint32_t* sample_at  # [rung]

cdef struct Search:
    Node node
    Rows rows
    const RankedColumn* columns
    Py_ssize_t n_columns
    bint all_simple
    const int8_t* directions  # monotonic constraints, or NULL
    Py_ssize_t max_features
    bint shuffle_columns
    bint random_cuts
    bint guard_levels

    Search* known  # to search a column's known rows alone, or NULL to learn the missing side

    uint64_t random_state
    void* checkpoint
    void* interruptions  # a list for what `checkpoint` raised in `must_stop`
    Py_ssize_t work

    # The p-th column of `drawn` owns the keys from p << key_bits on.
    int32_t* drawn
    int key_bits
    int32_t* candidates  # three lists of places in `drawn`
    # Columns found constant on the way down to this node, as flags and as a stack.
    uint8_t* constant
    int32_t* constants
    Py_ssize_t n_constants

    Best best
    Cuts cuts
    double* thresholds  # [place in `drawn`], when cuts are random
    uint64_t cut_seed  # of the node's random cuts
    double* panel  # [sample, column], for the random cuts of a small node

    double few_ranks[MOST_COMPARED + PADDING]
    uint32_t* ranks  # [sample], of the column at hand
    uint64_t* keys  # with `spare_keys` right behind, so that together they can hold samples
    uint64_t* spare_keys
    double* slots
    double* sums  # one slot, and a spare one

    Buckets pending[MOST_PENDING]
    Py_ssize_t n_pending
    double* edge_space
    Py_ssize_t edge_room
    Py_ssize_t edge_used

    Screen screen

    Cuts level_cuts
    Level* levels  # those that occur in the node
    Level* spare_levels
    Level* drawn_levels  # in the guard's random order
    int32_t* slot_of  # [rank], -1 between calls
    double* level_scores
    double* axis  # two slots
    uint32_t* best_levels  # the ranks on the lighter side of the best subset
    Py_ssize_t n_best_levels
    uint32_t* rival_levels  # with gain ratio: of the column at hand
    double best_ratio

    const uint32_t* target_ranks  # [row, output]
    Ladder* ladders  # [output]
    int32_t* links
    double* deviations


cdef inline bint can_win(const Search* search, double bound) noexcept nogil:
    # One tolerance admits ties, and the other covers the rounding of the bound.
    return bound >= search.best.score - 2 * search.node.tolerance


cdef inline void note_variation(Search* search, Py_ssize_t j, bint varies) noexcept nogil:
    """Remember a column that is constant in the node, and so in all below it."""
    search.constant[j] = not varies
    search.constants[search.n_constants] = j
    search.n_constants += not varies


cdef inline int count_work(Search* search, Py_ssize_t work) except -1 nogil:
    search.work += work
    if search.work > CHECKPOINT_WORK:
        search.work = 0
        with gil:
            if <list>search.interruptions:
                raise (<list>search.interruptions).pop()
            (<object>search.checkpoint)()
    return 0


cdef inline bint must_stop(Search* search, Py_ssize_t work) noexcept nogil:
    """`count_work` for code that cannot raise. The error is kept for its next call."""
    search.work += work
    if search.work <= CHECKPOINT_WORK:
        return False
    with gil:
        return keep_interruption(search)


cdef inline bint keep_interruption(Search* search) noexcept:
    try:
        count_work(search, 0)
    except BaseException as error:
        (<list>search.interruptions).append(error)
        search.work = CHECKPOINT_WORK + 1
    return search.work > 0
