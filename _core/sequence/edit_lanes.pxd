"""Bit-parallel edit distances with one pattern in each lane. `edit_pair.pxd` defines the terms.

A *group* of patterns fills `CHAINS` vectors, in the narrowest lanes that fit, and a *block* of
texts is run against it. The block's characters are numbered first, so the table of places has one
row for each character that is read, however large the alphabet.
"""

from libc.stdint cimport int16_t, int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from clock cimport Clock, spend
from sequence.spans cimport CHUNK, Span
from sequence.words cimport VECTOR_BYTES, Common, Edits, Recurrence, add_lanes, repeat, vbits

cdef enum:
    # A step is a chain of dependent operations, so several go side by side.
    CHAINS = 4
    GROUP_BYTES = CHAINS * VECTOR_BYTES
    MOST_LANES = GROUP_BYTES >> 1
    BLOCK_TEXTS = 256
    # Strings must be shorter than this, and so must a block, so that counts fit 16 bits.
    BLOCK_LENGTH = 16384
    # Texts that fill a block when patterns need stripes, so that the carries stay in the cache.
    STRIPED_LENGTH = 2560
    TOO_FAR = 32767
    # The last group may be wider than what is left of a chunk.
    RISES_WIDTH = CHUNK + 160

ctypedef fused Lane:
    uint16_t
    uint32_t
    uint64_t

cdef struct Whole:
    char unused

cdef struct Striped:
    char unused

ctypedef fused Fit:
    Whole
    Striped


cdef struct Block:
    int n_texts
    int n_symbols
    int32_t starts[BLOCK_TEXTS + 1]
    # The texts as symbols, which count from 1. Row 0 of the table takes all other characters.
    uint16_t* symbols
    uint16_t* symbol_of
    # The last entry of `symbol_of`, which no text has.
    uint32_t absent_code
    vbits* table
    # For each symbol of the texts: every chain's inverted carry of +1, then its carry of -1, in
    # the lanes' top bits.
    vbits* carries
    # For each text and pattern, how much the last column rises.
    int16_t* rises
    int64_t limit


cdef struct Group:
    const uint32_t* codes
    const Span* spans
    const int32_t* order
    int first
    int count


cdef inline vbits count_in_nibbles(vbits bits) noexcept nogil:
    cdef vbits twos = repeat(0x3333333333333333ULL)
    bits = bits - ((bits >> 1) & repeat(0x5555555555555555ULL))
    return (bits & twos) + ((bits >> 2) & twos)


cdef inline vbits count_in_lanes(vbits a, vbits b, int lane_bytes) noexcept nogil:
    """The ones of `a` and `b` together, in the lowest byte of each lane."""
    cdef vbits fours = repeat(0x0F0F0F0F0F0F0F0FULL)
    cdef vbits counts = count_in_nibbles(a) + count_in_nibbles(b)
    counts = (counts & fours) + ((counts >> 4) & fours)
    counts = counts + (counts >> 8)
    if lane_bytes > 2:
        counts = counts + (counts >> 16)
    if lane_bytes > 4:
        counts = counts + (counts >> 32)
    return counts


cdef inline void reset_carries(vbits* carries, int64_t start, int64_t stop) noexcept nogil:
    if start < stop:
        memset(carries + 2 * CHAINS * start, 0, (stop - start) * 2 * GROUP_BYTES)


cdef inline void run_text(
    const Recurrence* recurrence, const Fit* fit, const Block* block, int64_t start, int64_t stop,
    bint is_top, const Lane* in_pattern, int16_t* rises,
) noexcept nogil:
    cdef vbits plus[CHAINS]
    cdef vbits minus[CHAINS]
    cdef Lane counts[MOST_LANES]
    cdef vbits equal, level, not_plus, across_minus, carry, used
    cdef const vbits* table = block.table
    cdef const uint16_t* symbols = block.symbols
    cdef const vbits* row
    cdef vbits first_carries[2 * CHAINS]
    cdef vbits* passed = block.carries + 2 * CHAINS * start
    cdef const vbits* carries = passed
    cdef int64_t step = 2 * CHAINS
    cdef int64_t j, c
    for c in range(CHAINS):
        plus[c], minus[c] = ~repeat(0), repeat(0)
    if Fit is Striped and is_top:
        reset_carries(&first_carries[0], 0, 1)
        carries, step = &first_carries[0], 0
    for j in range(start, stop):
        row = table + <int64_t>symbols[j] * CHAINS
        for c in range(CHAINS):
            equal = row[c]
            if Recurrence is Common:
                equal = equal & plus[c]
                level = add_lanes(plus[c], equal, sizeof(Lane))
                if Fit is Striped:
                    level = level + (carries[c] >> 63)
                    passed[c] = equal | (plus[c] & ~level)
                plus[c] = level | (plus[c] ^ equal)
            else:
                if Fit is Striped:
                    carry = carries[CHAINS + c] >> 63
                    equal = equal | carry
                level = add_lanes(equal & plus[c], plus[c], sizeof(Lane))
                level = (level ^ plus[c]) | equal | minus[c]
                # Keeping this one inverted saves three operations of sixteen.
                not_plus = ~minus[c] & (level | plus[c])
                across_minus = level & plus[c]
                if Fit is Striped:
                    passed[CHAINS + c] = across_minus
                    across_minus = (across_minus + across_minus) | carry
                    carry = carries[c] >> 63
                    passed[c] = not_plus
                    not_plus = (not_plus + not_plus) | carry
                else:
                    not_plus = add_lanes(not_plus, not_plus, sizeof(Lane))
                    across_minus = add_lanes(across_minus, across_minus, sizeof(Lane))
                plus[c] = across_minus | (~level & not_plus)
                minus[c] = level & ~not_plus
        if Fit is Striped:
            carries, passed = carries + step, passed + 2 * CHAINS
    for c in range(CHAINS):
        used = (<const vbits*>in_pattern)[c]
        (<vbits*>counts)[c] = count_in_lanes(plus[c] & used, ~(minus[c] & used), sizeof(Lane))
    for j in range(GROUP_BYTES // sizeof(Lane)):
        rises[j] = (rises[j] if Fit is Striped else 0) + (counts[j] & 0xFF) - 8 * sizeof(Lane)


cdef inline int mark_places(
    const Block* block, const Group* group, int64_t top, Lane* in_pattern, int32_t* marked
) noexcept nogil:
    """Enter a stripe of the group in the table. List the entries, so that they can be cleared."""
    cdef Lane* table = <Lane*>block.table
    cdef const uint16_t* symbol_of = block.symbol_of
    cdef uint64_t absent_code = block.absent_code
    cdef const uint32_t* codes
    cdef int64_t i, lane, entry, n_marked = 0
    cdef Span span
    cdef Lane bit
    memset(in_pattern, 0, GROUP_BYTES)
    for lane in range(group.count):
        span, bit = group.spans[group.order[group.first + lane]], 1
        codes = group.codes + span.start + top
        for i in range(min(span.length - top, <int64_t>(8 * sizeof(Lane)))):
            entry = symbol_of[min(<uint64_t>codes[i], absent_code)]
            entry = entry * (GROUP_BYTES // sizeof(Lane)) + lane
            table[entry] |= bit
            marked[n_marked] = entry
            n_marked += 1
            bit += bit
        in_pattern[lane] = bit - 1
    return n_marked


cdef inline void clear_table(const Block* block) noexcept nogil:
    memset(block.table, 0, (block.n_symbols + 1) * GROUP_BYTES)


cdef inline bint any_within(const int16_t* rises, int count, int64_t limit) noexcept nogil:
    cdef int16_t least = TOO_FAR
    cdef int lane
    for lane in range(count):
        least = min(least, rises[lane])
    return least <= limit


cdef inline bint starts_too_far(
    const Block* block, const Group* group, int64_t start, int64_t n_first, const Lane* in_first,
    int16_t* rises,
) noexcept nogil:
    """Strings within the limit have beginnings of one length that are within twice the limit."""
    run_text(<Edits*>NULL, <Whole*>NULL, block, start, start + n_first, True, in_first, rises)
    return not any_within(rises, group.count, 2 * block.limit - n_first)


cdef inline void mark_too_far(const Lane* lane, int16_t* rises) noexcept nogil:
    cdef size_t i
    for i in range(GROUP_BYTES // sizeof(Lane)):
        rises[i] = TOO_FAR


cdef inline int64_t farthest_stray(int64_t length, int64_t other) noexcept nogil:
    """How far a best path can run ahead in one string, as it costs at most the longer's length."""
    return length - min(length, other) // 2


cdef inline int run_group(
    const Recurrence* recurrence, const Fit* fit, const Lane* lane, const Block* block,
    const Group* group, Clock* clock,
) except -1 nogil:
    cdef Lane in_pattern[MOST_LANES]
    cdef Lane in_first[MOST_LANES]
    cdef int32_t marked[8 * GROUP_BYTES]
    cdef int32_t open_texts[BLOCK_TEXTS]
    cdef int64_t limit = block.limit, shortest = BLOCK_LENGTH, longest = 0, top = 0
    cdef int64_t i, text, length, start, stop, below, above, n_marked, n_kept, n_open = 0
    cdef int16_t* rises
    for i in range(group.count):
        length = group.spans[group.order[group.first + i]].length
        shortest, longest = min(shortest, length), max(longest, length)
    for text in range(block.n_texts):
        length = block.starts[text + 1] - block.starts[text]
        rises = block.rises + text * RISES_WIDTH + group.first
        if shortest - limit <= length <= longest + limit:
            open_texts[n_open] = text
            n_open += 1
            if Fit is Striped:
                memset(rises, 0, GROUP_BYTES // sizeof(Lane) * sizeof(int16_t))
        else:
            mark_too_far(lane, rises)
    # With a small limit, most texts can be ruled out by their first few characters.
    cdef int64_t n_first = 2 * limit + 5
    cdef bint screen = Fit is Whole and Recurrence is Edits and 2 * n_first <= shortest
    for i in range(GROUP_BYTES // sizeof(Lane) if screen else 0):
        in_first[i] = (1ULL << n_first) - 1
    while n_open:
        n_marked, n_kept = mark_places(block, group, top, &in_pattern[0], marked), 0
        for i in range(n_open):
            text = open_texts[i]
            rises = block.rises + text * RISES_WIDTH + group.first
            start, stop = block.starts[text], block.starts[text + 1]
            if screen and starts_too_far(block, group, start, n_first, &in_first[0], rises):
                mark_too_far(lane, rises)
                continue
            if Fit is Striped:
                below = above = limit
                if Recurrence is Edits:
                    below = min(limit, farthest_stray(longest, stop - start))
                    above = min(limit, farthest_stray(stop - start, shortest))
                length = min(stop - start, top + 64 + above)
                if top:
                    reset_carries(block.carries, start + top + above, start + length)
                start, stop = start + max(top - below, 0), start + length
            run_text(recurrence, fit, block, start, stop, top == 0, &in_pattern[0], rises)
            # A path within the limit crosses this row no more than twice the limit from its end.
            if Fit is Striped and top + 64 < longest:
                open_texts[n_kept] = text
                n_kept += any_within(rises, group.count, 3 * limit - length)
        if CHAINS * block.n_symbols < n_marked:
            clear_table(block)
        else:
            for i in range(n_marked):
                (<Lane*>block.table)[marked[i]] = 0
        spend(clock, block.starts[block.n_texts] + n_marked + block.n_texts)
        top, n_open = top + 64, n_kept
    return 0


cdef inline bint take_group(Group* group, int n_patterns, int lane_bytes) noexcept nogil:
    """Take as many patterns as there are such lanes, and say whether they fit."""
    group.count = min(GROUP_BYTES // lane_bytes, n_patterns - group.first)
    return group.spans[group.order[group.first + group.count - 1]].length <= 8 * lane_bytes


cdef inline int run_block(
    const Recurrence* recurrence, const Block* block, Group* group, int n_patterns, Clock* clock
) except -1 nogil:
    """Find the rises of every text against the first `n_patterns` in the group's order."""
    group.first = 0
    while group.first < n_patterns:
        if take_group(group, n_patterns, 2):
            run_group(recurrence, <Whole*>NULL, <uint16_t*>NULL, block, group, clock)
        elif take_group(group, n_patterns, 4):
            run_group(recurrence, <Whole*>NULL, <uint32_t*>NULL, block, group, clock)
        elif take_group(group, n_patterns, 8):
            run_group(recurrence, <Whole*>NULL, <uint64_t*>NULL, block, group, clock)
        else:
            run_group(recurrence, <Striped*>NULL, <uint64_t*>NULL, block, group, clock)
        group.first += group.count
    return 0


cdef inline void number_texts(
    Block* block, const uint32_t* codes, const Span* spans, int64_t n_texts, int64_t room
) noexcept nogil:
    """Take as many of the texts as fit the room, or one that fits a block."""
    cdef int64_t i, size = 0
    cdef uint16_t symbol, n_symbols = 0
    cdef const uint32_t* text
    block.n_texts = block.starts[0] = 0
    while block.n_texts < min(n_texts, BLOCK_TEXTS):
        if size + spans[block.n_texts].length >= (room if block.n_texts else BLOCK_LENGTH):
            break
        text = codes + spans[block.n_texts].start
        for i in range(spans[block.n_texts].length):
            symbol = block.symbol_of[text[i]]
            n_symbols += symbol == 0
            symbol = n_symbols if symbol == 0 else symbol
            block.symbol_of[text[i]] = block.symbols[size + i] = symbol
        size += spans[block.n_texts].length
        block.n_texts += 1
        block.starts[block.n_texts] = size
    block.n_symbols = n_symbols
    clear_table(block)


cdef inline void forget_texts(
    Block* block, const uint32_t* codes, const Span* spans
) noexcept nogil:
    cdef int64_t i, text
    for text in range(block.n_texts):
        for i in range(spans[text].start, spans[text].start + spans[text].length):
            block.symbol_of[codes[i]] = 0
