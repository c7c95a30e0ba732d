"""A cluster of separate processes on loopback, which the tests of a file share.

It must not outlive them: its threads and processes would run beside tests of forks and memory.
"""

import dask
import pytest
from distributed import Client, LocalCluster

N_WORKERS = 2
SETTINGS = {
    # Tests kill workers on purpose, and a loaded machine is slow to start new ones.
    "distributed.comm.timeouts.connect": "60s",
    "distributed.deploy.lost-worker-timeout": "10m",
    "distributed.admin.tick.limit": "1h",
    "distributed.worker.profile.enabled": False,
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with (
        dask.config.set(SETTINGS),
        LocalCluster(
            n_workers=N_WORKERS,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit="600MiB",
            local_directory=tmp_path_factory.mktemp("workers"),
        ) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    """The current client, for one test. A worker that was killed is replaced by its nanny."""
    with Client(cluster) as client:
        client.wait_for_workers(N_WORKERS, timeout=120)
        yield client
