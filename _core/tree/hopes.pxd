"""Float32 estimates from a tally: what its cuts can score at most, and what one surely scores.

They only rule cuts out, so their rounding changes no tree. A classifier's are the scores of
`criteria.pxd` and the bounds of `bounds.pxd`. A regressor's are gains, in the unit of its tally.
So are those of two classes: in a large and nearly pure node, a score's rounding would hide them.
"""

from libc.stdint cimport int32_t

from simd cimport FLOAT_LANES, vfloat, vfloat_if_less, vfloat_splat, vfloat_store
from tree.node cimport AGREEMENT, FIRST_MOMENT, MAGNITUDE, Node, classifies
from tree.search cimport Screen, Tally
from tree.whole cimport as_floats, largest_float, vint, vint_load, vint_max

cdef struct Estimate:
    vfloat least
    vfloat most

cdef struct Halves:
    vfloat left_weight
    vfloat right_weight
    vfloat left_unit  # one over the weight, unless that is 0
    vfloat right_unit
    vfloat left_score
    vfloat right_score


cdef inline vfloat higher(vfloat a, vfloat b) noexcept nogil:
    return vfloat_if_less(a, b, b, a)


cdef inline vfloat lower(vfloat a, vfloat b) noexcept nogil:
    return vfloat_if_less(b, a, b, a)


cdef inline vfloat if_admissible(const Screen* screen, vfloat left, vfloat score) noexcept nogil:
    return vfloat_if_less(
        lower(left, screen.weight - left), vfloat_splat(screen.least_weight),
        vfloat_splat(-1e30), score,
    )


cdef inline Halves weigh_halves(
    const Screen* screen, const int32_t* sums, Py_ssize_t stride
) noexcept nogil:
    cdef vfloat one = vfloat_splat(1), weight = vfloat_splat(0), left = weight, right = weight, part
    cdef Py_ssize_t cell
    for cell in range(screen.n_rows):
        part = as_floats(vint_load(sums + cell * stride))
        weight += part
        left += part * part
        part = screen.totals[cell] - part
        right += part * part
    cdef vfloat left_unit = one / higher(weight, one)
    cdef vfloat right_unit = one / higher(screen.weight - weight, one)
    return Halves(
        weight, screen.weight - weight, left_unit, right_unit, left * left_unit, right * right_unit
    )


cdef inline Estimate estimate_classes(
    const Screen* screen, const int32_t* sums, Py_ssize_t stride
) noexcept nogil:
    cdef Halves cut = weigh_halves(screen, sums, stride)
    cdef vfloat score = if_admissible(screen, cut.left_weight, cut.left_score + cut.right_score)
    return Estimate(score, score)


cdef inline Estimate estimate_class_buckets(
    const Screen* screen, const int32_t* sums, Py_ssize_t stride
) noexcept nogil:
    cdef Halves first = weigh_halves(screen, sums - 1, stride)
    cdef Halves last = weigh_halves(screen, sums, stride)
    cdef vfloat left_base = first.left_weight + first.left_score, before, after, cost
    cdef vfloat right_base = last.right_weight + last.right_score
    cdef vfloat bucket = last.left_weight - first.left_weight
    cdef vfloat bound = first.left_score + last.right_score + bucket
    cdef Py_ssize_t cell
    for cell in range(screen.n_rows):
        before = as_floats(vint_load(sums + cell * stride - 1))
        after = as_floats(vint_load(sums + cell * stride))
        cost = screen.totals[cell] - after
        cost = lower(
            (left_base - (before + before)) * last.left_unit,
            (right_base - (cost + cost)) * first.right_unit,
        )
        bound -= (after - before) * cost
    return Estimate(
        if_admissible(screen, last.left_weight, last.left_score + last.right_score),
        vfloat_if_less(bucket, vfloat_splat(1), vfloat_splat(-1e30), bound),
    )


cdef inline vfloat count_agreeing(
    const Screen* screen, const int32_t* left, const int32_t* not_right, Py_ssize_t stride
) noexcept nogil:
    """As `score_agreement`."""
    return higher(
        screen.totals[1] + as_floats(vint_load(not_right) - vint_load(left + stride)),
        screen.totals[0] + as_floats(vint_load(not_right + stride) - vint_load(left)),
    )


cdef inline Estimate estimate_agreement(
    const Screen* screen, const int32_t* sums, Py_ssize_t stride, bint has_buckets
) noexcept nogil:
    cdef vfloat left = as_floats(vint_load(sums) + vint_load(sums + stride))
    cdef vfloat score = if_admissible(screen, left, count_agreeing(screen, sums, sums, stride))
    return Estimate(score, count_agreeing(screen, sums - 1, sums, stride) if has_buckets else score)


cdef inline vfloat product_of_sides(const Screen* screen, vfloat left) noexcept nogil:
    """A cut gains the square of its centred left moment, times the weight, over this."""
    return higher(left * (screen.weight - left), vfloat_splat(screen.weight - 1))


cdef inline Estimate estimate_gain(const Screen* screen, vfloat left, vfloat moment) noexcept nogil:
    cdef vfloat size = higher(moment, -moment)
    cdef vfloat unit = vfloat_splat(screen.weight) / product_of_sides(screen, left)
    cdef vfloat least = higher(size - screen.moment_error, vfloat_splat(0))
    cdef vfloat most = size + screen.moment_error
    return Estimate(
        if_admissible(screen, left, least * least * unit),
        if_admissible(screen, left, most * most * unit),
    )


cdef inline Estimate estimate_targets(
    const Screen* screen, const int32_t* sums, Py_ssize_t stride
) noexcept nogil:
    """Weights and moments are in the first two rows, or share the only one."""
    return estimate_gain(
        screen,
        as_floats(vint_load(sums) & screen.weight_mask),
        as_floats(vint_load(sums + stride * (screen.n_rows > 1))),
    )


cdef inline Estimate estimate_target_buckets(
    const Screen* screen, const int32_t* sums, Py_ssize_t stride
) noexcept nogil:
    """At most, the left side takes in all the bucket's targets of one sign and none other."""
    cdef vint moment = vint_load(sums + FIRST_MOMENT * stride)
    cdef vint ends = vint_load(sums + FIRST_MOMENT * stride - 1) + moment
    cdef const int32_t* magnitudes = sums + MAGNITUDE * stride
    cdef vfloat first = as_floats(vint_load(sums - 1)) + vfloat_splat(1)
    cdef vfloat last = as_floats(vint_load(sums))
    cdef vfloat most = screen.moment_error + vfloat_splat(0.5) * (
        as_floats(vint_max(ends, -ends))
        + as_floats(vint_load(magnitudes) - vint_load(magnitudes - 1))
    )
    most *= most * screen.weight / lower(
        product_of_sides(screen, first), product_of_sides(screen, last)
    )
    return Estimate(
        estimate_gain(screen, last, as_floats(moment)).least,
        vfloat_if_less(last, first, vfloat_splat(-1e30), most),
    )


cdef inline vfloat class_moment(const Screen* screen, vfloat zeros, vfloat ones) noexcept nogil:
    return ones * screen.shares[0] - zeros * screen.shares[1]


cdef inline Estimate estimate_two_classes(
    const Screen* screen, const int32_t* sums, Py_ssize_t stride
) noexcept nogil:
    cdef vfloat zeros = as_floats(vint_load(sums)), ones = as_floats(vint_load(sums + stride))
    return estimate_gain(screen, zeros + ones, class_moment(screen, zeros, ones))


cdef inline vfloat most_at_corner(const Screen* screen, vfloat zeros, vfloat ones) noexcept nogil:
    """Over the node's weight."""
    cdef vfloat moment = class_moment(screen, zeros, ones)
    moment = higher(moment, -moment) + screen.moment_error
    return moment * moment / product_of_sides(screen, zeros + ones)


cdef inline Estimate estimate_two_class_buckets(
    const Screen* screen, const int32_t* sums, Py_ssize_t stride
) noexcept nogil:
    """A gain is convex in the class weights, so at most a side takes all or none of each class."""
    cdef vfloat zeros = as_floats(vint_load(sums)), ones = as_floats(vint_load(sums + stride))
    cdef vfloat first_zeros = as_floats(vint_load(sums - 1))
    cdef vfloat first_ones = as_floats(vint_load(sums + stride - 1))
    cdef Estimate last = estimate_two_classes(screen, sums, stride)
    cdef vfloat most = most_at_corner(screen, zeros, ones)
    most = higher(most, most_at_corner(screen, first_zeros, ones))
    most = higher(most, most_at_corner(screen, zeros, first_ones))
    most = higher(most, most_at_corner(screen, first_zeros, first_ones))
    return Estimate(
        last.least,
        vfloat_if_less(
            first_zeros + first_ones, zeros + ones, most * screen.weight, vfloat_splat(-1e30)
        ),
    )


cdef inline void estimate(Screen* screen, const Node* node, Tally* tally) noexcept nogil:
    """Fill in the tally's hopes, and raise the screen's assured score."""
    cdef vfloat least = vfloat_splat(screen.assured), most = vfloat_splat(-1e30)
    cdef Py_ssize_t at = 0, stride = tally.stride, n = tally.n
    cdef const int32_t* sums = tally.sums
    cdef float* hopes = tally.hopes
    cdef bint of_classes = classifies(node), has_buckets = tally.has_buckets
    cdef bint of_two_classes = screen.of_two_classes
    cdef Estimate found
    while at < n:
        if of_two_classes and has_buckets:
            found = estimate_two_class_buckets(screen, sums + at, stride)
        elif of_two_classes:
            found = estimate_two_classes(screen, sums + at, stride)
        elif node.targets.criterion == AGREEMENT:
            found = estimate_agreement(screen, sums + at, stride, has_buckets)
        elif of_classes and has_buckets:
            found = estimate_class_buckets(screen, sums + at, stride)
        elif of_classes:
            found = estimate_classes(screen, sums + at, stride)
        elif has_buckets:
            found = estimate_target_buckets(screen, sums + at, stride)
        else:
            found = estimate_targets(screen, sums + at, stride)
        vfloat_store(hopes + at, found.most)
        least, most = higher(least, found.least), higher(most, found.most)
        at += FLOAT_LANES
    screen.assured, tally.highest_hope = largest_float(least), largest_float(most)
