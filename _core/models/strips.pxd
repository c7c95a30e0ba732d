"""A strip: the rows that are worked on together, one in each lane of a few vectors."""

from distance.real cimport LANES, VECTOR_REGISTERS, vreal

cdef enum:
    STRIP_VECTORS = 4
    STRIP = STRIP_VECTORS * LANES
    # The other side of a tile of sums, which leaves half of the registers for its operands.
    TILE_SIDE = VECTOR_REGISTERS // 2 // STRIP_VECTORS

ctypedef vreal[STRIP_VECTORS] Strip  # One value for each row.
