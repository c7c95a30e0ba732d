"""The input layer: tables, targets and weights as users have them, as arrays for the kernels.

`sources` splits any table into columns, which `arrays`, `objects` and `frames` reduce to the few
forms in `columns`. `reading` then types them (in fit) or matches them to a fitted `Schema`.
"""

from bitgrove._input.estimator import TableEstimator
from bitgrove._input.frames import make_table
from bitgrove._input.reading import read_further, read_like, read_table
from bitgrove._input.schema import ColumnType, Schema
from bitgrove._input.sparse import require_dense
from bitgrove._input.table import Table, Ticks
from bitgrove._input.targets import read_labels, read_targets, read_weights

__all__ = [
    "ColumnType",
    "Schema",
    "Table",
    "TableEstimator",
    "Ticks",
    "make_table",
    "read_further",
    "read_labels",
    "read_like",
    "read_table",
    "read_targets",
    "read_weights",
    "require_dense",
]
