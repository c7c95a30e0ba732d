"""Under a cap on memory, a call gives its usual result or MemoryError.

The calls are made by a child process, which runs this file.
"""

import ctypes
import faulthandler
import os
import subprocess
import sys
import warnings
from pathlib import Path

import psutil
import pytest

from public_calls import CALLS, Data, flatten
from runtime_calls import assert_same, prepare

# Large blocks go back to the system when they are freed, so that the cap meets each anew.
ENVIRONMENT = {
    "GLIBC_TUNABLES": "glibc.malloc.mmap_threshold=70000:glibc.malloc.top_pad=0:"
    "glibc.malloc.arena_max=1:glibc.pthread.stack_cache_size=0",
    "OPENBLAS_NUM_THREADS": "1",
}
SMALL_BYTES = 68_000
LADDER = [int(60_000 * (1.7**step - 1)) for step in range(20)]
CASES = {
    (20_000, 4): """
        cart.fit cart-array.fit cart-array.predict_proba cart-surrogates.fit cart-medians.fit
        cart-medians.shap_values cart-medians.decision_path id3.fit c45-array.fit forest.fit
        forest.predict forest.shap_values forest-quantiles.fit forest-quantiles.predict_quantiles
        extra-trees-array.fit cascade.fit kmeans.fit kmeans.transform kmeans-sparse.fit
        minibatch.fit bisecting.fit kmedians.fit canopy.fit mixture.fit mixture.predict_proba
        birch.fit cure.fit dbscan.fit sting.fit clique.fit wavecluster.fit cobweb.fit gower.fit
        bm25.fit tfidf.fit info.mutual_information info.psi_report cluster.describe_clusters
        feature_selection.mutual_info_regression distance.nearest_neighbors[euclidean]
        cluster.linkage[single]
    """,
    (1000, 20): """
        medoids-array.fit clarans.fit medoids-gower.fit agglomerative.fit agglomerative-average.fit
        divisive-array.fit chameleon.fit optics.fit som.fit metrics.silhouette_samples
        distance.pdist[mahalanobis] distance.pdist[jaccard] distance.pdist[levenshtein]
        distance.pdist[sparse] distance.nearest_neighbors[euclidean] distance.dtw_path
        distance.text.tfidf_similarity
    """,
    (200, 20): "distance.text.word_movers_distance",
}


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")
def test_calls_succeed_or_raise_memory_error():
    path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    child = subprocess.run(
        [sys.executable, __file__],
        env=os.environ | ENVIRONMENT | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert child.returncode == 0, child.stdout[-200:] + child.stderr
    n_failures = [int(line.split()[-1]) for line in child.stdout.splitlines()]
    assert sum(n_failures) > 3 * len(n_failures)


def under_cap(room, go):
    """The result, or None for MemoryError."""
    import resource

    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + room, limits[1]))
    try:
        return go()
    except MemoryError:
        return None
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def keep_room_for_small_blocks():
    """Leave holes in the heap: NumPy itself can crash if it is denied a buffer of 64 KiB."""
    libc = ctypes.CDLL(None)
    libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
    for block in [libc.malloc(SMALL_BYTES) for _ in range(2000)][::2]:
        libc.free(block)


def climb(call, data):
    """Give the call more and more room until it succeeds. Return how often it failed."""
    expected, n_failures = flatten(prepare(call, 1, data)()), 0
    # With the higher starts, none of the threads can start, or only some.
    for n_jobs, start in [(1, 0), *[(7, 2**20 * mib) for mib in (8, 33) if call.takes_n_jobs]]:
        go, rooms = prepare(call, n_jobs, data), iter(LADDER)
        while (result := under_cap(start + next(rooms), go)) is None:
            n_failures += 1
        assert_same(flatten(result), expected, call.name)
    return n_failures


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    faulthandler.enable()
    keep_room_for_small_blocks()
    for shape, names in CASES.items():
        data = Data(*shape)
        for name in names.split():
            print(name, end=" ", flush=True)
            faulthandler.dump_traceback_later(600, exit=True)  # It ends a hang.
            print(climb(CALLS[name], data))
