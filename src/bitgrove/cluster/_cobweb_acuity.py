"""A column's acuity: the difference between its numbers that starts to matter to COBWEB."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from bitgrove._core.models.cobweb import Hierarchy, Visit
from bitgrove._input import Schema
from bitgrove._input.selection import find_fitted_column
from bitgrove._threads import checkpoint
from bitgrove.cluster._cobweb_columns import LIMIT, nominal_columns
from bitgrove.cluster._cobweb_concepts import KNOWN, SQUARES


def find_acuity(
    hierarchy: Hierarchy,
    rows: np.ndarray,
    weights: np.ndarray,
    schema: Schema,
    share: float,
    column_acuity: Mapping[Any, float] | None,
) -> np.ndarray:
    """A share of each column's deviation over the tree and the new rows, unless it is given."""
    nominal = nominal_columns(schema)
    cells = hierarchy.pool(Visit(rows, np.where(nominal, -1.0, 0), checkpoint), weights)
    deviations = np.sqrt(cells[:, SQUARES] / np.where(cells[:, KNOWN], cells[:, KNOWN], 1))
    for j in np.flatnonzero((deviations < 1 / LIMIT) & ~nominal).tolist():
        values = rows[weights > 0, j]
        if deviations[j] or np.fmin.reduce(values) < np.fmax.reduce(values):
            raise ValueError(
                f"Column {schema.label(j)!r} varies by less than {1 / LIMIT:.0e}, which is too "
                "little to square. Change its unit."
            )
    acuity = np.where(nominal, np.nan, share * deviations)
    for column, given in (column_acuity or {}).items():
        j = find_fitted_column(column, schema, "column_acuity")
        if nominal[j] or not (isinstance(given, Real) and 1 / LIMIT < float(given) < LIMIT):
            raise ValueError(
                f"column_acuity gives {given!r} for column {column!r}, but it takes positive "
                "numbers for numeric columns."
            )
        acuity[j] = given
    return acuity


def find_sharpness(acuity: np.ndarray) -> np.ndarray:
    """One over the squared acuity: 0 in constant columns, and negative in nominal ones."""
    return np.divide(1, acuity**2, out=np.where(acuity == 0, 0.0, -1.0), where=acuity > 0)
