"""The maximum common induced subgraph, by McSplit's branch and bound.

A *domain* is a set of nodes of each graph that are joined in the same way to every matched node.
Only nodes of one domain can be matched, so each domain adds at most its smaller side.
"""

from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from clock cimport Clock, spend
from memory cimport take


cdef struct Domain:
    int32_t left, n_left, right, n_right  # ranges of the two lists of nodes


cdef inline int gather(int32_t* nodes, int size, const int64_t* kinds, int64_t kind) noexcept nogil:
    """Move the nodes of one kind to the front, and count them."""
    cdef int i, count = 0
    cdef int32_t node
    for i in range(size):
        node = nodes[i]
        nodes[i] = nodes[count]
        nodes[count] = node
        count += kinds[node] == kind
    return count


cdef inline int set_aside_next(int32_t* nodes, int size, int previous) noexcept nogil:
    """Move the lowest node above `previous` to the end, and return it."""
    cdef int i, place = -1
    for i in range(size):
        if nodes[i] > previous and (place < 0 or nodes[i] < nodes[place]):
            place = i
    nodes[place], nodes[size - 1] = nodes[size - 1], nodes[place]
    return nodes[size - 1]


cdef inline int count_possible(const Domain* domains, int n_domains) noexcept nogil:
    cdef int i, count = 0
    for i in range(n_domains):
        count += min(domains[i].n_left, domains[i].n_right)
    return count


cdef class Search:
    """Two graphs, as the kind of link between each two nodes.

    `partners` always holds the best match so far: a right node, or -1, for each left node.
    """

    cdef const int64_t[:, ::1] left_links, right_links
    cdef int32_t[::1] partners
    cdef int32_t* trial
    cdef int32_t* left
    cdef int32_t* right
    cdef Clock clock
    cdef readonly int size, most

    def __init__(self, left_links, right_links, partners):
        self.left_links, self.right_links, self.partners = left_links, right_links, partners
        self.most = min(len(left_links), len(right_links))

    def run(self, const int64_t[::1] left_kinds, const int64_t[::1] right_kinds, check_time):
        cdef int i, n_domains, n_left = left_kinds.shape[0], n_right = right_kinds.shape[0]
        cdef list owned = []
        cdef Domain* domains = <Domain*>take(owned, (n_left + 1) ** 2 * sizeof(Domain))
        self.trial = <int32_t*>take(owned, 4 * n_left)
        self.left = <int32_t*>take(owned, 4 * n_left)
        self.right = <int32_t*>take(owned, 4 * n_right)
        self.clock = Clock(<PyObject*>check_time, 0)
        for i in range(n_left):
            self.left[i], self.trial[i] = i, -1
        for i in range(n_right):
            self.right[i] = i
        with nogil:
            n_domains = self.split(
                Domain(0, n_left, 0, n_right), &left_kinds[0], &right_kinds[0], domains
            )
            self.most = count_possible(domains, n_domains)
            self.extend(domains, n_domains, 0)
        self.most = self.size

    cdef int split(
        self, Domain rest, const int64_t* left_kinds, const int64_t* right_kinds, Domain* out
    ) except -1 nogil:
        """Write a domain for each kind that both sides have, and count them."""
        cdef int n_left, n_right, count = 0
        cdef int64_t kind
        while rest.n_left and rest.n_right:
            spend(&self.clock, 8 + rest.n_left + rest.n_right)
            kind = left_kinds[self.left[rest.left]]
            n_left = gather(self.left + rest.left, rest.n_left, left_kinds, kind)
            n_right = gather(self.right + rest.right, rest.n_right, right_kinds, kind)
            if n_right:
                out[count] = Domain(rest.left, n_left, rest.right, n_right)
                count += 1
            rest.left, rest.n_left = rest.left + n_left, rest.n_left - n_left
            rest.right, rest.n_right = rest.right + n_right, rest.n_right - n_right
        return count

    cdef int extend(self, Domain* domains, int n_domains, int size) except -1 nogil:
        """Match a node of the smallest domain in every way, then leave it out, and so on."""
        cdef Domain* chosen
        cdef int i, node
        if size > self.size:
            self.size = size
            memcpy(&self.partners[0], self.trial, 4 * self.partners.shape[0])
        while size + count_possible(domains, n_domains) > self.size:
            chosen = domains
            for i in range(1, n_domains):
                if max(domains[i].n_left, domains[i].n_right) < max(chosen.n_left, chosen.n_right):
                    chosen = &domains[i]
            node = set_aside_next(self.left + chosen.left, chosen.n_left, -1)
            chosen.n_left -= 1
            self.try_partners(node, chosen, domains, n_domains, size + 1)
            if not chosen.n_left:
                n_domains -= 1
                chosen[0] = domains[n_domains]
        return 0

    cdef int try_partners(
        self, int node, Domain* chosen, Domain* domains, int n_domains, int size
    ) except -1 nogil:
        cdef Domain* finer = domains + n_domains
        cdef int i, _, n_finer, most, partner = -1
        chosen.n_right -= 1
        most = size + count_possible(domains, n_domains)
        for _ in range(chosen.n_right + 1):
            if most <= self.size:
                break
            spend(&self.clock, n_domains + chosen.n_right)
            partner = set_aside_next(self.right + chosen.right, chosen.n_right + 1, partner)
            self.trial[node], n_finer = partner, 0
            for i in range(n_domains):
                n_finer += self.split(
                    domains[i], &self.left_links[node, 0], &self.right_links[partner, 0],
                    finer + n_finer,
                )
            self.extend(finer, n_finer, size)
        self.trial[node] = -1
        chosen.n_right += 1
        return 0
