"""Exact searches for neighbours under any metric, in linear memory, for the whole package.

Both take a `Question`, and choose the quickest route:

- `find_nearest` gives lists: a neighbour graph (CHAMELEON), core distances (OPTICS, the k-distance
  curve), the first edges of a spanning tree, or each row's nearest representative (CURE, and
  ``predict`` for DBSCAN).
- `walk_pairs` streams the pairs within a radius and stores none. DBSCAN can add up weights in one
  walk and join core points in a second, and DENCLUE can sum its kernel.

An algorithm that must prune by its own state walks a `KDTree` in its kernel: see ``_kdtree``.
"""

from functools import partial

import numpy as np

from bitgrove._limits import require_shape
from bitgrove._threads import Pool
from bitgrove.distance._kdtree import LIKELY_COLUMNS, SURE_COLUMNS, build_seconds
from bitgrove.distance._proxy import Proxy
from bitgrove.distance._question import Consumer, Lists, NeedsChecking, Question
from bitgrove.distance._scan import Scan
from bitgrove.distance._tree_search import TreeSearch

_MOST_TREE_COLUMNS = 128
# A tree fetches its leaves anew for each query, and takes 2 to 9 times as long as it estimates.
# A scan of codes is about as hopeful, but one of tiles is right.
_TILE_ADVANTAGE = 3


def find_nearest(question: Question, k: int, n_jobs: int | None) -> Lists:
    """The distances and indices of each item's ``k`` nearest, by distance and then by index.

    The caller makes sure that there are so many. NaN counts as infinity.
    """
    search = partial(_search_nearest, n_jobs=n_jobs)
    proxy = Proxy.of(question)
    return proxy.nearest(k, search, n_jobs) if proxy else search(question, k)


def _search_nearest(question: Question, k: int, n_jobs: int | None) -> Lists:
    scan = _new_scan(question, k)
    with Pool(n_jobs, scan.n_queries * scan.query_seconds()) as pool:
        tree = _choose_tree(scan, np.inf, pool)
        return tree.nearest(k) if tree else scan.nearest(pool)


def walk_pairs(question: Question, radius: float, consume: Consumer, n_jobs: int | None) -> None:
    """Give ``consume`` every pair whose distance is at most ``radius``, in batches.

    It is called from several threads at once. All the pairs of a query come to one thread, with
    their targets ascending, but perhaps in several batches. A batch lasts for the call only.
    """
    if proxy := Proxy.of(question):
        reach = float(proxy.reach(radius))
        walk_pairs(
            proxy.question, reach, lambda pairs: consume(proxy.keep_within(pairs, radius)), n_jobs
        )
        return
    scan = _new_scan(question, 0)
    with Pool(n_jobs, scan.n_queries * scan.query_seconds()) as pool:
        if tree := _choose_tree(scan, radius, pool):
            tree.walk_pairs(radius, consume)
        else:
            scan.walk_pairs(radius, consume, pool)


def _new_scan(question: Question, k: int) -> Scan:
    require_shape((max(len(question.items), len(question.others)),), "A search")
    return Scan(question, k)


def _choose_tree(scan: Scan, radius: float, pool: Pool) -> TreeSearch | None:
    """Build a tree if that risks little of the scan's time, and keep it if it prunes enough."""
    if scan.question.norm is None:
        return None
    n_columns, seconds = scan.question.items.values.shape[1], scan.query_seconds()
    stake = 1 if n_columns <= SURE_COLUMNS else 0.4 if n_columns <= LIKELY_COLUMNS else 0.05
    cost = build_seconds(scan.n_targets, n_columns)
    if n_columns > _MOST_TREE_COLUMNS or cost > stake * scan.n_queries * seconds:
        return None
    if scan.question.unchecked:
        raise NeedsChecking
    tree = TreeSearch(scan.question, pool)
    seconds /= 1 if scan.coded else _TILE_ADVANTAGE
    return tree if n_columns <= SURE_COLUMNS or tree.is_quicker(seconds, scan.k, radius) else None
