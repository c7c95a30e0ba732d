"""Turning inner nodes into leaves."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from bitgrove._core.tree import pruning
from bitgrove.tree._nodes import SPLIT, Kind, Nodes, kinds_of, pairs_of, ranges

_LEAF = np.array((0, Kind.LEAF, -1), SPLIT)


def collapse(nodes: Nodes, marks: np.ndarray) -> Nodes:
    """A new tree in which the marked nodes are leaves. The nodes that stay keep their order."""
    marks = marks & ~nodes.is_leaf
    if not marks.any():
        return nodes
    owners = pruning.find_owners(nodes.parents, marks.view(np.uint8))
    stays = owners == np.arange(len(nodes))
    numbers = np.cumsum(stays) - 1
    splits = nodes.splits[stays]
    splits[marks[stays]] = _LEAF
    inner = splits["first_child"] >= 0
    splits["first_child"][inner] = numbers[splits["first_child"][inner]]
    parts: dict[str, Any] = {
        name: getattr(nodes, name)[stays] for name in ("n_rows", "weights", "impurities")
    }
    if len(nodes.classes):
        parts |= _merge_leaves(nodes, owners, numbers, splits)
    else:
        parts["values"] = nodes.values.reshape(len(nodes), -1)[stays].ravel()
    if nodes.surrogate_starts is not None and nodes.agreements is not None:
        sizes = (np.diff(nodes.surrogate_starts) * ~marks)[stays]
        kept = ranges(nodes.surrogate_starts[:-1][stays], sizes)
        parts["surrogates"], parts["agreements"] = nodes.surrogates[kept], nodes.agreements[kept]
        parts["surrogate_starts"] = np.cumsum(np.append([0], sizes), dtype=np.int32)
    levels = _keep_listed(nodes.levels, [splits, parts.get("surrogates", splits[:0])])
    return replace(nodes, splits=splits, levels=levels, **parts)


def _merge_leaves(
    nodes: Nodes, owners: np.ndarray, numbers: np.ndarray, splits: np.ndarray
) -> dict[str, np.ndarray]:
    """Sum the class shares under each new leaf, and point `splits` at them."""
    leaves, classes, shares = nodes.leaf_shares()
    owners = owners[leaves]
    merged = owners != leaves
    shares[merged] *= nodes.weights[leaves[merged]]
    table = csr_array((shares, (numbers[owners], classes)), (len(splits), classes.max() + 1))
    table.eliminate_zeros()
    sizes = np.diff(table.indptr)
    totals = np.ones(len(splits))
    totals[numbers[owners[merged]]] = nodes.weights[owners[merged]]
    pairs_of(splits)[sizes > 0] = np.column_stack([table.indptr[:-1], sizes])[sizes > 0]
    values = np.minimum(table.data / np.repeat(totals, sizes), 1)
    return {"values": values, "classes": table.indices.astype(np.int32)}


def _keep_listed(levels: np.ndarray, tests: list[np.ndarray]) -> np.ndarray:
    """The levels that these splits still list. The splits are pointed at their new places."""
    if not len(levels):
        return levels
    kept = []
    n_kept = 0
    for splits in tests:
        listing = np.flatnonzero(kinds_of(splits) >= Kind.LEVEL_LIST)
        starts, sizes = pairs_of(splits)[listing].T.astype(np.intp)
        multiway = kinds_of(splits)[listing] == Kind.BRANCHES
        sizes[multiway] = 2 + levels[starts[multiway] + 1]
        kept.append(levels[ranges(starts, sizes)])
        pairs_of(splits)[listing, 0] = n_kept + np.cumsum(sizes) - sizes
        n_kept += sizes.sum()
    return np.concatenate(kept)
