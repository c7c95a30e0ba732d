"""The asv suite, which follows bitgrove's own entries in every workload from commit to commit.

asv takes any function in this package whose name begins with time_ or track_ for a benchmark.
"""

from joblib import cpu_count

# With --launch-method forkserver, what is imported here is imported once for all workloads.
import bitgrove.cluster
import bitgrove.ensemble  # noqa: F401

from .contest import OURS, Unavailable
from .workloads import WORKLOADS

ENTRIES = {
    workload.name + name.removeprefix(OURS): (workload, contestant)
    for workload in WORKLOADS
    for name, contestant in workload.contestants.items()
    if name.startswith(OURS)
}


class Workloads:
    params = (list(ENTRIES),)
    param_names = ("workload",)
    timeout = 600

    def setup(self, name):
        workload, contestant = ENTRIES[name]
        threads = workload.count_threads(cpu_count())
        try:
            self.trial = contestant(workload.load(), threads, **workload.options)
        except Unavailable as reason:
            raise NotImplementedError(reason) from reason  # This is how asv is told to skip.

    def time_run(self, name):
        self.trial.run()
