"""The measures of two sets, from the number of elements in just one, and their sizes.

These are exact integers, and one division follows, so each result is correctly rounded.
"""

from distance.real cimport maximum, splat, vreal
from mixed.lanes cimport divide_counts


# In the order of FORMULAS in bitgrove._core.mixed.
cdef enum Formula:
    HAMMING
    HAMMING_COUNT
    JACCARD
    DICE
    ROGERS_TANIMOTO
    RUSSELL_RAO
    SOKAL_SNEATH
    YULE
    JACCARD_SIMILARITY
    DICE_SIMILARITY
    EUCLIDEAN
    SQEUCLIDEAN
    MANHATTAN
    COSINE
    COSINE_SIMILARITY
    DOT


cdef inline vreal measure_table(
    Formula formula, vreal shared, vreal size, vreal other_size, double n_places
) noexcept nogil:
    """From the two-by-two table. Elements that a fitted metric has not seen lie in no place."""
    if formula == RUSSELL_RAO:
        return maximum(splat(n_places) - shared, splat(0)) / splat(n_places)
    cdef vreal neither = maximum(splat(n_places) + shared - (size + other_size), splat(0))
    cdef vreal discordant = (size - shared) * (other_size - shared)
    return (discordant + discordant) / maximum(shared * neither + discordant, splat(1))


cdef inline vreal measure_sets(
    Formula formula, vreal differing, vreal size, vreal other_size, double n_places
) noexcept nogil:
    """Two empty sets are equal."""
    cdef vreal sizes = size + other_size
    if formula == HAMMING_COUNT:
        return differing
    if formula == HAMMING:
        return divide_counts(differing, n_places)
    if formula == JACCARD:
        return (differing + differing) / maximum(sizes + differing, splat(1))
    if formula == DICE:
        return differing / maximum(sizes, splat(1))
    if formula == ROGERS_TANIMOTO:
        return (differing + differing) / (splat(n_places) + differing)
    if formula == SOKAL_SNEATH:
        return splat(4) * differing / maximum(sizes + splat(3) * differing, splat(1))
    if formula == RUSSELL_RAO or formula == YULE:
        return measure_table(formula, (sizes - differing) * splat(0.5), size, other_size, n_places)
    sizes = maximum(sizes, splat(1))
    if formula == JACCARD_SIMILARITY:
        return (sizes - differing) / (sizes + differing)
    return (sizes - differing) / sizes
