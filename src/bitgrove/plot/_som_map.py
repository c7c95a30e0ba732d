"""The map of a self-organising map's units."""

from typing import Any

import numpy as np

from bitgrove._colours import INK, PAPER, colour_of
from bitgrove._extras import import_extra
from bitgrove._figures import axes_or_new, text_style
from bitgrove._input.selection import find_fitted_column
from bitgrove._lettering import printable
from bitgrove.cluster._som import SelfOrganizingMap
from bitgrove.plot._parts import letter, wrong_source
from bitgrove.plot._words import translator

_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
_ANGLES = np.pi / 3 * np.arange(6)
_HEXAGON = np.column_stack([np.sin(_ANGLES), np.cos(_ANGLES)]) / np.sqrt(3)
_LARGEST_DOT = 0.5
_MOST_TICKS = 12


def som_map(
    model: SelfOrganizingMap,
    show: str = "u_matrix",
    *,
    column: str | int | None = None,
    hits: bool = False,
    language: str = "en",
    ax: Any = None,
) -> Any:
    """The lattice as squares or hexagons, with row 0 at the top.

    Parameters
    ----------
    model : fitted SelfOrganizingMap
    show : {"u_matrix", "hits", "clusters"}
        What colours a unit: its mean distance to its neighbours, whose dark ridges part the
        clusters; the weight of its rows; or its cluster.
    column : str or int, optional
        Colour by the prototypes' values in this column instead.
    hits : bool
        Put a mark in each unit, whose area follows the weight of its rows.
    language : {"en", "zh"}
    ax : matplotlib Axes, optional
        A colour bar takes a little of their room.

    Returns
    -------
    matplotlib Axes
    """
    say = translator(language)
    if not isinstance(model, SelfOrganizingMap):
        raise wrong_source("model", "a fitted SelfOrganizingMap", model)
    centres, lattice = model.positions_.reshape(-1, 1, 2), model._lattice
    if show not in ("u_matrix", "hits", "clusters"):
        raise ValueError(
            f'show must be "u_matrix", "hits" or "clusters", not {show!r}. For one of the '
            "table's columns, pass column=."
        )
    if column is not None and show != "u_matrix":
        raise ValueError(f"show={show!r} and column={column!r} would both colour it: pass one.")
    if column is not None:
        j = find_fitted_column(column, model._schema, "column")
        values, name = model.prototypes_[..., j], printable(model._schema.label(j))
    elif show == "hits":
        values, name = model.hits_, say("hits")
    else:
        values, name = model.u_matrix_, say("mean distance to neighbours")

    ax, shapes = axes_or_new(ax), import_extra("matplotlib.collections", "plot").PolyCollection
    corners = _HEXAGON if lattice.hexagonal else _SQUARE
    cells = ax.add_collection(shapes(centres + corners, edgecolor=PAPER, linewidth=0.5))
    if show == "clusters":
        cells.set_facecolor([colour_of(k) for k in model.unit_labels_.ravel().tolist()])
    else:
        cells.set(array=values.ravel(), cmap="Blues")
        ax.figure.colorbar(cells, ax=ax).set_label(name, **text_style([name]))
    if hits:
        sizes = _LARGEST_DOT * np.sqrt(model.hits_ / model.hits_.max()).reshape(-1, 1, 1)
        dots = (centres + corners * sizes)[model.hits_.ravel() > 0]
        ax.add_collection(shapes(dots, facecolor=PAPER, edgecolor=INK, linewidth=0.5))
    right, bottom = centres.max(axis=(0, 1)) + 0.6
    ax.set(xlim=(-0.6, right), ylim=(bottom, -0.6), aspect="equal")
    rows, columns = (np.arange(0, n, -(-n // _MOST_TICKS)) for n in model.hits_.shape)
    x_ticks, y_ticks = (columns, list(columns)), (rows * lattice.row_spacing, list(rows))
    letter(ax, say("column"), say("row"), x_ticks=x_ticks, y_ticks=y_ticks)
    ax.spines[:].set_visible(False)
    return ax
