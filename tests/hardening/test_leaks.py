"""No call keeps memory, in Python or in a kernel, whether it succeeds or fails."""

import ctypes
import gc
import sys
from functools import partial

import numpy as np
import pytest

from public_calls import CALLS, Data
from runtime_calls import FAMILIES, count_steps, eager_threads, is_interrupted_at, prepare

LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None
DATA, TINY = Data(40), Data(12)
FIRST_FITS = {type(call.target): name for name, call in reversed(CALLS.items()) if call.is_fit}
pytestmark = [
    pytest.mark.skipif(not hasattr(LIBC, "mallinfo2"), reason="Only glibc counts its bytes."),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]


class Heap(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_size_t)
        for name in ("a", "b", "c", "d", "mapped", "e", "f", "allocated", "g", "h")
    ]


def memory_in_use():
    """Bytes from malloc, and Python's small blocks at their least size."""
    gc.collect()
    (sys._clear_internal_caches if sys.version_info >= (3, 13) else sys._clear_type_cache)()
    LIBC.mallinfo2.restype = Heap
    heap = LIBC.mallinfo2()
    return heap.mapped + heap.allocated + 16 * sys.getallocatedblocks()


@pytest.fixture(autouse=True)
def quick_collections():
    gc.freeze()
    yield
    gc.unfreeze()


def leaks(work, slack=0):
    """Caches fill up and allocators settle, but a leak grows in every round."""
    used = np.zeros(60, np.int64)
    for turn in range(len(used)):
        work()
        used[turn] = memory_in_use()
        if turn and used[turn] <= used[turn - 1] + slack:
            return False
    return True


def test_the_least_leaks_would_be_seen():
    kept = []
    assert leaks(lambda: LIBC.malloc(2000))
    assert leaks(lambda: kept.append(object()))
    assert not leaks(lambda: np.ones(1000))


@pytest.mark.parametrize("family", [name for name in FAMILIES if "plot" not in name])
def test_no_call_leaks(family):
    for call in FAMILIES[family]:
        if not call.changes_model:
            assert not leaks(prepare(call, 1, DATA)), call.name


@pytest.mark.parametrize("name", [name for name, call in CALLS.items() if call.is_fit])
def test_no_failed_fit_leaks(name):
    go = prepare(CALLS[name], 1, DATA)
    go()
    n_steps = count_steps(go)
    for share in 0.1, 0.3, 0.5, 0.7, 0.9:
        fail = partial(is_interrupted_at, int(share * n_steps), go)
        assert fail()
        # Python 3.11 loses a small dict if an error interrupts the unpacking in f(*items, key=1).
        assert not leaks(fail, slack=200)


def growth_over(n_fits, go):
    before = memory_in_use()
    for _ in range(n_fits):
        go()
    return memory_in_use() - before


@pytest.mark.parametrize(
    ("name", "n_jobs"),
    [
        *[(name, 1) for name in FIRST_FITS.values()],
        *[(f"{model}-array.fit", 2) for model in ("cart", "forest", "kmeans")],
    ],
)
def test_a_thousand_fits_take_no_more_memory_than_the_first(name, n_jobs):
    go = prepare(CALLS[name], n_jobs, TINY)
    with eager_threads():
        growth_over(20, go)
        # The least leak is a block of 16 bytes a fit, in every round. One reading can be high: a
        # cache may be filling, or a thread that has been joined may not have freed its own yet.
        assert any(growth_over(1000, go) < 16 * 1000 for _ in range(3))
